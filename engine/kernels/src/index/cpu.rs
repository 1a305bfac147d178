//! A scatter on the CPU, on one thread.

use super::problem::{OFFSETS, Scatter};
use crate::expression::cpu::{BLOCK, Evaluator, Registers};
use crate::expression::space::Space;

/// A scatter that is prepared for the CPU.
pub struct Twin {
    scatter: Scatter,
    space: Space,
}

impl Twin {
    /// Plans it.
    pub fn new(scatter: Scatter) -> Self {
        Self { space: scatter.space(), scatter }
    }

    /// Does the work.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`].
    pub unsafe fn execute(&self, addresses: &[usize]) {
        let (work, total) = (&self.scatter.work, self.space.elements());
        // SAFETY: by the caller's promise.
        let (evaluator, table) =
            (unsafe { Evaluator::new(work, &self.space, addresses) }, &work.operands[0].view);
        // An update must see those before it, where they combine.
        let block = if self.scatter.combined_axis.is_some() { 1 } else { BLOCK };
        let (mut registers, mut offsets) = (Registers::new(), [0; BLOCK]);
        for first in (0..total).step_by(block) {
            let offsets = &mut offsets[..(total - first).min(block as u64) as usize];
            evaluator.load(OFFSETS, first, offsets);
            let results =
                evaluator.evaluate(first, offsets.len(), &[evaluator.look_up(0, offsets[0])], &mut registers);
            for (&offset, &result) in
                offsets.iter().zip(results).filter(|&(&offset, _)| offset < table.elements())
            {
                // SAFETY: it is inside the table.
                unsafe { evaluator.memory(0).write(table.offset + offset as i64, 0, &[result]) };
            }
        }
    }
}
