//! Allocation and transfers on the plugin's own device, or on a queue that the host has lent.

use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard};

use ash::vk;
use vkreduce_api::abi::Residence;
use vkreduce_api::{Error, Result, Status};

use crate::buffer::Buffer;
use crate::context::Context;
use crate::queue::Queue;
use crate::staging::{Fill, STAGING_BYTES, copier, copy_bytes, fill_bytes};
use crate::support::lock;

impl Context {
    pub(crate) fn queue(&self) -> Result<MutexGuard<'_, Queue>> {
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
        self.upload_from(buffer, offset, data.len() as u64, &copier(data))
    }

    /// The same for `bytes` that are written straight into the staging memory.
    pub fn upload_from(&self, buffer: &Arc<Buffer>, offset: u64, bytes: u64, fill: Fill) -> Result<()> {
        let mut queue = self.queue()?;
        queue.read_ahead.forget_staged();
        for done in (0..bytes).step_by(STAGING_BYTES) {
            let piece_bytes = (bytes - done).min(STAGING_BYTES as u64) as usize;
            if queue.uploads.must_make_room(piece_bytes) {
                queue.flush_uploads()?;
            }
            fill_bytes(fill, done, queue.uploads.add(&self.device, buffer, offset + done, piece_bytes)?)?;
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
            queue.run(1, |_, commands| unsafe {
                self.device.raw.cmd_copy_buffer(commands, buffer.raw(), staging, &[region])
            })?;
            copy_bytes(&queue.downloads.with_room(&self.device, 0)?.mapped()?[..piece.len()], piece)?;
        }
        Ok(())
    }
}
