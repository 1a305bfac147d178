//! The submissions that the host has not waited for.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ash::vk;
use vkreduce_api::{Error, Result};

use crate::submitter::{Batch, Submitter};
use crate::support::lock;

#[derive(Default)]
struct State {
    /// The oldest first. A thread that waits for one shares it, and so holds no lock meanwhile.
    under_way: VecDeque<Arc<Batch>>,
    /// How many came before those.
    completed: u64,
    /// Their batches, for the next.
    spare: Vec<Batch>,
}

impl State {
    fn submitted(&self) -> u64 {
        self.completed + self.under_way.len() as u64
    }

    fn take_spare(&mut self) -> Result<Option<Batch>> {
        while self.under_way.front().map_or(Ok(false), |oldest| oldest.wait(0))? {
            self.spare.extend(self.under_way.pop_front().and_then(Arc::into_inner));
            self.completed += 1;
        }
        Ok(self.spare.pop())
    }
}

/// Its lock is never held for long, so that a host can poll while another thread has the queue.
#[derive(Default)]
pub struct Flights(Mutex<State>);

impl Flights {
    /// As [`Submitter::submit`], and gives the number of that submission.
    pub fn launch(
        &self,
        submitter: &mut Submitter,
        legs: usize,
        record: impl FnMut(usize, vk::CommandBuffer),
    ) -> Result<u64> {
        let spare = lock(&self.0).take_spare()?;
        let mut batch = spare.map_or_else(|| submitter.new_batch(), Ok)?;
        submitter.submit(&mut batch, legs, record)?;
        let mut state = lock(&self.0);
        state.under_way.push_back(Arc::new(batch));
        Ok(state.submitted())
    }

    /// Whether a submission has completed within this time.
    pub fn wait(&self, number: u64, nanoseconds: u64) -> Result<bool> {
        let state = lock(&self.0);
        if number > state.submitted() {
            let last = state.submitted();
            return Err(Error::invalid(format!("there is no submission {number}: the last was {last}")));
        }
        let batch =
            number.checked_sub(state.completed + 1).map(|place| state.under_way[place as usize].clone());
        drop(state);
        batch.map_or(Ok(true), |batch| batch.wait(nanoseconds))
    }
}

impl Drop for Flights {
    /// A command pool must not be destroyed under its work. A wait fails only where the device is past helping.
    fn drop(&mut self) {
        lock(&self.0).under_way.iter().for_each(|batch| drop(batch.wait(u64::MAX)));
    }
}
