//! Pad, which computes where each element comes from.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{self, *};
use vkreduce_graph::{Builder, Strided, Tensor};
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use super::sources::positions;
use super::views::distinct_axes;
use crate::call::Call;

pub const ALL: &[Operator] = &[operator("Pad", 4, "mode pads value", pad).with_inputs_on_host(&[1, 3])];

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Constant,
    Edge,
    Reflect,
    Wrap,
}

/// Further before any tensor's start than all its true offsets reach.
const OUTSIDE: i64 = -(1 << 50);

fn with_size(call: &mut Call, function: Function, tensor: &Tensor, size: i64) -> Result<Tensor> {
    let size = call.size(size)?;
    call.apply(function, &[tensor, &size])
}

/// The offsets along an axis of `extent` and `stride` that positions from before its start to past its end read.
fn padded_offsets(
    call: &mut Call,
    at: &Tensor,
    (extent, stride): (i64, i64),
    padding: Padding,
) -> Result<Tensor> {
    let clamped = with_size(call, Min, at, extent - 1).and_then(|at| call.apply_with(Max, &at, 0.0))?;
    let source = match padding {
        Padding::Constant | Padding::Edge => clamped.clone(),
        Padding::Wrap => with_size(call, Modulo, at, extent)?,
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
