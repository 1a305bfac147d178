//! Bytes for the host's device, whose copy the host records.

use std::sync::Arc;

use ash::vk::{self, Handle};
use vkreduce_api::Result;
use vkreduce_api::abi::Residence;

use crate::buffer::Buffer;
use crate::context::Context;
use crate::memory::Memory;
use crate::staging::{Fill, STAGING_BYTES, fill_bytes, record_copy_barrier};

/// Bytes in host-visible buffers. It must outlive the copy.
pub struct Parcel {
    context: Arc<Context>,
    /// Each but the last has [`STAGING_BYTES`].
    parts: Vec<Buffer>,
}

impl Parcel {
    /// `bytes` is a multiple of 4.
    pub fn new(context: &Arc<Context>, bytes: u64, fill: Fill) -> Result<Self> {
        let part = |offset: u64| {
            let length = (bytes - offset).min(STAGING_BYTES as u64);
            let mut buffer = Buffer::new(&context.device, length, Residence::Host, "staging buffer")?;
            fill_bytes(fill, offset, &mut buffer.mapped()?[..length as usize])?;
            Ok(buffer)
        };
        Ok(Self {
            context: context.clone(),
            parts: (0..bytes).step_by(STAGING_BYTES).map(part).collect::<Result<_>>()?,
        })
    }

    /// Device memory that it fits, for a host that has none to offer.
    pub fn allocate_target(&self) -> Result<Buffer> {
        self.context.allocate_on_any_device(self.parts.iter().map(Buffer::bytes).sum())
    }

    /// Records the copy, and a barrier before the dispatches that follow.
    ///
    /// # Safety
    /// The command buffer is recording on the context's device, and `target` is a buffer there that has room.
    pub unsafe fn record(&self, commands: u64, target: &Memory) {
        let (device, commands) = (&self.context.device, vk::CommandBuffer::from_raw(commands));
        // SAFETY: by the caller's promise.
        unsafe {
            for (offset, part) in (0..).step_by(STAGING_BYTES).zip(&self.parts) {
                let to = target.as_range(&(offset..offset + part.bytes()));
                let copy = vk::BufferCopy { src_offset: 0, dst_offset: to.offset, size: to.range };
                device.raw.cmd_copy_buffer(commands, part.raw(), to.buffer, &[copy]);
            }
            record_copy_barrier(device, commands);
        }
    }
}
