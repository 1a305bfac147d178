//! The tensors of such a descriptor, and the rules on their types and layouts.

use vkreduce_api::{Descriptor, Error, Layout, Operator, Result, Slot, Type, View};

use crate::descriptor::{Frame, check_type, is_an_index_type};
use crate::tensor::Tensor;

/// With the outputs that are there whether or not the host names them.
fn all_views(descriptor: &Descriptor) -> impl Iterator<Item = (Slot, View)> {
    let (mut views, input) = (descriptor.views.clone(), descriptor.views[&Slot::Input].dtype);
    let outputs: &[(Slot, Type)] = match descriptor.operator {
        Operator::TopK => &[(Slot::Output, input), (Slot::Indices, Type::Int64)],
        Operator::Compaction => &[(Slot::Output, Type::Int64), (Slot::Count, Type::Int64)],
        Operator::CumSum | Operator::CumProd if input != Type::Bool => &[(Slot::Output, input)],
        _ => &[(Slot::Output, Type::Int64)],
    };
    for &(slot, dtype) in outputs {
        views.entry(slot).or_insert(View::inferred(dtype));
    }
    views.into_iter()
}

/// Whether a tensor may have its type, and the types that it may have. `count` is the length of a segment.
fn may_have_its_type(operator: Operator, input: Type, tensor: &Tensor, count: u64) -> (bool, &'static str) {
    let dtype = tensor.dtype;
    match (tensor.slot, operator) {
        (Slot::Input | Slot::Lengths, _) => (true, ""),
        (Slot::Mask, _) => (dtype == Type::Bool, "bool"),
        (Slot::Output, Operator::TopK) => (dtype == input, "the input's type"),
        (Slot::Output, Operator::CumSum | Operator::CumProd) => match input {
            Type::Float64 => (dtype == input, "float64"),
            _ if input.is_float() => {
                (dtype.is_float() && dtype != Type::Float64, "float32, float16 or bfloat16")
            }
            _ => (!dtype.is_float() && dtype != Type::Bool, "an integer type"),
        },
        _ => is_an_index_type(dtype, count),
    }
}

/// Each tensor, the Input first, with the input's axis for each of its own.
pub fn tensors_of(descriptor: &Descriptor, frame: &Frame) -> Result<Vec<(Tensor, Vec<usize>)>> {
    let (operator, mut tensors) = (descriptor.operator, Vec::<(Tensor, _)>::new());
    let count = frame
        .shape
        .iter()
        .zip(&frame.reduced)
        .filter(|(_, reduced)| **reduced)
        .map(|(extent, _)| extent)
        .product();
    for (slot, view) in all_views(descriptor) {
        if view.layout == Layout::NC4HW4 {
            return Err(Error::unsupported(format!("{operator} does not take NC4HW4, which its {slot} is")));
        }
        let (tensor, lined_up) = frame.place(slot, &view)?;
        if tensor.is_image() && (operator, slot) != (Operator::Histogram, Slot::Input) {
            return Err(Error::unsupported(format!("the {slot} of {operator} cannot be an image")));
        }
        let input = tensors.first().map_or(&tensor, |(input, _)| input).value_type();
        check_type(operator, input)?;
        if let (false, wanted) = may_have_its_type(operator, input, &tensor, count) {
            return Err(Error::unsupported(format!(
                "{operator} of {input} cannot have {} as {slot}: use {wanted}",
                tensor.dtype
            )));
        }
        tensors.push((tensor, lined_up));
    }
    Ok(tensors)
}
