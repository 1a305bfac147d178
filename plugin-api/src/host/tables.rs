//! Copies of the plugin's tables, of the size that this crate was built with.
//!
//! A newer plugin's table is longer, and its rest is left out. An older one's is shorter, and each call that it lacks
//! is filled by one that fails with [`Status::Unsupported`].

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use crate::{Status, abi};

thread_local! {
    /// Whether this thread's last failure came from a stand-in, of which the plugin's `last_error` knows nothing.
    static STAND_IN_FAILED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a stand-in has failed on this thread since this was last asked.
pub fn take_stand_in_failure() -> bool {
    STAND_IN_FAILED.take()
}

/// A function of the ABI that can take the place of one that the plugin lacks.
trait StandIn {
    const STAND_IN: Self;
}

macro_rules! stand_ins {
    ($(($($argument:ident),*))*) => {$(
        impl<$($argument),*> StandIn for unsafe extern "C" fn($($argument),*) -> Status {
            const STAND_IN: Self = {
                extern "C" fn fail<$($argument),*>($(_: $argument),*) -> Status {
                    STAND_IN_FAILED.set(true);
                    Status::Unsupported
                }
                fail
            };
        }
    )*};
}

stand_ins! { (A) (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E) (A, B, C, D, E, F) (A, B, C, D, E, F, G, H) }

/// For a `destroy` call.
extern "C" fn ignore<T>(_: *mut T) {}

/// A table of calls.
///
/// # Safety
/// The type is `repr(C)`. It starts with its size as a `u32`, and from `LEAST` on it holds only pointers.
pub unsafe trait Table: Copy {
    /// The bytes that no plugin's table can do without.
    const LEAST: usize;
    /// Stand-ins for everything.
    const LACKING: Self;

    /// `None` if the size that the table states is under [`Self::LEAST`].
    ///
    /// # Safety
    /// `table` points to as many bytes as it states, which are a table of this kind from some release.
    unsafe fn copy_of(table: *const Self) -> Option<Self> {
        let mut copy = Self::LACKING;
        // SAFETY: at most the stated size is read, and at most this type's size is written, in whole entries.
        unsafe {
            let stated = table.cast::<u32>().read() as usize;
            let whole = stated.min(size_of::<Self>()) / size_of::<usize>() * size_of::<usize>();
            table.cast::<u8>().copy_to((&raw mut copy).cast(), whole);
            (stated >= Self::LEAST).then_some(copy)
        }
    }
}

// SAFETY: as the struct's definition shows; so for those below.
unsafe impl Table for abi::Plugin {
    const LEAST: usize = offset_of!(Self, operator_info);
    const LACKING: Self = {
        extern "C" fn no_message() -> *const c_char {
            c"".as_ptr()
        }
        extern "C" fn no_extension(_: *const c_char) -> *const c_void {
            std::ptr::null()
        }
        Self {
            size: 0,
            abi_version: 0,
            version: c"".as_ptr(),
            last_error: no_message,
            extension: no_extension,
            operator_info: StandIn::STAND_IN,
            supports: StandIn::STAND_IN,
            list_devices: StandIn::STAND_IN,
            wanted_features: StandIn::STAND_IN,
            create_context: StandIn::STAND_IN,
            destroy_context: ignore,
            device_info: StandIn::STAND_IN,
            prepare: StandIn::STAND_IN,
            prepare_nne: StandIn::STAND_IN,
            warm: StandIn::STAND_IN,
            slot_info: StandIn::STAND_IN,
            destroy_operation: ignore,
            bind: StandIn::STAND_IN,
            destroy_binding: ignore,
            record: StandIn::STAND_IN,
            execute: StandIn::STAND_IN,
        }
    };
}

// SAFETY: as above.
unsafe impl Table for abi::Runtime {
    // What is allocated must be freed.
    const LEAST: usize = offset_of!(Self, memory);
    const LACKING: Self = Self {
        size: 0,
        allocate: StandIn::STAND_IN,
        destroy_buffer: ignore,
        memory: StandIn::STAND_IN,
        upload: StandIn::STAND_IN,
        download: StandIn::STAND_IN,
        run: StandIn::STAND_IN,
        save_cache: StandIn::STAND_IN,
    };
}

// SAFETY: as above.
unsafe impl Table for abi::Submissions {
    // What is submitted must be waited for.
    const LEAST: usize = offset_of!(Self, wait) + size_of::<usize>();
    const LACKING: Self = Self { size: 0, submit: StandIn::STAND_IN, wait: StandIn::STAND_IN };
}

// SAFETY: as above.
unsafe impl Table for abi::Partials {
    const LEAST: usize = offset_of!(Self, finish);
    const LACKING: Self = Self { size: 0, merge: StandIn::STAND_IN, finish: StandIn::STAND_IN };
}

// SAFETY: as above.
unsafe impl Table for abi::Draft {
    const LEAST: usize = offset_of!(Self, prepare);
    const LACKING: Self = Self {
        size: 0,
        create_context: StandIn::STAND_IN,
        prepare: StandIn::STAND_IN,
        prepare_probe: StandIn::STAND_IN,
        explain: StandIn::STAND_IN,
        choices: StandIn::STAND_IN,
        load_model: StandIn::STAND_IN,
        time_steps: StandIn::STAND_IN,
    };
}

// SAFETY: as above.
unsafe impl Table for abi::Models {
    // What is loaded must be freed.
    const LEAST: usize = offset_of!(Self, model_info);
    const LACKING: Self = Self {
        size: 0,
        load: StandIn::STAND_IN,
        destroy_model: ignore,
        model_info: StandIn::STAND_IN,
        port_info: StandIn::STAND_IN,
        record_upload: StandIn::STAND_IN,
        finish_upload: StandIn::STAND_IN,
        prepare: StandIn::STAND_IN,
        prepare_in_stages: StandIn::STAND_IN,
        prepare_with_images: StandIn::STAND_IN,
    };
}
