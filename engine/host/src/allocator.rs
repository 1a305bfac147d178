//! The system's allocator, ending with status 1 and a message where Rust's would abort.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use crate::print;

pub struct ExitsWhenFull;

fn checked(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        // Writing to stderr allocates nothing.
        print::note(format_args!("vkreduce: out of memory: the host has no room for {bytes} bytes more"));
        // SAFETY: it has no conditions. Exit handlers are left out, since they might allocate or wait for a lock.
        unsafe { libc::_exit(1) }
    }
    memory
}

// SAFETY, here and in each block: every call is passed on as it came.
#[allow(clippy::undocumented_unsafe_blocks)]
unsafe impl GlobalAlloc for ExitsWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        checked(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
