//! Joins maps, so that what one gives the next never reaches memory.

use vkreduce_kernels::expression::Function;

use super::body::Body;
use crate::build::Target;
use crate::graph::{Graph, Node, Op};

/// Whether computing a map again costs no more than reading its result would.
pub fn is_cheap(graph: &Graph, node: &Node) -> bool {
    use Function::*;
    let Op::Map(expression) = &node.op else { return false };
    let is_read = |input: &&_| !graph.is_counter(input) && graph.scalar(input).is_none();
    let is_simple = |function| {
        matches!(
            function,
            Operand | Literal | Cast | Select | Offset | Negate | Abs | Add | Subtract | Multiply | Min | Max
        ) || matches!(function, Equal | Less | LessOrEqual | Not | And | Or)
    };
    node.inputs.iter().filter(is_read).count() <= 1 && expression.0.iter().all(|one| is_simple(one.function))
}

/// A map with the one that gives its input `number` inside it, if that pays and fits.
fn with_producer(graph: &Graph, readers: &[u32], node: &Node, number: usize, target: Target) -> Option<Node> {
    let (input, (_, producer)) = (&node.inputs[number], graph.producer(&node.inputs[number])?);
    let (Op::Map(outer), Op::Map(inner)) = (&node.op, &producer.op) else { return None };
    let own_reads = node.inputs.iter().filter(|other| other.value == input.value).count() as u64;
    let is_computed_once = u64::from(readers[input.value]) == own_reads
        && own_reads * input.elements() <= graph.values[input.value].elements;
    if node.has_table(number) || !is_computed_once && !is_cheap(graph, producer) {
        return None;
    }
    let lined_up = |(own, tensor): (usize, &crate::Tensor)| match producer.has_table(own) {
        true => Some(tensor.clone()),
        false => tensor.seen_through(&input.view),
    };
    let mut body = Body::new(graph, &[]);
    let inner = body.append(
        inner,
        &producer.inputs.iter().enumerate().map(lined_up).collect::<Option<Vec<_>>>()?,
        None,
    );
    let result = body.append(outer, &node.inputs, Some((number, inner)));
    let (expression, inputs) = body.finish(result, target)?;
    let suspects = [&producer.suspects[..], &node.suspects].concat();
    Some(Node { op: Op::Map(expression), inputs, outputs: node.outputs.clone(), suspects })
}

/// The same map with its known numbers in its expression, and each input once.
fn tidied(graph: &Graph, node: &Node, target: Target) -> Option<Node> {
    let (Op::Map(expression), mut body) = (&node.op, Body::new(graph, &[])) else { return None };
    let result = body.append(expression, &node.inputs, None);
    body.finish(result, target).map(|(expression, inputs)| Node {
        op: Op::Map(expression),
        inputs,
        ..node.clone()
    })
}

/// Replaces a node, and keeps the count of readers. A map that has lost its last one no longer counts as one itself.
fn replace(graph: &mut Graph, readers: &mut [u32], number: usize, node: Node) {
    node.inputs.iter().for_each(|input| readers[input.value] += 1);
    let mut dropped = std::mem::replace(&mut graph.nodes[number], node).inputs;
    while let Some(input) = dropped.pop() {
        readers[input.value] -= 1;
        if let Some((_, Node { op: Op::Map(_), inputs, .. })) =
            graph.producer(&input).filter(|_| readers[input.value] == 0)
        {
            dropped.extend_from_slice(inputs);
        }
    }
}

/// From the last map back, each takes in all that it can. That way a value which two branches read is inside too, once both
/// of those are.
pub fn fuse(graph: &mut Graph, target: Target) {
    let mut readers = graph.readers();
    for number in (0..graph.nodes.len()).rev() {
        let mut next =
            tidied(graph, &graph.nodes[number], target).filter(|node| readers[node.outputs[0].value] > 0);
        while let Some(node) = next {
            replace(graph, &mut readers, number, node);
            let node = &graph.nodes[number];
            next =
                (0..node.inputs.len()).find_map(|input| with_producer(graph, &readers, node, input, target));
        }
    }
}
