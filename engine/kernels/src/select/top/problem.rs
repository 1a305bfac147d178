//! A top-k.

use crate::expression::Along;
use crate::expression::along::OUTPUT;

/// The output has the input's type, and the second output has indices.
#[derive(Clone, Debug)]
pub struct TopK {
    /// What it runs along.
    pub along: Along,
    /// Whether the least elements are the best.
    pub least_wins: bool,
}

impl TopK {
    /// It is at least 1.
    pub(super) fn k(&self) -> u64 {
        self.along.work.operands[OUTPUT].view.shape[self.along.axis]
    }
}
