//! A map on the CPU.

use vkreduce_api::Result;

use crate::cpu::Threads;
use crate::expression::Work;
use crate::expression::cpu::{BLOCK, Evaluator, Registers};
use crate::expression::space::Space;

/// A map that is prepared for the CPU.
pub struct Twin {
    work: Work,
    space: Space,
}

impl Twin {
    /// Plans it.
    pub fn new(work: Work) -> Self {
        Self { space: Space::new(&work).simplified(0), work }
    }

    /// Does the work.
    ///
    /// # Safety
    /// There is an address for each operand, whose memory holds all that its view reaches. Meanwhile nothing else writes
    /// to any, or reads the output's.
    pub unsafe fn execute(&self, addresses: &[usize], threads: Threads) -> Result<()> {
        // SAFETY: by the caller's promise, and each task has its own positions.
        let (evaluator, total) = (
            unsafe { Evaluator::new(&self.work, &self.space, addresses, threads.level()) },
            self.space.elements(),
        );
        let size = BLOCK as u64;
        threads.share_each(total.div_ceil(size), size, Registers::new, |block, registers| {
            evaluator.finish(block * size, (total - block * size).min(size) as usize, &[], registers);
        })?;
        evaluator.verdict()
    }
}
