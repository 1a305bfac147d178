//! Conv and ConvTranspose.

use vkreduce_api::Result;
use vkreduce_graph::Function::Add;
use vkreduce_graph::Tensor;
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use super::sweeps;
use crate::call::Call;

pub const ALL: &[Operator] = &[
    operator("Conv", 3, "auto_pad dilations group kernel_shape pads strides", convolution).giving_data(),
    operator(
        "ConvTranspose",
        3,
        "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
        transposed,
    )
    .giving_data(),
];

/// The input, and the weights with their first axis cut into [groups, the rest]. `channel_axis` is that of the result which
/// has the channels of a group.
fn grouped(call: &mut Call, channel_axis: usize) -> Result<[Tensor; 2]> {
    let ([x, weights], groups) = (call.first_inputs()?, call.int("group", 1)?);
    let shape = u64::try_from(groups).ok().filter(|_| x.rank() > 2 && weights.rank() == x.rank()).and_then(
        |groups| {
            let shape = [&[groups, weights.shape()[0].checked_div(groups)?], &weights.shape()[1..]].concat();
            (groups * shape[1] == weights.shape()[0]
                && groups.checked_mul(shape[channel_axis]) == Some(x.shape()[1]))
            .then_some(shape)
        },
    );
    let Some(shape) = shape else {
        invalid!(
            "weights of shape {:?} in {groups} groups do not fit an input of {:?}",
            weights.shape(),
            x.shape()
        );
    };
    Ok([x, call.reshape(&weights, &shape)?])
}

fn with_bias(call: &mut Call, sums: Tensor) -> Result<Tensor> {
    let Some(bias) = call.optional(2) else { return Ok(sums) };
    if bias.shape() != &sums.shape()[1..2] {
        invalid!("its bias has shape {:?}, and must be [{}]", bias.shape(), sums.shape()[1]);
    }
    let bias = call.reshape(&bias, &[bias.shape(), &vec![1; sums.rank() - 2]].concat())?;
    call.apply(Add, &[&sums, &bias])
}

fn convolution(call: &mut Call) -> Result<Tensor> {
    let [x, weights] = grouped(call, 2)?;
    let (sweeps, _) = sweeps::forward(call, &x, Some(&weights.shape()[3..]))?;
    let sums = call.convolution(&x, &weights, &sweeps)?;
    with_bias(call, sums)
}

fn transposed(call: &mut Call) -> Result<Tensor> {
    let [x, weights] = grouped(call, 1)?;
    let sweeps = sweeps::transposed(call, &x, &weights.shape()[3..])?;
    let weights =
        call.transpose(&weights, &Vec::from_iter([0, 2, 1].into_iter().chain(3..weights.rank())))?;
    let sums = call.convolution(&x, &weights, &sweeps)?;
    with_bias(call, sums)
}
