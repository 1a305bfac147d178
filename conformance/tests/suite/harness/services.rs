//! The allocator and the queue that a host can lend, each with a record of its use.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use ash::vk::{self, Handle, MemoryPropertyFlags as Flags};
use vkreduce_api::abi::{self, Residence, Versioned};

use super::gpu::Gpu;

/// Gives each request a VkDeviceMemory of its own, and never its very start.
pub struct Allocator<'a> {
    gpu: &'a Gpu,
    pub living: AtomicUsize,
    /// The residences that have been asked for.
    pub seen: Mutex<BTreeSet<u32>>,
    /// Makes the answer wrong, and gives what `allocate` is to return.
    pub spoil: Mutex<fn(&mut abi::Allocation) -> u32>,
}

impl<'a> Allocator<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, living: AtomicUsize::new(0), seen: Mutex::default(), spoil: Mutex::new(|_| 0) }
    }

    pub fn to_abi(&self) -> abi::Allocator {
        let user = std::ptr::from_ref(self).cast_mut().cast();
        abi::Allocator { allocate: Some(allocate), release: Some(release), user, ..abi::Allocator::blank() }
    }
}

unsafe extern "C" fn allocate(
    user: *mut c_void,
    request: *const abi::AllocationRequest,
    out: *mut abi::Allocation,
) -> u32 {
    // SAFETY: `user` is the allocator, the plugin lends the rest, and the memory is mapped only if it can be.
    unsafe {
        let (own, request, out) = (&*user.cast::<Allocator>(), &*request, &mut *out);
        let is_mapped = request.residence != Residence::Device as u32;
        let flags = if is_mapped { Flags::HOST_VISIBLE | Flags::HOST_COHERENT } else { Flags::DEVICE_LOCAL };
        let needs = vk::MemoryRequirements::default().memory_type_bits(request.memory_type_bits);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(request.alignment + request.bytes)
            .memory_type_index(own.gpu.memory_type(needs, flags).unwrap());
        let memory = own.gpu.device.allocate_memory(&info, None).unwrap();
        (out.memory, out.token, out.offset) = (memory.as_raw(), memory.as_raw(), request.alignment);
        if is_mapped {
            out.mapped =
                own.gpu.device.map_memory(memory, out.offset, request.bytes, Default::default()).unwrap();
            // Nothing may count on new memory holding zeros.
            out.mapped.write_bytes(0xa5, request.bytes as usize);
        }
        own.living.fetch_add(1, Relaxed);
        own.seen.lock().unwrap().insert(request.residence);
        let code = own.spoil.lock().unwrap()(out);
        if code != 0 {
            release(user, out);
        }
        code
    }
}

unsafe extern "C" fn release(user: *mut c_void, allocation: *const abi::Allocation) {
    // SAFETY: `user` is the allocator, and the token is one of its memories.
    unsafe {
        let own = &*user.cast::<Allocator>();
        own.gpu.device.free_memory(vk::DeviceMemory::from_raw((*allocation).token), None);
        own.living.fetch_sub(1, Relaxed);
    }
}

thread_local! {
    static HELD: RefCell<Option<MutexGuard<'static, vk::Queue>>> = const { RefCell::new(None) };
}

/// Whether this thread is between the `lock` and the `unlock` of a lent queue.
pub fn holds_the_queue() -> bool {
    HELD.with_borrow(Option::is_some)
}

/// The device's queue, under the lock that its frames take too.
pub fn queue_of(gpu: &Gpu) -> abi::Queue {
    unsafe extern "C" fn lock(user: *mut c_void) {
        // SAFETY: `user` is the device, which outlives the `unlock`.
        HELD.set(Some(unsafe { &*user.cast::<Gpu>() }.queue.lock().unwrap()));
    }
    unsafe extern "C" fn unlock(_: *mut c_void) {
        assert!(HELD.take().is_some(), "`unlock` without `lock`");
    }
    abi::Queue {
        family: gpu.family,
        queue: gpu.queue.lock().unwrap().as_raw() as *mut c_void,
        lock: Some(lock),
        unlock: Some(unlock),
        user: std::ptr::from_ref(gpu).cast_mut().cast(),
        ..abi::Queue::blank()
    }
}
