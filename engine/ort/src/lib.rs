//! vkreduce as a plugin execution provider of ONNX Runtime 1.24 and later.
//!
//! Every function here relies on ONNX Runtime keeping to its C API: each pointer is valid for the call, and each of
//! our structs comes back as the pointer to its first field that it was given as.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the sentence above is the reason for all of them")]

mod allocator;
mod api;
mod compute;
mod device;
mod factory;
mod ffi;
mod memcpy;
mod offers;
mod options;
mod outline;
mod provider;
mod recent;
mod start;
mod transfer;

use std::ffi::{c_char, c_void};

use api::{API, guard, slice, text};
use factory::Factory;
use ffi::{Opaque, OrtApiBase, OrtErrorCode, Status};

/// Creates the one factory.
///
/// # Safety
/// ONNX Runtime is the caller.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn CreateEpFactories(
    _name: Opaque,
    base: *const OrtApiBase,
    _logger: Opaque,
    factories: *mut *mut c_void,
    room: usize,
    count: *mut usize,
) -> Status {
    unsafe {
        let Some(api) = ((*base).GetApi)(ffi::VERSION).as_ref() else {
            // Every version's table starts with this function.
            let create = (&raw const (*((*base).GetApi)(1)).CreateStatus).read();
            return create(OrtErrorCode::ORT_FAIL, c"vkreduce needs ONNX Runtime 1.24 or later".as_ptr());
        };
        API.get_or_init(|| api);
        guard(|| {
            *count = room.min(1);
            if room > 0 {
                *factories = Box::into_raw(Box::new(Factory::new()?)).cast();
            }
            Ok(())
        })
    }
}

/// Destroys the factory.
///
/// # Safety
/// ONNX Runtime is the caller.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn ReleaseEpFactory(factory: *mut c_void) -> Status {
    guard(|| {
        drop(unsafe { Box::from_raw(factory.cast::<Factory>()) });
        Ok(())
    })
}

/// For the Python module: whether every node of a serialised model is ours, so that none would be an island.
///
/// # Safety
/// `model` points to `bytes` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkreduce_ort_runs_whole(model: *const u8, bytes: usize) -> bool {
    // The bytes are only lent, but the answer keeps none of them. A copy would take as long as a session's whole start.
    let whole = || vkreduce_onnx::has_only_known_operators(unsafe { slice(model, bytes) }.into());
    std::panic::catch_unwind(whole).unwrap_or(false)
}

/// For the Python module: names the device that [`vkreduce_ort_start_wanted`] starts.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkreduce_ort_want(name: *const c_char) {
    _ = std::panic::catch_unwind(|| start::want(&unsafe { text(name) }));
}

/// For the Python module: starts a device before a session asks for it.
#[unsafe(no_mangle)]
pub extern "C" fn vkreduce_ort_start_wanted() {
    _ = std::panic::catch_unwind(start::start_wanted);
}
