//! The rules on a descriptor's slots, flags, numbers and types.

use std::fmt::Display;

use vkreduce_api::abi::{
    VKR_EXCLUSIVE, VKR_KEEP_DIMS, VKR_PARTIAL, VKR_REVERSE, VKR_SCALE, VKR_SELECT_LAST_INDEX, VKR_SMALLEST,
    VKR_UPDATE, VKR_ZERO_EMPTY_ROWS,
};
use vkreduce_api::{Descriptor, Error, Layout, Operator, Result, Slot, Type};

use super::registry::Entry;

const MOST_BINS: u64 = 1 << 20;

fn listed<T: Display>(items: impl Iterator<Item = T>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Checks a descriptor's slots, flags and numbers against the registry. It may have the slots that are `fused` too.
pub fn check_options(descriptor: &Descriptor, is_fused: impl Fn(Slot) -> bool) -> Result<()> {
    let (operator, views) = (descriptor.operator, &descriptor.views);
    let entry = Entry::of(operator);
    let is_taken = |slot: Slot| is_fused(slot) || entry.slots().any(|taken| taken == slot);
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
        (VKR_SMALLEST, "smallest"),
        (VKR_EXCLUSIVE, "exclusive"),
        (VKR_REVERSE, "reverse"),
        (VKR_ZERO_EMPTY_ROWS, "zero_empty_rows"),
    ];
    if let Some((_, name)) = flags.iter().find(|(flag, _)| descriptor.flags() & !entry.flags & flag != 0) {
        return Err(Error::unsupported(format!("{operator} does not take the option {name}")));
    }
    check_exclusions(descriptor)?;
    let &Descriptor { epsilon, p, bins, low, high, .. } = descriptor;
    let is_no_integer =
        |slot| views.get(&slot).is_some_and(|view| view.dtype.is_float() || view.dtype == Type::Bool);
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
        _ if is_no_integer(Slot::Lengths) => "Lengths must be of an integer type".into(),
        _ if is_no_integer(Slot::Offsets) => "Offsets must be of an integer type".into(),
        _ if operator != Operator::TopK && descriptor.k != 0 => "only TopK takes k".into(),
        _ if operator != Operator::Histogram && bins != 0 => "only Histogram takes bins".into(),
        Operator::Histogram if !(1..=MOST_BINS).contains(&bins) => {
            format!("there are {bins} bins: give from 1 to {MOST_BINS}")
        }
        Operator::Histogram if !(low < high && (high - low).is_finite()) => {
            format!("the bins go from {low} to {high}: both must be finite, and the first the lower")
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

/// Whether any of its tensors is NC4HW4.
pub fn has_packs(descriptor: &Descriptor) -> bool {
    descriptor.views.values().any(|view| view.layout == Layout::NC4HW4)
}

/// Checks the options that rule each other out.
fn check_exclusions(descriptor: &Descriptor) -> Result<()> {
    let (operator, has) = (descriptor.operator, |slot| descriptor.views.contains_key(&slot));
    let has_tiles = descriptor.tiles.is_some();
    let takes_tiles = Entry::of(operator).is_a_reduction() && !operator.normalizes() && !operator.is_arg();
    if has_tiles && !takes_tiles {
        return Err(Error::unsupported(format!("{operator} does not take tiles")));
    }
    let (lengths, offsets) = ((has(Slot::Lengths), "Lengths"), (has(Slot::Offsets), "Offsets"));
    let (tiles, partial, packs) =
        ((has_tiles, "tiles"), (descriptor.partial, "partial"), (has_packs(descriptor), "NC4HW4"));
    // A state has no room to say that there is no index.
    let masked_index = (operator.is_arg() && has(Slot::Mask), "a Mask");
    let exclusions = [
        (lengths, &[offsets, tiles, partial, packs][..]),
        (offsets, &[tiles, partial, packs]),
        (partial, &[tiles, masked_index]),
    ];
    for ((has_first, first), others) in exclusions {
        if let Some((_, second)) = others.iter().find(|(has_second, _)| has_first && *has_second) {
            return Err(Error::unsupported(format!("{operator} cannot have both {first} and {second}")));
        }
    }
    Ok(())
}

/// Checks the type of the input's values against the registry.
pub fn check_type(operator: Operator, input: Type) -> Result<()> {
    let entry = Entry::of(operator);
    if entry.types().any(|dtype| dtype == input) {
        return Ok(());
    }
    Err(Error::unsupported(format!("{operator} does not take {input}: use {}", listed(entry.types()))))
}

/// Whether a type may hold indices or counts up to `most`, and the types that may, for a message.
pub fn is_an_index_type(dtype: Type, most: u64) -> (bool, &'static str) {
    let fits = matches!(
        (dtype, most),
        (Type::Int64 | Type::Uint64, _) | (Type::Int32 | Type::Uint32, ..=0x7fff_ffff)
    );
    (fits, "int64 or uint64, or for at most 2^31 elements int32 or uint32")
}
