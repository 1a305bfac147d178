//! A scatter on the CPU, on one thread.

use vkreduce_api::Result;

use super::problem::Scatter;
use crate::cpu::Threads;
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

    /// Does the work, on the calling thread.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`].
    pub unsafe fn execute(&self, addresses: &[usize], threads: Threads) -> Result<()> {
        let (work, total) = (&self.scatter.work, self.space.elements());
        // SAFETY: by the caller's promise.
        let (evaluator, table) = (
            unsafe { Evaluator::new(work, &self.space, addresses, threads.level()) },
            &work.operands[0].view,
        );
        // An update must see those before it, where they combine.
        let block = if self.scatter.combined_axis.is_some() { 1 } else { BLOCK };
        let (mut registers, last) = (Registers::new(), work.expression.0.len() - 1);
        let offsets = usize::from(work.expression.0[last].arguments[0]);
        for first in (0..total).step_by(block) {
            let count = (total - first).min(block as u64) as usize;
            evaluator.evaluate(first, count, &[0], &mut registers);
            if self.scatter.combined_axis.is_some() {
                evaluator.evaluate(
                    first,
                    1,
                    &[evaluator.look_up(0, registers.of(offsets)[0])],
                    &mut registers,
                );
            }
            let updates = registers.of(offsets).iter().zip(registers.of(last)).take(count);
            for (&offset, &result) in updates.filter(|&(&offset, _)| offset < table.elements()) {
                // SAFETY: it is inside the table.
                unsafe { evaluator.memory(0).write(table.offset + offset as i64, 0, &[result]) };
            }
        }
        evaluator.verdict()
    }
}
