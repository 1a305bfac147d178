//! What a descriptor asks of a kernel beside its tensors, and what follows from their types.

use vkreduce_api::{Descriptor, Operator, Slot, Type};

use super::formulas::Formulas;
use crate::descriptor::is_a_softmax;
use crate::tensor::Tensor;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Lp takes p, and every other operator epsilon.
    pub epsilon_or_p: f64,
    /// The constant scale.
    pub scale: Option<f64>,
    /// The result is combined with what the output holds.
    pub update: bool,
    /// The last of equal elements wins.
    pub select_last: bool,
    /// A reduction may have fewer elements than its axes, or none. A softmax's mask only changes their values.
    pub leaves_out: bool,
    /// A row of a softmax that has nothing in it gives zeros.
    pub zero_empty_rows: bool,
    /// LpNormalization has p = 1.
    pub first_power: bool,
    /// Indices need more than 32 bits.
    pub long_index: bool,
    /// Squares and products of the elements can leave the accumulator's range, as those of float16 cannot.
    pub wide_range: bool,
    /// A softmax's scale or mask can carry an element out of the accumulator's range.
    pub wide_logits: bool,
    /// Every tensor that is written has two-byte elements.
    pub narrow_results: bool,
    /// The output gets each result's state, for the host to merge.
    pub gives_states: bool,
}

impl Options {
    /// `count` is the length of a reduction.
    pub fn new(descriptor: &Descriptor, tensors: &[Tensor], count: u64, formulas: &Formulas) -> Self {
        let mut summands =
            tensors.iter().filter(|tensor| [Slot::Input, Slot::Residual].contains(&tensor.slot));
        let mut written = tensors.iter().filter(|tensor| tensor.slot.is_written());
        // States hold whole indices and all their digits, and the scale and the update wait for the finish.
        let finishes = !descriptor.partial;
        // A formula may make a float16 large, and a small error of a result too.
        let (computes_terms, computes_results) =
            (!formulas.on_loads.is_empty(), !formulas.on_results.is_empty());
        let has = |slot| descriptor.views.contains_key(&slot);
        Self {
            epsilon_or_p: if descriptor.operator == Operator::Lp { descriptor.p } else { descriptor.epsilon },
            scale: descriptor.scale.filter(|_| finishes),
            update: descriptor.update && finishes,
            select_last: descriptor.select_last_index,
            leaves_out: has(Slot::Lengths)
                || has(Slot::Offsets)
                || has(Slot::Mask) && !is_a_softmax(descriptor.operator),
            zero_empty_rows: descriptor.zero_empty_rows,
            first_power: descriptor.operator == Operator::LpNormalization && descriptor.p == 1.0,
            long_index: count >= u32::MAX.into() || !finishes,
            wide_range: computes_terms || summands.any(|tensor| tensor.dtype != Type::Float16),
            wide_logits: logits_can_overflow(descriptor, computes_terms),
            narrow_results: finishes && !computes_results && written.all(|tensor| tensor.dtype.size() == 2),
            gives_states: !finishes,
        }
    }
}

/// It looks at the types and hardly at the scale's value, so that a new temperature needs no new pipeline.
fn logits_can_overflow(descriptor: &Descriptor, computes_terms: bool) -> bool {
    /// Up to this scale, a float16 stays far below what rounding loses of the greatest float32.
    const HARMLESS_TO_FLOAT16: f64 = 1e19;
    let is_wide = |slot| {
        descriptor.views.get(&slot).is_some_and(|view| ![Type::Float16, Type::Bool].contains(&view.dtype))
    };
    let has_wide_terms = computes_terms || is_wide(Slot::Input);
    is_a_softmax(descriptor.operator)
        && match descriptor.scale {
            _ if descriptor.views.contains_key(&Slot::Scale) => true,
            Some(scale) => has_wide_terms || scale.abs() > HARMLESS_TO_FLOAT16,
            None => has_wide_terms && is_wide(Slot::Mask),
        }
}
