//! Allocation, transfers and runs on the plugin's own device, or on a queue that the host has lent.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard};
use std::time::Instant;

use ash::vk::{self, Handle};
use vkreduce_api::abi::{self, Residence, Versioned};
use vkreduce_api::{Error, Result, Status};

use crate::bound::Bound;
use crate::buffer::Buffer;
use crate::context::Context;
use crate::queue::{Queue, Timestamps};
use crate::read_ahead::Stretch;
use crate::replay::LEAST_DISPATCHES;
use crate::reports::Reports;
use crate::staging::{STAGING_BYTES, copy_bytes, record_barrier_before_copy};
use crate::support::{Checked, lock};

impl Context {
    fn queue(&self) -> Result<MutexGuard<'_, Queue>> {
        let reason = "this needs a device of the plugin's own, or the host's `queue` in the VkrVulkanDevice";
        let mut queue = self.queue.as_ref().map(lock).ok_or_else(|| Error::unsupported(reason))?;
        queue.settle()?;
        Ok(queue)
    }

    /// Allocates device memory.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        self.queue()?.uploads.drop_orphans();
        self.allocate_on_any_device(bytes)
    }

    /// Whether it can submit.
    pub fn has_queue(&self) -> bool {
        self.queue.is_some()
    }

    /// On the plugin's own device, a number that stays the same for as long as no handle can have come to stand for another buffer.
    pub fn epoch(&self) -> Option<u64> {
        self.device.is_own().then(|| self.allocations.load(Ordering::SeqCst))
    }

    /// The host's device never joins allocations, and so needs no queue for this.
    pub(crate) fn allocate_on_any_device(&self, bytes: u64) -> Result<Buffer> {
        let buffer = self.new_buffer(bytes)?;
        self.allocations.fetch_add(1, Ordering::SeqCst);
        Ok(buffer)
    }

    fn new_buffer(&self, bytes: u64) -> Result<Buffer> {
        let (name, largest) = (&self.description.name, self.capacity.largest_buffer());
        if bytes > largest {
            let message =
                format!("{bytes} bytes are more than the {largest} that a buffer can have on {name}");
            return Err(Error::new(Status::OutOfMemory, message));
        }
        if bytes <= self.capacity.largest_allocation() {
            return Buffer::new(&self.device, bytes, Residence::Device, "buffer");
        }
        let (buffer, binds) = Buffer::joined(&self.device, bytes, self.capacity.largest_allocation())?;
        self.queue()?.bind_sparse(&buffer, &binds)?;
        Ok(buffer)
    }

    /// Copies from the host into a range that is inside one of this context's buffers. On the plugin's own device the last of
    /// it goes with the next submission, before whatever could see it.
    pub fn upload(&self, buffer: &Arc<Buffer>, offset: u64, data: &[u8]) -> Result<()> {
        let mut queue = self.queue()?;
        queue.read_ahead.forget_staged();
        for (offset, piece) in (offset..).step_by(STAGING_BYTES).zip(data.chunks(STAGING_BYTES)) {
            if queue.uploads.must_make_room(piece.len()) {
                queue.flush_uploads()?;
            }
            queue.uploads.add(&self.device, buffer, offset, piece)?;
        }
        // The host's own work may be the next to read it.
        if self.device.is_own() { Ok(()) } else { queue.flush_uploads() }
    }

    /// The reverse of `upload`.
    pub fn download(&self, buffer: &Arc<Buffer>, offset: u64, data: &mut [u8]) -> Result<()> {
        let mut queue = self.queue()?;
        if !data.is_empty() && queue.read_ahead.serves(buffer, offset..offset + data.len() as u64) {
            return copy_bytes(&queue.downloads.with_room(&self.device, 0)?.mapped()?[..data.len()], data);
        }
        for (src_offset, piece) in (offset..).step_by(STAGING_BYTES).zip(data.chunks_mut(STAGING_BYTES)) {
            let staging = queue.downloads.with_room(&self.device, piece.len())?.raw();
            let region = vk::BufferCopy { src_offset, dst_offset: 0, size: piece.len() as u64 };
            // SAFETY: the caller has checked the range, and the staging buffer has room for the piece.
            queue.run(|commands| unsafe {
                self.device.raw.cmd_copy_buffer(commands, buffer.raw(), staging, &[region])
            })?;
            copy_bytes(&queue.downloads.with_room(&self.device, 0)?.mapped()?[..piece.len()], piece)?;
        }
        Ok(())
    }

    /// Submits bindings in order, with a barrier between them, and gives the number of that submission.
    ///
    /// # Safety
    /// They are this context's, and they and their memory outlive the work.
    pub unsafe fn submit(&self, bindings: &[&Bound]) -> Result<u64> {
        // SAFETY: by the caller's promise.
        self.queue()?.launch(&self.flights, |commands| unsafe {
            for (index, binding) in bindings.iter().enumerate() {
                if index > 0 {
                    self.device.record_compute_barrier(commands);
                }
                binding.record(commands.as_raw());
            }
        })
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
        let wholes: Vec<_> = bindings.iter().map(|&binding| (binding, 0..binding.dispatches())).collect();
        // SAFETY: by the caller's promise.
        let (timing, reported) = unsafe { self.run_parts(&wholes) }?;
        reported.map(|()| timing)
    }

    /// The same for some of the dispatches of each, with the first report apart from other errors.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn run_parts(&self, parts: &[(&Bound, Range<usize>)]) -> Result<(abi::Timing, Result<()>)> {
        use vk::PipelineStageFlags as Stage;
        let is_one_whole = matches!(parts, [(bound, part)] if part.len() == bound.dispatches());
        let parts = Vec::from_iter(parts.iter().flat_map(|(bound, part)| bound.parts(part.clone())));
        let dispatches = parts.iter().map(|(bound, part)| bound.recorded_among(part.clone()) as u32).sum();
        let (mut queue, mut timing) = (self.queue()?, abi::Timing { dispatches, ..abi::Timing::blank() });
        let started = Instant::now();
        let replay_of = |(bound, part): &(&Bound, Range<usize>)| {
            // SAFETY: the command buffer is recording, and goes with the binding.
            let record =
                |commands: vk::CommandBuffer| unsafe { bound.record_part(commands.as_raw(), part.clone()) };
            let is_worth_it = is_one_whole && part.len() >= LEAST_DISPATCHES;
            if is_worth_it {
                lock(&bound.replay).next(&self.device, queue.submitter.family, record)
            } else {
                Ok(None)
            }
        };
        let replays = parts.iter().map(replay_of).collect::<Result<Vec<_>>>()?;
        // On the host's device, its own work may change a buffer between the run and the download.
        let guess = queue.read_ahead.take_guess().filter(|_| self.device.is_own());
        let copy_of = |(buffer, bytes): &Stretch| {
            let region =
                vk::BufferCopy { src_offset: bytes.start, dst_offset: 0, size: bytes.end - bytes.start };
            queue
                .downloads
                .with_room(&self.device, region.size as usize)
                .map(|staging| (buffer.raw(), staging.raw(), region))
        };
        let copy = guess.as_ref().map(copy_of).transpose()?;
        let (device, queries) =
            (&self.device.raw, queue.timestamps.as_ref().map(|timestamps| timestamps.queries.raw));
        // SAFETY: the bindings are this device's, and outlive the wait. So does the guess, which a download has checked.
        queue.run(|commands| unsafe {
            for reports in parts.iter().filter_map(|(binding, _)| binding.reports()) {
                reports.record_clear_if_unread(&self.device, commands);
            }
            queries.inspect(|&queries| device.cmd_reset_query_pool(commands, queries, 0, 2));
            queries
                .inspect(|&queries| device.cmd_write_timestamp(commands, Stage::BOTTOM_OF_PIPE, queries, 0));
            for (index, (binding, part)) in parts.iter().enumerate() {
                if index > 0 {
                    self.device.record_compute_barrier(commands);
                }
                let recording = Instant::now();
                match replays[index] {
                    Some(replay) => device.cmd_execute_commands(commands, &[replay]),
                    None => binding.record_part(commands.as_raw(), part.clone()),
                }
                timing.record_seconds += recording.elapsed().as_secs_f64();
            }
            queries
                .inspect(|&queries| device.cmd_write_timestamp(commands, Stage::BOTTOM_OF_PIPE, queries, 1));
            if let Some((from, to, region)) = copy {
                record_barrier_before_copy(&self.device, commands);
                device.cmd_copy_buffer(commands, from, to, &[region]);
            }
        })?;
        if let Some(guess) = guess {
            queue.read_ahead.note_staged(guess);
        }
        timing.device_seconds = started.elapsed().as_secs_f64();
        if let Some(Timestamps { queries, valid_bits, tick_seconds }) = &queue.timestamps {
            let mut ticks = [0u64; 2];
            // SAFETY: both queries were written by work that has completed.
            unsafe {
                self.device.raw.get_query_pool_results(
                    queries.raw,
                    0,
                    &mut ticks,
                    vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
                )
            }
            .or_name("vkGetQueryPoolResults")?;
            timing.device_seconds = (ticks[1].wrapping_sub(ticks[0]) & valid_bits) as f64 * tick_seconds;
        }
        let reports = parts.iter().filter_map(|(binding, _)| binding.reports());
        // Every one is cleared, whichever fails.
        Ok((timing, reports.map(Reports::take).fold(Ok(()), Result::and)))
    }
}
