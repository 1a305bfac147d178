//! libvkreduce_plugin: the kernels and the Vulkan layer behind the C ABI.
//!
//! Every function here relies on the host keeping to `vkreduce.h`: each pointer is null or valid.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the sentence above is the reason for all of them")]

#[warn(clippy::undocumented_unsafe_blocks)]
mod backend;
mod boundary;
mod contexts;
mod draft;
mod external;
mod models;
mod operations;
mod partials;
mod runtime;
mod submissions;

use std::ffi::{CStr, c_char, c_void};

use vkreduce_api::abi;

static PLUGIN: abi::Plugin = abi::Plugin {
    size: size_of::<abi::Plugin>() as u32,
    abi_version: abi::VKR_ABI_VERSION,
    version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
    last_error: boundary::last_error,
    extension,
    operator_info: operations::operator_info,
    supports: operations::supports,
    list_devices: contexts::list_devices,
    wanted_features: contexts::wanted_features,
    create_context: contexts::create_context,
    destroy_context: boundary::destroy,
    device_info: contexts::device_info,
    prepare: operations::prepare,
    prepare_nne: operations::prepare_nne,
    warm: operations::warm,
    slot_info: operations::slot_info,
    destroy_operation: boundary::destroy,
    bind: operations::bind,
    destroy_binding: boundary::destroy,
    record: operations::record,
    execute: operations::execute,
};

/// The library's one export.
#[unsafe(no_mangle)]
pub extern "C" fn vkreduce_plugin_entry() -> *const abi::Plugin {
    &PLUGIN
}

unsafe extern "C" fn extension(name: *const c_char) -> *const c_void {
    match (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }) {
        Some(name) if name == abi::VKR_EXTENSION_RUNTIME => (&raw const runtime::TABLE).cast(),
        Some(name) if name == abi::VKR_EXTENSION_SUBMISSIONS => (&raw const submissions::TABLE).cast(),
        Some(name) if name == abi::VKR_EXTENSION_PARTIALS => (&raw const partials::TABLE).cast(),
        Some(name) if name == abi::VKR_EXTENSION_MODEL => (&raw const models::TABLE).cast(),
        Some(name) if name == abi::VKR_EXTENSION_DRAFT => (&raw const draft::TABLE).cast(),
        _ => std::ptr::null(),
    }
}
