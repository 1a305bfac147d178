//! The submissions that the host has not waited for.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk;
use vkreduce_api::{Error, Result};

use crate::submitter::{Batch, Submitter};

#[derive(Default)]
pub struct Flights {
    /// The oldest first. A thread that waits for one shares it, so that it need not hold up the others.
    under_way: VecDeque<Arc<Batch>>,
    /// How many came before those.
    completed: u64,
    /// Their batches, for the next.
    spare: Vec<Batch>,
}

impl Flights {
    /// Submits what `record` records, and gives the number of that submission.
    pub fn launch(
        &mut self,
        submitter: &mut Submitter,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<u64> {
        while self.under_way.front().map_or(Ok(false), |oldest| oldest.wait(0))? {
            self.spare.extend(self.under_way.pop_front().and_then(Arc::into_inner));
            self.completed += 1;
        }
        let mut batch = self.spare.pop().map_or_else(|| submitter.new_batch(), Ok)?;
        submitter.submit(&mut batch, record)?;
        self.under_way.push_back(Arc::new(batch));
        Ok(self.submitted())
    }

    fn submitted(&self) -> u64 {
        self.completed + self.under_way.len() as u64
    }

    /// The batch of a submission, unless that is known to have completed.
    pub fn find(&self, number: u64) -> Result<Option<Arc<Batch>>> {
        if number > self.submitted() {
            let last = self.submitted();
            return Err(Error::invalid(format!("there is no submission {number}: the last was {last}")));
        }
        Ok(number.checked_sub(self.completed + 1).map(|place| self.under_way[place as usize].clone()))
    }
}

impl Drop for Flights {
    /// A command pool must not be destroyed under its work. A wait fails only where the device is past helping.
    fn drop(&mut self) {
        self.under_way.iter().for_each(|batch| drop(batch.wait(u64::MAX)));
    }
}
