//! Finds attention that is spelled out: a product of a softmax, whose scores are any maps of a product.

use vkreduce_api::Operator;
use vkreduce_kernels::Strided;
use vkreduce_kernels::attention::{EmptyRows, Options};
use vkreduce_kernels::expression::Function::{IsNan, Select};

use super::matcher::Matcher;
use crate::graph::{Graph, Node, Op, Tensor};
use crate::scores::{Ends, Finder, Found};
use crate::target::Target;

/// A tensor before its NaNs become zeros, which is how PyTorch exports a row that is masked whole.
fn before_zeroing(m: Matcher, tensor: &Tensor) -> Option<Tensor> {
    let [condition, zero, kept] = m.applied(tensor, Select)?;
    let [tested] = m.given_by(&condition, IsNan)?;
    (m.number(&zero)? == 0.0 && tested == kept).then_some(kept)
}

fn attention_ending_in(graph: &Graph, readers: &[u32], product: &Node, target: Target) -> Option<Node> {
    let (m, [left, values]) = (Matcher(graph), product.plain_factors()?);
    let (weights, empty_rows, own_reads) = match before_zeroing(m, left) {
        Some(weights) => (m.before_float_casts(&weights), EmptyRows::ZeroForNan, 2),
        None => (m.before_float_casts(left), EmptyRows::Nan, 1),
    };
    let (_, softmax) = graph.producer(&weights).filter(|_| readers[weights.value] <= own_reads)?;
    let (Op::Reduce(reduction), [scores]) = (&softmax.op, &softmax.inputs[..]) else { return None };
    let is_over_the_keys =
        reduction.axes == [scores.rank().checked_sub(1)?] && scores.shape().last() == left.shape().last();
    let is_plain = reduction.operator == Operator::Softmax && reduction.scale.is_none();
    (is_plain && is_over_the_keys && weights.view.is_dense() && graph.is_whole(&weights)).then_some(())?;

    let (scores, options) = (&scores.reshaped(left.shape())?, Options { empty_rows, ..Options::default() });
    let finder = Finder { graph, target, is_private: &|tensor| readers[tensor.value] == 1 };
    let Found { op, inputs, shape } =
        finder.attention(&Ends { scores, values, positions: None, lengths: None, options })?;
    Some(Node::new(op, inputs, Tensor { view: Strided::dense(&shape), ..product.outputs[0] }))
}

pub fn recognise(graph: &mut Graph, target: Target) {
    let readers = graph.readers();
    for number in 0..graph.nodes.len() {
        if let Some(node) = attention_ending_in(graph, &readers, &graph.nodes[number], target) {
            graph.replace(number, node);
        }
    }
}
