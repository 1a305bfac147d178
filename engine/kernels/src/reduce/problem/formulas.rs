//! Elementwise work that a graph fuses into a problem. Only Vulkan has it, and only for floats of up to 32 bits.

use vkreduce_api::Slot;

use crate::expression::Formula;

/// The slot of the operand of [`Formulas::on_loads`], whether or not the operator takes weights.
pub const LOAD_OPERAND: Slot = Slot::Weights;

/// The slot of the operand of [`Formulas::on_results`], whether or not the operator takes a bias.
pub const RESULT_OPERAND: Slot = Slot::Bias;

/// The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Formulas {
    /// What is made of each element of the input, before anything else. Its operand is a float or a bool, and rules out
    /// weights and a residual.
    pub on_loads: Formula,
    /// What is made of each element of the output, last of all. Its operand is a float, and rules out a bias.
    pub on_results: Formula,
}

impl Formulas {
    /// Whether a slot has the operand of one of them.
    pub fn have_operand_in(&self, slot: Slot) -> bool {
        slot == LOAD_OPERAND && self.on_loads.has_operand()
            || slot == RESULT_OPERAND && self.on_results.has_operand()
    }
}
