//! ONNX Runtime's allocator for the memory of a Vulkan device.

use std::ffi::c_void;
use std::sync::Arc;

use crate::device::Device;
use crate::ffi::*;

#[repr(C)]
pub struct Allocator {
    table: OrtAllocator,
    device: Arc<Device>,
    memory: *const OrtMemoryInfo,
}

impl Allocator {
    pub fn new(device: Arc<Device>, memory: *const OrtMemoryInfo) -> Self {
        unsafe extern "system" fn allocate(this: *mut OrtAllocator, bytes: usize) -> *mut c_void {
            unsafe { &*this.cast::<Allocator>() }.device.allocate_or_null(bytes as u64) as *mut c_void
        }
        unsafe extern "system" fn reserve(this: *const OrtAllocator, bytes: usize) -> *mut c_void {
            unsafe { allocate(this.cast_mut(), bytes) }
        }
        unsafe extern "system" fn free(this: *mut OrtAllocator, address: *mut c_void) {
            unsafe { &*this.cast::<Allocator>() }.device.free(address as u64)
        }
        unsafe extern "system" fn info(this: *const OrtAllocator) -> *const OrtMemoryInfo {
            unsafe { &*this.cast::<Allocator>() }.memory
        }
        let table = OrtAllocator {
            version: VERSION,
            Alloc: Some(allocate),
            Free: Some(free),
            Info: Some(info),
            Reserve: Some(reserve),
            GetStats: None,
            AllocOnStream: None,
        };
        Self { table, device, memory }
    }
}
