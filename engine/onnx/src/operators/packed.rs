//! ONNX Runtime's operators on weights of a few bits. Those are packed in bytes along their last axis, the first in the lowest
//! bits, and each block of them has a scale.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{Add, And, ShiftRight};
use vkreduce_graph::{Packing, Strided, Tensor};
use vkreduce_tensor::{invalid, unsupported};

use super::entry::{Operator, operator};
use super::gathers::gathered;
use super::matrices::multiply;
use super::quantized::Scaled;
use crate::call::{Call, axis_in};

pub const ALL: &[Operator] = &[
    operator(
        "com.microsoft.MatMulNBits",
        6,
        "K N bits block_size accuracy_level weight_prepacked",
        multiply_packed,
    ),
    operator(
        "com.microsoft.GatherBlockQuantized",
        4,
        "bits block_size gather_axis quantize_axis",
        gather_packed,
    ),
];

fn packing(call: &Call, has_zero_points: bool) -> Result<Packing> {
    let (bits, size) = (call.int("bits", 4)?, call.int("block_size", 128)?);
    if ![2, 4, 8].contains(&bits) {
        unsupported!("its weights have {bits} bits: use 2, 4 or 8");
    }
    match u32::try_from(size) {
        Ok(group_terms @ 16..) if group_terms.is_power_of_two() => {
            Ok(Packing { bits: bits as u32, group_terms, has_zero_points })
        }
        _ => invalid!("its block_size is {size}, and must be a power of two from 16 up"),
    }
}

/// The first `count` numbers along the last axis of some bytes.
fn unpacked(call: &mut Call, bytes: &Tensor, bits: u32, count: u64) -> Result<Tensor> {
    let (Some((&length, outer)), Type::Uint8) = (bytes.shape().split_last(), bytes.dtype) else {
        invalid!("{} {:?} holds no packed numbers", bytes.dtype, bytes.shape())
    };
    let in_a_byte = u64::from(8 / bits);
    let shifts = call.counter(Strided::new([(in_a_byte, bits.into())], 0))?;
    let (spread, shifts) =
        (call.reshape(bytes, &[bytes.shape(), &[1]].concat())?, call.cast(&shifts, Type::Uint8)?);
    let shifted = call.apply(ShiftRight, &[&spread, &shifts])?;
    let numbers = call.apply_with(And, &shifted, f64::from((1 << bits) - 1))?;
    let numbers = call.reshape(&numbers, &[outer, &[length * in_a_byte]].concat())?;
    call.slice(&numbers, outer.len(), 0, count, 1)
}

/// The real numbers of some bytes. `parts` are those, their scales, and any zero points, which may be floats.
fn dequantized(call: &mut Call, parts: &[Tensor], packing: Packing) -> Result<Tensor> {
    let ([bytes, scales, zero_points @ ..], Packing { bits, group_terms, .. }) = (parts, packing) else {
        invalid!("it has no scales")
    };
    let (Some(&length), Some(&blocks)) = (bytes.shape().last(), scales.shape().last()) else {
        invalid!("its weights must have an axis")
    };
    let zero_points = match zero_points {
        [given] if given.dtype.is_float() => given.clone(),
        [given] => unpacked(call, given, bits, blocks)?,
        _ => call
            .scalar(Type::Uint8, f64::from(1 << (bits - 1)))
            .and_then(|middle| call.broadcast(&middle, scales.shape()))?,
    };
    let numbers = unpacked(call, bytes, bits, length * u64::from(8 / bits))?;
    Scaled::in_blocks(
        call,
        &numbers,
        scales.clone(),
        Some(zero_points),
        bytes.rank() - 1,
        group_terms.into(),
    )?
    .dequantized(call, scales.dtype)
}

/// `accuracy_level` allows a product to be less exact, and ours never is.
fn multiply_packed(call: &mut Call) -> Result<Tensor> {
    call.refuse_inputs(&[(4, "g_idx")])?;
    if call.flag("weight_prepacked", false)? {
        unsupported!("its weights are packed for another provider");
    }
    let ([x, weights, scales], zero_points) = (call.first_inputs()?, call.optional(3));
    let (packing, depth, columns) =
        (packing(call, zero_points.is_some())?, call.int("K", 0)?, call.int("N", 0)?);
    let (Ok(depth @ 1..), Ok(columns)) = (u32::try_from(depth).map(u64::from), u64::try_from(columns)) else {
        invalid!("its K and N are {depth} and {columns}")
    };
    if x.shape().last() != Some(&depth)
        || !x.dtype.is_float()
        || scales.dtype != x.dtype
        || weights.dtype != Type::Uint8
    {
        invalid!(
            "{} {:?} does not fit {depth} rows of {} weights with {} scales",
            x.dtype,
            x.shape(),
            weights.dtype,
            scales.dtype
        );
    }
    let (blocks, bytes_of) = (depth.div_ceil(packing.group_terms.into()), |count: u64| {
        (count * u64::from(packing.bits)).div_ceil(8)
    });
    let mut parts = vec![
        call.reshape(&weights, &[columns, bytes_of(blocks * u64::from(packing.group_terms))])?,
        call.reshape(&scales, &[columns, blocks])?,
    ];
    if let Some(given) = &zero_points {
        parts.push(
            call.reshape(given, &[columns, if given.dtype.is_float() { blocks } else { bytes_of(blocks) }])?,
        );
    }
    let can_stay_packed = zero_points.is_none_or(|given| given.dtype == Type::Uint8);
    let mut result =
        match can_stay_packed.then(|| call.packed_product(&x, &parts, packing)).transpose()?.flatten() {
            Some(product) => product,
            None => {
                let real = dequantized(call, &parts, packing)?;
                let real = call.slice(&real, 1, 0, depth, 1)?;
                let real = call.transpose(&real, &[1, 0])?;
                multiply(call, &x, &real, x.dtype)?
            }
        };
    if let Some(bias) = call.optional(5) {
        let bias = call.broadcast(&bias, result.shape())?;
        result = call.apply(Add, &[&result, &bias])?;
    }
    Ok(result)
}

fn gather_packed(call: &mut Call) -> Result<Tensor> {
    let ([data, indices, scales], zero_points) = (call.first_inputs()?, call.optional(3));
    let axis_of = |name, default| axis_in(call.int(name, default)?, data.shape(), 0);
    if data.rank() < 2 || (axis_of("gather_axis", 0)?, axis_of("quantize_axis", 1)?) != (0, data.rank() - 1) {
        unsupported!("it must gather along the first axis, and have its blocks along the last");
    }
    let (packing, mut parts) = (packing(call, zero_points.is_some())?, Vec::new());
    for table in [&data, &scales].into_iter().chain(&zero_points) {
        if table.rank() != data.rank() || table.shape()[0] != data.shape()[0] {
            invalid!("the shape {:?} does not fit data of {:?}", table.shape(), data.shape());
        }
        parts.push(gathered(call, table, &indices, 0)?);
    }
    dequantized(call, &parts, packing)
}
