//! The operators that rearrange elements. Most only change a view.

use vkreduce_api::Result;
use vkreduce_graph::{Builder, Tensor, broadcast_shapes};
use vkreduce_tensor::invalid;

use super::entry::{MANY, Operator, operator};
use crate::call::{Call, axis_in, check_rank, extents};

pub const ALL: &[Operator] = &[
    operator("Identity", 1, "", |call| call.input(0)),
    operator("Reshape", 2, "allowzero shape", reshape).with_inputs_on_host(&[1]),
    operator("Flatten", 1, "axis", flatten),
    operator("Squeeze", 2, "axes", squeeze).with_inputs_on_host(&[1]),
    operator("Unsqueeze", 2, "axes", unsqueeze).with_inputs_on_host(&[1]),
    operator("Transpose", 1, "perm", transpose),
    operator("Slice", 5, "axes starts ends", slice).with_inputs_on_host(&[1, 2, 3, 4]),
    operator("Split", 2, "axis split num_outputs", split).with_inputs_on_host(&[1]),
    operator("Expand", 2, "", expand).with_inputs_on_host(&[1]),
    operator("Tile", 2, "", tile).with_inputs_on_host(&[1]),
    operator("DepthToSpace", 1, "blocksize mode", depth_to_space),
    operator("SpaceToDepth", 1, "blocksize mode", space_to_depth),
    operator("Concat", MANY, "axis", concatenate),
];

/// Axes counted from the front, of which none may be there twice.
pub fn distinct_axes(axes: &[i64], shape: &[u64], extra: usize) -> Result<Vec<usize>> {
    check_rank(axes.len())?;
    let own = axes.iter().map(|&axis| axis_in(axis, shape, extra)).collect::<Result<Vec<_>>>()?;
    if (0..own.len()).any(|index| own[..index].contains(&own[index])) {
        invalid!("the axes {axes:?} name one twice");
    }
    Ok(own)
}

fn reshape(call: &mut Call) -> Result<Tensor> {
    let (x, wanted, zero_copies) =
        (call.input(0)?, call.required_list("shape", 1)?, !call.flag("allowzero", false)?);
    let open = wanted.iter().position(|&extent| extent == -1);
    let settled = |(axis, &extent): (usize, &i64)| match extent {
        0 if zero_copies => x.shape().get(axis).map_or(-1, |&own| own as i64),
        _ if open == Some(axis) => 1,
        _ => extent,
    };
    check_rank(wanted.len())?;
    let Ok(mut shape) = extents(&Vec::from_iter(wanted.iter().enumerate().map(settled))) else {
        invalid!("{wanted:?} is no shape for a tensor of {:?}", x.shape());
    };
    Builder::check_shape(&shape)?;
    if let Some(axis) = open {
        let Some(extent) = x.elements().checked_div(shape.iter().product()) else {
            invalid!("{wanted:?} leaves its -1 open")
        };
        shape[axis] = extent;
    }
    call.reshape(&x, &shape)
}

fn flatten(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let axis = if call.int("axis", 1)? == x.rank() as i64 { x.rank() } else { call.axis(&x, 1)? };
    let (outer, inner) = x.shape().split_at(axis);
    call.reshape(&x, &[outer.iter().product(), inner.iter().product()])
}

/// A shape without some of its axes.
pub fn without(shape: &[u64], axes: &[usize]) -> Vec<u64> {
    (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect()
}

fn squeeze(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let axes = match call.list("axes", 1)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => distinct_axes(&axes, x.shape(), 0)?,
        None => (0..x.rank()).filter(|&axis| x.shape()[axis] == 1).collect(),
    };
    if let Some(axis) = axes.iter().find(|&&axis| x.shape()[axis] != 1) {
        invalid!("axis {axis} of {:?} is not of extent 1", x.shape());
    }
    call.reshape(&x, &without(x.shape(), &axes))
}

fn unsqueeze(call: &mut Call) -> Result<Tensor> {
    let (x, axes) = (call.input(0)?, call.required_list("axes", 1)?);
    let (mut axes, mut shape) = (distinct_axes(&axes, x.shape(), axes.len())?, x.shape().to_vec());
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    call.reshape(&x, &shape)
}

fn transpose(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let order = call
        .ints("perm")
        .map_or(Ok((0..x.rank()).rev().collect()), |order| distinct_axes(&order, x.shape(), 0))?;
    call.transpose(&x, &order)
}

fn slice(call: &mut Call) -> Result<Tensor> {
    let (mut x, starts, ends) =
        (call.input(0)?, call.required_list("starts", 1)?, call.required_list("ends", 2)?);
    let axes = call.list("axes", 3)?.unwrap_or((0..starts.len() as i64).collect());
    let steps = call.list("steps", 4)?.unwrap_or(vec![1; starts.len()]);
    if [ends.len(), axes.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        invalid!(
            "the starts {starts:?}, ends {ends:?}, axes {axes:?} and steps {steps:?} must be as many, and no step 0"
        );
    }
    for (index, axis) in distinct_axes(&axes, x.shape(), 0)?.into_iter().enumerate() {
        let (extent, step) = (x.shape()[axis] as i64, steps[index]);
        let from_front = |position: i64| if position < 0 { position + extent } else { position };
        let (start, end) = (from_front(starts[index]), from_front(ends[index]));
        let (first, distance) = if step > 0 {
            (start.clamp(0, extent), end.clamp(0, extent) - start.clamp(0, extent))
        } else {
            let first = start.max(0).min(extent - 1);
            (first, first - end.max(-1).min(extent - 1))
        };
        x = call.slice(
            &x,
            axis,
            first.max(0) as u64,
            (distance.max(0) as u64).div_ceil(step.unsigned_abs()),
            step,
        )?;
    }
    Ok(x)
}

fn split(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let (axis, count) = (call.axis(&x, 0)?, call.is_used.len() as i64);
    let extent = x.shape()[axis] as i64;
    let even = (extent + count - 1) / count;
    let sizes = match call.list("split", 1)?.filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => sizes,
        None => (0..call.int("num_outputs", count)?.min(count + 1))
            .map(|part| even.min(extent - part * even).max(0))
            .collect(),
    };
    let total = sizes.iter().try_fold(0i64, |total, &size| total.checked_add(size).filter(|_| size >= 0));
    if sizes.len() as i64 != count || total != Some(extent) {
        invalid!("axis {axis} of {:?} cannot be split into {count} parts of {sizes:?}", x.shape());
    }
    let mut first = 0;
    for size in sizes {
        let part = call.slice(&x, axis, first, size as u64, 1)?;
        call.further_outputs.push(part);
        first += size as u64;
    }
    Ok(call.further_outputs.remove(0))
}

fn expand(call: &mut Call) -> Result<Tensor> {
    let (x, shape) = (call.input(0)?, extents(&call.required_list("shape", 1)?)?);
    call.broadcast(&x, &broadcast_shapes(x.shape(), &shape)?)
}

fn tile(call: &mut Call) -> Result<Tensor> {
    let (x, repeats) = (call.input(0)?, extents(&call.required_list("repeats", 1)?)?);
    if repeats.len() != x.rank() {
        invalid!("the repeats {repeats:?} must be one for each axis of {:?}", x.shape());
    }
    let pairs = || repeats.iter().zip(x.shape());
    let spaced = call.reshape(&x, &Vec::from_iter(pairs().flat_map(|(_, &extent)| [1, extent])))?;
    let repeated =
        call.broadcast(&spaced, &Vec::from_iter(pairs().flat_map(|(&times, &extent)| [times, extent])))?;
    call.reshape(&repeated, &Vec::from_iter(pairs().map(|(times, extent)| times * extent)))
}

/// What DepthToSpace and SpaceToDepth are given.
struct Blocks {
    x: Tensor,
    shape: [u64; 4],
    side: u64,
    /// Whether a block's elements are innermost among the channels.
    blocks_are_inner: bool,
}

fn blocks(call: &Call) -> Result<Blocks> {
    let (x, blocks_are_inner) = (call.input(0)?, call.choice("mode", &[("DCR", false), ("CRD", true)])?);
    match (x.shape().try_into(), call.int("blocksize", 0)?) {
        (Ok(shape), side @ 1..0x8000) => Ok(Blocks { x, shape, side: side as u64, blocks_are_inner }),
        (_, side) => invalid!(
            "it needs a shape [N, C, H, W] and a blocksize from 1 to 32767, and has {:?} and {side}",
            x.shape()
        ),
    }
}

fn rearranged(
    call: &mut Call,
    x: &Tensor,
    split: [u64; 6],
    order: [usize; 6],
    joined: [u64; 4],
) -> Result<Tensor> {
    let x = call.reshape(x, &split)?;
    let x = call.transpose(&x, &order)?;
    call.reshape(&x, &joined)
}

fn depth_to_space(call: &mut Call) -> Result<Tensor> {
    let Blocks { x, shape: [batch, channels, height, width], side, blocks_are_inner } = blocks(call)?;
    let depth = channels / (side * side);
    let joined = [batch, depth, height * side, width * side];
    match blocks_are_inner {
        true => rearranged(call, &x, [batch, depth, side, side, height, width], [0, 1, 4, 2, 5, 3], joined),
        false => rearranged(call, &x, [batch, side, side, depth, height, width], [0, 3, 4, 1, 5, 2], joined),
    }
}

fn space_to_depth(call: &mut Call) -> Result<Tensor> {
    let Blocks { x, shape: [batch, channels, height, width], side, blocks_are_inner } = blocks(call)?;
    let order = if blocks_are_inner { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    let joined = [batch, channels.saturating_mul(side * side), height / side, width / side];
    rearranged(call, &x, [batch, channels, height / side, side, width / side, side], order, joined)
}

fn concatenate(call: &mut Call) -> Result<Tensor> {
    let parts = call.all_inputs()?;
    let axis = call.axis(&parts[0], 1)?;
    call.concatenate(&parts, axis)
}
