//! Runs bindings on the plugin's own device, or on a queue that the host has lent.

use std::ops::Range;
use std::time::Instant;

use ash::vk;
use vkreduce_api::Result;
use vkreduce_api::abi::{self, Versioned};

use crate::bound::Bound;
use crate::context::Context;
use crate::legs::Legs;
use crate::read_ahead::Stretch;
use crate::reports::Reports;
use crate::staging::record_barrier_before_copy;

fn wholes<'a>(bindings: &[&'a Bound]) -> Vec<(&'a Bound, Range<usize>)> {
    bindings.iter().map(|&binding| (binding, 0..binding.dispatches())).collect()
}

impl Context {
    /// Submits bindings in order, with a barrier between them, and gives the number of that submission.
    ///
    /// # Safety
    /// They are this context's, and they and their memory outlive the work.
    pub unsafe fn submit(&self, bindings: &[&Bound]) -> Result<u64> {
        let legs = Legs::new(self, &wholes(bindings));
        let mut queue = self.queue()?;
        legs.reports().for_each(Reports::note_unread);
        // SAFETY: by the caller's promise.
        queue.launch(&self.flights, legs.count(), |leg, commands| unsafe { legs.record(leg, commands) })
    }

    /// Whether a submission has completed within this time. Other threads go on meanwhile.
    pub fn wait(&self, number: u64, nanoseconds: u64) -> Result<bool> {
        self.flights.wait(number, nanoseconds)
    }

    /// Runs bindings in order, with a barrier between them. It fails with what their shaders report.
    ///
    /// # Safety
    /// They are this context's, and their memory is still there.
    pub unsafe fn run(&self, bindings: &[&Bound]) -> Result<abi::Timing> {
        // SAFETY: by the caller's promise.
        let (timing, reported) = unsafe { self.run_parts(&wholes(bindings)) }?;
        reported.map(|()| timing)
    }

    /// The same for some of the dispatches of each, with the first report apart from other errors.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn run_parts(&self, parts: &[(&Bound, Range<usize>)]) -> Result<(abi::Timing, Result<()>)> {
        let (mut queue, started) = (self.queue()?, Instant::now());
        let mut legs = Legs::new(self, parts);
        if matches!(parts, [(bound, part)] if part.len() == bound.dispatches()) {
            // SAFETY: by the caller's promise.
            unsafe { legs.use_replays(queue.submitter.family) }?;
        }
        // On the host's device, its own work may change a buffer between the run and the download.
        let guess = queue.read_ahead.take_guess().filter(|_| self.device.is_own());
        let copy_of = |(buffer, bytes): &Stretch| {
            let region =
                vk::BufferCopy { src_offset: bytes.start, dst_offset: 0, size: bytes.end - bytes.start };
            let staging = queue.downloads.with_room(&self.device, region.size as usize);
            staging.map(|staging| (buffer.raw(), staging.raw(), region))
        };
        let copy = guess.as_ref().map(copy_of).transpose()?;
        let (timestamps, mut record_seconds) = (queue.timestamps.clone(), 0.0);
        // SAFETY: the bindings are this device's, and outlive the wait. So does the guess, which a download has checked.
        let record = |leg, commands| unsafe {
            if leg == 0 {
                legs.reports().for_each(|reports| reports.record_clear_if_unread(&self.device, commands));
                timestamps.iter().for_each(|timestamps| timestamps.record_start(commands));
            }
            let recording = Instant::now();
            legs.record(leg, commands);
            record_seconds += recording.elapsed().as_secs_f64();
            if leg + 1 == legs.count() {
                timestamps.iter().for_each(|timestamps| timestamps.record_end(commands));
                if let Some((from, to, region)) = copy {
                    record_barrier_before_copy(&self.device, commands);
                    self.device.raw.cmd_copy_buffer(commands, from, to, &[region]);
                }
            }
        };
        // A run that fails may have done some of its work, whose reports must not fail the next.
        queue.run(legs.count(), record).inspect_err(|_| legs.reports().for_each(Reports::note_unread))?;
        // Every one is cleared, whichever fails.
        let reported = legs.reports().map(Reports::take).fold(Ok(()), Result::and);
        if let Some(guess) = guess {
            queue.read_ahead.note_staged(guess);
        }
        let device_seconds = match timestamps {
            // SAFETY: the work has completed.
            Some(timestamps) => unsafe { timestamps.seconds() }?,
            None => started.elapsed().as_secs_f64(),
        };
        let timing = abi::Timing {
            dispatches: legs.dispatches() as u32,
            device_seconds,
            record_seconds,
            ..abi::Timing::blank()
        };
        Ok((timing, reported))
    }
}
