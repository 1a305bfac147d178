//! The calls on devices and contexts.

use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use vkreduce_api::abi::{self, Versioned, read_slice};
use vkreduce_api::{Error, Status};
use vkreduce_program::Description;
use vkreduce_vulkan::Log;

use crate::backend::{Context, Request};
use crate::boundary::{c_array, create, guard, null, object, text};

fn to_abi(device: &Description) -> abi::DeviceInfo {
    abi::DeviceInfo {
        kind: device.kind as u32,
        features: device.features,
        subgroup_size: device.subgroup_size,
        memory: device.memory,
        name: c_array(&device.name),
        selector: c_array(&device.selector),
        largest_buffer: device.largest_buffer,
        flags: u64::from(device.is_discrete) * abi::VKR_DEVICE_DISCRETE,
        ..abi::DeviceInfo::blank()
    }
}

pub unsafe extern "C" fn list_devices(
    visit: Option<unsafe extern "C" fn(*mut c_void, *const abi::DeviceInfo)>,
    user: *mut c_void,
) -> Status {
    guard(|| {
        let visit = visit.ok_or_else(|| null("visit"))?;
        crate::backend::devices()?.iter().for_each(|device| unsafe { visit(user, &to_abi(device)) });
        Ok(())
    })
}

pub unsafe extern "C" fn wanted_features(host: *const abi::VulkanDevice, features: *mut u32) -> Status {
    guard(|| unsafe {
        *features.as_mut().ok_or_else(|| null("features"))? =
            vkreduce_vulkan::wanted_features(&abi::VulkanDevice::read(host)?)?;
        Ok(())
    })
}

fn logger(info: &abi::ContextInfo) -> Log {
    // As a number, since the ABI has the host make its callback safe to call from any thread.
    let (log, user) = (info.log, info.log_user as usize);
    Arc::new(move |level, message| {
        if let (Some(log), Ok(message)) = (log, CString::new(message)) {
            unsafe { log(user as *mut c_void, level as u32, message.as_ptr()) }
        }
    })
}

pub unsafe extern "C" fn create_context(
    info: *const abi::ContextInfo,
    out: *mut *mut abi::Context,
) -> Status {
    unsafe { create_restricted(info, std::ptr::null(), out) }
}

pub unsafe extern "C" fn create_restricted(
    info: *const abi::ContextInfo,
    settings: *const c_char,
    out: *mut *mut abi::Context,
) -> Status {
    unsafe {
        create(out, || {
            let info = abi::ContextInfo::read(info)?;
            let (theirs, ours) = (info.abi_version, abi::VKR_ABI_VERSION);
            if theirs != ours {
                return Err(Error::new(
                    Status::WrongVersion,
                    format!("the host has ABI version {theirs}, and this plugin has {ours}"),
                ));
            }
            if !info.vulkan.is_null() {
                return Context::borrow(&abi::VulkanDevice::read(info.vulkan)?, logger(&info));
            }
            let options = Request {
                selector: text(info.device, "auto")?,
                validate: info.validate != 0,
                threads: info.threads,
                loader: info.get_instance_proc_addr,
                cache: read_slice(info.cache, info.cache_bytes as usize, "cache")?,
                restrict: text(settings, "")?,
            };
            Context::create(&options, logger(&info))
        })
    }
}

pub unsafe extern "C" fn device_info(context: *const abi::Context, info: *mut abi::DeviceInfo) -> Status {
    guard(|| unsafe { to_abi(object(context)?.description()).write(info) })
}
