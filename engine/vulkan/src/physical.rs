//! Physical devices: what they offer, which to take, and what is known of their drivers.

use std::ffi::CStr;

use ash::vk;
use vkreduce_api::abi::{
    self, VKR_FEATURE_BUFFER_ADDRESSES, VKR_FEATURE_DEBUG_UTILS, VKR_FEATURE_FLOAT64,
    VKR_FEATURE_STORAGE_16BIT, VKR_FEATURE_SUBGROUP_SIZE_CONTROL,
};
use vkreduce_api::{DeviceKind, Error, Result, Status};
use vkreduce_program::{Description, Limits, Profile};

use crate::instance::{Checks, Instance};
use crate::support::Checked;

const NVIDIA: u32 = 0x10de;

/// A shader's own 128 bytes of push constants, and twelve addresses.
const PUSH_BYTES_WITH_ADDRESSES: u32 = 224;

/// What is known of a vendor's drivers.
#[derive(Clone, Copy)]
struct Quirks {
    /// Intel's drivers and MoltenVK can report one subgroup size and run another, unless it is pinned.
    subgroup_size_varies: bool,
    /// Vulkan leaves float16 rounding and the bits of a NaN to the driver. Set where the tests `rules/rounding`,
    /// `rules/widening` and `rules/nan_rounding` have passed with the shaders' option NATIVE_HALF.
    native_half: bool,
}

impl Quirks {
    fn of(vendor: u32) -> Self {
        const INTEL: u32 = 0x8086;
        const APPLE: u32 = 0x106b;
        Self {
            subgroup_size_varies: [INTEL, APPLE].contains(&vendor) || cfg!(target_vendor = "apple"),
            native_half: vendor == NVIDIA,
        }
    }
}

pub(crate) struct Physical<'a> {
    instance: &'a Instance,
    pub raw: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    selector: String,
}

// SAFETY, for every block in this impl: `raw` is a physical device of `instance`, and these calls only read.
#[allow(clippy::undocumented_unsafe_blocks)]
impl<'a> Physical<'a> {
    pub fn new(instance: &'a Instance, raw: vk::PhysicalDevice) -> Result<Self> {
        let properties = unsafe { instance.raw.get_physical_device_properties(raw) };
        let physical = Self { instance, raw, properties, selector: String::new() };
        if properties.api_version < vk::API_VERSION_1_1 {
            return Err(Error::unsupported(format!(
                "{} has only Vulkan 1.0, and 1.1 is needed",
                physical.name()
            )));
        }
        Ok(physical)
    }

    /// Those that can run the shaders, numbered for `vulkan:N`.
    fn all(instance: &'a Instance) -> Result<Vec<Self>> {
        let all =
            unsafe { instance.raw.enumerate_physical_devices() }.or_name("vkEnumeratePhysicalDevices")?;
        let usable = all
            .into_iter()
            .filter_map(|raw| Self::new(instance, raw).ok())
            .filter(|device| device.queue_family().is_some());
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

    fn name(&self) -> String {
        self.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A compute queue family, and the valid bits of its timestamps.
    pub fn queue_family(&self) -> Option<(u32, u32)> {
        let families = unsafe { self.instance.raw.get_physical_device_queue_family_properties(self.raw) };
        let index =
            families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))?;
        Some((index as u32, families[index].timestamp_valid_bits))
    }

    pub fn has_extension(&self, name: &CStr) -> Result<bool> {
        let all = unsafe { self.instance.raw.enumerate_device_extension_properties(self.raw) };
        Ok(all
            .or_name("vkEnumerateDeviceExtensionProperties")?
            .iter()
            .any(|one| one.extension_name_as_c_str() == Ok(name)))
    }

    /// The feature bits that could be enabled.
    pub fn features(&self) -> Result<u32> {
        let mut storage = vk::PhysicalDevice16BitStorageFeatures::default();
        let mut control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default();
        let mut addresses = vk::PhysicalDeviceBufferDeviceAddressFeatures::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut storage);
        if self.has_extension(ash::khr::buffer_device_address::NAME)? && self.has_room_for_addresses() {
            all = all.push_next(&mut addresses);
        }
        if self.has_extension(ash::ext::subgroup_size_control::NAME)? {
            all = all.push_next(&mut control);
        }
        unsafe { self.instance.raw.get_physical_device_features2(self.raw, &mut all) };
        Ok((all.features.shader_float64 * VKR_FEATURE_FLOAT64)
            | (all.features.shader_int16 * addresses.buffer_device_address * VKR_FEATURE_BUFFER_ADDRESSES)
            | (storage.storage_buffer16_bit_access * VKR_FEATURE_STORAGE_16BIT)
            | (control.subgroup_size_control
                * control.compute_full_subgroups
                * VKR_FEATURE_SUBGROUP_SIZE_CONTROL)
            | (u32::from(self.instance.debug_utils) * VKR_FEATURE_DEBUG_UTILS))
    }

    fn has_room_for_addresses(&self) -> bool {
        self.properties.limits.max_push_constants_size >= PUSH_BYTES_WITH_ADDRESSES
    }

    /// Those of `features` that the plugin can make use of here.
    pub fn usable(&self, features: u32) -> u32 {
        if self.has_room_for_addresses() { features } else { features & !VKR_FEATURE_BUFFER_ADDRESSES }
    }

    /// Whether buffer addresses are known to be faster than descriptors.
    pub fn prefers_addresses(&self) -> bool {
        self.properties.vendor_id == NVIDIA
    }

    fn profile(&self) -> Result<Profile> {
        if self.properties.vendor_id != NVIDIA {
            return Ok(Profile::Unmeasured);
        }
        if !self.has_extension(ash::nv::shader_sm_builtins::NAME)? {
            return Ok(Profile::HOPPER);
        }
        // An extension's properties can be read without enabling it.
        let mut builtins = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut builtins);
        unsafe { self.instance.raw.get_physical_device_properties2(self.raw, &mut all) };
        Ok(Profile::Nvidia { multiprocessors: builtins.shader_sm_count })
    }

    /// The limits with `features` enabled, and whether pipelines pin their subgroup size.
    pub fn limits(&self, features: u32) -> Result<(Limits, bool)> {
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut control = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
        if features & VKR_FEATURE_SUBGROUP_SIZE_CONTROL != 0 {
            all = all.push_next(&mut control);
        }
        unsafe { self.instance.raw.get_physical_device_properties2(self.raw, &mut all) };

        let (limits, quirks) = (&self.properties.limits, Quirks::of(self.properties.vendor_id));
        let pinned = control.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let shuffles = subgroups.supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && subgroups
                .supported_operations
                .contains(vk::SubgroupFeatureFlags::BASIC | vk::SubgroupFeatureFlags::SHUFFLE)
            && (pinned || !quirks.subgroup_size_varies);
        let pinned_size = if pinned {
            control.max_compute_workgroup_subgroups.saturating_mul(subgroups.subgroup_size)
        } else {
            u32::MAX
        };
        let limits = Limits {
            workgroup_size: limits
                .max_compute_work_group_invocations
                .min(limits.max_compute_work_group_size[0])
                .min(pinned_size),
            shared_bytes: limits.max_compute_shared_memory_size,
            binding_bytes: limits.max_storage_buffer_range,
            grid: limits.max_compute_work_group_count,
            storage_buffers: limits.max_per_stage_descriptor_storage_buffers,
            subgroup_size: if shuffles { subgroups.subgroup_size } else { 0 },
            float64: features & VKR_FEATURE_FLOAT64 != 0,
            storage_16bit: features & VKR_FEATURE_STORAGE_16BIT != 0,
            native_half: quirks.native_half,
            profile: self.profile()?,
        };
        Ok((limits, pinned))
    }

    pub fn describe(&self, features: u32) -> Result<Description> {
        let memory = unsafe { self.instance.raw.get_physical_device_memory_properties(self.raw) };
        let heaps = memory
            .memory_heaps_as_slice()
            .iter()
            .filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let software = self.properties.device_type == vk::PhysicalDeviceType::CPU;
        let (limits, _) = self.limits(features)?;
        Ok(Description {
            kind: if software { DeviceKind::Software } else { DeviceKind::Gpu },
            features: self.usable(features),
            subgroup_size: limits.subgroup_size,
            memory: heaps.map(|heap| heap.size).max().unwrap_or(0),
            name: self.name(),
            selector: self.selector.clone(),
        })
    }
}

/// The devices that the plugin could take for its own.
pub fn devices() -> Result<Vec<Description>> {
    // SAFETY: the loader is the system's.
    let instance = unsafe { Instance::create(None, None, Checks::default()) }?;
    Physical::all(&instance)?.iter().map(|device| device.describe(device.features()?)).collect()
}

/// The features of the host's physical device that the plugin would use.
///
/// # Safety
/// The handles that are not null are valid.
pub unsafe fn wanted_features(host: &abi::VulkanDevice) -> Result<u32> {
    // SAFETY: by the caller's promise.
    let (instance, raw) = unsafe { Instance::borrow(host) }?;
    Ok(Physical::new(&instance, raw)?.features()? & !(VKR_FEATURE_DEBUG_UTILS | VKR_FEATURE_BUFFER_ADDRESSES))
}
