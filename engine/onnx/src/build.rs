//! Builds one node.

use vkreduce_api::Result;
use vkreduce_graph::{Builder, Tensor};
use vkreduce_tensor::invalid;

use crate::call::{Call, check_rank};
use crate::model::Node;

fn call_of<'a>(builder: &'a mut Builder, node: &'a Node, inputs: Vec<Option<Tensor>>) -> Result<Call<'a>> {
    inputs.iter().flatten().try_for_each(|input| check_rank(input.rank()))?;
    Ok(Call {
        builder,
        label: &node.label,
        first_value: node.outputs.iter().flatten().next().copied().unwrap_or(0),
        opset: node.opset,
        inputs,
        attributes: &node.attributes,
        is_used: node.outputs.iter().map(Option::is_some).collect(),
        further_outputs: Vec::new(),
    })
}

/// What a node computes of its inputs to find its shape, if anything.
pub fn question(builder: &mut Builder, node: &Node, inputs: &[Option<Tensor>]) -> Result<Option<Tensor>> {
    node.operator.clone()?.question.map(|ask| ask(&mut call_of(builder, node, inputs.to_vec())?)).transpose()
}

/// Its outputs, at least up to the last that is used. `answer` stands for its question, where the caller has one.
pub fn build(
    builder: &mut Builder,
    node: &Node,
    mut inputs: Vec<Option<Tensor>>,
    answer: Option<Tensor>,
) -> Result<Vec<Tensor>> {
    let operator = node.operator.clone()?;
    if operator.question.is_some() {
        inputs.resize(operator.most_inputs, None);
        inputs.push(if answer.is_some() { answer } else { question(builder, node, &inputs)? });
    }
    let mut call = call_of(builder, node, inputs)?;
    let first = (operator.build)(&mut call)?;
    let outputs: Vec<_> = [first].into_iter().chain(call.further_outputs).collect();
    if call.is_used.iter().skip(outputs.len()).any(|&is_used| is_used) {
        invalid!("it has more outputs than the operator gives");
    }
    Ok(outputs)
}
