//! The words by which the dispatches of one binding say that something was wrong.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ash::vk;
use vkreduce_api::abi::Residence;
use vkreduce_api::{Error, Result};
use vkreduce_program::{Dispatch, Resource};

use crate::buffer::Buffer;
use crate::device::Device;
use crate::staging::record_copy_barrier;
use crate::support::lock;

/// The room for one word: a multiple of any alignment that a device may ask.
const REPORT_BYTES: usize = 256;

pub struct Reports {
    buffer: Mutex<Buffer>,
    /// In the program's order.
    messages: Vec<String>,
    /// Whether work that nobody waits for may have made some.
    may_be_unread: AtomicBool,
}

impl Reports {
    /// `None` for a program that reports nothing. They must be cleared before the first run.
    pub fn new(device: &Arc<Device>, dispatches: &[Dispatch]) -> Result<Option<Self>> {
        let resources =
            dispatches.iter().flat_map(|dispatch| &dispatch.bindings).map(|binding| &binding.resource);
        let message = |resource: &Resource| {
            if let Resource::Report(message) = resource { Some(message.clone()) } else { None }
        };
        let messages: Vec<_> = resources.filter_map(message).collect();
        if messages.is_empty() {
            return Ok(None);
        }
        // The host reads every word after every run, and the device hardly ever writes one.
        let bytes = (messages.len() * REPORT_BYTES) as u64;
        let buffer = Buffer::new(device, bytes, Residence::Host, "report")?;
        Ok(Some(Self { buffer: Mutex::new(buffer), messages, may_be_unread: AtomicBool::new(false) }))
    }

    /// No run is under way.
    pub fn clear(&self) -> Result<()> {
        lock(&self.buffer).mapped().map(|words| words.fill(0))
    }

    /// Its binding has been recorded, or submitted without a wait.
    pub fn note_unread(&self) {
        self.may_be_unread.store(true, Relaxed);
    }

    /// Keeps a run from failing with what such work has reported. That may still be under way, so the device clears them.
    ///
    /// # Safety
    /// The command buffer is recording on the device, after all earlier work.
    pub unsafe fn record_clear_if_unread(&self, device: &Device, commands: vk::CommandBuffer) {
        if self.may_be_unread.swap(false, Relaxed) {
            // SAFETY: by the caller's promise.
            unsafe {
                device.raw.cmd_fill_buffer(commands, lock(&self.buffer).raw(), 0, vk::WHOLE_SIZE, 0);
                record_copy_barrier(device, commands);
            }
        }
    }

    /// Where the program's report with this number is.
    pub fn place(&self, number: usize) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo {
            buffer: lock(&self.buffer).raw(),
            offset: (number * REPORT_BYTES) as u64,
            range: 4,
        }
    }

    /// Fails with the first that has been made, and clears them all. No run is under way.
    pub fn take(&self) -> Result<()> {
        let (mut buffer, mut first) = (lock(&self.buffer), None);
        for (room, message) in buffer.mapped()?.chunks_mut(REPORT_BYTES).zip(&self.messages) {
            if std::mem::take(&mut room[0]) != 0 {
                first.get_or_insert(message);
            }
        }
        first.map_or(Ok(()), |message| Err(Error::invalid(message)))
    }
}
