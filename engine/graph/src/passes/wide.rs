//! Stores as float32 the half-precision values around a reduction: its terms, its results, and what is made of those alone.
//! A sum of squares passes 65504 easily, where its root does not.

use vkreduce_api::Type;

use crate::graph::{Graph, Node, Op};
use crate::target::Target;

fn reduces(node: &Node) -> bool {
    matches!(&node.op, Op::Reduce(reduction) if !reduction.operator.normalizes())
}

pub fn keep_statistics_wide(graph: &mut Graph, _: Target) {
    let mut is_reduced = vec![false; graph.values.len()];
    graph.nodes.iter().filter(|node| reduces(node)).for_each(|node| is_reduced[node.inputs[0].value] = true);
    for node in &graph.nodes {
        let output = &node.outputs[0];
        let follows_a_wide_one = node.inputs.iter().any(|input| {
            let value = &graph.values[input.value];
            value.dtype != input.dtype && value.elements >= output.elements()
        });
        let is_around = reduces(node)
            || matches!(node.op, Op::Map(_)) && (is_reduced[output.value] || follows_a_wide_one);
        if is_around
            && matches!(output.dtype, Type::Float16 | Type::Bfloat16)
            && !graph.values[output.value].is_an_output
        {
            graph.values[output.value].dtype = Type::Float32;
        }
    }
}
