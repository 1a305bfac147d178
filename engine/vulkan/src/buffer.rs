//! Buffers with their memory, from gpu-allocator.

use std::sync::Arc;

use ash::vk::{self, Handle};
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use vkreduce_api::{Error, Result, Status};

use crate::device::{Device, Object};
use crate::support::{Checked, lock};

/// Blocks start at the least that gpu-allocator allows: on a host's device the plugin needs a few kilobytes.
const FIRST_BLOCK: u64 = 4 << 20;
const LARGEST_BLOCK: u64 = 64 << 20;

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
        location: MemoryLocation,
        name: &str,
    ) -> Result<Self> {
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let request = AllocationCreateDesc { name, requirements, location, linear: true, allocation_scheme };
        let allocation = match &mut *lock(&device.allocator) {
            Some(allocator) => allocator.allocate(&request),
            empty => new_allocator(device).and_then(|allocator| empty.insert(allocator).allocate(&request)),
        };
        let failed = |error: AllocationError| {
            // gpu-allocator passes a driver's other answers on only as text.
            let text = error.to_string().to_lowercase();
            let status = match error {
                _ if text.contains("lost") => Status::DeviceLost,
                AllocationError::OutOfMemory | AllocationError::FailedToMap(_) => Status::OutOfMemory,
                _ if text.contains("error_out_of") || text.contains("too_many") => Status::OutOfMemory,
                _ => Status::Internal,
            };
            Error::new(status, format!("cannot allocate {} bytes for a {name}: {text}", requirements.size))
        };
        Ok(Self { allocation: allocation.map_err(failed)?, device: device.clone() })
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
    pub(crate) fn new(
        device: &Arc<Device>,
        bytes: u64,
        location: MemoryLocation,
        name: &str,
    ) -> Result<Self> {
        let (mut buffer, requirements) = Self::unbound(device, bytes, vk::BufferCreateFlags::empty(), name)?;
        buffer.memories.push(Memory::new(device, requirements, location, name)?);
        let allocation = &buffer.memories[0].allocation;
        // SAFETY: the memory meets the buffer's requirements, and lives as long as it.
        unsafe { device.raw.bind_buffer_memory(buffer.raw(), allocation.memory(), allocation.offset()) }
            .or_name("vkBindBufferMemory")?;
        Ok(buffer)
    }

    /// A few bytes that both the host and the device reach.
    pub(crate) fn holding(device: &Arc<Device>, data: &[u8], name: &str) -> Result<Self> {
        let mut buffer = Self::new(device, data.len() as u64, MemoryLocation::CpuToGpu, name)?;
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
            let memory = Memory::new(device, whole.size(size), MemoryLocation::GpuOnly, "buffer")?;
            binds.push(vk::SparseMemoryBind {
                resource_offset,
                size,
                // SAFETY: it is only bound, to a buffer that it outlives.
                memory: unsafe { memory.allocation.memory() },
                memory_offset: memory.allocation.offset(),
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

    /// Its contents, if it is not in `GpuOnly` memory. gpu-allocator maps only coherent memory.
    pub(crate) fn mapped(&mut self) -> Result<&mut [u8]> {
        (self.memories.first_mut().and_then(|memory| memory.allocation.mapped_slice_mut()))
            .ok_or_else(|| Error::new(Status::Internal, "a host-visible buffer is not mapped"))
    }
}

fn new_allocator(device: &Device) -> gpu_allocator::Result<Allocator> {
    Allocator::new(&AllocatorCreateDesc {
        instance: device.instance.raw.clone(),
        device: device.raw.clone(),
        physical_device: device.physical,
        debug_settings: Default::default(),
        buffer_device_address: device.uses_addresses(),
        allocation_sizes: AllocationSizes::new(FIRST_BLOCK, FIRST_BLOCK)
            .with_max_device_memblock_size(LARGEST_BLOCK),
    })
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(allocator) = &mut *lock(&self.device.allocator) {
            // It fails only for an allocation that is not the allocator's.
            let _ = allocator.free(std::mem::take(&mut self.allocation));
        }
    }
}
