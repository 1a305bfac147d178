//! Builds one node.

use vkreduce_api::Result;
use vkreduce_graph::{Builder, Tensor};
use vkreduce_tensor::invalid;

use crate::call::{Call, check_rank};
use crate::model::Node;

/// Its outputs, at least up to the last that is used.
pub fn build(builder: &mut Builder, node: &Node, inputs: Vec<Option<Tensor>>) -> Result<Vec<Tensor>> {
    let is_used = node.outputs.iter().map(Option::is_some).collect();
    inputs.iter().flatten().try_for_each(|input| check_rank(input.rank()))?;
    let mut call = Call {
        builder,
        opset: node.opset,
        inputs,
        attributes: &node.attributes,
        is_used,
        further_outputs: Vec::new(),
    };
    let first = (node.operator.clone()?.build)(&mut call)?;
    let outputs: Vec<_> = [first].into_iter().chain(call.further_outputs).collect();
    if call.is_used.iter().skip(outputs.len()).any(|&is_used| is_used) {
        invalid!("it has more outputs than the operator gives");
    }
    Ok(outputs)
}
