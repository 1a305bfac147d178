//! Host-visible memory that transfers go through.

use std::sync::{Arc, Mutex};

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use vkreduce_api::Result;
use vkreduce_api::abi::Residence;

use crate::buffer::Buffer;
use crate::device::{Device, Scope};
use crate::support::lock;
use crate::threads;

/// The most that one staging buffer holds.
pub const STAGING_BYTES: usize = 32 << 20;

/// One core copies at a fraction of the rate of a card's link, so this much is worth a thread of its own.
const BYTES_PER_THREAD: usize = 2 << 20;

/// Writes the bytes of some range from an offset on.
pub type Fill<'a> = &'a (dyn Fn(u64, &mut [u8]) + Sync);

/// Has `fill` write its bytes from `offset` on, on several cores if they are many.
pub fn fill_bytes(fill: Fill, offset: u64, to: &mut [u8]) -> Result<()> {
    let parts = to.chunks_mut(BYTES_PER_THREAD).map(Mutex::new);
    threads::try_each(&Vec::from_iter((offset..).step_by(BYTES_PER_THREAD).zip(parts)), |(offset, to)| {
        fill(*offset, &mut lock(to));
        Ok(())
    })
}

/// What fills from a slice.
pub fn copier(from: &[u8]) -> impl Fn(u64, &mut [u8]) + Sync {
    |offset, to| to.copy_from_slice(&from[offset as usize..][..to.len()])
}

/// `copy_from_slice`, on several cores if it is long.
pub fn copy_bytes(from: &[u8], to: &mut [u8]) -> Result<()> {
    fill_bytes(&copier(from), 0, to)
}

/// Orders earlier copies before later copies and dispatches.
///
/// # Safety
/// The command buffer is recording on the device.
pub unsafe fn record_copy_barrier(device: &Device, commands: vk::CommandBuffer) {
    let access = Access::SHADER_READ | Access::SHADER_WRITE | Access::TRANSFER_READ | Access::TRANSFER_WRITE;
    let after = Scope { stages: Stage::COMPUTE_SHADER | Stage::TRANSFER, access };
    // SAFETY: by the caller's promise.
    unsafe {
        device.record_barrier(
            commands,
            Scope { stages: Stage::TRANSFER, access: Access::TRANSFER_WRITE },
            after,
        )
    }
}

/// Orders earlier dispatches before a copy of what they wrote.
///
/// # Safety
/// The command buffer is recording on the device.
pub unsafe fn record_barrier_before_copy(device: &Device, commands: vk::CommandBuffer) {
    let before = Scope { stages: Stage::COMPUTE_SHADER, access: Access::SHADER_WRITE };
    // SAFETY: by the caller's promise.
    unsafe {
        device.record_barrier(
            commands,
            before,
            Scope { stages: Stage::TRANSFER, access: Access::TRANSFER_READ },
        )
    }
}

/// A buffer that is made on first use, and made again when it is too small.
#[derive(Default)]
pub struct Staging(Option<Buffer>);

impl Staging {
    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |buffer| buffer.bytes() as usize)
    }

    /// Growing loses what it held.
    pub fn with_room(&mut self, device: &Arc<Device>, bytes: usize) -> Result<&mut Buffer> {
        self.0.take_if(|buffer| buffer.bytes() < bytes as u64);
        match &mut self.0 {
            Some(buffer) => Ok(buffer),
            empty => {
                let bytes = bytes.next_power_of_two() as u64;
                Ok(empty.insert(Buffer::new(device, bytes, Residence::Host, "staging buffer")?))
            }
        }
    }
}

/// Uploads that wait for the next submission, so that a run and the copies of its inputs are one.
#[derive(Default)]
pub struct Uploads {
    staging: Staging,
    filled: usize,
    /// What the staging buffer should hold, so that as much as came last time would fit.
    wanted: usize,
    copies: Vec<(Arc<Buffer>, vk::BufferCopy)>,
}

impl Uploads {
    const MOST_COPIES: usize = 256;
    const LEAST_BYTES: usize = 1 << 16;

    pub fn is_empty(&self) -> bool {
        self.filled == 0
    }

    /// Whether those that wait must be submitted before this many bytes more can.
    pub fn must_make_room(&mut self, bytes: usize) -> bool {
        self.wanted = self.wanted.max(self.filled + bytes).clamp(Self::LEAST_BYTES, STAGING_BYTES);
        self.filled > 0
            && (self.filled + bytes > self.staging.bytes() || self.copies.len() == Self::MOST_COPIES)
    }

    /// Gives the room for a copy of `bytes`, which the caller fills. There is such room, or nothing waits.
    pub fn add(
        &mut self,
        device: &Arc<Device>,
        to: &Arc<Buffer>,
        offset: u64,
        bytes: usize,
    ) -> Result<&mut [u8]> {
        let staging = self.staging.with_room(device, if self.filled == 0 { self.wanted } else { 0 })?;
        let room = &mut staging.mapped()?[self.filled..][..bytes];
        let copy = vk::BufferCopy { src_offset: self.filled as u64, dst_offset: offset, size: bytes as u64 };
        self.copies.push((to.clone(), copy));
        self.filled = (self.filled + bytes).next_multiple_of(16);
        Ok(room)
    }

    /// Frees the buffers that only their uploads keep alive.
    pub fn drop_orphans(&mut self) {
        let waiting =
            |buffer: &Arc<Buffer>| self.copies.iter().filter(|(other, _)| Arc::ptr_eq(buffer, other)).count();
        let is_wanted: Vec<_> =
            self.copies.iter().map(|(to, _)| Arc::strong_count(to) > waiting(to)).collect();
        let mut is_wanted = is_wanted.into_iter();
        self.copies.retain(|_| is_wanted.next() == Some(true));
    }

    /// # Safety
    /// The command buffer is recording on the device, and `clear` is not called until it has completed.
    pub unsafe fn record(&self, device: &Device, commands: vk::CommandBuffer) {
        let Some(staging) = self.staging.0.as_ref().filter(|_| !self.copies.is_empty()) else { return };
        // SAFETY: by the caller's promise, and each range was checked against its buffer.
        unsafe {
            for (index, (to, copy)) in self.copies.iter().enumerate() {
                if self.copies[..index].iter().any(|(earlier, _)| Arc::ptr_eq(earlier, to)) {
                    record_copy_barrier(device, commands);
                }
                device.raw.cmd_copy_buffer(commands, staging.raw(), to.raw(), &[*copy]);
            }
            record_copy_barrier(device, commands);
        }
    }

    pub fn clear(&mut self) {
        self.copies.clear();
        self.filled = 0;
    }
}
