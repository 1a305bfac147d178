//! Arithmetic, and the elementary functions.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{self, *};
use vkreduce_graph::Tensor;

use super::entry::{MANY, Operator, operator};
use crate::call::{Call, axis_in, widened};

pub const ALL: &[Operator] = &[
    operator("Abs", 1, "", |call| unary(call, Abs)),
    operator("Sign", 1, "", |call| unary(call, Sign)),
    operator("Ceil", 1, "", |call| unary(call, Ceil)),
    operator("Floor", 1, "", |call| unary(call, Floor)),
    operator("Round", 1, "", |call| unary(call, Round)),
    operator("Sqrt", 1, "", |call| unary(call, Sqrt)),
    operator("Exp", 1, "", |call| unary(call, Exp)),
    operator("Log", 1, "", |call| unary(call, Log)),
    operator("Sin", 1, "", |call| unary(call, Sin)),
    operator("Cos", 1, "", |call| unary(call, Cos)),
    operator("Tan", 1, "", |call| unary(call, Tan)),
    operator("Asin", 1, "", |call| unary(call, Asin)),
    operator("Acos", 1, "", |call| unary(call, Acos)),
    operator("Atan", 1, "", |call| unary(call, Atan)),
    operator("Sinh", 1, "", |call| unary(call, Sinh)),
    operator("Cosh", 1, "", |call| unary(call, Cosh)),
    operator("Tanh", 1, "", |call| unary(call, Tanh)),
    operator("Asinh", 1, "", |call| unary(call, Asinh)),
    operator("Acosh", 1, "", |call| unary(call, Acosh)),
    operator("Atanh", 1, "", |call| unary(call, Atanh)),
    operator("Expm1", 1, "", |call| unary(call, ExpMinusOne)),
    operator("Log1p", 1, "", |call| unary(call, LogOnePlus)),
    operator("Neg", 1, "", |call| unary(call, Negate)),
    operator("Erf", 1, "", erf),
    operator("Reciprocal", 1, "", |call| call.input(0).and_then(|x| reciprocal(call, &x))),
    operator("Add", 2, OLD_BROADCAST, |call| binary(call, Add)),
    operator("Sub", 2, OLD_BROADCAST, |call| binary(call, Subtract)),
    operator("Mul", 2, OLD_BROADCAST, |call| binary(call, Multiply)),
    operator("Div", 2, OLD_BROADCAST, |call| binary(call, Divide)),
    operator("Pow", 2, OLD_BROADCAST, power),
    operator("Mod", 2, "fmod", |call| {
        binary(call, if call.flag("fmod", false)? { Remainder } else { Modulo })
    }),
    operator("Min", MANY, "", |call| of_all(call, Min)),
    operator("Max", MANY, "", |call| of_all(call, Max)),
    operator("Sum", MANY, "", |call| of_all(call, Add)),
    operator("Mean", MANY, "", mean),
    operator("Cast", 1, "to saturate round_mode", cast),
    operator("CastLike", 2, "saturate round_mode", |call| {
        call.first_inputs().and_then(|[x, like]| call.cast(&x, like.dtype))
    })
    .with_only_the_form_of(1),
];

/// The attributes with which an operator of two inputs broadcasts before opset 7.
pub const OLD_BROADCAST: &str = "axis broadcast";

pub fn unary(call: &mut Call, function: Function) -> Result<Tensor> {
    let x = call.input(0)?;
    call.apply(function, &[&x])
}

/// Both inputs. An `axis` says where the second begins in the first.
pub fn operands(call: &mut Call) -> Result<[Tensor; 2]> {
    let [a, b] = call.first_inputs()?;
    let Some(axis) = call.optional_int("axis")?.filter(|_| b.elements() != 1) else { return Ok([a, b]) };
    let mut shape = b.shape().to_vec();
    shape.resize(shape.len().max(a.rank() - axis_in(axis, a.shape(), 0)?), 1);
    Ok([a, call.reshape(&b, &shape)?])
}

pub fn binary(call: &mut Call, function: Function) -> Result<Tensor> {
    let [a, b] = operands(call)?;
    call.apply(function, &[&a, &b])
}

fn of_all(call: &mut Call, function: Function) -> Result<Tensor> {
    let inputs = call.all_inputs()?;
    inputs[1..].iter().try_fold(inputs[0].clone(), |result, next| call.apply(function, &[&result, next]))
}

fn mean(call: &mut Call) -> Result<Tensor> {
    let (sum, count) = (of_all(call, Add)?, call.inputs.len());
    let wide = call.cast(&sum, widened(sum.dtype))?;
    let mean = call.apply_with(Divide, &wide, count as f64)?;
    call.cast(&mean, sum.dtype)
}

fn cast(call: &mut Call) -> Result<Tensor> {
    let (x, Some(to)) = (call.input(0)?, call.dtype("to")?) else {
        vkreduce_tensor::invalid!("it has no attribute `to`")
    };
    call.cast(&x, to)
}

/// At its first opset it takes integers too.
fn erf(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let real = call.cast(&x, if x.dtype.is_float() { x.dtype } else { Type::Float32 })?;
    let result = call.apply(Erf, &[&real])?;
    call.cast(&result, x.dtype)
}

fn reciprocal(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let one = call.scalar(x.dtype, 1.0)?;
    call.apply(Divide, &[&one, x])
}

/// The exponent may be of any type, and the result has the base's.
fn power(call: &mut Call) -> Result<Tensor> {
    let [base, exponent] = operands(call)?;
    if base.dtype.is_float()
        && exponent.shape().iter().all(|&extent| extent == 1)
        && exponent.rank() <= base.rank()
    {
        match call.fixed_number(&exponent) {
            Some(2.0) => return call.apply(Multiply, &[&base, &base]),
            Some(-1.0) => return reciprocal(call, &base),
            _ => {}
        }
    }
    let result = match (base.dtype.is_float(), exponent.dtype) {
        (true, same) if same == base.dtype => power_in(call, &base, &exponent, same),
        (true, Type::Float64) => power_in(call, &base, &exponent, Type::Float64),
        (true, _) => power_in(call, &base, &exponent, widened(base.dtype)),
        (false, real) if real.is_float() => integer_to_real_power(call, &base, &exponent),
        (false, _) => power_in(call, &base, &exponent, Type::Int64),
    }?;
    call.cast(&result, base.dtype)
}

fn power_in(call: &mut Call, base: &Tensor, exponent: &Tensor, dtype: Type) -> Result<Tensor> {
    let (base, exponent) = (call.cast(base, dtype)?, call.cast(exponent, dtype)?);
    call.apply(Power, &[&base, &exponent])
}

/// Exact where the exponent is whole. Elsewhere the power is raised by its largest error, so that one which is whole is not
/// truncated to the number below.
fn integer_to_real_power(call: &mut Call, base: &Tensor, exponent: &Tensor) -> Result<Tensor> {
    let real = power_in(call, base, exponent, widened(exponent.dtype))?;
    let real =
        call.apply_with(Multiply, &real, if real.dtype == Type::Float64 { 1.0 + 4e-15 } else { 1.0 + 5e-7 })?;
    let (truncated, exact) = (call.cast(&real, Type::Int64)?, power_in(call, base, exponent, Type::Int64)?);
    let floor = call.apply(Floor, &[exponent])?;
    let is_whole = call.apply(Equal, &[&floor, exponent])?;
    call.apply(Select, &[&is_whole, &exact, &truncated])
}
