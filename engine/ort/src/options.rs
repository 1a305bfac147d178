//! The provider's options.

use std::ptr::null;
use std::sync::Arc;

use vkreduce_api::{DeviceKind, Error, Precision, Result};

use crate::api::{NAME, api, get, slice, text};
use crate::compute::Placement;
use crate::device::Device;
use crate::ffi::*;
use crate::offers::FOR_POLICIES;

/// ONNX Runtime keeps them among the session's, each behind the provider's name.
unsafe fn own_options(options: *const OrtSessionOptions) -> Result<Vec<(String, String)>> {
    unsafe {
        let (pairs, prefix) = (
            get!(api(), GetSessionOptionsConfigEntries(options))?,
            format!("ep.{}.", NAME.to_string_lossy().to_lowercase()),
        );
        let (mut keys, mut values, mut count) = (null(), null(), 0);
        (api().GetKeyValuePairs)(pairs, &mut keys, &mut values, &mut count);
        let own = |(&key, &value)| Some((text(key).strip_prefix(&prefix)?.to_owned(), text(value)));
        let own = slice(keys, count).iter().zip(slice(values, count)).filter_map(own).collect();
        (api().ReleaseKeyValuePairs)(pairs);
        Ok(own)
    }
}

fn named<'a>(name: &str, devices: &'a [Arc<Device>]) -> Result<&'a Arc<Device>> {
    let of_kind = |kind| devices.iter().find(|device| device.info.kind == kind);
    let found = match name {
        "auto" => of_kind(DeviceKind::Gpu).or(of_kind(DeviceKind::Cpu)),
        "vulkan" => of_kind(DeviceKind::Gpu).or(of_kind(DeviceKind::Software)),
        _ => devices.iter().find(|device| device.info.selector == name),
    };
    found.ok_or_else(|| {
        let selectors: Vec<_> = devices.iter().map(|device| device.info.selector.as_str()).collect();
        Error::invalid(format!("there is no device `{name}`: use auto, vulkan, {}", selectors.join(", ")))
    })
}

/// Where a session works, for the offers that it has `chosen`. A provider that is asked for by its name is given our CPU.
/// The option `device` then moves the work, while ONNX Runtime's tensors stay in host memory.
pub unsafe fn placement(
    options: *const OrtSessionOptions,
    chosen: &[String],
    devices: &[Arc<Device>],
) -> Result<Placement> {
    let selector = match chosen {
        [only] => only,
        [first, second] if first == FOR_POLICIES && second == "cpu" => first,
        _ => {
            return Err(Error::invalid(format!(
                "a session takes one device, not {chosen:?}: choose by ep_metadata[\"device\"]"
            )));
        }
    };
    let offered = named(selector, devices)?;
    let (mut device, tensors_are_on_host) = (offered, offered.is_cpu() || selector == FOR_POLICIES);
    let mut precision = Precision::Full;
    for (key, value) in unsafe { own_options(options) }? {
        match key.as_str() {
            "device" => device = named(&value, devices)?,
            "precision" => {
                precision = value.parse().map_err(|_| {
                    Error::invalid(format!("the option `precision` is {value}: use full or half"))
                })?
            }
            _ => {
                return Err(Error::invalid(format!(
                    "there is no option `{key}`: use `device` or `precision`"
                )));
            }
        }
        if !tensors_are_on_host && !Arc::ptr_eq(device, offered) {
            return Err(Error::invalid(format!(
                "the option `device` is {value}, but the session was given {selector}"
            )));
        }
    }
    Ok(Placement { device: device.clone(), tensors_are_on_host, precision })
}
