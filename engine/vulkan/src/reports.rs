//! The words by which the dispatches of one binding say that something was wrong.

use std::sync::{Arc, Mutex};

use ash::vk;
use vkreduce_api::abi::Residence;
use vkreduce_api::{Error, Result};
use vkreduce_program::{Dispatch, Resource};

use crate::buffer::Buffer;
use crate::device::Device;
use crate::support::lock;

/// The room for one word: a multiple of any alignment that a device may ask.
const REPORT_BYTES: usize = 256;

pub struct Reports {
    buffer: Mutex<Buffer>,
    /// In the program's order.
    messages: Vec<String>,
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
        Ok(Some(Self { buffer: Mutex::new(buffer), messages }))
    }

    /// No run is under way.
    pub fn clear(&self) -> Result<()> {
        lock(&self.buffer).mapped().map(|words| words.fill(0))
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
