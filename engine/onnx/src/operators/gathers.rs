//! The operators whose elements come from places that are looked up.

use vkreduce_api::Result;
use vkreduce_graph::Function::Add;
use vkreduce_graph::{Builder, Strided, Tensor};
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use super::views::without;
use crate::call::Call;

pub const ALL: &[Operator] = &[
    operator("Gather", 2, "axis", |call| {
        let [data, indices] = call.first_inputs()?;
        gathered(call, &data, &indices, call.axis(&data, 0)?)
    }),
    operator("GatherElements", 2, "axis", |call| {
        element_offsets(call).and_then(|(data, offsets, _)| call.look_up(&data, &offsets))
    }),
    operator("GatherND", 2, "batch_dims", |call| {
        slice_offsets(call).and_then(|(data, offsets)| call.look_up(&data, &offsets))
    }),
];

/// Adds to some offsets those of a view with these axes. They are broadcast to it.
pub fn plus_view(
    call: &mut Call,
    offsets: &Tensor,
    axes: impl IntoIterator<Item = (u64, i64)>,
) -> Result<Tensor> {
    let view = Strided::new(axes, 0);
    Builder::check_shape(&view.shape)?;
    let own = call.counter(view)?;
    call.apply(Add, &[offsets, &own])
}

/// The offsets of whole slices of a layout. Its axes from `first` to `end` give way to those of `starts`.
fn slices_at(call: &mut Call, layout: &Strided, starts: &Tensor, first: usize, end: usize) -> Result<Tensor> {
    let looked_up = starts.shape().iter().map(|&extent| (extent, 0));
    let axes: Vec<_> = layout.axes().take(first).chain(looked_up).chain(layout.axes().skip(end)).collect();
    let starts = call.reshape(starts, &[starts.shape(), &vec![1; layout.shape.len() - end]].concat())?;
    plus_view(call, &starts, axes)
}

/// The slices of `data` at some indices along an axis.
pub fn gathered(call: &mut Call, data: &Tensor, indices: &Tensor, axis: usize) -> Result<Tensor> {
    let (table, layout) = call.as_table(data)?;
    let (starts, extent) = (call.offsets(indices, &layout, axis)?, data.shape()[axis]);
    // One known index, which has just been checked, picks a view.
    if let Some(index) = call.known(indices, 1)?.and_then(|known| known.numbers().next()) {
        let slice = call.slice(data, axis, index.integer().rem_euclid(extent.max(1).into()) as u64, 1, 1)?;
        return call
            .reshape(&slice, &[&data.shape()[..axis], indices.shape(), &data.shape()[axis + 1..]].concat());
    }
    let offsets = slices_at(call, &layout, &starts, axis, axis + 1)?;
    call.look_up(&table, &offsets)
}

/// The data, an offset in it for each index, and the axis.
pub fn element_offsets(call: &mut Call) -> Result<(Tensor, Tensor, usize)> {
    let [data, indices] = call.first_inputs()?;
    let (axis, dense) = (call.axis(&data, 0)?, Strided::dense(data.shape()));
    let fits = |(own, extent): (&u64, &u64)| own <= extent;
    if indices.rank() != data.rank()
        || !without(indices.shape(), &[axis]).iter().zip(&without(data.shape(), &[axis])).all(fits)
    {
        invalid!("indices of shape {:?} do not fit data of {:?}", indices.shape(), data.shape());
    }
    let along = call.offsets(&indices, &dense, axis)?;
    let others =
        (0..data.rank()).map(|own| (indices.shape()[own], if own == axis { 0 } else { dense.strides[own] }));
    Ok((data.clone(), plus_view(call, &along, others)?, axis))
}

/// The data, and the offsets of the slices that tuples of indices name.
pub fn slice_offsets(call: &mut Call) -> Result<(Tensor, Tensor)> {
    let ([data, indices], batch) = (call.first_inputs()?, call.int("batch_dims", 0)? as usize);
    let fits = |&(&length, tuples): &(&u64, &[u64])| {
        batch <= tuples.len()
            && batch as u64 + length <= data.rank() as u64
            && tuples[..batch] == data.shape()[..batch]
    };
    let Some((&length, tuples)) = indices.shape().split_last().filter(fits) else {
        invalid!("indices of shape {:?} do not fit data of {:?}", indices.shape(), data.shape());
    };
    let dense = Strided::dense(data.shape());
    let batches = dense.axes().take(batch).chain(tuples[batch..].iter().map(|&extent| (extent, 0)));
    let mut starts = call.counter(Strided::new(batches, 0))?;
    for place in 0..length {
        let column = call.slice(&indices, tuples.len(), place, 1, 1)?;
        let column = call.reshape(&column, tuples)?;
        let offsets = call.offsets(&column, &dense, batch + place as usize)?;
        starts = call.apply(Add, &[&starts, &offsets])?;
    }
    Ok((data.clone(), slices_at(call, &dense, &starts, 0, batch + length as usize)?))
}
