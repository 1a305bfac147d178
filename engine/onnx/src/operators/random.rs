//! Random numbers. Each element is a hash of the seed and of its own number, so every run and every device gives the same.

use std::f64::consts::TAU;

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{self, *};
use vkreduce_graph::{Builder, Strided, Tensor};
use vkreduce_tensor::{Array, invalid};

use super::entry::{Operator, operator};
use crate::call::{Call, extents, widened};

pub const ALL: &[Operator] = &[
    operator("RandomUniform", 0, "dtype high low seed shape", uniform).giving_data(),
    operator("RandomUniformLike", 1, "dtype high low seed", uniform).with_only_the_form_of(0).giving_data(),
    operator("RandomNormal", 0, "dtype mean scale seed shape", normal).giving_data(),
    operator("RandomNormalLike", 1, "dtype mean scale seed", normal).with_only_the_form_of(0).giving_data(),
];

/// Those of SplitMix64 (Steele, Lea and Flood, 2014): its step, and the shifts and factors that mix a state.
const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
const ROUNDS: [(u32, u64); 3] = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];

/// The bits of each fraction, which a float32 holds exactly.
const FRACTION_BITS: u32 = 24;

fn mixed(state: u64) -> u64 {
    ROUNDS.iter().fold(state, |state, &(shift, factor)| (state ^ state >> shift).wrapping_mul(factor))
}

/// Without a seed, each node has its own, from its name and its place.
fn first_state(call: &Call) -> u64 {
    match call.attribute("seed") {
        Some(_) => mixed((call.real("seed", 0.0) as f32).to_bits().into()),
        None => {
            call.label.bytes().fold(call.first_value as u64, |state, byte| mixed(state ^ u64::from(byte)))
        }
    }
}

fn with_bits(call: &mut Call, function: Function, x: &Tensor, bits: u64) -> Result<Tensor> {
    let bits = call.fixed_array(Array::new(Type::Uint64, Vec::new(), bits.to_le_bytes().to_vec())?)?;
    call.apply(function, &[x, &bits])
}

/// The random bits of each element, and the type of the results.
fn draw(call: &mut Call) -> Result<(Tensor, Type)> {
    let (shape, usual) = match (call.optional(0), call.ints("shape")) {
        (Some(like), _) => (like.shape().to_vec(), like.dtype),
        (None, Some(shape)) => (extents(&shape)?, Type::Float32),
        (None, None) => invalid!("it has no shape"),
    };
    let dtype = call.dtype("dtype")?.unwrap_or(usual);
    if !dtype.is_float() {
        invalid!("it does not give {dtype}");
    }
    Builder::check_shape(&shape)?;
    let (numbers, first) = (call.counter(Strided::dense(&shape))?, first_state(call).wrapping_add(STEP));
    let numbers = call.cast(&numbers, Type::Uint64)?;
    let steps = with_bits(call, Multiply, &numbers, STEP)?;
    // As a size, so that nodes with other seeds share a pipeline.
    let first = call.size(first as i64)?;
    let first = call.cast(&first, Type::Uint64)?;
    let mut state = call.apply(Add, &[&steps, &first])?;
    for (shift, factor) in ROUNDS {
        let shifted = with_bits(call, ShiftRight, &state, shift.into())?;
        let folded = call.apply(Xor, &[&state, &shifted])?;
        state = with_bits(call, Multiply, &folded, factor)?;
    }
    Ok((state, dtype))
}

/// From 0 to below 1, made of the highest bits or of the next after those.
fn fraction(call: &mut Call, bits: &Tensor, number: u32, dtype: Type) -> Result<Tensor> {
    let own = with_bits(call, ShiftRight, bits, (64 - FRACTION_BITS * (number + 1)).into())?;
    let own = with_bits(call, And, &own, (1 << FRACTION_BITS) - 1)?;
    let own = call.cast(&own, Type::Int32)?;
    let own = call.cast(&own, widened(dtype))?;
    call.apply_with(Multiply, &own, f64::from(1 << FRACTION_BITS).recip())
}

fn stretched(call: &mut Call, x: &Tensor, factor: f64, addend: f64, dtype: Type) -> Result<Tensor> {
    let x = call.apply_with(Multiply, x, factor)?;
    let x = call.apply_with(Add, &x, addend)?;
    call.cast(&x, dtype)
}

fn uniform(call: &mut Call) -> Result<Tensor> {
    let ((bits, dtype), low, high) = (draw(call)?, call.real("low", 0.0), call.real("high", 1.0));
    let share = fraction(call, &bits, 0, dtype)?;
    stretched(call, &share, high - low, low, dtype)
}

/// By the method of Box and Muller.
fn normal(call: &mut Call) -> Result<Tensor> {
    let ((bits, dtype), mean, scale) = (draw(call)?, call.real("mean", 0.0), call.real("scale", 1.0));
    let (share, turn) = (fraction(call, &bits, 0, dtype)?, fraction(call, &bits, 1, dtype)?);
    let (negative, angle) = (call.apply(Negate, &[&share])?, call.apply_with(Multiply, &turn, TAU)?);
    let logarithm = call.apply(LogOnePlus, &[&negative])?;
    let square = call.apply_with(Multiply, &logarithm, -2.0)?;
    let (radius, cosine) = (call.apply(Sqrt, &[&square])?, call.apply(Cos, &[&angle])?);
    let standard = call.apply(Multiply, &[&radius, &cosine])?;
    stretched(call, &standard, scale, mean, dtype)
}
