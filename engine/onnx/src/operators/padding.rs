//! Pad, which computes where each element comes from.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{self, *};
use vkreduce_graph::{Builder, Resampling, Strided, Tensor};
use vkreduce_tensor::{Array, invalid};

use super::entry::{Operator, operator};
use super::sources::positions;
use super::views::distinct_axes;
use crate::call::Call;

pub const ALL: &[Operator] = &[operator("Pad", 4, "mode pads value", pad).with_inputs_on_host(&[1, 3])];

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    Constant,
    Edge,
    /// At the middle of the edge's element.
    Reflect,
    /// At the edge itself, so that its element is there twice.
    Mirror,
    Wrap,
}

/// Further before any tensor's start than all its true offsets reach.
const OUTSIDE: i64 = -(1 << 50);

/// The longest axis whose sources are listed on the host.
const MOST_LISTED: u64 = 1 << 16;

#[track_caller]
pub fn with_size(call: &mut Call, function: Function, tensor: &Tensor, size: i64) -> Result<Tensor> {
    let size = call.size(size)?;
    call.apply(function, &[tensor, &size])
}

/// The offsets along an axis of `extent` and `stride` that positions from before its start to past its end read.
pub fn padded_offsets(
    call: &mut Call,
    at: &Tensor,
    (extent, stride): (i64, i64),
    padding: Padding,
) -> Result<Tensor> {
    let clamped = with_size(call, Min, at, extent - 1).and_then(|at| call.apply_with(Max, &at, 0.0))?;
    let source = match padding {
        Padding::Constant | Padding::Edge => clamped.clone(),
        Padding::Wrap => with_size(call, Modulo, at, extent)?,
        Padding::Mirror => {
            let phase = with_size(call, Modulo, at, 2 * extent)?;
            let backwards = call.apply(Negate, &[&phase])?;
            let backwards = with_size(call, Add, &backwards, 2 * extent - 1)?;
            call.apply(Min, &[&phase, &backwards])?
        }
        Padding::Reflect => {
            // The distance from the nearest repeat of the first element.
            let shifted = with_size(call, Add, at, extent - 1)?;
            let phase = with_size(call, Modulo, &shifted, 2 * (extent - 1))?;
            with_size(call, Subtract, &phase, extent - 1)
                .and_then(|distance| call.apply(Abs, &[&distance]))?
        }
    };
    let offsets = with_size(call, Multiply, &source, stride)?;
    if padding != Padding::Constant {
        return Ok(offsets);
    }
    let (is_inside, outside) =
        (call.apply(Equal, &[at, &clamped])?, call.scalar(Type::Int64, OUTSIDE as f64)?);
    call.apply(Select, &[&is_inside, &offsets, &outside])
}

/// The input less what negative pads cut off, and what is then added before and after each axis.
fn cropped(call: &mut Call) -> Result<(Tensor, Vec<[u64; 2]>)> {
    let (mut x, pads) = (call.input(0)?, call.required_list("pads", 1)?);
    let axes = call
        .list("axes", 3)?
        .map_or(Ok((0..x.rank()).collect()), |axes| distinct_axes(&axes, x.shape(), 0))?;
    if pads.len() != 2 * axes.len() {
        invalid!("the pads {pads:?} must be two for each of {} axes", axes.len());
    }
    let mut added = vec![[0; 2]; x.rank()];
    for (index, &axis) in axes.iter().enumerate() {
        let both = [pads[index], pads[index + axes.len()]];
        let ([front, back], extent) = (both.map(|pad| pad.min(0).unsigned_abs()), x.shape()[axis]);
        let Ok(total) = u64::try_from(i128::from(extent) + i128::from(both[0]) + i128::from(both[1])) else {
            invalid!("the pads {pads:?} leave no extent for axis {axis}");
        };
        // A cut at one end may go on into what is added at the other.
        let left = extent.saturating_sub(front.saturating_add(back));
        let before = (both[0].max(0) as u64).min(total - left);
        (x, added[axis]) = (call.slice(&x, axis, front, left, 1)?, [before, total - left - before]);
    }
    Ok((x, added))
}

/// Whether only the places of a picture or a sound are padded: one or two axes, after those of the batch and the channels.
fn is_spatial(x: &Tensor, added: &[[u64; 2]], shape: &[u64]) -> bool {
    let padded = Vec::from_iter((0..x.rank()).filter(|&axis| added[axis] != [0; 2]));
    padded.len() <= 2 && padded.iter().all(|&axis| axis >= 2 && shape[axis] <= MOST_LISTED)
}

/// The same as looking each element up, but in whatever layout the convolutions around it have.
fn by_resampling(call: &mut Call, x: &Tensor, added: &[[u64; 2]], padding: Padding) -> Result<Tensor> {
    let resampling = |axis: usize| {
        let (extent, [before, after]) = (x.shape()[axis] as i64, added[axis].map(|count| count as i64));
        let source = |at: i64| match padding {
            Padding::Wrap => at.rem_euclid(extent),
            Padding::Reflect if extent > 1 => {
                ((at + extent - 1).rem_euclid(2 * (extent - 1)) - (extent - 1)).abs()
            }
            _ => at,
        };
        Resampling { axis, corners: (-before..extent + after).map(source).collect(), weights: Vec::new() }
    };
    let lists = Vec::from_iter((0..x.rank()).filter(|&axis| added[axis] != [0; 2]).map(resampling));
    call.spend_host_work(lists.iter().map(|list| list.corners.len() as u64).sum())?;
    call.resample(x, &lists)
}

/// `value` where a padded tensor is outside the input.
fn with_value_outside(call: &mut Call, padded: Tensor, added: &[[u64; 2]], value: &Tensor) -> Result<Tensor> {
    let mut result = padded;
    for (axis, &[before, after]) in added.iter().enumerate().filter(|(_, own)| **own != [0; 2]) {
        let extent = result.shape()[axis];
        call.spend_host_work(extent)?;
        let is_inside = Vec::from_iter((0..extent).map(|at| (before..extent - after).contains(&at)));
        result = inside_or(call, &result, axis, &is_inside, value)?;
    }
    Ok(result)
}

/// `x` at the places along an axis that are inside, and `value` at the others.
pub fn inside_or(
    call: &mut Call,
    x: &Tensor,
    axis: usize,
    is_inside: &[bool],
    value: &Tensor,
) -> Result<Tensor> {
    let shape = [vec![is_inside.len() as i64], vec![1; x.rank() - 1 - axis]].concat();
    let is_inside = Array::new(Type::Bool, shape, Vec::from_iter(is_inside.iter().copied().map(u8::from)))?;
    let is_inside = call.varying_array(is_inside)?;
    call.apply(Select, &[&is_inside, x, value])
}

fn pad(call: &mut Call) -> Result<Tensor> {
    let modes = [
        ("constant", Padding::Constant),
        ("edge", Padding::Edge),
        ("reflect", Padding::Reflect),
        ("wrap", Padding::Wrap),
    ];
    let (padding, (x, added), number) =
        (call.choice("mode", &modes)?, cropped(call)?, call.real("value", 0.0));
    let shape: Vec<_> = x
        .shape()
        .iter()
        .zip(&added)
        .map(|(extent, [before, after])| extent.saturating_add(before + after))
        .collect();
    Builder::check_shape(&shape)?;
    let value = match call.optional(2).filter(|value| value.elements() > 0) {
        Some(value) => call.reshape(&value, &[]),
        None => call.scalar(x.dtype, number),
    }?;
    match x.elements() {
        _ if shape == x.shape() => return Ok(x),
        0 if padding == Padding::Constant || shape.contains(&0) => return call.broadcast(&value, &shape),
        0 => invalid!("it has no element of {:?} to pad with", x.shape()),
        _ if is_spatial(&x, &added, &shape) => {
            let padded = by_resampling(call, &x, &added, padding)?;
            return if padding == Padding::Constant {
                with_value_outside(call, padded, &added, &value)
            } else {
                Ok(padded)
            };
        }
        _ => {}
    }
    let (dense, is_padded) = (Strided::dense(x.shape()), |axis: usize| added[axis] != [0; 2]);
    let unpadded =
        (0..x.rank()).map(|axis| (shape[axis], if is_padded(axis) { 0 } else { dense.strides[axis] }));
    let mut offsets = call.counter(Strided::new(unpadded, 0))?;
    for axis in (0..x.rank()).filter(|&axis| is_padded(axis)) {
        let at = positions(call, shape[axis], x.rank() - 1 - axis)?;
        let at = with_size(call, Subtract, &at, added[axis][0] as i64)?;
        let own = padded_offsets(call, &at, (x.shape()[axis] as i64, dense.strides[axis]), padding)?;
        offsets = call.apply(Add, &[&offsets, &own])?;
    }
    let found = call.look_up(&x, &offsets)?;
    if padding != Padding::Constant {
        return Ok(found);
    }
    let is_outside = call.apply_with(Less, &offsets, 0.0)?;
    call.apply(Select, &[&is_outside, &value, &found])
}
