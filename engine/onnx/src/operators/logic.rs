//! Comparisons, logic and bits.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{self, *};
use vkreduce_graph::Tensor;
use vkreduce_tensor::invalid;

use super::arithmetic::{OLD_BROADCAST, binary, operands, unary};
use super::entry::{Operator, operator};
use crate::call::Call;

pub const ALL: &[Operator] = &[
    operator("Equal", 2, OLD_BROADCAST, |call| binary(call, Equal)),
    operator("Less", 2, OLD_BROADCAST, |call| binary(call, Less)),
    operator("LessOrEqual", 2, "", |call| binary(call, LessOrEqual)),
    operator("Greater", 2, OLD_BROADCAST, |call| swapped(call, Less)),
    operator("GreaterOrEqual", 2, "", |call| swapped(call, LessOrEqual)),
    operator("Not", 1, "", |call| only_bools(call).and_then(|call| unary(call, Not))),
    operator("And", 2, OLD_BROADCAST, |call| only_bools(call).and_then(|call| binary(call, And))),
    operator("Or", 2, OLD_BROADCAST, |call| only_bools(call).and_then(|call| binary(call, Or))),
    operator("Xor", 2, OLD_BROADCAST, |call| only_bools(call).and_then(|call| binary(call, Xor))),
    operator("BitwiseNot", 1, "", |call| unary(call, Not)),
    operator("BitwiseAnd", 2, "", |call| binary(call, And)),
    operator("BitwiseOr", 2, "", |call| binary(call, Or)),
    operator("BitwiseXor", 2, "", |call| binary(call, Xor)),
    operator("BitShift", 2, "direction", |call| {
        binary(call, call.choice("direction", &[("LEFT", ShiftLeft), ("RIGHT", ShiftRight)])?)
    }),
    operator("IsNaN", 1, "", |call| unary(call, IsNan)),
    operator("IsInf", 1, "detect_negative detect_positive", is_infinite),
    operator("Where", 3, "", |call| {
        call.first_inputs().and_then(|[condition, yes, no]| call.apply(Select, &[&condition, &yes, &no]))
    }),
    // The tracer builds the branch that is taken in its stead.
    operator("If", 1, "", |_| invalid!("it has no branches")).with_inputs_on_host(&[0]),
];

fn swapped(call: &mut Call, function: Function) -> Result<Tensor> {
    let [a, b] = operands(call)?;
    call.apply(function, &[&b, &a])
}

fn only_bools<'c, 'a>(call: &'c mut Call<'a>) -> Result<&'c mut Call<'a>> {
    match call.input(0)?.dtype {
        Type::Bool => Ok(call),
        dtype => invalid!("it takes bool, and not {dtype}"),
    }
}

fn is_infinite(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    if !x.dtype.is_float() {
        invalid!("it does not take {}", x.dtype);
    }
    let never = call.scalar(Type::Bool, 0.0)?;
    let mut result = call.broadcast(&never, x.shape())?;
    for (name, infinity) in [("detect_negative", f64::NEG_INFINITY), ("detect_positive", f64::INFINITY)] {
        if call.flag(name, true)? {
            let is_this = call.apply_with(Equal, &x, infinity)?;
            result = call.apply(Or, &[&result, &is_this])?;
        }
    }
    Ok(result)
}
