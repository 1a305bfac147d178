//! Activations.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::*;
use vkreduce_graph::Tensor;

use super::arithmetic::unary;
use super::entry::{Operator, operator};
use crate::call::{Call, widened};

pub const ALL: &[Operator] = &[
    operator("Relu", 1, "", |call| call.input(0).and_then(|x| call.apply_with(Max, &x, 0.0))),
    operator("Sigmoid", 1, "", |call| unary(call, Sigmoid)),
    operator("LeakyRelu", 1, "alpha", |call| call.on_floats(leaky_relu)),
    operator("PRelu", 2, "", parametric_relu),
    operator("Elu", 1, "alpha", |call| call.on_floats(|call, x| elu(call, x, call.real("alpha", 1.0), 1.0))),
    operator("Celu", 1, "alpha", |call| {
        call.on_floats(|call, x| elu(call, x, call.real("alpha", 1.0), call.real("alpha", 1.0)))
    }),
    operator("Selu", 1, "alpha gamma", |call| call.on_floats(selu)),
    operator("Gelu", 1, "approximate", |call| {
        let by_tanh = call.choice("approximate", &[("none", false), ("tanh", true)])?;
        call.on_floats(|call, x| gelu(call, x, by_tanh))
    }),
    operator("com.microsoft.BiasGelu", 2, "", |call| biased_gelu(call, false)),
    operator("com.microsoft.FastGelu", 2, "", |call| biased_gelu(call, true)),
    operator("HardSigmoid", 1, "alpha beta", |call| {
        call.on_floats(|call, x| hard_sigmoid(call, x, call.real("alpha", 0.2), call.real("beta", 0.5)))
    }),
    operator("HardSwish", 1, "", |call| call.on_floats(hard_swish)),
    operator("Swish", 1, "alpha", |call| call.on_floats(swish)),
    operator("Softplus", 1, "", |call| call.on_floats(softplus)),
    operator("Softsign", 1, "", |call| call.on_floats(softsign)),
    operator("Mish", 1, "", |call| call.on_floats(mish)),
    operator("ThresholdedRelu", 1, "alpha", |call| call.on_floats(thresholded_relu)),
    operator("Shrink", 1, "bias lambd", shrink),
    operator("Clip", 3, "min max", clip),
];

/// `below` where x is under 0, and elsewhere x.
fn below_zero(call: &mut Call, x: &Tensor, below: &Tensor) -> Result<Tensor> {
    let is_negative = call.apply_with(Less, x, 0.0)?;
    call.apply(Select, &[&is_negative, below, x])
}

fn leaky_relu(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let alpha = call.real("alpha", 0.01);
    let scaled = call.apply_with(Multiply, x, alpha)?;
    below_zero(call, x, &scaled)
}

/// With ones after it, so that its first axis lines up with the channels of `x`.
pub fn by_channel(call: &mut Call, tensor: &Tensor, x: &Tensor) -> Result<Tensor> {
    let mut shape = tensor.shape().to_vec();
    shape.resize(shape.len().max(x.rank().saturating_sub(1)), 1);
    call.reshape(tensor, &shape)
}

fn parametric_relu(call: &mut Call) -> Result<Tensor> {
    let [x, slope] = call.first_inputs()?;
    let slope = if call.opset < 7 && slope.rank() == 1 { by_channel(call, &slope, &x)? } else { slope };
    let slope = call.broadcast(&slope, x.shape())?;
    let scaled = call.apply(Multiply, &[&x, &slope])?;
    below_zero(call, &x, &scaled)
}

/// Below 0: alpha (exp(x / width) - 1).
fn elu(call: &mut Call, x: &Tensor, alpha: f64, width: f64) -> Result<Tensor> {
    let exponent = if width == 1.0 { x.clone() } else { call.apply_with(Divide, x, width)? };
    let curve = call.apply(ExpMinusOne, &[&exponent])?;
    let curve = call.apply_with(Multiply, &curve, alpha)?;
    below_zero(call, x, &curve)
}

fn selu(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let (alpha, gamma) = if call.opset < 6 { (1.6732, 1.0507) } else { (1.673_263_2, 1.050_701) };
    let (alpha, gamma) = (call.real("alpha", alpha), call.real("gamma", gamma));
    let curve = elu(call, x, alpha, 1.0)?;
    call.apply_with(Multiply, &curve, gamma)
}

fn biased_gelu(call: &mut Call, by_tanh: bool) -> Result<Tensor> {
    if let (x, Some(bias)) = (call.input(0)?, call.optional(1)) {
        let bias = call.broadcast(&bias, x.shape())?;
        call.inputs[0] = Some(call.apply(Add, &[&x, &bias])?);
    }
    call.on_floats(|call, x| gelu(call, x, by_tanh))
}

fn gelu(call: &mut Call, x: &Tensor, by_tanh: bool) -> Result<Tensor> {
    let gate = if by_tanh {
        // (1 + tanh(u)) / 2 is sigmoid(2u), which keeps its digits far below 0.
        let twice_root = 2.0 * std::f64::consts::FRAC_2_PI.sqrt();
        let square = call.apply(Multiply, &[x, x])?;
        let factor = call.apply_with(Multiply, &square, 0.044715 * twice_root)?;
        let factor = call.apply_with(Add, &factor, twice_root)?;
        let twice_u = call.apply(Multiply, &[x, &factor])?;
        call.apply(Sigmoid, &[&twice_u])
    } else {
        call.apply(NormalCdf, &[x])
    }?;
    call.apply(Multiply, &[x, &gate])
}

fn hard_sigmoid(call: &mut Call, x: &Tensor, alpha: f64, beta: f64) -> Result<Tensor> {
    [(Multiply, alpha), (Add, beta), (Min, 1.0), (Max, 0.0)]
        .into_iter()
        .try_fold(x.clone(), |value, (function, number)| call.apply_with(function, &value, number))
}

/// The addition comes first, where it is exact near the lower bend.
fn hard_swish(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let raised = call.apply_with(Add, x, 3.0)?;
    let gate = hard_sigmoid(call, &raised, 1.0 / 6.0, 0.0)?;
    call.apply(Multiply, &[x, &gate])
}

fn swish(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let alpha = call.real("alpha", 1.0);
    let scaled = call.apply_with(Multiply, x, alpha)?;
    let gate = call.apply(Sigmoid, &[&scaled])?;
    call.apply(Multiply, &[x, &gate])
}

/// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
fn softplus(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let excess = [Abs, Negate, Exp, LogOnePlus]
        .into_iter()
        .try_fold(x.clone(), |value, function| call.apply(function, &[&value]))?;
    let positive = call.apply_with(Max, x, 0.0)?;
    call.apply(Add, &[&positive, &excess])
}

fn softsign(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let size = call.apply(Abs, &[x])?;
    let divisor = call.apply_with(Add, &size, 1.0)?;
    call.apply(Divide, &[x, &divisor])
}

fn mish(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let soft = softplus(call, x)?;
    let gate = call.apply(Tanh, &[&soft])?;
    call.apply(Multiply, &[x, &gate])
}

fn thresholded_relu(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let alpha = call.real("alpha", 1.0);
    let (alpha, zero) = (call.scalar(x.dtype, alpha)?, call.scalar(x.dtype, 0.0)?);
    let is_above = call.apply(Less, &[&alpha, x])?;
    call.apply(Select, &[&is_above, x, &zero])
}

/// Integers are compared as float32, and where the bias is whole it is added to them exactly.
fn shrink(call: &mut Call) -> Result<Tensor> {
    let (x, bias, lambd) = (call.input(0)?, call.real("bias", 0.0), call.real("lambd", 0.5));
    let real = call.cast(&x, if x.dtype.is_float() { widened(x.dtype) } else { Type::Float32 })?;
    let moved = if !x.dtype.is_float() && bias.fract() == 0.0 { &x } else { &real };
    let mirrored = call.apply(Negate, &[&real])?;
    let mut result = call.scalar(moved.dtype, 0.0)?;
    for (side, function) in [(&mirrored, Subtract), (&real, Add)] {
        let (is_beyond, shrunk) =
            (call.apply_with(Less, side, -lambd)?, call.apply_with(function, moved, bias)?);
        result = call.apply(Select, &[&is_beyond, &shrunk, &result])?;
    }
    call.cast(&result, x.dtype)
}

fn clip(call: &mut Call) -> Result<Tensor> {
    let mut result = call.input(0)?;
    for (number, name, function) in [(1, "min", Max), (2, "max", Min)] {
        if let Some(bound) = call.optional(number) {
            let bound = call.reshape(&bound, &[])?;
            result = call.apply(function, &[&result, &bound])?;
        } else if call.attribute(name).is_some() {
            let bound = call.real(name, 0.0);
            result = call.apply_with(function, &result, bound)?;
        }
    }
    Ok(result)
}
