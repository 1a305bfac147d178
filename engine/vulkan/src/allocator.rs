//! Where device memory comes from: the host's allocator, or else gpu-allocator.

use std::ffi::CString;
use std::ptr::NonNull;
use std::sync::Mutex;

use ash::vk::{self, Handle};
use gpu_allocator::vulkan::{self as pooled, AllocationCreateDesc, AllocationScheme, AllocatorCreateDesc};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use vkreduce_api::abi::{self, Residence, Versioned};
use vkreduce_api::{Error, Result, Status};

use crate::support::lock;

/// Blocks start at the least that gpu-allocator allows: on a host's device the plugin needs a few kilobytes.
const FIRST_BLOCK: u64 = 4 << 20;
const LARGEST_BLOCK: u64 = 64 << 20;

/// What a buffer needs.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub requirements: vk::MemoryRequirements,
    pub residence: Residence,
    pub name: &'a str,
}

impl Request<'_> {
    fn refused(&self, status: Status, reason: &str) -> Error {
        let (bytes, name) = (self.requirements.size, self.name);
        Error::new(status, format!("cannot allocate {bytes} bytes for a {name}: {reason}"))
    }
}

/// Part of a VkDeviceMemory.
pub struct Allocation {
    pub memory: vk::DeviceMemory,
    pub offset: u64,
    /// Its first byte, unless its residence is the device.
    pub mapped: Option<NonNull<u8>>,
    receipt: Receipt,
}

/// What its allocator takes back.
enum Receipt {
    Own(pooled::Allocation),
    Hosts(abi::Allocation),
}

// SAFETY: mapped memory belongs to no thread, and the ABI has the host make its allocator safe to call from any.
unsafe impl Send for Allocation {}
// SAFETY: as above; so for the two below.
unsafe impl Sync for Allocation {}
// SAFETY: as above.
unsafe impl Send for HostsAllocator {}
// SAFETY: as above.
unsafe impl Sync for HostsAllocator {}

/// A host's allocator that has both of its functions.
pub struct HostsAllocator(abi::Allocator);

impl HostsAllocator {
    /// # Safety
    /// Its functions keep to the ABI for as long as the result lives.
    pub unsafe fn new(calls: abi::Allocator) -> Result<Self> {
        if calls.allocate.is_none() || calls.release.is_none() {
            return Err(Error::invalid("a VkrAllocator needs both `allocate` and `release`"));
        }
        Ok(Self(calls))
    }

    fn allocate(&self, request: Request) -> Result<Allocation> {
        let Request { requirements, residence, name } = request;
        let name = CString::new(name).unwrap_or_default();
        let asked = abi::AllocationRequest {
            memory_type_bits: requirements.memory_type_bits,
            bytes: requirements.size,
            alignment: requirements.alignment,
            name: name.as_ptr(),
            residence: residence as u32,
            ..abi::AllocationRequest::blank()
        };
        let mut given = abi::Allocation::blank();
        // SAFETY: by the promise of `new`.
        if self.0.allocate.map(|allocate| unsafe { allocate(self.0.user, &asked, &mut given) }) != Some(0) {
            return Err(request.refused(Status::OutOfMemory, "the host's allocator has refused"));
        }
        let mapped = NonNull::new(given.mapped.cast());
        let fault = if given.memory == 0 {
            "the host's allocator gave no `memory`"
        } else if !given.offset.is_multiple_of(requirements.alignment) {
            "the `offset` that the host's allocator gave is not a multiple of `alignment`"
        } else if mapped.is_none() && residence != Residence::Device {
            "the host's allocator gave memory that is not `mapped`"
        } else {
            let memory = vk::DeviceMemory::from_raw(given.memory);
            return Ok(Allocation { memory, offset: given.offset, mapped, receipt: Receipt::Hosts(given) });
        };
        self.release(&given);
        Err(request.refused(Status::InvalidArgument, fault))
    }

    fn release(&self, given: &abi::Allocation) {
        // SAFETY: by the promise of `new`, and `allocate` gave it.
        self.0.release.inspect(|release| unsafe { release(self.0.user, given) });
    }
}

/// gpu-allocator, made on first use.
pub struct OwnAllocator {
    recipe: AllocatorCreateDesc,
    pools: Mutex<Option<pooled::Allocator>>,
}

impl OwnAllocator {
    pub fn new(
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: &ash::Device,
        buffer_device_address: bool,
    ) -> Self {
        let recipe = AllocatorCreateDesc {
            instance: instance.clone(),
            device: device.clone(),
            physical_device,
            debug_settings: Default::default(),
            buffer_device_address,
            allocation_sizes: AllocationSizes::new(FIRST_BLOCK, FIRST_BLOCK)
                .with_max_device_memblock_size(LARGEST_BLOCK),
        };
        Self { recipe, pools: Mutex::new(None) }
    }

    fn allocate(&self, request: Request) -> Result<Allocation> {
        let asked = AllocationCreateDesc {
            name: request.name,
            requirements: request.requirements,
            // gpu-allocator maps only coherent memory.
            location: match request.residence {
                Residence::Device => MemoryLocation::GpuOnly,
                Residence::Shared => MemoryLocation::CpuToGpu,
                Residence::Host => MemoryLocation::GpuToCpu,
            },
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let given = match &mut *lock(&self.pools) {
            Some(pools) => pools.allocate(&asked),
            empty => {
                pooled::Allocator::new(&self.recipe).and_then(|pools| empty.insert(pools).allocate(&asked))
            }
        };
        let given = given.map_err(|error| {
            // gpu-allocator passes a driver's other answers on only as text.
            let text = error.to_string().to_lowercase();
            let status = match error {
                _ if text.contains("lost") => Status::DeviceLost,
                AllocationError::OutOfMemory | AllocationError::FailedToMap(_) => Status::OutOfMemory,
                _ if text.contains("error_out_of") || text.contains("too_many") => Status::OutOfMemory,
                _ => Status::Internal,
            };
            request.refused(status, &text)
        })?;
        Ok(Allocation {
            // SAFETY: it is only bound, to a buffer that it outlives.
            memory: unsafe { given.memory() },
            offset: given.offset(),
            mapped: given.mapped_ptr().map(NonNull::cast),
            receipt: Receipt::Own(given),
        })
    }
}

pub enum Allocator {
    Own(Box<OwnAllocator>),
    Hosts(HostsAllocator),
}

impl Allocator {
    pub fn allocate(&self, request: Request) -> Result<Allocation> {
        match self {
            Self::Own(own) => own.allocate(request),
            Self::Hosts(hosts) => hosts.allocate(request),
        }
    }

    /// Takes back one of its own allocations, which is not used again.
    pub fn release(&self, allocation: &mut Allocation) {
        match (self, &mut allocation.receipt) {
            (Self::Own(own), Receipt::Own(given)) => {
                // It fails only for an allocation that is not the allocator's.
                _ = lock(&own.pools).as_mut().map(|pools| pools.free(std::mem::take(given)));
            }
            (Self::Hosts(hosts), Receipt::Hosts(given)) => hosts.release(given),
            _ => unreachable!("a device has one allocator"),
        }
    }

    /// Frees the blocks that it has kept, as must be done before the device is destroyed.
    pub fn free_blocks(&self) {
        if let Self::Own(own) = self {
            lock(&own.pools).take();
        }
    }
}
