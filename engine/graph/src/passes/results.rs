//! Has a product compute the map that alone reads its results: a bias, an activation, a residual, or a copy to another order.

use vkreduce_api::Type;
use vkreduce_kernels::expression::Function;

use crate::body::Body;
use crate::graph::{Graph, Node, Op, Tensor};
use crate::target::Target;

/// The product that gives input `number` of a map, with that map on its results.
fn finished_by(graph: &Graph, readers: &[u32], map: &Node, number: usize, target: Target) -> Option<Node> {
    let (read, (_, product)) = (&map.inputs[number], graph.producer(&map.inputs[number])?);
    let (Op::Map(outer), Op::Product(loaders, inner)) = (&map.op, &product.op) else { return None };
    let (factors, results) = (&product.inputs[..loaders.inputs()], &product.outputs[0]);
    let looks_up = outer.has(Function::Lookup) || outer.has(Function::Offset);
    // A shader has one precision, and its sums must keep theirs.
    let widens_the_sums = outer.has_float64() && factors[0].dtype != Type::Float64;
    if readers[read.value] > 1 || looks_up || widens_the_sums || !results.view.is_dense() {
        return None;
    }
    let lined_up = |tensor: &Tensor| {
        Some(Tensor {
            view: read.view.inverted_onto(results.elements(), &tensor.view)?.reshaped(results.shape())?,
            ..*tensor
        })
    };
    let output = lined_up(&map.outputs[0])
        .filter(|output| output.view.strides.last().is_some_and(|&stride| stride <= 1))?;
    let mut body = Body::new(graph, factors);
    let sums = body.append(inner, &product.inputs, None);
    let result = body.append(
        outer,
        &map.inputs.iter().map(lined_up).collect::<Option<Vec<_>>>()?,
        Some((number, sums)),
    );
    body.finish(result, target)
        .map(|(expression, inputs)| Node::new(Op::Product(loaders.clone(), expression), inputs, output))
}

pub fn fuse(graph: &mut Graph, target: Target) {
    let readers = graph.readers();
    for number in 0..graph.nodes.len() {
        let map = &graph.nodes[number];
        if let Some(node) =
            (0..map.inputs.len()).find_map(|input| finished_by(graph, &readers, map, input, target))
        {
            graph.replace(number, node);
        }
    }
}
