//! Has a product or a window compute the map that alone reads its results: a bias, an activation, a residual, or a copy to another order.

use vkreduce_api::Type;
use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::{Expression, Function};

use super::absorb::absorb_into_producers;
use crate::body::Body;
use crate::graph::{Graph, Node, Op, Tensor};
use crate::target::Target;

/// A convolution with so few filters writes its results as fast in any order.
const FEW_FILTERS: u64 = 4;

/// A node's expression, and how many of its inputs are not that's.
fn on_results(op: &mut Op) -> Option<(&mut Expression, usize)> {
    match op {
        Op::Product(loaders, expression) => Some((expression, loaders.inputs())),
        Op::Windowed(windowed, expression) => Some((expression, windowed.own_inputs())),
        _ => None,
    }
}

/// Whether a node's kernel would still write neighbours together, if its results went to this view.
fn is_written_fast(node: &Node, view: &Strided) -> bool {
    let has_columns_together = view.strides.last().is_some_and(|&stride| stride <= 1);
    match &node.op {
        _ if node.is_a_convolution() => {
            has_columns_together || view.shape[view.shape.len() - 1] <= FEW_FILTERS
        }
        Op::Windowed(..) => view.innermost_axis() == node.outputs[0].view.innermost_axis(),
        _ => has_columns_together,
    }
}

/// Whether a node can store to an image through this view: only a convolution whose filters are a texel's channels.
fn can_store_texels(node: &Node, view: &Strided, image: &Tensor) -> bool {
    let (filters, channels) = (view.axes().next_back(), image.view.axes().next_back());
    node.is_a_convolution() && filters == channels
}

/// The node that gives input `number` of a map, with that map on its results.
fn finished_by(graph: &Graph, readers: &[u32], map: &Node, number: usize, target: Target) -> Option<Node> {
    let (Op::Map(outer), read) = (&map.op, &map.inputs[number]) else { return None };
    let (_, producer) = graph.producer(read).filter(|_| readers[read.value] == 1)?;
    let (mut op, results) = (producer.op.clone(), &producer.outputs[0]);
    let (inner, own_inputs) = on_results(&mut op)?;
    let looks_up = outer.has(Function::Lookup) || outer.has(Function::Offset);
    // A shader has one precision, and its sums must keep theirs.
    let widens_the_sums = outer.has_float64() && producer.inputs[0].dtype != Type::Float64;
    if looks_up || widens_the_sums {
        return None;
    }
    let lined_up = |tensor: &Tensor| {
        Some(Tensor {
            view: read.view.inverted_onto(results.elements(), &tensor.view)?.seen_through(&results.view)?,
            ..*tensor
        })
    };
    let output = lined_up(&map.outputs[0]).filter(|output| is_written_fast(producer, &output.view))?;
    (!graph.is_an_image(&output) || can_store_texels(producer, &output.view, &map.outputs[0]))
        .then_some(())?;
    let mut body = Body::new(graph, &producer.inputs[..own_inputs]);
    let sums = body.append(inner, &producer.inputs, None);
    let result = body.append(
        outer,
        &map.inputs.iter().map(lined_up).collect::<Option<Vec<_>>>()?,
        Some((number, sums)),
    );
    let inputs;
    (*inner, inputs) = body.finish(result, target)?;
    Some(Node::new(op, inputs, output))
}

pub fn fuse(graph: &mut Graph, target: Target) {
    absorb_into_producers(graph, target, finished_by);
}
