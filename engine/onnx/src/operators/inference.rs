//! The layers that differ in training, and at inference are elementwise.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::*;
use vkreduce_graph::Tensor;
use vkreduce_tensor::{invalid, unsupported};

use super::activations::by_channel;
use super::entry::{Operator, operator};
use crate::call::Call;

pub const ALL: &[Operator] = &[
    operator("BatchNormalization", 5, "epsilon momentum spatial is_test training_mode", |call| {
        call.on_floats(batch_normalization)
    }),
    operator("Dropout", 3, "ratio seed is_test", dropout).with_inputs_on_host(&[1, 2]),
];

/// Before opset 7 a node trains unless it says otherwise.
fn trains_by_default(call: &Call) -> Result<bool> {
    Ok(call.opset < 7 && !call.flag("is_test", false)?)
}

fn batch_normalization(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    if call.flag("training_mode", false)? || trains_by_default(call)? || call.is_used[1..].contains(&true) {
        unsupported!("it is for training, and only inference is supported");
    }
    let mut parameter = |number| {
        let own = call.input(number)?;
        if own.shape().first() != Some(x.shape().get(1).unwrap_or(&1)) || own.rank() >= x.rank().max(2) {
            invalid!(
                "its input {number} has shape {:?}, which does not fit the channels of {:?}",
                own.shape(),
                x.shape()
            );
        }
        let own = call.cast(&own, x.dtype)?;
        by_channel(call, &own, x)
    };
    let (scale, bias, mean, variance) = (parameter(1)?, parameter(2)?, parameter(3)?, parameter(4)?);
    let epsilon = call.real("epsilon", 1e-5);
    let variance = call.apply_with(Add, &variance, epsilon)?;
    let deviation = call.apply(Sqrt, &[&variance])?;
    let factor = call.apply(Divide, &[&scale, &deviation])?;
    [(Subtract, mean), (Multiply, factor), (Add, bias)]
        .iter()
        .try_fold(x.clone(), |value, (function, other)| call.apply(*function, &[&value, other]))
}

fn dropout(call: &mut Call) -> Result<Tensor> {
    let mut first_of = |number, name| {
        Ok(call.on_host(number, name)?.and_then(|array| array.numbers().next()).map(|one| one.real()))
    };
    let (ratio, training): (Result<_>, Result<_>) = (first_of(1, "ratio"), first_of(2, "training_mode"));
    let trains = training?.is_some_and(|mode| mode != 0.0) || trains_by_default(call)?;
    if trains && ratio?.unwrap_or(call.real("ratio", 0.5)) != 0.0 {
        unsupported!("it is for training, and only inference is supported");
    }
    let x = call.input(0)?;
    let mask_type = if call.opset < 10 { x.dtype } else { Type::Bool };
    let kept = call.scalar(mask_type, 1.0)?;
    let mask = call.broadcast(&kept, x.shape())?;
    call.further_outputs.push(mask);
    Ok(x)
}
