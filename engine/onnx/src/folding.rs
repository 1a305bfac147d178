//! Computes, once as a model loads, the nodes whose inputs are all constants.

use vkreduce_api::Result;
use vkreduce_graph::{Builder, MOST_HOST_WORK, Target};
use vkreduce_tensor::Array;

use crate::build::build;
use crate::model::{MOST_FOLDED, Model, Node};
use crate::needs::Needs;

/// The work of turning a weight into another does not count toward the host's limit, up to this much for each element.
const PASSES_OVER_A_WEIGHT: u64 = 32;

/// A scatter fuses with nothing, and costs two dispatches in each run. So one of constants is folded at a larger size than other
/// nodes are, with all that leads to it. PyTorch exports each assignment to a slice of a mask that way.
const MOST_FOLDED_FOR_SCATTERS: u64 = 1 << 16;

/// For each node, whether it is a scatter that depends only on constants, or gives something that such a one depends on.
fn leads_to_a_constant_scatter(model: &Model, arrays: &[Option<Array>]) -> Vec<bool> {
    let mut is_constant = Vec::from_iter(arrays.iter().map(Option::is_some));
    for node in model.nodes.iter().filter(|node| node.branches.is_empty()) {
        let has_only_constants = node.inputs.iter().flatten().all(|&value| is_constant[value]);
        node.outputs.iter().flatten().for_each(|&value| is_constant[value] = has_only_constants);
    }
    let (mut is_wanted, mut leads) = (vec![false; arrays.len()], vec![false; model.nodes.len()]);
    for (number, node) in model.nodes.iter().enumerate().rev() {
        let is_a_scatter = node.op_type.starts_with("Scatter");
        leads[number] = node
            .outputs
            .iter()
            .flatten()
            .any(|&value| is_wanted[value] || is_a_scatter && is_constant[value]);
        node.inputs.iter().flatten().for_each(|&value| is_wanted[value] |= leads[number]);
    }
    leads
}

/// The outputs of a node whose inputs are all constants, unless they pass both `most` elements and the memory that this frees.
fn folded(
    node: &Node,
    arrays: &[Option<Array>],
    needs: &Needs,
    most: u64,
    host_work_left: &mut u64,
) -> Option<Vec<Array>> {
    let inputs = node
        .inputs
        .iter()
        .flatten()
        .map(|&value| Some((value, arrays[value].as_ref()?)))
        .collect::<Option<Vec<_>>>()?;
    let freed = inputs
        .iter()
        .filter(|&&(value, _)| needs.readers[value] == 1)
        .map(|(_, array)| array.elements() as u64);
    let (mut builder, freed) = (Builder::new(Target::CPU).ok()?, freed.max().unwrap_or(0));
    let most = freed.max(most);
    (builder.most_folded, builder.host_work_left) = (most, *host_work_left + PASSES_OVER_A_WEIGHT * freed);
    let inputs = node.inputs.iter().map(|value| {
        value.and_then(|value| arrays[value].clone()).map(|array| builder.fixed_array(array)).transpose()
    });
    let inputs = inputs.collect::<Result<Vec<_>>>().ok()?;
    // A node that fails here fails again when the model is prepared, unless it is in a branch that is not taken.
    let outputs = build(&mut builder, node, inputs, None).ok();
    let results =
        outputs.and_then(|outputs| outputs.iter().map(|output| builder.known(output, most).ok()?).collect());
    *host_work_left = builder.host_work_left.min(*host_work_left);
    results
}

/// Replaces nodes by their results, in `arrays`.
pub fn fold_constants(model: &mut Model, arrays: &mut [Option<Array>], needs: &mut Needs) {
    let (mut is_folded, mut host_work_left) = (vec![false; model.nodes.len()], MOST_HOST_WORK);
    let leads_to_a_scatter = leads_to_a_constant_scatter(model, arrays);
    for (number, node) in model.nodes.iter().enumerate() {
        let most = if leads_to_a_scatter[number] { MOST_FOLDED_FOR_SCATTERS } else { MOST_FOLDED };
        let is_live = node.outputs.iter().any(Option::is_some);
        let Some(results) = (is_live && node.branches.is_empty())
            .then(|| folded(node, arrays, needs, most, &mut host_work_left))
            .flatten()
        else {
            continue;
        };
        for (value, array) in node.outputs.iter().zip(results) {
            value.iter().for_each(|&value| arrays[value] = Some(array.clone()));
        }
        for &value in node.inputs.iter().flatten() {
            needs.readers[value] -= 1;
            arrays[value].take_if(|_| needs.readers[value] == 0);
        }
        is_folded[number] = true;
    }
    model.drop_nodes(&is_folded);
}
