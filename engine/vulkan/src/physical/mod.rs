//! A physical device, and what its driver says of it.

pub mod features;
mod limits;
pub mod listing;

use std::ffi::CStr;

use ash::vk;
use vkreduce_api::{DeviceKind, Error, Result};
use vkreduce_program::Description;

use crate::instance::Instance;
use crate::quirks::Quirks;
use crate::support::Checked;

pub(crate) struct Physical<'a> {
    instance: &'a Instance,
    pub raw: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    extensions: Vec<vk::ExtensionProperties>,
    selector: String,
}

// SAFETY, for every block in this impl: `raw` is a physical device of `instance`, and these calls only read.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<'a> Physical<'a> {
    pub fn new(instance: &'a Instance, raw: vk::PhysicalDevice) -> Result<Self> {
        let properties = unsafe { instance.raw.get_physical_device_properties(raw) };
        let extensions = unsafe { instance.raw.enumerate_device_extension_properties(raw) }
            .or_name("vkEnumerateDeviceExtensionProperties")?;
        let physical = Self { instance, raw, properties, extensions, selector: String::new() };
        if properties.api_version < vk::API_VERSION_1_1 {
            return Err(Error::unsupported(format!(
                "{} has only Vulkan 1.0, and 1.1 is needed",
                physical.name()
            )));
        }
        Ok(physical)
    }

    fn name(&self) -> String {
        self.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A compute queue family.
    pub fn queue_family(&self) -> Option<(u32, vk::QueueFamilyProperties)> {
        let families = unsafe { self.instance.raw.get_physical_device_queue_family_properties(self.raw) };
        let index =
            families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))?;
        Some((index as u32, families[index]))
    }

    /// The family with this index, if its queues can compute.
    pub fn compute_family(&self, index: u32) -> Result<vk::QueueFamilyProperties> {
        let families = unsafe { self.instance.raw.get_physical_device_queue_family_properties(self.raw) };
        let family = families
            .get(index as usize)
            .filter(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        family.copied().ok_or_else(|| {
            Error::invalid(format!("{} has no queue family {index} that can compute", self.name()))
        })
    }

    pub fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
    }

    /// One group of properties, of Vulkan 1.1.
    fn core_properties<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self) -> T {
        let mut group = T::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut group);
        unsafe { self.instance.raw.get_physical_device_properties2(self.raw, &mut all) };
        group
    }

    /// Those of an extension, if the device has it. They can be read without enabling it.
    fn properties_of<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(
        &self,
        extension: &CStr,
    ) -> Option<T> {
        self.has_extension(extension).then(|| self.core_properties())
    }

    pub fn quirks(&self) -> Quirks {
        let driver =
            self.properties_of::<vk::PhysicalDeviceDriverProperties>(ash::khr::driver_properties::NAME);
        Quirks::of(driver.map(|driver| driver.driver_id))
    }

    pub fn describe(&self, features: u32) -> Description {
        let software = self.properties.device_type == vk::PhysicalDeviceType::CPU;
        Description {
            kind: if software { DeviceKind::Software } else { DeviceKind::Gpu },
            features: self.usable(features),
            subgroup_size: self.limits(features).subgroup_size,
            memory: self.memory(),
            largest_buffer: self.capacity().largest_buffer(),
            is_discrete: self.properties.device_type == vk::PhysicalDeviceType::DISCRETE_GPU,
            name: self.name(),
            selector: self.selector.clone(),
        }
    }
}
