//! The rules on options and types, and the choice of kernel that follows from them.

use std::fmt::Display;

use vkreduce_api::abi::{VKR_KEEP_DIMS, VKR_PARTIAL, VKR_SCALE, VKR_SELECT_LAST_INDEX, VKR_UPDATE};
use vkreduce_api::{Descriptor, Error, Operator, Result, Slot, Status, Type};
use vkreduce_shaders::reduce::{Accumulator, Kernel, Variant};

use super::formulas::Formulas;
use crate::reduce::registry::Entry;
use crate::tensor::Tensor;

fn listed<T: Display>(items: impl Iterator<Item = T>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Checks a descriptor's slots, flags and numbers against the registry.
pub fn check_options(descriptor: &Descriptor, formulas: &Formulas) -> Result<()> {
    let (operator, views) = (descriptor.operator, &descriptor.views);
    let entry = Entry::of(operator);
    let is_taken = |slot: Slot| formulas.have_operand_in(slot) || entry.slots().any(|taken| taken == slot);
    if let Some(slot) = views.keys().find(|&&slot| !is_taken(slot)) {
        return Err(Error::unsupported(format!(
            "{operator} takes no {slot}: its slots are {}",
            listed(entry.slots())
        )));
    }
    let flags = [
        (VKR_KEEP_DIMS, "keep_dims"),
        (VKR_SELECT_LAST_INDEX, "select_last_index"),
        (VKR_SCALE, "scale"),
        (VKR_UPDATE, "update"),
        (VKR_PARTIAL, "partial"),
    ];
    if let Some((_, name)) = flags.iter().find(|(flag, _)| descriptor.flags() & !entry.flags & flag != 0) {
        return Err(Error::unsupported(format!("{operator} does not take the option {name}")));
    }
    let (epsilon, p) = (descriptor.epsilon, descriptor.p);
    let fault = match operator {
        _ if !(0.0..=f32::MAX.into()).contains(&epsilon) => {
            format!("epsilon is {epsilon}: it must be finite and at least 0")
        }
        _ if descriptor.scale.is_some() && views.contains_key(&Slot::Scale) => {
            "the scale is both a constant and a tensor".into()
        }
        _ if views.contains_key(&Slot::Sum) && !views.contains_key(&Slot::Residual) => {
            "a Sum needs a Residual".into()
        }
        Operator::Lp if !(p > 0.0 && p <= f32::MAX.into()) => {
            format!("p is {p}: it must be finite and above 0")
        }
        Operator::LpNormalization if p != 1.0 && p != 2.0 => format!("p is {p}: it must be 1 or 2"),
        Operator::InstanceNormalization | Operator::GroupNormalization if !descriptor.axes.is_empty() => {
            "its axes are fixed, so give none".into()
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("{operator}: {fault}")))
}

/// Checks the tensors' types against each other, and picks the kernel. `count` is the length of a reduction.
pub fn choose_variant(descriptor: &Descriptor, tensors: &[Tensor], count: u64) -> Result<Variant> {
    let (operator, input) = (descriptor.operator, tensors[0].value_type());
    let entry = Entry::of(operator);
    if entry.types().all(|dtype| dtype != input) {
        return Err(Error::unsupported(format!(
            "{operator} does not take {input}: use {}",
            listed(entry.types())
        )));
    }
    if input == Type::Bool && (descriptor.scale.is_some() || descriptor.views.contains_key(&Slot::Scale)) {
        return Err(Error::unsupported(format!("{operator} of bool does not take a scale")));
    }
    for tensor in &tensors[1..] {
        let dtype = tensor.value_type();
        let (fits, wanted) = match tensor.slot {
            Slot::Output if operator.is_arg() => (
                matches!(
                    (dtype, count),
                    (Type::Int64 | Type::Uint64, _) | (Type::Int32 | Type::Uint32, ..=0x8000_0000)
                ),
                "int64 or uint64, or for at most 2^31 elements int32 or uint32",
            ),
            Slot::Output if input == Type::Bool => (dtype == Type::Bool, "bool"),
            Slot::Output if !input.is_float() => {
                (!dtype.is_float() && dtype != Type::Bool, "an integer type")
            }
            Slot::Weights if !input.is_float() => {
                (!dtype.is_float(), "integer or bool weights, or convert the input to a float type")
            }
            Slot::Scale if !input.is_float() => (dtype != Type::Float64, "any type but float64"),
            Slot::Weights => continue,
            Slot::Scale if !operator.normalizes() => continue,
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
    let accumulator = match input.is_float() {
        false => Accumulator::Integer,
        true if tensors.iter().any(|tensor| tensor.dtype == Type::Float64) => Accumulator::Float64,
        true => Accumulator::Float32,
    };
    if accumulator == Accumulator::Float64 && tensors.iter().any(Tensor::is_image) {
        return Err(Error::unsupported(format!("{operator} cannot mix an image with float64: use float32")));
    }
    let kernel = match entry.kernel {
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
