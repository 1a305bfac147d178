//! Joins maps, so that what one gives the next, or a scatter, never reaches memory.

use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::{Expression, Function};

use crate::body::Body;
use crate::graph::{Graph, Node, Op, Tensor};
use crate::target::Target;

/// Up to so many elements, a dispatch of its own costs a map more than looking its elements up again does.
const FEW_ELEMENTS: u64 = 1 << 12;

/// Whether a function is one or two instructions of a device.
fn is_simple(function: Function) -> bool {
    use Function::*;
    matches!(
        function,
        Operand | Literal | Cast | Select | Offset | Negate | Abs | Add | Subtract | Multiply | Min | Max
    ) || matches!(function, Equal | Less | LessOrEqual | Not | And | Or)
}

/// Whether computing a map again costs no more than reading its result would.
pub fn is_cheap(graph: &Graph, node: &Node) -> bool {
    let Op::Map(expression) = &node.op else { return false };
    let is_read = |input: &&_| !graph.is_counter(input) && graph.scalar(input).is_none();
    node.inputs.iter().filter(is_read).count() <= 1 && expression.0.iter().all(|one| is_simple(one.function))
}

/// The expression of a map or a scatter, and the inputs that it reads.
fn elementwise_part(node: &Node) -> Option<(&Expression, &[Tensor])> {
    match &node.op {
        Op::Map(expression) => Some((expression, &node.inputs)),
        Op::Scatter(_, expression) => Some((expression, node.inputs.split_last()?.1)),
        _ => None,
    }
}

/// The same node with another such part.
fn with_part(node: &Node, (expression, mut inputs): (Expression, Vec<Tensor>)) -> Node {
    let op = match &node.op {
        Op::Scatter(updates, _) => {
            inputs.extend(node.inputs.last().cloned());
            Op::Scatter(updates.clone(), expression)
        }
        _ => Op::Map(expression),
    };
    Node { op, inputs, outputs: node.outputs.clone(), suspects: node.suspects.clone() }
}

/// For each value, whether a window slides over it. It is then in memory whatever else reads it, so nothing gains by computing
/// it again. And what gives it stays its input's only reader, and so can run on the results of that.
fn under_windows(graph: &Graph) -> Vec<bool> {
    let mut is_under_a_window = vec![false; graph.values.len()];
    let windows = graph.nodes.iter().filter(|node| matches!(node.op, Op::Windowed(..)));
    windows.for_each(|node| is_under_a_window[node.inputs[0].value] = true);
    is_under_a_window
}

/// A node with the map that gives its input `number` inside it, if that pays and fits.
fn with_producer(graph: &Graph, readers: &[u32], node: &Node, number: usize, target: Target) -> Option<Node> {
    let (outer, inputs) = elementwise_part(node)?;
    let (input, (_, producer)) = (inputs.get(number)?, graph.producer(&inputs[number])?);
    let Op::Map(inner) = &producer.op else { return None };
    let own_reads = inputs.iter().filter(|other| other.value == input.value).count() as u64;
    let is_computed_once = u64::from(readers[input.value]) == own_reads
        && own_reads * input.elements() <= graph.values[input.value].elements;
    let is_a_small_gather = input.elements() <= FEW_ELEMENTS && inner.0.last()?.function == Function::Lookup;
    if node.has_table(number) || !(is_computed_once || is_a_small_gather || is_cheap(graph, producer)) {
        return None;
    }
    let lined_up = |(own, tensor): (usize, &Tensor)| match producer.has_table(own) {
        true => Some(tensor.clone()),
        false => tensor.seen_through(&input.view),
    };
    let mut body = Body::new(graph, &[]);
    let inner = body.append(
        inner,
        &producer.inputs.iter().enumerate().map(lined_up).collect::<Option<Vec<_>>>()?,
        None,
    );
    let result = body.append(outer, inputs, Some((number, inner)));
    let mut joined = with_part(node, body.finish(result, target)?);
    joined.suspects.extend(producer.suspects.iter().filter(|suspect| !node.suspects.contains(suspect)));
    Some(joined)
}

/// A map over the shape of what gives its input `number`, if it alone reads that, in order and with fewer axes.
fn with_the_axes_of_its_producer(graph: &Graph, readers: &[u32], node: &Node, number: usize) -> Option<Node> {
    let (read, output) = (&node.inputs[number], &node.outputs[0]);
    let shape = graph.producer(read)?.1.outputs[0].shape();
    let is_a_reshape = graph.is_whole(read) && read.view.is_dense() && shape.len() > read.rank();
    (matches!(node.op, Op::Map(_)) && is_a_reshape && readers[read.value] == 1 && !graph.is_an_image(output))
        .then_some(())?;
    let mut moved = node.clone();
    for (own, input) in moved.inputs.iter_mut().enumerate().filter(|&(own, _)| !node.has_table(own)) {
        *input = node.inputs[own].reshaped(shape)?;
    }
    moved.outputs[0] = output.reshaped(shape)?;
    Some(moved)
}

/// A map that stores an image, over the shape of the map that gives its input `number`. A pixel shuffle has more axes than its
/// result, so only in that shape do the two line up.
fn in_the_shape_of_its_producer(graph: &Graph, node: &Node, number: usize) -> Option<Node> {
    let (image, read) =
        (node.outputs.first().filter(|output| graph.is_an_image(output))?, &node.inputs[number]);
    let shape = graph.producer(read)?.1.outputs[0].shape();
    let reshaped = |view: &Strided| read.view.inverted_onto(shape.iter().product(), view)?.reshaped(shape);
    let (texels, channels) = (reshaped(&image.view)?, image.view.axes().next_back()?);
    let mut order = Vec::from_iter((0..shape.len()).filter(|&axis| shape[axis] > 1));
    order.sort_by_key(|&axis| std::cmp::Reverse(texels.strides[axis]));
    // The channels stay an axis of their own, even if there is only one.
    let in_order = |view: Strided| {
        Strided::new(view.transposed(&order).axes().chain((channels.0 == 1).then_some(channels)), view.offset)
    };
    let mut moved = node.clone();
    for (own, input) in moved.inputs.iter_mut().enumerate().filter(|&(own, _)| !node.has_table(own)) {
        input.view = in_order(reshaped(&node.inputs[own].view)?);
    }
    moved.outputs[0].view = in_order(texels);
    Some(moved).filter(|moved| moved.outputs[0].view.axes().next_back() == Some(channels))
}

/// The same node with its known numbers in its expression, and each input once.
fn tidied(graph: &Graph, node: &Node, target: Target) -> Option<Node> {
    let ((expression, inputs), mut body) = (elementwise_part(node)?, Body::new(graph, &[]));
    let result = body.append(expression, inputs, None);
    body.finish(result, target).map(|part| with_part(node, part))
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
    let (mut readers, is_under_a_window) = (graph.readers(), under_windows(graph));
    for number in (0..graph.nodes.len()).rev() {
        let mut next =
            tidied(graph, &graph.nodes[number], target).filter(|node| readers[node.outputs[0].value] > 0);
        while let Some(node) = next {
            replace(graph, &mut readers, number, node);
            let node = &graph.nodes[number];
            let joined = |input: usize| {
                let joined_with = |node: &Node| with_producer(graph, &readers, node, input, target);
                // A map under a window keeps its axes, by which it is later given the window's layout.
                let may_split_axes = !is_under_a_window[node.outputs[0].value];
                let reshaped = || {
                    in_the_shape_of_its_producer(graph, node, input).or_else(|| {
                        with_the_axes_of_its_producer(graph, &readers, node, input).filter(|_| may_split_axes)
                    })
                };
                joined_with(node).or_else(|| joined_with(&reshaped()?))
            };
            next = (0..node.inputs.len())
                .filter(|&input| !is_under_a_window[node.inputs[input].value])
                .find_map(joined);
        }
    }
}
