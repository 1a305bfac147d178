//! A context's queue, with what waits for its next submission and what is left of its last.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use vkreduce_api::Result;

use crate::buffer::Buffer;
use crate::flights::Flights;
use crate::read_ahead::ReadAhead;
use crate::staging::{Staging, Uploads};
use crate::submitter::{Batch, Submitter};
use crate::timestamps::Timestamps;

/// A thread that has slept through a run takes long to wake: on an H100, 0.06 ms after a run of 0.2 ms, and 0.7 ms after one
/// of 4.5. So it polls for this long first, after which waking hardly counts.
const POLLING: Duration = Duration::from_millis(25);

pub struct Queue {
    pub submitter: Submitter,
    /// For the submissions that are waited for at once.
    batch: Batch,
    pub timestamps: Option<Arc<Timestamps>>,
    pub uploads: Uploads,
    pub downloads: Staging,
    pub read_ahead: ReadAhead,
    /// Whether the last submission could not be waited for, and so may still be running.
    pending: bool,
    /// Whether `uploads` went with it.
    has_sent_uploads: bool,
    /// A software device needs the core that would poll.
    is_software: bool,
}

impl Queue {
    pub fn new(
        submitter: Submitter,
        timestamp_bits: u32,
        properties: &vk::PhysicalDeviceProperties,
    ) -> Result<Self> {
        let (batch, nanoseconds) = (submitter.new_batch()?, properties.limits.timestamp_period);
        let timestamps = (timestamp_bits > 0)
            .then(|| Timestamps::new(&submitter.device, timestamp_bits, nanoseconds).map(Arc::new))
            .transpose()?;
        Ok(Self {
            submitter,
            batch,
            timestamps,
            uploads: Uploads::default(),
            downloads: Staging::default(),
            read_ahead: ReadAhead::default(),
            pending: false,
            has_sent_uploads: false,
            is_software: properties.device_type == vk::PhysicalDeviceType::CPU,
        })
    }

    /// Runs what `record` records for each leg, after all earlier work and uploads and before the host's reads, and waits for it.
    pub fn run(&mut self, legs: usize, mut record: impl FnMut(usize, vk::CommandBuffer)) -> Result<()> {
        self.read_ahead.forget_staged();
        let device = self.submitter.device.clone();
        self.submitter.submit(&mut self.batch, legs, |leg, commands| {
            if leg == 0 {
                // SAFETY: the command buffer is recording, and the uploads are cleared only once it has completed.
                unsafe { self.uploads.record(&device, commands) };
            }
            record(leg, commands);
        })?;
        self.has_sent_uploads = true;
        self.wait()
    }

    /// Runs the uploads that wait, if any do.
    pub fn flush_uploads(&mut self) -> Result<()> {
        if self.uploads.is_empty() { Ok(()) } else { self.run(1, |_, _| ()) }
    }

    /// As `run`, but it waits only for the uploads. Gives the number of the submission.
    pub fn launch(
        &mut self,
        flights: &Flights,
        legs: usize,
        record: impl FnMut(usize, vk::CommandBuffer),
    ) -> Result<u64> {
        self.flush_uploads()?;
        self.read_ahead.forget_staged();
        flights.launch(&mut self.submitter, legs, record)
    }

    /// Gives a sparse buffer its memory, and waits for that.
    pub fn bind_sparse(&mut self, buffer: &Buffer, binds: &[vk::SparseMemoryBind]) -> Result<()> {
        self.submitter.bind_sparse(&mut self.batch, buffer.raw(), binds)?;
        self.wait()
    }

    fn wait(&mut self) -> Result<()> {
        if !self.is_software {
            self.batch.poll(POLLING);
        }
        let waited = self.batch.wait(u64::MAX);
        self.pending = waited.is_err();
        // The host may free what the work uses as soon as it has the error.
        _ = self.settle();
        waited.map(drop)
    }

    /// Waits for a submission whose fence failed, and lets go of what the last one held.
    pub fn settle(&mut self) -> Result<()> {
        if self.pending {
            self.submitter.wait_until_idle()?;
            self.pending = false;
        }
        if std::mem::take(&mut self.has_sent_uploads) {
            self.uploads.clear();
        }
        Ok(())
    }
}
