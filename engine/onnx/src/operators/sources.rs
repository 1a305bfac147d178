//! Tensors that are made from shapes and positions.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::*;
use vkreduce_graph::{Builder, Strided, Tensor};
use vkreduce_tensor::files::tensor_proto;
use vkreduce_tensor::{Array, Number, invalid};

use super::entry::{Operator, operator};
use crate::call::{Call, axis_in, extents, widened};

pub const ALL: &[Operator] = &[
    operator("Shape", 1, "start end", shape).with_only_the_form_of(0),
    operator("Size", 1, "", |call| call.input(0).and_then(|x| call.size(x.elements() as i64)))
        .with_only_the_form_of(0),
    operator("ConstantOfShape", 1, "value", constant_of_shape).with_inputs_on_host(&[0]),
    operator("Range", 3, "stash_type", range).with_inputs_on_host(&[0, 1, 2]),
    operator("EyeLike", 1, "dtype k", eye_like).with_only_the_form_of(0),
    operator("Trilu", 2, "upper", triangle),
    operator("OneHot", 3, "axis", one_hot).with_inputs_on_host(&[1]),
];

/// The numbers from 0 below `count`, along an axis that has `after` others after it.
pub fn positions(call: &mut Call, count: u64, after: usize) -> Result<Tensor> {
    Builder::check_shape(&[count])?;
    call.counter(Strided::new([(count, 1)].into_iter().chain(std::iter::repeat_n((1, 0), after)), 0))
}

fn shape(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let rank = x.rank() as i64;
    let bound = |name, default| {
        call.int(name, default).map(|own| if own < 0 { own + rank } else { own }.clamp(0, rank) as usize)
    };
    let extents = x.shape().get(bound("start", 0)?..bound("end", rank)?).unwrap_or_default();
    let numbers = extents.iter().map(|&extent| Number::Integer(extent.into()));
    call.varying_array(Array::from_numbers(Type::Int64, vec![extents.len() as i64], numbers)?)
}

fn constant_of_shape(call: &mut Call) -> Result<Tensor> {
    let value = match call.attribute("value").and_then(|value| value.t.as_ref()) {
        Some(tensor) => call.fixed_array(tensor_proto::to_array(tensor, &[])?),
        None => call.scalar(Type::Float32, 0.0),
    }?;
    let (value, shape) = (call.reshape(&value, &[])?, extents(&call.required_list("shape", 0)?)?);
    call.broadcast(&value, &shape)
}

/// An input of one element.
fn number(call: &mut Call, input: usize, name: &str) -> Result<Number> {
    match call.on_host(input, name)? {
        Some(array) if array.elements() == 1 => Ok(array.get(0)),
        _ => invalid!("its {name} must be one number"),
    }
}

fn range(call: &mut Call) -> Result<Tensor> {
    let count = match (number(call, 0, "start")?, number(call, 1, "limit")?, number(call, 2, "delta")?) {
        (.., delta) if delta.real() == 0.0 => invalid!("its delta is 0"),
        (Number::Integer(start), Number::Integer(limit), Number::Integer(delta)) => {
            (((limit - start) * delta.signum()).max(0) as u128).div_ceil(delta.unsigned_abs()) as u64
        }
        (start, limit, delta) => ((limit.real() - start.real()) / delta.real()).ceil() as u64,
    };
    let ([start, _, delta], steps) = (call.first_inputs()?, positions(call, count, 0)?);
    let wide = widened(start.dtype);
    let mut result = call.cast(&steps, wide)?;
    for (function, operand) in [(Multiply, &delta), (Add, &start)] {
        let operand = call.reshape(operand, &[])?;
        let operand = call.cast(&operand, wide)?;
        result = call.apply(function, &[&result, &operand])?;
    }
    call.cast(&result, start.dtype)
}

/// For the last two axes of a tensor, each element's column less its row.
fn diagonals(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let &[.., rows, columns] = x.shape() else {
        invalid!("it needs a matrix, and not the shape {:?}", x.shape())
    };
    let (rows, columns) = (positions(call, rows, 1)?, positions(call, columns, 0)?);
    call.apply(Subtract, &[&columns, &rows])
}

fn eye_like(call: &mut Call) -> Result<Tensor> {
    let (x, k) = (call.input(0)?, call.int("k", 0)?);
    let (dtype, diagonals, k) =
        (call.dtype("dtype")?.unwrap_or(x.dtype), diagonals(call, &x)?, call.size(k)?);
    if x.rank() != 2 {
        invalid!("it needs a matrix, and not the shape {:?}", x.shape());
    }
    let is_on_it = call.apply(Equal, &[&diagonals, &k])?;
    call.cast(&is_on_it, dtype)
}

fn triangle(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let k = match call.optional(1) {
        Some(k) => call.reshape(&k, &[]),
        None => call.scalar(Type::Int64, 0.0),
    }?;
    let (diagonals, zero) = (diagonals(call, &x)?, call.scalar(x.dtype, 0.0)?);
    let in_order = if call.flag("upper", true)? { [&k, &diagonals] } else { [&diagonals, &k] };
    let is_kept = call.apply(LessOrEqual, &in_order)?;
    call.apply(Select, &[&is_kept, &x, &zero])
}

fn one_hot(call: &mut Call) -> Result<Tensor> {
    let [indices, _, values] = call.first_inputs()?;
    let (axis, depth) =
        (axis_in(call.int("axis", -1)?, indices.shape(), 1)?, number(call, 1, "depth")?.integer());
    if depth < 0 || values.shape() != [2] {
        invalid!(
            "its depth is {depth} and its values have shape {:?}: they must be at least 0, and [2]",
            values.shape()
        );
    }
    let mut shape = indices.shape().to_vec();
    shape.insert(axis, 1);
    let indices = call.reshape(&indices, &shape)?;
    let (indices, places) =
        (call.cast(&indices, Type::Int64)?, positions(call, depth as u64, shape.len() - 1 - axis)?);
    let (is_negative, depth) = (call.apply_with(Less, &indices, 0.0)?, call.size(depth as i64)?);
    let from_the_end = call.apply(Add, &[&indices, &depth])?;
    let indices = call.apply(Select, &[&is_negative, &from_the_end, &indices])?;
    let (is_hot, off, on) = (
        call.apply(Equal, &[&indices, &places])?,
        call.slice(&values, 0, 0, 1, 1)?,
        call.slice(&values, 0, 1, 1, 1)?,
    );
    call.apply(Select, &[&is_hot, &on, &off])
}
