//! The extension for partial results.

use std::ffi::c_void;

use vkreduce_api::Status;
use vkreduce_api::abi::{self, read_slice};

use crate::boundary::{bytes_mut, guard};
use crate::operations::{parse, read_memories};

pub static TABLE: abi::Partials = abi::Partials { size: size_of::<abi::Partials>() as u32, merge, finish };

unsafe extern "C" fn merge(
    whole: *const abi::Descriptor,
    states: *mut c_void,
    other: *const c_void,
    bytes: u64,
    offset: u64,
) -> Status {
    guard(|| unsafe {
        if bytes > 0 && !states.is_null() && (states.addr().abs_diff(other.addr()) as u64) < bytes {
            return Err(vkreduce_api::Error::invalid("`states` overlaps `other`"));
        }
        let other = read_slice(other.cast(), bytes as usize, "other")?;
        vkreduce_kernels::reduce::cpu::merge_states(
            &parse(whole)?,
            bytes_mut(states, bytes, "states")?,
            other,
            offset,
        )
    })
}

unsafe extern "C" fn finish(
    whole: *const abi::Descriptor,
    states: *const c_void,
    bytes: u64,
    memories: *const abi::Memory,
    count: u32,
) -> Status {
    guard(|| unsafe {
        let states = read_slice(states.cast(), bytes as usize, "states")?;
        vkreduce_kernels::reduce::cpu::finish_states(
            &parse(whole)?,
            states,
            &read_memories(memories, count, vkreduce_api::Slot::ALL.len())?,
        )
    })
}
