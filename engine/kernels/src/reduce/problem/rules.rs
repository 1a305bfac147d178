//! The rules on types, and the choice of kernel that follows from them.

use vkreduce_api::{Descriptor, Error, Operator, Result, Slot, Status, Type};
use vkreduce_shaders::reduce::{Accumulator, Kernel, Variant};

use crate::descriptor::{Entry, check_type, is_an_index_type};
use crate::tensor::Tensor;

/// Checks the tensors' types against each other, and picks the kernel. `count` is the length of a reduction.
pub fn choose_variant(descriptor: &Descriptor, tensors: &[Tensor], count: u64) -> Result<Variant> {
    let (operator, input) = (descriptor.operator, tensors[0].value_type());
    check_type(operator, input)?;
    let is_logical = input == Type::Bool && !matches!(operator, Operator::Sum | Operator::Average);
    let has_floats = input.is_float() || operator == Operator::Average && tensors[1].value_type().is_float();
    if is_logical && (descriptor.scale.is_some() || descriptor.views.contains_key(&Slot::Scale)) {
        return Err(Error::unsupported(format!("{operator} of bool does not take a scale")));
    }
    for tensor in &tensors[1..] {
        let dtype = tensor.value_type();
        let (fits, wanted) = match tensor.slot {
            Slot::Output if operator.is_arg() => is_an_index_type(dtype, count.saturating_sub(1)),
            Slot::Output if is_logical => (dtype == Type::Bool, "bool"),
            Slot::Output if input == Type::Bool && operator == Operator::Average => {
                (has_floats, "a float type")
            }
            Slot::Output | Slot::Value | Slot::Maximum if !has_floats => {
                (!dtype.is_float() && dtype != Type::Bool, "an integer type")
            }
            Slot::Weights if !has_floats => {
                (!dtype.is_float(), "integer or bool weights, or convert the input to a float type")
            }
            Slot::Scale if !has_floats => (dtype != Type::Float64, "any type but float64"),
            Slot::Weights | Slot::Lengths | Slot::Offsets => continue,
            Slot::Scale if !operator.normalizes() => continue,
            Slot::Mask if !operator.normalizes() => (dtype == Type::Bool, "bool"),
            Slot::Mask => (dtype.is_float() || dtype == Type::Bool, "a float type or bool"),
            _ => (dtype.is_float(), "a float type"),
        };
        if !fits {
            let slot = tensor.slot;
            return Err(Error::unsupported(format!(
                "{operator} of {input} cannot have {dtype} as {slot}: use {wanted}"
            )));
        }
    }
    let accumulator = match has_floats {
        false => Accumulator::Integer,
        true if tensors.iter().any(|tensor| tensor.dtype == Type::Float64) => Accumulator::Float64,
        true => Accumulator::Float32,
    };
    if accumulator == Accumulator::Float64 && tensors.iter().any(Tensor::is_image) {
        return Err(Error::unsupported(format!("{operator} cannot mix an image with float64: use float32")));
    }
    let not_a_reduction = || Error::new(Status::Internal, format!("{operator} is not of the reduce family"));
    let kernel = match Entry::of(operator).kernel.ok_or_else(not_a_reduction)? {
        Kernel::Lp if descriptor.p == 1.0 => Kernel::L1,
        Kernel::Lp if descriptor.p == 2.0 => Kernel::L2,
        kernel => kernel,
    };
    Variant::new(kernel, accumulator).ok_or_else(|| {
        Error::new(
            Status::Internal,
            format!("the registry lets {operator} take {input}, for which {kernel:?} has no state"),
        )
    })
}
