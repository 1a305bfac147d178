//! Saves copies: a value that is only on its way into another is given a home there, and is written in its place at once.

use vkreduce_kernels::Strided;

use crate::graph::{Graph, Node, Op, Tensor, ValueId};

/// One view that a node takes of a value.
struct Use {
    view: Strided,
    must_be_dense: bool,
}

/// For each value that lives inside another: that one, and where its own elements are there.
struct Homes(Vec<Option<(ValueId, Strided)>>);

impl Homes {
    fn place_of(&self, tensor: &Tensor) -> Option<Tensor> {
        match &self.0[tensor.value] {
            Some((value, view)) => {
                Some(Tensor { dtype: tensor.dtype, value: *value, view: view.seen_through(&tensor.view)? })
            }
            None => Some(tensor.clone()),
        }
    }
}

/// The views of its output that a node writes.
fn written_views(node: &Node) -> Vec<Tensor> {
    match &node.op {
        Op::Assemble(parts) => {
            parts.iter().map(|view| Tensor { view: view.clone(), ..node.outputs[0] }).collect()
        }
        _ => node.outputs.clone(),
    }
}

fn uses_by_value(graph: &Graph) -> Vec<Vec<Use>> {
    let mut uses: Vec<Vec<Use>> = graph.values.iter().map(|_| Vec::new()).collect();
    for node in &graph.nodes {
        let read =
            node.inputs.iter().enumerate().map(|(number, input)| (input.clone(), node.has_table(number)));
        let written =
            written_views(node).into_iter().map(|output| (output, matches!(node.op, Op::Scatter(..))));
        read.chain(written).for_each(|(tensor, must_be_dense)| {
            uses[tensor.value].push(Use { view: tensor.view, must_be_dense })
        });
    }
    uses
}

/// Where the elements of `from` would be if they were at `to` from the start, if every use of them can follow.
fn home_for(graph: &Graph, uses: &[Use], from: &Tensor, to: &Tensor) -> Option<Strided> {
    let (value, (_, producer)) = (&graph.values[from.value], graph.producer(from)?);
    let home = from
        .view
        .inverted_onto(value.elements, &to.view)
        .filter(|_| value.dtype == graph.values[to.value].dtype)?;
    let can_follow =
        |one: &Use| home.seen_through(&one.view).is_some_and(|view| view.is_dense() || !one.must_be_dense);
    // Only a map writes fast across its own order.
    let keeps_its_order = home.axes().rfind(|&(extent, _)| extent > 1).is_none_or(|(_, stride)| stride == 1);
    // A value with gaps is written once and copied once, so that nothing reads among what others write.
    let is_private = home.is_dense() || uses.len() == 2;
    (uses.iter().all(can_follow) && is_private && (keeps_its_order || matches!(producer.op, Op::Map(_))))
        .then_some(home)
}

/// What a node copies, each with where to.
fn copies_of(node: &Node) -> Vec<(&Tensor, Tensor)> {
    let sources = match &node.op {
        Op::Scatter(..) => &node.inputs[node.inputs.len() - 1..],
        Op::Assemble(_) => &node.inputs[..],
        _ if node.only_copies() => &node.inputs[..],
        _ => &[],
    };
    sources.iter().zip(written_views(node)).collect()
}

/// Rewrites every view to its home. A copy then has the same view on both sides, and makes no step.
pub fn move_values_home(graph: &mut Graph) {
    let (uses, readers, mut homes) =
        (uses_by_value(graph), graph.readers(), Homes(vec![None; graph.values.len()]));
    let mut is_settled = Vec::from_iter(graph.values.iter().map(|value| value.is_an_output));
    // Whether a scatter will write over a value in its home, so that it cannot wait there for another reader.
    let mut is_overwritten = vec![false; graph.values.len()];
    for node in graph.nodes.iter().rev() {
        let overwrites = matches!(node.op, Op::Scatter(..)) || is_overwritten[node.outputs[0].value];
        for (from, to) in copies_of(node) {
            let may_move = !is_settled[from.value]
                && !graph.is_an_image(&to)
                && (!overwrites || readers[from.value] == 1);
            if let Some(to) = homes.place_of(&to).filter(|_| may_move)
                && let Some(home) = home_for(graph, &uses[from.value], from, &to)
            {
                (homes.0[from.value], is_settled[from.value]) = (Some((to.value, home)), true);
                is_overwritten[from.value] = overwrites;
            }
        }
        // What was not given a home before its own node is reached has been read where it is.
        node.outputs.iter().for_each(|output| is_settled[output.value] = true);
    }
    // `home_for` has seen that each of these views can follow.
    let moved =
        |tensor: &Tensor| homes.place_of(tensor).unwrap_or_else(|| unreachable!("{tensor:?} has no place"));
    for node in &mut graph.nodes {
        let written: Vec<_> = written_views(node).iter().map(moved).collect();
        node.inputs = node.inputs.iter().map(moved).collect();
        match &mut node.op {
            Op::Assemble(parts) => {
                node.outputs[0].value = written[0].value;
                *parts = written.into_iter().map(|part| part.view).collect();
            }
            _ => node.outputs = written,
        }
    }
}
