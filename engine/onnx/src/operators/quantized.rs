//! Linear quantisation: a real number is (integer - zero point) * scale.

use vkreduce_api::{Operator as Kind, Result, Slot, Type};
use vkreduce_graph::Function::{Add, Divide, Equal, Max, Min, Multiply, Negate, Round, Select, Subtract};
use vkreduce_graph::{Reduction, Tensor};
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use super::matrices::multiply;
use crate::call::Call;

pub const ALL: &[Operator] = &[
    operator("QuantizeLinear", 3, "axis block_size output_dtype precision saturate", quantize),
    operator("DequantizeLinear", 3, "axis block_size output_dtype", dequantize),
    operator("DynamicQuantizeLinear", 1, "", quantize_dynamically),
    operator("MatMulInteger", 4, "", multiply_integers),
];

/// A tensor with a scale and a zero point that broadcast to it.
pub struct Scaled {
    x: Tensor,
    scale: Tensor,
    zero_point: Option<Tensor>,
    /// That of the result. `x` may have its blocks as an axis of their own.
    shape: Vec<u64>,
}

impl Scaled {
    /// Each element of the other two is for `size` of `x` along an axis.
    pub fn in_blocks(
        call: &mut Call,
        x: &Tensor,
        scale: Tensor,
        zero_point: Option<Tensor>,
        axis: usize,
        size: u64,
    ) -> Result<Self> {
        let (shape, extent) = (x.shape().to_vec(), x.shape()[axis]);
        let with = |along: &[u64]| [&shape[..axis], along, &shape[axis + 1..]].concat();
        let (blocks, is_ragged) = (extent.div_ceil(size), !extent.is_multiple_of(size));
        let mut spread = |own: Tensor| {
            if own.shape() != with(&[blocks]) {
                invalid!(
                    "{:?} is not the shape of {shape:?} in blocks of {size} along axis {axis}",
                    own.shape()
                );
            }
            let own = call.reshape(&own, &with(&[blocks, 1]))?;
            if !is_ragged {
                return Ok(own);
            }
            let repeated = call.broadcast(&own, &with(&[blocks, size.min(extent)]))?;
            let repeated = call.reshape(&repeated, &with(&[blocks * size.min(extent)]))?;
            call.slice(&repeated, axis, 0, extent, 1)
        };
        let (scale, zero_point) = (spread(scale)?, zero_point.map(spread).transpose()?);
        let x = if is_ragged { x.clone() } else { call.reshape(x, &with(&[blocks, size]))? };
        Ok(Self { x, scale, zero_point, shape })
    }

    /// From the three inputs of a node. They are for the whole tensor, for each position along an axis, or for blocks.
    fn of_inputs(call: &mut Call) -> Result<Self> {
        let ([x, scale], zero_point) = (call.first_inputs()?, call.optional(2));
        let spread = match call.int("block_size", 0)? {
            _ if scale.elements() == 1 && scale.rank() <= 1 => Vec::new(),
            size @ 1.. => {
                return Self::in_blocks(call, &x, scale, zero_point, call.axis(&x, 1)?, size as u64);
            }
            _ => {
                let axis = call.axis(&x, 1)?;
                [x.shape()[axis]].into_iter().chain((axis + 1..x.rank()).map(|_| 1)).collect()
            }
        };
        let (scale, zero_point) =
            (call.reshape(&scale, &spread)?, zero_point.map(|own| call.reshape(&own, &spread)).transpose()?);
        Ok(Self { shape: x.shape().to_vec(), x, scale, zero_point })
    }

    pub fn dequantized(&self, call: &mut Call, dtype: Type) -> Result<Tensor> {
        let mut steps = call.cast(&self.x, Type::Float32)?;
        if let Some(zero_point) = &self.zero_point {
            let zero_point = call.cast(zero_point, Type::Float32)?;
            steps = call.apply(Subtract, &[&steps, &zero_point])?;
        }
        let scale = call.cast(&self.scale, Type::Float32)?;
        let real = call.apply(Multiply, &[&steps, &scale])?;
        let real = call.cast(&real, dtype)?;
        call.reshape(&real, &self.shape)
    }

    /// The quotient is rounded to `precision` first.
    fn quantized(&self, call: &mut Call, dtype: Type, precision: Type) -> Result<Tensor> {
        let (least, greatest) = match dtype {
            Type::Uint8 => (0.0, 255.0),
            Type::Int8 => (-128.0, 127.0),
            Type::Uint16 => (0.0, 65535.0),
            Type::Int16 => (-32768.0, 32767.0),
            _ => invalid!("it cannot give {dtype}"),
        };
        let rounded = |call: &mut Call, tensor: &Tensor| {
            call.cast(tensor, precision).and_then(|own| call.cast(&own, Type::Float32))
        };
        let (x, scale) = (rounded(call, &self.x)?, rounded(call, &self.scale)?);
        let steps = call.apply(Divide, &[&x, &scale])?;
        let steps = rounded(call, &steps)?;
        let mut steps = call.apply(Round, &[&steps])?;
        if let Some(zero_point) = &self.zero_point {
            let zero_point = call.cast(zero_point, Type::Float32)?;
            steps = call.apply(Add, &[&steps, &zero_point])?;
        }
        let steps = call.apply_with(Max, &steps, least)?;
        let steps = call.apply_with(Min, &steps, greatest)?;
        let steps = call.cast(&steps, dtype)?;
        call.reshape(&steps, &self.shape)
    }
}

/// A type that an attribute names, where 0 is for none.
fn chosen_type(call: &Call, name: &str) -> Result<Option<Type>> {
    if call.int(name, 0)? == 0 { Ok(None) } else { call.dtype(name) }
}

fn quantize(call: &mut Call) -> Result<Tensor> {
    let (chosen, of_zero) =
        (chosen_type(call, "output_dtype")?, call.optional(2).map(|zero_point| zero_point.dtype));
    if let Some((chosen, of_zero)) = chosen.zip(of_zero).filter(|(chosen, of_zero)| chosen != of_zero) {
        invalid!("its output_dtype is {chosen}, but its zero point is {of_zero}");
    }
    let precision = chosen_type(call, "precision")?.unwrap_or(call.input(1)?.dtype);
    let precision = if precision.is_float() { precision } else { Type::Float32 };
    Scaled::of_inputs(call)?.quantized(call, chosen.or(of_zero).unwrap_or(Type::Uint8), precision)
}

fn dequantize(call: &mut Call) -> Result<Tensor> {
    let (dtype, own) =
        (chosen_type(call, "output_dtype")?.unwrap_or(call.input(1)?.dtype), call.input(0)?.dtype);
    if own.is_float() || !dtype.is_float() {
        invalid!("it cannot make {dtype} of {own}");
    }
    Scaled::of_inputs(call)?.dequantized(call, dtype)
}

/// The range of the elements, with 0 in it, becomes that of uint8.
fn quantize_dynamically(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    if x.dtype != Type::Float32 {
        invalid!("it does not take {}", x.dtype);
    }
    let mut end = |kind, function| {
        let end =
            call.reduce(Reduction::new(kind, 0..x.rank()), &[(Slot::Input, &x)], &[(Slot::Output, x.dtype)])?;
        let end = call.reshape(&end[0], &[])?;
        call.apply_with(function, &end, 0.0)
    };
    let (least, greatest) = (end(Kind::Min, Min)?, end(Kind::Max, Max)?);
    let range = call.apply(Subtract, &[&greatest, &least])?;
    let (step, is_empty, one) = (
        call.apply_with(Divide, &range, 255.0)?,
        call.apply_with(Equal, &range, 0.0)?,
        call.scalar(x.dtype, 1.0)?,
    );
    let (scale, below) = (call.apply(Select, &[&is_empty, &one, &step])?, call.apply(Negate, &[&least])?);
    let zero_point = Scaled { x: below, scale: scale.clone(), zero_point: None, shape: Vec::new() }
        .quantized(call, Type::Uint8, x.dtype)?;
    call.further_outputs = vec![scale.clone(), zero_point.clone()];
    Scaled { shape: x.shape().to_vec(), x, scale, zero_point: Some(zero_point) }.quantized(
        call,
        Type::Uint8,
        Type::Float32,
    )
}

/// A factor less its zero point, as int32. A list of those has one for each row of the left factor, or column of the right.
fn centred(call: &mut Call, number: usize) -> Result<Tensor> {
    let factor = call.input(number)?;
    if !matches!(factor.dtype, Type::Int8 | Type::Uint8) {
        invalid!("it does not take {}", factor.dtype);
    }
    let wide = call.cast(&factor, Type::Int32)?;
    let Some(mut zero_point) = call.optional(2 + number) else { return Ok(wide) };
    // Symmetric weights have one number many times over, and with one number the product can subtract as it loads.
    let known = call.known(&zero_point, crate::call::MOST_SHAPING_ELEMENTS)?;
    let is_uniform =
        known.is_some_and(|all| all.elements() > 0 && all.numbers().all(|one| one == all.get(0)));
    if is_uniform || zero_point.elements() == 1 {
        let list = call.reshape(&zero_point, &[zero_point.elements()])?;
        let first = call.slice(&list, 0, 0, 1, 1)?;
        zero_point = call.reshape(&first, &[])?;
    } else if number == 0 && zero_point.rank() == 1 {
        zero_point = call.reshape(&zero_point, &[zero_point.elements(), 1])?;
    }
    let zero_point = call.cast(&zero_point, Type::Int32)?;
    let zero_point = call.broadcast(&zero_point, wide.shape())?;
    call.apply(Subtract, &[&wide, &zero_point])
}

fn multiply_integers(call: &mut Call) -> Result<Tensor> {
    let (left, right) = (centred(call, 0)?, centred(call, 1)?);
    multiply(call, &left, &right, Type::Int32)
}
