//! Buffers with their memory.

use std::sync::Arc;

use ash::vk::{self, Handle};
use vkreduce_api::abi::Residence;
use vkreduce_api::{Error, Result, Status};

use crate::allocator::{Allocation, Request};
use crate::device::{Device, Object};
use crate::support::Checked;

/// A VkBuffer that the plugin owns.
pub struct Buffer {
    object: Object<vk::Buffer>,
    // After the object: memory is freed once nothing is bound to it.
    memories: Vec<Memory>,
    bytes: u64,
}

struct Memory {
    allocation: Allocation,
    device: Arc<Device>,
}

impl Memory {
    fn new(
        device: &Arc<Device>,
        requirements: vk::MemoryRequirements,
        residence: Residence,
        name: &str,
    ) -> Result<Self> {
        let allocation = device.allocator.allocate(Request { requirements, residence, name })?;
        Ok(Self { allocation, device: device.clone() })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.device.allocator.release(&mut self.allocation);
    }
}

impl Buffer {
    /// With no memory yet, and with what that must be like.
    fn unbound(
        device: &Arc<Device>,
        bytes: u64,
        flags: vk::BufferCreateFlags,
        name: &str,
    ) -> Result<(Self, vk::MemoryRequirements)> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let usage = if device.uses_addresses() { usage | Usage::SHADER_DEVICE_ADDRESS } else { usage };
        let bytes = bytes.max(4).next_multiple_of(4);
        let info = vk::BufferCreateInfo::default().flags(flags).size(bytes).usage(usage);
        // SAFETY: the size is above 0.
        let object = device.own(unsafe { device.raw.create_buffer(&info, None) }, name)?;
        // SAFETY: the buffer is the device's.
        let requirements = unsafe { device.raw.get_buffer_memory_requirements(object.raw) };
        Ok((Self { object, memories: Vec::new(), bytes }, requirements))
    }

    /// In one allocation, which the device allows.
    pub(crate) fn new(device: &Arc<Device>, bytes: u64, residence: Residence, name: &str) -> Result<Self> {
        let (mut buffer, requirements) = Self::unbound(device, bytes, vk::BufferCreateFlags::empty(), name)?;
        buffer.memories.push(Memory::new(device, requirements, residence, name)?);
        let allocation = &buffer.memories[0].allocation;
        // SAFETY: the memory meets the buffer's requirements, and lives as long as it.
        unsafe { device.raw.bind_buffer_memory(buffer.raw(), allocation.memory, allocation.offset) }
            .or_name("vkBindBufferMemory")?;
        Ok(buffer)
    }

    /// A few bytes that both the host and the device reach.
    pub(crate) fn holding(device: &Arc<Device>, data: &[u8], name: &str) -> Result<Self> {
        let mut buffer = Self::new(device, data.len() as u64, Residence::Shared, name)?;
        buffer.mapped()?[..data.len()].copy_from_slice(data);
        Ok(buffer)
    }

    /// A sparse buffer in allocations of at most `most_bytes`, and what a queue must bind before it is used.
    pub(crate) fn joined(
        device: &Arc<Device>,
        bytes: u64,
        most_bytes: u64,
    ) -> Result<(Self, Vec<vk::SparseMemoryBind>)> {
        let (mut buffer, whole) =
            Self::unbound(device, bytes, vk::BufferCreateFlags::SPARSE_BINDING, "buffer")?;
        let part_bytes = (most_bytes / whole.alignment).max(1) * whole.alignment;
        let mut binds = Vec::new();
        for resource_offset in (0..whole.size.div_ceil(part_bytes)).map(|part| part * part_bytes) {
            let size = part_bytes.min(whole.size - resource_offset);
            let memory = Memory::new(device, whole.size(size), Residence::Device, "buffer")?;
            binds.push(vk::SparseMemoryBind {
                resource_offset,
                size,
                memory: memory.allocation.memory,
                memory_offset: memory.allocation.offset,
                ..Default::default()
            });
            buffer.memories.push(memory);
        }
        Ok((buffer, binds))
    }

    pub(crate) fn raw(&self) -> vk::Buffer {
        self.object.raw
    }

    /// Its VkBuffer, as a number.
    pub fn handle(&self) -> u64 {
        self.object.raw.as_raw()
    }

    /// Its length: a multiple of 4.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Its contents, unless its residence is the device.
    pub(crate) fn mapped(&mut self) -> Result<&mut [u8]> {
        let start = self.memories.first().and_then(|memory| memory.allocation.mapped);
        let start =
            start.ok_or_else(|| Error::new(Status::Internal, "a host-visible buffer is not mapped"))?;
        // SAFETY: such a buffer lies in one allocation, which is its own and stays mapped.
        Ok(unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), self.bytes as usize) })
    }
}
