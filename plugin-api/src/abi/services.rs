//! What a host can lend beside its device.

use std::ffi::{c_char, c_void};

/// Who reads and writes an allocation.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum Residence {
    /// The device alone: weights, and the buffers of VkrRuntime. DEVICE_LOCAL is best.
    Device = 0,
    /// The host writes it, and shaders use it often. It must be HOST_VISIBLE, HOST_COHERENT and mapped, and is best
    /// DEVICE_LOCAL too.
    Shared = 1,
    /// Mostly the host: transfers go through it. It must be HOST_VISIBLE, HOST_COHERENT and mapped, and is best HOST_CACHED.
    Host = 2,
}

/// The memory that one of the plugin's buffers needs. With VKR_FEATURE_BUFFER_ADDRESSES, it must have been allocated with
/// VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct AllocationRequest {
    /// The size of this struct in the plugin.
    pub size: u32,
    /// As in VkMemoryRequirements.
    pub memory_type_bits: u32,
    /// VkMemoryRequirements' `size`.
    pub bytes: u64,
    /// As in VkMemoryRequirements.
    pub alignment: u64,
    /// What it is for, such as "staging buffer". It lives for the call.
    pub name: *const c_char,
    /// A VkrResidence.
    pub residence: u32,
}

/// Memory that the host has allocated for the plugin.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    /// The size of this struct in the plugin, which sets it.
    pub size: u32,
    /// The VkDeviceMemory, cast to uint64_t.
    pub memory: u64,
    /// Where the allocation starts in that.
    pub offset: u64,
    /// The address of the allocation's first byte. NULL will do for VkrResidence_Device.
    pub mapped: *mut c_void,
    /// Whatever the host needs to free it, such as a VmaAllocation.
    pub token: u64,
}

/// A host's allocator of device memory. Any thread that is in the plugin may call it, and several at once.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Allocator {
    /// sizeof(VkrAllocator).
    pub size: u32,
    /// Fills in `allocation`, and returns 0 if it could. Otherwise the plugin's call fails with OutOfMemory.
    pub allocate: Option<
        unsafe extern "C" fn(
            user: *mut c_void,
            request: *const AllocationRequest,
            allocation: *mut Allocation,
        ) -> u32,
    >,
    /// Takes back what `allocate` gave. The device has finished with it.
    pub release: Option<unsafe extern "C" fn(user: *mut c_void, allocation: *const Allocation)>,
    /// Passed to both.
    pub user: *mut c_void,
}

/// A host's queue, for an engine that gives out no command buffer. With one, VkrRuntime works but for
/// `save_cache`, a model's `load` uploads its weights, and models can run in stages. Each submission
/// comes after all that the queue had before, and before all that it gets later, so the host needs no barrier. All but
/// VkrSubmissions' `submit` wait for their submission, and so for whatever the host has put on the queue before.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    /// sizeof(VkrQueue).
    pub size: u32,
    /// The index of its family, which has VK_QUEUE_COMPUTE_BIT.
    pub family: u32,
    /// The VkQueue.
    pub queue: *mut c_void,
    /// Called before each use of the queue, from the thread that is in the plugin. NULL promises that nothing else uses the
    /// queue during a call of the plugin. A thread that holds this lock may call only `record` and VkrSubmissions' `wait`.
    pub lock: Option<unsafe extern "C" fn(user: *mut c_void)>,
    /// Called after each, on the same thread.
    pub unlock: Option<unsafe extern "C" fn(user: *mut c_void)>,
    /// Passed to both.
    pub user: *mut c_void,
}
