//! The runtime extension.

use std::ffi::c_void;

use vkreduce_api::Status;
use vkreduce_api::abi::{self, Versioned, read_slice};

use crate::boundary::{bytes_mut, create, destroy, guard, object, objects, pour};

pub static TABLE: abi::Runtime = abi::Runtime {
    size: size_of::<abi::Runtime>() as u32,
    allocate,
    destroy_buffer: destroy,
    memory,
    upload,
    download,
    run,
    save_cache,
};

unsafe extern "C" fn allocate(
    context: *const abi::Context,
    bytes: u64,
    out: *mut *mut abi::Buffer,
) -> Status {
    unsafe { create(out, || object(context)?.allocate(bytes)) }
}

unsafe extern "C" fn memory(buffer: *const abi::Buffer, slot: u32, memory: *mut abi::Memory) -> Status {
    guard(|| unsafe { object(buffer)?.memory(slot).write(memory) })
}

unsafe extern "C" fn upload(
    buffer: *const abi::Buffer,
    offset: u64,
    data: *const c_void,
    bytes: u64,
) -> Status {
    guard(|| unsafe {
        let buffer = object(buffer)?;
        buffer.check_range(offset, bytes)?;
        buffer.upload(offset, read_slice(data.cast(), bytes as usize, "data")?)
    })
}

unsafe extern "C" fn download(
    buffer: *const abi::Buffer,
    offset: u64,
    data: *mut c_void,
    bytes: u64,
) -> Status {
    guard(|| unsafe {
        let buffer = object(buffer)?;
        buffer.check_range(offset, bytes)?;
        buffer.download(offset, bytes_mut(data, bytes, "data")?)
    })
}

unsafe extern "C" fn run(
    context: *const abi::Context,
    bindings: *const *const abi::Binding,
    count: u32,
    timing: *mut abi::Timing,
) -> Status {
    guard(|| unsafe {
        let measured = object(context)?.run(&objects(bindings, count, "bindings")?)?;
        if timing.is_null() { Ok(()) } else { measured.write(timing) }
    })
}

unsafe extern "C" fn save_cache(
    context: *const abi::Context,
    sink: abi::SinkFn,
    user: *mut c_void,
) -> Status {
    guard(|| unsafe { pour(sink, user, &object(context)?.save_cache()?) })
}
