//! NonZero, whose shape depends on data.

use vkreduce_api::{Operator as Kind, Result, Slot, Type};
use vkreduce_graph::Function::*;
use vkreduce_graph::{Reduction, ScanOptions, Strided, Tensor};
use vkreduce_tensor::{Array, Number, unsupported};

use super::entry::{Operator, operator};
use super::sources::positions;
use crate::call::Call;

pub const ALL: &[Operator] = &[operator("NonZero", 1, "", nonzero).with_a_question(count)];

/// For each element, in one list: whether it is not 0, and the same as an int32.
fn marks(call: &mut Call) -> Result<[Tensor; 2]> {
    let x = call.input(0)?;
    if x.elements() > i32::MAX as u64 {
        unsupported!("its input has {} elements: the most is 2^31", x.elements());
    }
    let list = call.reshape(&x, &[x.elements()])?;
    let is_marked = call.cast(&list, Type::Bool)?;
    Ok([is_marked.clone(), call.cast(&is_marked, Type::Int32)?])
}

fn count(call: &mut Call) -> Result<Tensor> {
    let [_, ones] = marks(call)?;
    if ones.elements() == 0 {
        return call.scalar(Type::Int32, 0.0);
    }
    Ok(call
        .reduce(Reduction::new(Kind::Sum, [0]), &[(Slot::Input, &ones)], &[(Slot::Output, Type::Int32)])?
        .remove(0))
}

fn nonzero(call: &mut Call) -> Result<Tensor> {
    let (x, zero) = (call.input(0)?, call.scalar(Type::Int64, 0.0)?);
    let count = call.on_host(1, "count of results")?.map_or(0, |count| count.get(0).integer()) as u64;
    if count == 0 || x.rank() == 0 || x.elements() == 0 {
        return call.broadcast(&zero, &[x.rank() as u64, count]);
    }
    let [is_marked, ones] = marks(call)?;
    let places = call.scan(&ones, 0, ScanOptions { is_exclusive: true, ..ScanOptions::default() })?;
    let (places, nowhere) = (call.cast(&places, Type::Int64)?, call.scalar(Type::Int64, -1.0)?);
    let places = call.apply(Select, &[&is_marked, &places, &nowhere])?;
    let (blank, all) = (call.broadcast(&zero, &[count])?, positions(call, x.elements(), 0)?);
    let found = call.scatter(&blank, &places, &all, None)?;
    let mut by_axis = |number_of: fn((u64, i64)) -> i128| {
        let numbers = Vec::from_iter(Strided::dense(x.shape()).axes().map(number_of).map(Number::Integer));
        call.varying_array(Array::from_numbers(Type::Int64, vec![x.rank() as i64, 1], numbers)?)
    };
    let (strides, extents) = (by_axis(|(_, stride)| stride.into())?, by_axis(|(extent, _)| extent.into())?);
    let steps = call.apply(Divide, &[&found, &strides])?;
    call.apply(Remainder, &[&steps, &extents])
}
