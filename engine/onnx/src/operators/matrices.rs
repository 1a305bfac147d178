//! Matrix products.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{Add, Multiply};
use vkreduce_graph::Tensor;
use vkreduce_tensor::{invalid, unsupported};

use super::entry::{Operator, operator};
use super::views::without;
use crate::call::{Call, widened};

pub const ALL: &[Operator] = &[
    operator("MatMul", 2, "", |call| call.first_inputs().and_then(|[a, b]| multiply(call, &a, &b, a.dtype))),
    operator("Gemm", 3, "alpha beta transA transB broadcast", gemm),
];

/// A list is a row on the left and a column on the right, and that axis is not in the result.
pub fn multiply(call: &mut Call, a: &Tensor, b: &Tensor, dtype: Type) -> Result<Tensor> {
    let left = if a.rank() == 1 { call.reshape(a, &[1, a.elements()])? } else { a.clone() };
    let right = if b.rank() == 1 { call.reshape(b, &[b.elements(), 1])? } else { b.clone() };
    let product = call.product(&left, &right, dtype)?;
    let added = [(a, product.rank() - 2), (b, product.rank() - 1)]
        .into_iter()
        .filter(|(factor, _)| factor.rank() == 1);
    call.reshape(&product, &without(product.shape(), &Vec::from_iter(added.map(|(_, axis)| axis))))
}

fn gemm(call: &mut Call) -> Result<Tensor> {
    let ([a, b], alpha, beta) = (call.first_inputs()?, call.real("alpha", 1.0), call.real("beta", 1.0));
    if !a.dtype.is_float() && (alpha.fract() != 0.0 || beta.fract() != 0.0) {
        unsupported!("on integers its alpha and beta must be whole");
    }
    if b.rank() != 2 || a.rank() != 2 && call.opset < 29 {
        invalid!("the factors {:?} and {:?} must be matrices", a.shape(), b.shape());
    }
    let mut turned = |factor: &Tensor, name| {
        let mut order = Vec::from_iter(0..factor.rank());
        if let ([.., rows, columns], true) = (&mut order[..], call.flag(name, false)?) {
            std::mem::swap(rows, columns);
        }
        call.transpose(factor, &order)
    };
    let (left, right) = (turned(&a, "transA")?, turned(&b, "transB")?);
    // Without factors, half precision needs no casts: what is fused is computed in float32 anyway.
    let dtype = if (alpha, beta) == (1.0, 1.0) { a.dtype } else { widened(a.dtype) };
    let scaled = |call: &mut Call, tensor: Tensor, factor| {
        if factor == 1.0 { Ok(tensor) } else { call.apply_with(Multiply, &tensor, factor) }
    };
    let product = multiply(call, &left, &right, dtype)?;
    let mut result = scaled(call, product, alpha)?;
    if let Some(addend) = call.optional(2).filter(|_| beta != 0.0) {
        let addend = call.broadcast(&addend, result.shape())?;
        let addend = if addend.dtype == a.dtype { call.cast(&addend, dtype)? } else { addend };
        let addend = scaled(call, addend, beta)?;
        result = call.apply(Add, &[&result, &addend])?;
    }
    call.cast(&result, a.dtype)
}
