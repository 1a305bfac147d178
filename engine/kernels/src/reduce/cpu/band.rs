//! Finds a band's stretch of steps, which lengths or offsets give when the work runs.

use vkreduce_api::{Error, Result, Slot};

use super::plan::Band;
use super::task::Job;
use crate::cpu::simd::Scalar;
use crate::reduce::problem::OFFSETS_DECREASE;

impl<T: Scalar> Job<'_, T> {
    pub fn band(&self, number: u64) -> Band {
        let (segments, count) = (self.plan.segments_of(number), self.plan.problem.count);
        let steps = if let Some(lengths) = self.operand(Slot::Lengths) {
            0..lengths.bound(lengths.offset_of(&self.plan.axes.kept, segments.start), count)
        } else if let Some(offsets) = self.operand(Slot::Offsets) {
            let at = offsets.offset_of(&self.plan.axes.kept, segments.start);
            let start = offsets.bound(at, count);
            start..offsets.bound(at + offsets.tensor.strides[0], count).max(start)
        } else {
            0..count
        };
        self.plan.band(segments, steps)
    }

    /// Sequences that overlap would have two threads write the same elements.
    pub fn check_offsets(&self) -> Result<()> {
        let Some(offsets) = self.operand(Slot::Offsets) else { return Ok(()) };
        let bound = |number: i64| offsets.bound(number * offsets.tensor.strides[0], self.plan.problem.count);
        let are_in_order = (0..offsets.tensor.elements() as i64).map(bound).is_sorted();
        if are_in_order { Ok(()) } else { Err(Error::invalid(OFFSETS_DECREASE)) }
    }
}
