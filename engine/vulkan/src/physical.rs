//! Physical devices: what they offer, and which to take.

use std::ffi::CStr;

use ash::vk;
use vkreduce_api::abi::{
    self, VKR_FEATURE_BFLOAT16_MATRIX, VKR_FEATURE_BUFFER_ADDRESSES, VKR_FEATURE_COOPERATIVE_MATRIX,
    VKR_FEATURE_DEBUG_UTILS, VKR_FEATURE_FLOAT_CONTROLS, VKR_FEATURE_FLOAT64, VKR_FEATURE_STORAGE_16BIT,
    VKR_FEATURE_SUBGROUP_SIZE_CONTROL,
};
use vkreduce_api::{DeviceKind, Error, Result, Status};
use vkreduce_program::{Description, Fragment, Limits, Profile, effort};
use vkreduce_shaders::SpecialValues;

use crate::capacity::Capacity;
use crate::instance::{Checks, Instance};
use crate::matrices;
use crate::quirks::Quirks;
use crate::rules::Rules;
use crate::support::Checked;

/// A shader's own 128 bytes of push constants, and twelve addresses.
const PUSH_BYTES_WITH_ADDRESSES: u32 = 224;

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

    /// The feature bits that could be enabled.
    pub fn features(&self) -> u32 {
        let mut storage = vk::PhysicalDevice16BitStorageFeatures::default();
        let mut control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default();
        let mut addresses = vk::PhysicalDeviceBufferDeviceAddressFeatures::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut storage);
        if self.has_extension(ash::khr::buffer_device_address::NAME) && self.has_room_for_addresses() {
            all = all.push_next(&mut addresses);
        }
        if self.has_extension(ash::ext::subgroup_size_control::NAME) {
            all = all.push_next(&mut control);
        }
        unsafe { self.instance.raw.get_physical_device_features2(self.raw, &mut all) };
        let features = (all.features.shader_float64 * VKR_FEATURE_FLOAT64)
            | (all.features.shader_int16 * addresses.buffer_device_address * VKR_FEATURE_BUFFER_ADDRESSES)
            | (storage.storage_buffer16_bit_access * VKR_FEATURE_STORAGE_16BIT)
            | (control.subgroup_size_control
                * control.compute_full_subgroups
                * VKR_FEATURE_SUBGROUP_SIZE_CONTROL)
            | (u32::from(self.special_values().float32) * VKR_FEATURE_FLOAT_CONTROLS)
            | (u32::from(self.instance.debug_utils) * VKR_FEATURE_DEBUG_UTILS);
        self.usable(features | VKR_FEATURE_COOPERATIVE_MATRIX | VKR_FEATURE_BFLOAT16_MATRIX)
    }

    /// The cooperative matrices that can be used with `features` enabled.
    fn fragment(&self, features: u32) -> Option<Fragment> {
        let needed = VKR_FEATURE_COOPERATIVE_MATRIX | VKR_FEATURE_STORAGE_16BIT;
        let layer_knows = |first: u32| self.instance.layer_version.is_none_or(|version| version >= first);
        let is_offered = features & needed == needed
            && self.most_pinned_subgroups(features).is_some()
            && matrices::EXTENSIONS.iter().all(|name| self.has_extension(name))
            && layer_knows(matrices::FIRST_VERSION);
        let asks_for_bfloat16 = features & VKR_FEATURE_BFLOAT16_MATRIX != 0
            && self.has_extension(matrices::BFLOAT16_EXTENSION)
            && layer_knows(matrices::FIRST_BFLOAT16_VERSION);
        let fragment = is_offered
            .then(|| unsafe { matrices::fragment(self.instance, self.raw, asks_for_bfloat16) })??;
        Some(Fragment { is_spread_evenly: self.quirks().spreads_sums_evenly, ..fragment })
    }

    fn has_room_for_addresses(&self) -> bool {
        self.properties.limits.max_push_constants_size >= PUSH_BYTES_WITH_ADDRESSES
    }

    /// Those of `features` that the plugin can make use of here.
    pub fn usable(&self, features: u32) -> u32 {
        let unless = |is_met: bool, feature: u32| if is_met { 0 } else { feature };
        let fragment = self.fragment(features);
        features
            & !unless(self.has_room_for_addresses(), VKR_FEATURE_BUFFER_ADDRESSES)
            & !unless(self.special_values().float32, VKR_FEATURE_FLOAT_CONTROLS)
            & !unless(fragment.is_some(), VKR_FEATURE_COOPERATIVE_MATRIX)
            & !unless(fragment.is_some_and(|fragment| fragment.takes_bfloat16), VKR_FEATURE_BFLOAT16_MATRIX)
    }

    /// Those that the driver can be told to keep.
    fn special_values(&self) -> SpecialValues {
        let controls: vk::PhysicalDeviceFloatControlsProperties =
            self.properties_of(ash::khr::shader_float_controls::NAME).unwrap_or_default();
        SpecialValues {
            float32: controls.shader_signed_zero_inf_nan_preserve_float32 == vk::TRUE,
            float64: controls.shader_signed_zero_inf_nan_preserve_float64 == vk::TRUE,
        }
    }

    fn profile(&self) -> Profile {
        if !self.quirks().is_measured_nvidia {
            return Profile::Unmeasured;
        }
        self.properties_of::<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>(
            ash::nv::shader_sm_builtins::NAME,
        )
        .map_or(Profile::HOPPER, |builtins| Profile::Nvidia { multiprocessors: builtins.shader_sm_count })
    }

    fn leg_effort(&self) -> u64 {
        match (self.profile(), self.properties.device_type) {
            (Profile::Nvidia { multiprocessors }, _) => {
                u64::from(multiprocessors) * effort::LEG_OF_MULTIPROCESSOR
            }
            (Profile::Unmeasured, vk::PhysicalDeviceType::DISCRETE_GPU) => effort::LEG_OF_DISCRETE,
            (Profile::Unmeasured, _) => effort::LEG_OF_INTEGRATED,
        }
    }

    /// The most subgroups in a workgroup, if with `features` a pipeline can require that they are full and of one size.
    fn most_pinned_subgroups(&self, features: u32) -> Option<u32> {
        let control = (features & VKR_FEATURE_SUBGROUP_SIZE_CONTROL != 0)
            .then(|| self.core_properties::<vk::PhysicalDeviceSubgroupSizeControlProperties>())?;
        let can_pin = control.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        can_pin.then_some(control.max_compute_workgroup_subgroups)
    }

    /// How pipelines are made with `features` enabled.
    pub fn rules(&self, features: u32) -> Rules {
        let has_float_controls = self.usable(features) & VKR_FEATURE_FLOAT_CONTROLS != 0;
        Rules {
            special_values: if has_float_controls { self.special_values() } else { SpecialValues::default() },
            pins_subgroups: self.most_pinned_subgroups(features).is_some(),
            allows_contraction: self.quirks().no_contraction_is_slow,
            disguises_addresses: self.quirks().loads_when_inactive,
        }
    }

    /// The limits with `features` enabled.
    pub fn limits(&self, features: u32) -> Limits {
        let subgroups = self.core_properties::<vk::PhysicalDeviceSubgroupProperties>();
        let (limits, quirks) = (&self.properties.limits, self.quirks());
        let most_pinned = self.most_pinned_subgroups(features);
        let has_shuffles = subgroups.supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && subgroups
                .supported_operations
                .contains(vk::SubgroupFeatureFlags::BASIC | vk::SubgroupFeatureFlags::SHUFFLE);
        let subgroups_are_full = most_pinned.is_some() || quirks.fills_subgroups;
        let pinned_size = most_pinned.map_or(u32::MAX, |most| most.saturating_mul(subgroups.subgroup_size));
        Limits {
            workgroup_size: limits
                .max_compute_work_group_invocations
                .min(limits.max_compute_work_group_size[0])
                .min(pinned_size),
            shared_bytes: limits.max_compute_shared_memory_size,
            binding_bytes: limits.max_storage_buffer_range,
            grid: limits.max_compute_work_group_count,
            storage_buffers: limits.max_per_stage_descriptor_storage_buffers,
            leg_effort: self.leg_effort(),
            subgroup_size: if has_shuffles && subgroups_are_full { subgroups.subgroup_size } else { 0 },
            float64: features & VKR_FEATURE_FLOAT64 != 0,
            storage_16bit: features & VKR_FEATURE_STORAGE_16BIT != 0,
            native_half: quirks.native_half,
            exp2_keeps_nan: quirks.exp2_keeps_nan,
            fragment: self.fragment(features).filter(|_| has_shuffles),
            profile: self.profile(),
        }
    }

    /// The bytes of its largest heap.
    fn memory(&self) -> u64 {
        let memory = unsafe { self.instance.raw.get_physical_device_memory_properties(self.raw) };
        let heaps = memory.memory_heaps_as_slice().iter();
        heaps
            .filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL))
            .map(|heap| heap.size)
            .max()
            .unwrap_or(0)
    }

    /// For a device of the plugin's own.
    pub fn capacity(&self) -> Capacity {
        let allocation_bytes =
            self.core_properties::<vk::PhysicalDeviceMaintenance3Properties>().max_memory_allocation_size;
        let buffers =
            self.properties_of::<vk::PhysicalDeviceMaintenance4Properties>(ash::khr::maintenance4::NAME);
        let has_sparse_buffers =
            unsafe { self.instance.raw.get_physical_device_features(self.raw) }.sparse_binding;
        let queue_binds_them = self
            .queue_family()
            .is_some_and(|(_, family)| family.queue_flags.contains(vk::QueueFlags::SPARSE_BINDING));
        Capacity {
            allocation_bytes,
            buffer_bytes: buffers
                .map_or(allocation_bytes, |buffers| buffers.max_buffer_size)
                .min(self.memory()),
            can_join: has_sparse_buffers == vk::TRUE && queue_binds_them,
        }
    }

    pub fn describe(&self, features: u32) -> Description {
        let software = self.properties.device_type == vk::PhysicalDeviceType::CPU;
        Description {
            kind: if software { DeviceKind::Software } else { DeviceKind::Gpu },
            features: self.usable(features),
            subgroup_size: self.limits(features).subgroup_size,
            memory: self.memory(),
            largest_buffer: self.capacity().largest_buffer(),
            name: self.name(),
            selector: self.selector.clone(),
        }
    }
}

/// The devices that the plugin could take for its own.
pub fn devices() -> Result<Vec<Description>> {
    // SAFETY: the loader is the system's.
    let instance = unsafe { Instance::create(None, None, Checks::default()) }?;
    Ok(Physical::all(&instance)?.iter().map(|device| device.describe(device.features())).collect())
}

/// The features of the host's physical device that the plugin would use.
///
/// # Safety
/// The handles that are not null are valid.
pub unsafe fn wanted_features(host: &abi::VulkanDevice) -> Result<u32> {
    // SAFETY: by the caller's promise.
    let (instance, raw) = unsafe { Instance::borrow(host) }?;
    // A host may hand the answer back as the features that it enabled, so it must hold none that the host does not know.
    let known = match host.known_features {
        0 => VKR_FEATURE_FLOAT64 | VKR_FEATURE_STORAGE_16BIT | VKR_FEATURE_SUBGROUP_SIZE_CONTROL,
        known => known as u32,
    };
    let never_asked_for = VKR_FEATURE_DEBUG_UTILS | VKR_FEATURE_BUFFER_ADDRESSES;
    Ok(Physical::new(&instance, raw)?.features() & known & !never_asked_for)
}
