//! MaxPool, AveragePool and LpPool.

use std::ops::Range;

use vkreduce_api::{Operator as Kind, Result, Slot, Type};
use vkreduce_graph::Function::*;
use vkreduce_graph::{Combination, Reduction, Strided, Sweep, Sweeps, Tensor};
use vkreduce_tensor::{Array, Number, invalid};

use super::entry::{Operator, operator};
use super::gathers::plus_view;
use super::sweeps;
use crate::call::{Call, widened};

pub const ALL: &[Operator] = &[
    operator("MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", max_pool)
        .giving_data(),
    operator(
        "AveragePool",
        1,
        "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
        average_pool,
    )
    .giving_data(),
    operator("LpPool", 1, "auto_pad ceil_mode dilations kernel_shape p pads strides", lp_pool).giving_data(),
];

/// A window that is the whole input is a reduction, whose many invocations share it.
fn pooled(call: &mut Call, x: &Tensor, sweeps: &Sweeps, combination: Combination) -> Result<Tensor> {
    let is_whole = |(sweep, &extent): (&Sweep, &u64)| {
        (sweep.taps, sweep.dilation, sweep.padding, sweep.results) == (extent, 1, 0, 1)
    };
    if !sweeps.axes.iter().zip(&x.shape()[2..]).all(is_whole) {
        return call.pool(x, sweeps, combination);
    }
    let kind = if combination == Combination::Max { Kind::Max } else { Kind::Sum };
    Ok(call
        .reduce(Reduction::new(kind, 2..x.rank()), &[(Slot::Input, x)], &[(Slot::Output, x.dtype)])?
        .remove(0))
}

/// The place of each maximum in the whole input, which has the spatial axes in reverse with `storage_order`.
fn places_of_maxima(call: &mut Call, x: &Tensor, sweeps: &Sweeps) -> Result<Tensor> {
    let mut order = Vec::from_iter(0..x.rank());
    if call.flag("storage_order", false)? {
        order[2..].reverse();
    }
    let (layout, mut taps) =
        (Strided::dense_in_order(x.shape(), &order), call.pool(x, sweeps, Combination::ArgMax)?);
    let has_no_element = call.apply_with(Less, &taps, 0.0)?;
    let spatial = || sweeps.axes.iter().zip(&layout.strides[2..]);
    let mut places = call.size(spatial().map(|(sweep, stride)| -sweep.padding * stride).sum())?;
    for (sweep, stride) in spatial().rev() {
        let own = call.apply_with(Remainder, &taps, sweep.taps as f64)?;
        let (own, stride) = (call.cast(&own, Type::Int64)?, call.size(sweep.dilation as i64 * stride)?);
        let distance = call.apply(Multiply, &[&own, &stride])?;
        (places, taps) =
            (call.apply(Add, &[&places, &distance])?, call.apply_with(Divide, &taps, sweep.taps as f64)?);
    }
    let corners = layout
        .axes()
        .take(2)
        .chain(spatial().map(|(sweep, stride)| (sweep.results, sweep.stride as i64 * stride)));
    let (places, nowhere) = (plus_view(call, &places, corners)?, call.scalar(Type::Int64, -1.0)?);
    call.apply(Select, &[&has_no_element, &nowhere, &places])
}

fn max_pool(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let (sweeps, _) = sweeps::forward(call, &x, None)?;
    let floats = match x.dtype {
        Type::Int8 | Type::Uint8 => call.cast(&x, Type::Float32)?,
        _ => x.clone(),
    };
    if call.uses_output(1) {
        let places = places_of_maxima(call, &floats, &sweeps)?;
        call.further_outputs.push(places);
    }
    let mut maxima = pooled(call, &floats, &sweeps, Combination::Max)?;
    // A window that is all padding gives -inf.
    if x.dtype == Type::Int8 {
        maxima = call.apply_with(Max, &maxima, i8::MIN.into())?;
    }
    call.cast(&maxima, x.dtype)
}

/// For each result along an axis, how many of its taps have coordinates in a range.
fn taps_within(sweep: &Sweep, counted: Range<i64>) -> Vec<u64> {
    let taps_before =
        |corner: i64, end: i64| ((end - corner).max(0) as u64).div_ceil(sweep.dilation).min(sweep.taps);
    let corners = (0..sweep.results).map(|result| (result * sweep.stride) as i64 - sweep.padding);
    corners.map(|corner| taps_before(corner, counted.end) - taps_before(corner, counted.start)).collect()
}

/// What `ceil_mode` adds past the padding is not counted, as in PyTorch and ONNX Runtime. Only for a dilated window that states
/// no pads does one of the standard's own cases count it.
fn average_pool(call: &mut Call) -> Result<Tensor> {
    let (x, counts_padding) = (call.input(0)?, call.flag("count_include_pad", false)?);
    let (sweeps, padding_after) = sweeps::forward(call, &x, None)?;
    let wide = call.cast(&x, widened(x.dtype))?;
    let (mut result, mut common_count) = (pooled(call, &wide, &sweeps, Combination::Sum)?, 1);
    let mut divisors = Vec::new();
    for (axis, (sweep, after)) in
        (2..).zip(sweeps.axes.iter().zip(padding_after)).filter(|_| result.elements() > 0)
    {
        let extent = x.shape()[axis] as i64;
        let end = if sweep.dilation > 1 && call.attribute("pads").is_none() {
            i64::from(i32::MAX)
        } else {
            extent + after
        };
        call.spend_host_work(result.shape()[axis])?;
        let counts = taps_within(sweep, if counts_padding { -sweep.padding..end } else { 0..extent });
        if counts.iter().all(|&count| count == sweep.taps) {
            common_count *= sweep.taps;
            continue;
        }
        let shape = [vec![counts.len() as i64], vec![1; x.rank() - 1 - axis]].concat();
        let counts = counts.into_iter().map(|count| Number::Real(count.max(1) as f64));
        divisors.push(call.varying_array(Array::from_numbers(widened(x.dtype), shape, counts)?)?);
    }
    divisors
        .extend((common_count > 1).then(|| call.scalar(widened(x.dtype), common_count as f64)).transpose()?);
    for divisor in divisors {
        result = call.apply(Divide, &[&result, &divisor])?;
    }
    call.cast(&result, x.dtype)
}

fn lp_pool(call: &mut Call) -> Result<Tensor> {
    let p = call.real("p", 2.0);
    if !(p > 0.0 && p.is_finite()) {
        invalid!("its p is {p}, and must be above 0");
    }
    call.on_floats(|call, x| {
        let (sweeps, _) = sweeps::forward(call, x, None)?;
        let sizes = call.apply(Abs, &[x])?;
        let powers = match p {
            1.0 => sizes,
            2.0 => call.apply(Multiply, &[x, x])?,
            _ => call.apply_with(Power, &sizes, p)?,
        };
        let sums = pooled(call, &powers, &sweeps, Combination::Sum)?;
        match p {
            1.0 => Ok(sums),
            2.0 => call.apply(Sqrt, &[&sums]),
            _ => call.apply_with(Power, &sums, p.recip()),
        }
    })
}
