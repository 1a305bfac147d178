//! Puts the nodes that can be run into groups, between which no path leaves one and comes back.

use std::collections::{BTreeMap, HashSet};

use vkreduce_api::{Result, Type};
use vkreduce_graph::{Graph, Op, Origin, Target, passes};

use super::trial::{Trial, Verdict};
use crate::operators::{Need, is_a_reduction};

/// For each node, a number that it shares with the others of its group.
pub type GroupOf = Vec<Option<usize>>;

/// The operators that can be part of a reduction that is spelled out.
const PARTS: &str =
    "Abs Add Sub Mul Div Pow Sqrt Reciprocal Exp Log Cast Clip Max Where Not Expand Shape Unsqueeze Identity";

/// A group is a stage. A node is in a later stage than one of ours if a node of the host's is between them, or if the one
/// gives data that the other needs on the host.
pub fn partitions(trial: &Trial) -> GroupOf {
    let (is_ours, mut stages) =
        (|node: Origin| trial.verdicts[node] != Verdict::Refused, Vec::<usize>::new());
    // What follows from constants and shapes alone is known when a group is prepared.
    let mut is_data: Vec<_> = trial.model.known.iter().map(Option::is_none).collect();
    for (number, node) in trial.model.nodes.iter().enumerate() {
        let (mut stage, mut gives_data) = (0, !is_ours(number));
        for (place, value) in
            node.inputs.iter().enumerate().filter_map(|(place, value)| Some((place, (*value)?)))
        {
            let need = node.operator.as_ref().map_or(Need::Elements, |operator| operator.need_of(place));
            gives_data |= is_data[value] && need == Need::Elements;
            if let Some(producer) = trial.producers[value] {
                let must_wait =
                    is_ours(producer) && (!is_ours(number) || is_data[value] && need == Need::ElementsOnHost);
                stage = stage.max(stages[producer] + usize::from(must_wait));
            }
        }
        node.outputs.iter().flatten().for_each(|&value| is_data[value] = gives_data);
        stages.push(stage);
    }
    stages.into_iter().enumerate().map(|(number, stage)| is_ours(number).then_some(stage)).collect()
}

/// A group is a node of the fused graph, with the nodes that have vanished into it.
pub fn around_reductions(trial: &Trial, mut graph: Graph) -> Result<GroupOf> {
    passes::run(&mut graph, passes::FOR_REDUCTIONS, Target::CPU)?;
    let nodes = &trial.model.nodes;
    let can_join = |number: Origin| {
        is_a_reduction(&nodes[number].op_type) || PARTS.split(' ').any(|part| part == nodes[number].op_type)
    };
    let (mut group_of, mut remains) = (vec![None; nodes.len()], HashSet::new());
    for (op, origins) in graph.origins() {
        remains.extend(origins.iter().copied());
        if matches!(op, Op::Reduce(_)) && origins.iter().all(|&origin| can_join(origin)) {
            origins.iter().for_each(|&origin| group_of[origin] = Some(origins[0]));
        }
    }
    let handed_out: HashSet<_> = trial.model.body.outputs.iter().collect();
    for (number, node) in nodes.iter().enumerate().rev() {
        let outputs = || node.outputs.iter().flatten();
        let readers: HashSet<_> =
            outputs().flat_map(|&value| &trial.readers[value]).map(|&reader| group_of[reader]).collect();
        let has_vanished =
            trial.verdicts[number] == Verdict::Built && !remains.contains(&number) && can_join(number);
        if has_vanished && readers.len() == 1 && !outputs().any(|value| handed_out.contains(value)) {
            group_of[number] = readers.into_iter().next().flatten();
        }
        if trial.verdicts[number] != Verdict::Refused && is_a_reduction(&node.op_type) {
            group_of[number].get_or_insert(number);
        }
    }
    Ok(group_of)
}

/// Leaves to the host every group that a half-precision value would enter or leave, other than through a Cast. ONNX Runtime
/// keeps such values in float32 between its own nodes, so a model could overflow only because of us.
fn keep_half_precision_together(
    trial: &Trial,
    group_of: &GroupOf,
    groups: &mut BTreeMap<usize, Vec<Origin>>,
) {
    for (value, producer) in
        trial.producers.iter().enumerate().filter_map(|(value, producer)| Some((value, (*producer)?)))
    {
        let is_a_cast = |node: Origin| trial.model.nodes[node].op_type == "Cast";
        let is_half =
            matches!(trial.dtypes[value], Some(Type::Float16 | Type::Bfloat16)) && !is_a_cast(producer);
        for &reader in trial.readers[value]
            .iter()
            .filter(|&&reader| is_half && !is_a_cast(reader) && group_of[reader] != group_of[producer])
        {
            [producer, reader]
                .into_iter()
                .filter_map(|node| group_of[node])
                .for_each(|group| _ = groups.remove(&group));
        }
    }
}

/// The groups as lists, without those whose results nothing outside them reads: ONNX Runtime cannot make a node of those.
pub fn worth_having(trial: &Trial, group_of: GroupOf) -> Vec<Vec<Origin>> {
    let mut groups: BTreeMap<usize, Vec<Origin>> = BTreeMap::new();
    group_of.iter().enumerate().for_each(|(number, group)| {
        group.iter().for_each(|&group| groups.entry(group).or_default().push(number))
    });
    keep_half_precision_together(trial, &group_of, &mut groups);
    let handed_out: HashSet<_> = trial.model.body.outputs.iter().collect();
    let gives_a_result = |&number: &Origin| {
        let leaves = |value: &usize| {
            handed_out.contains(value)
                || trial.readers[*value].iter().any(|&reader| group_of[reader] != group_of[number])
        };
        trial.model.nodes[number].outputs.iter().flatten().any(leaves)
    };
    groups.into_values().filter(|group| group.iter().any(gives_a_result)).collect()
}
