//! The physical devices that the plugin could take for its own, and which it takes.

use ash::vk;
use vkreduce_api::{Error, Result, Status};
use vkreduce_program::Description;

use super::Physical;
use crate::driver_locks::LISTINGS;
use crate::instance::{Checks, Instance};
use crate::support::Checked;

// SAFETY, for every block in this impl: `raw` is a physical device of `instance`, and these calls only read.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<'a> Physical<'a> {
    /// Those that can run the shaders, numbered for `vulkan:N`.
    fn all(instance: &'a Instance) -> Result<Vec<Self>> {
        let all =
            unsafe { instance.raw.enumerate_physical_devices() }.or_name("vkEnumeratePhysicalDevices")?;
        let is_recent = |&raw: &vk::PhysicalDevice| {
            unsafe { instance.raw.get_physical_device_properties(raw) }.api_version >= vk::API_VERSION_1_1
        };
        let recent = all.into_iter().filter(is_recent).map(|raw| Self::new(instance, raw));
        let usable =
            recent.collect::<Result<Vec<_>>>()?.into_iter().filter(|device| device.queue_family().is_some());
        Ok(usable
            .enumerate()
            .map(|(index, device)| Self { selector: format!("vulkan:{index}"), ..device })
            .collect())
    }

    /// The one that "auto", "vulkan" or "vulkan:N" stands for.
    pub fn select(instance: &'a Instance, selector: &str) -> Result<Self> {
        let all = Self::all(instance)?;
        let listed =
            all.iter().map(|device| format!("{} ({})", device.selector, device.name())).collect::<Vec<_>>();
        let preference = |device: &Self| match device.properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => 0,
            vk::PhysicalDeviceType::CPU => 2,
            _ => 1,
        };
        let wanted = |device: &Self| match selector {
            "auto" => device.properties.device_type != vk::PhysicalDeviceType::CPU,
            _ => selector == "vulkan" || selector == device.selector,
        };
        all.into_iter().filter(wanted).min_by_key(preference).ok_or_else(|| {
            let message = match selector {
                _ if listed.is_empty() => {
                    "no Vulkan driver offers a device of version 1.1 with a compute queue".into()
                }
                "auto" => "no Vulkan device is a GPU".into(),
                _ => format!("there is no device `{selector}`: use auto, cpu, vulkan, {}", listed.join(", ")),
            };
            Error::new(Status::NoDevice, message)
        })
    }
}

/// The devices that the plugin could take for its own.
pub fn devices() -> Result<Vec<Description>> {
    // It is dropped last, after the instance.
    let _guard = LISTINGS.lock();
    // SAFETY: the loader is the system's.
    let instance = unsafe { Instance::create(None, None, Checks::default()) }?;
    Ok(Physical::all(&instance)?.iter().map(|device| device.describe(device.features())).collect())
}
