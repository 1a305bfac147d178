//! The owner of one of the plugin's objects, and the passing of text and bytes.

use std::ffi::{CString, c_void};

use super::plugin::Plugin;
use crate::{Error, Result, Status, abi};

/// An object of the plugin's, destroyed on drop. It keeps the library loaded.
pub(super) struct Owned<T> {
    pub raw: *mut T,
    destroy: unsafe extern "C" fn(*mut T),
    pub plugin: Plugin,
}

// SAFETY: the ABI lets every object be used from any thread.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// Takes what `create` stores through its argument.
    pub fn create(
        plugin: &Plugin,
        destroy: unsafe extern "C" fn(*mut T),
        create: impl FnOnce(*mut *mut T) -> Status,
    ) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        plugin.check(create(&mut raw))?;
        Ok(Self { raw, destroy, plugin: plugin.clone() })
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object came from the plugin that `destroy` belongs to, and has no other owner.
        unsafe { (self.destroy)(self.raw) }
    }
}

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid(format!("{text:?} holds a NUL character")))
}

/// Gathers the bytes that `call` gives to a sink.
pub(super) fn collect(
    plugin: &Plugin,
    call: impl FnOnce(abi::SinkFn, *mut c_void) -> Status,
) -> Result<Vec<u8>> {
    unsafe extern "C" fn append(user: *mut c_void, data: *const u8, bytes: u64) {
        // SAFETY: `user` is the vector below, and the plugin lends `bytes` bytes.
        unsafe {
            (*user.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(data, bytes as usize))
        }
    }
    let mut bytes = Vec::new();
    plugin.check(call(Some(append), (&raw mut bytes).cast()))?;
    Ok(bytes)
}
