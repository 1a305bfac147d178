//! wgpu's device as the plugin takes it: its raw handles and its features.

use ash::vk::{self, Handle};
use vkreduce_api::abi::{
    VKR_FEATURE_COOPERATIVE_MATRIX, VKR_FEATURE_DEBUG_UTILS, VKR_FEATURE_FLOAT_CONTROLS, VKR_FEATURE_FLOAT64,
    VKR_FEATURE_STORAGE_16BIT, VKR_FEATURE_SUBGROUP_SIZE_CONTROL,
};
use vkreduce_api::{Error, Features, HostDevice, Plugin, Result, Status};
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::{CreateDeviceCallbackArgs, InstanceShared, PhysicalDeviceFeatures};

use crate::declare::Declarer;
use crate::errors::not_on_vulkan;

/// A context of the plugin's, and the device that it borrows. Whatever is made from the context holds this, and drops it last.
pub struct Device {
    pub context: vkreduce_api::Context,
    pub declarer: Declarer,
    pub raw: ash::Device,
    // Last, so that the VkDevice outlives the context.
    pub wgpu: wgpu::Device,
}

fn plugin() -> Result<Plugin> {
    // SAFETY: the entry is the plugin's own.
    unsafe { Plugin::from_entry(vkreduce_plugin::vkreduce_plugin_entry) }
}

/// With no VkDevice and no features.
fn handles(instance: &InstanceShared, physical: vk::PhysicalDevice) -> HostDevice {
    HostDevice {
        get_instance_proc_addr: instance.entry().static_fn().get_instance_proc_addr as _,
        instance: instance.raw_instance().handle().as_raw(),
        physical_device: physical.as_raw(),
        device: 0,
        features: Features::default(),
        pipeline_cache: 0,
    }
}

/// Turns on computeFullSubgroups, if wgpu is about to turn on subgroupSizeControl, and says whether it did.
fn ask_for_full_subgroups(features: &mut PhysicalDeviceFeatures) -> bool {
    // The chain is the only way to wgpu's structs. It is taken apart again, since wgpu goes on to link them itself.
    let mut next = features.add_to_device_create(vk::DeviceCreateInfo::default()).p_next.cast_mut();
    let mut has_asked = false;
    // SAFETY: each link is a field of `features`, of the type that it states.
    while let Some(link) = unsafe { next.cast::<vk::BaseOutStructure>().as_mut() } {
        let (kind, later) = (link.s_type, std::mem::take(&mut link.p_next));
        if kind == vk::StructureType::PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES {
            let control = next.cast::<vk::PhysicalDeviceSubgroupSizeControlFeatures>();
            // SAFETY: as above.
            unsafe { (*control).compute_full_subgroups = vk::TRUE };
            has_asked = true;
        }
        next = later.cast();
    }
    has_asked
}

impl Device {
    pub fn borrow(device: &wgpu::Device, has_full_subgroups: bool) -> Result<Self> {
        use wgpu::Features as Enabled;
        // SAFETY: nothing of the device is destroyed here.
        let hal = unsafe { device.as_hal::<Vulkan>() }
            .ok_or_else(|| not_on_vulkan(device.adapter_info().backend))?;
        let (instance, physical, enabled) =
            (hal.shared_instance(), hal.raw_physical_device(), device.features());
        // SAFETY: the physical device is the instance's.
        let version = unsafe { instance.raw_instance().get_physical_device_properties(physical) }.api_version;
        let features = [
            (VKR_FEATURE_FLOAT64, enabled.contains(Enabled::SHADER_F64)),
            (VKR_FEATURE_STORAGE_16BIT, enabled.intersects(Enabled::SHADER_F16 | Enabled::SHADER_I16)),
            (VKR_FEATURE_SUBGROUP_SIZE_CONTROL, has_full_subgroups),
            (VKR_FEATURE_DEBUG_UTILS, instance.extensions().contains(&ash::ext::debug_utils::NAME)),
            (VKR_FEATURE_FLOAT_CONTROLS, version.min(instance.instance_api_version()) >= vk::API_VERSION_1_2),
            (
                VKR_FEATURE_COOPERATIVE_MATRIX,
                enabled.contains(Enabled::SHADER_F16 | Enabled::EXPERIMENTAL_COOPERATIVE_MATRIX),
            ),
        ];
        let lent = HostDevice {
            device: hal.raw_device().handle().as_raw(),
            features: Features(features.iter().filter(|(_, is_on)| *is_on).map(|(bit, _)| bit).sum()),
            ..handles(instance, physical)
        };
        // SAFETY: the handles are wgpu's and have those features, and the result keeps them alive.
        let context = unsafe { plugin()?.borrow_device(&lent, None) }?;
        Ok(Self {
            context,
            declarer: Declarer::default(),
            raw: hal.raw_device().clone(),
            wgpu: device.clone(),
        })
    }

    pub fn request(
        adapter: &wgpu::Adapter,
        descriptor: &wgpu::DeviceDescriptor,
    ) -> Result<(Self, wgpu::Queue)> {
        // Before Vulkan 1.3, only this feature has wgpu turn on subgroupSizeControl.
        let required_features =
            descriptor.required_features | (adapter.features() & wgpu::Features::SUBGROUP);
        let descriptor = &wgpu::DeviceDescriptor { required_features, ..descriptor.clone() };
        let wgpu::DeviceDescriptor { required_limits, memory_hints, .. } = descriptor;
        // SAFETY: nothing of the adapter is destroyed here.
        let hal =
            unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(|| not_on_vulkan(adapter.get_info().backend))?;
        let failed = |reason: &dyn std::fmt::Display| {
            Error::new(Status::NoDevice, format!("wgpu cannot create a device: {reason}"))
        };
        // `Adapter::request_device` would check these, and the way through wgpu-hal does not.
        let lacking = required_features.difference(adapter.features());
        if !lacking.is_empty() {
            return Err(failed(&format_args!("the adapter lacks {lacking}")));
        }
        let experimental = required_features.intersection(wgpu::Features::all_experimental_mask());
        if !experimental.is_empty() && !descriptor.experimental_features.is_enabled() {
            return Err(failed(&format_args!("{experimental} need `experimental_features`")));
        }
        if !required_limits.check_limits(&adapter.limits()) {
            return Err(failed(&"`required_limits` are past the adapter's"));
        }
        let lent = handles(hal.shared_instance(), hal.raw_physical_device());
        // SAFETY: the handles are the adapter's.
        let can_fill_subgroups =
            unsafe { plugin()?.wanted_features(&lent) }?.has(VKR_FEATURE_SUBGROUP_SIZE_CONTROL);
        let mut has_full_subgroups = false;
        let amend = Box::new(|creation: CreateDeviceCallbackArgs| {
            has_full_subgroups = can_fill_subgroups && ask_for_full_subgroups(creation.device_features);
        });
        // SAFETY: the adapter has all that is asked for, and the callback takes nothing away.
        let (device, queue) = unsafe {
            let opened =
                hal.open_with_callback(required_features, required_limits, memory_hints, Some(amend));
            let opened = opened.map_err(|error| failed(&error))?;
            adapter.create_device_from_hal(opened, descriptor).map_err(|error| failed(&error))?
        };
        Ok((Self::borrow(&device, has_full_subgroups)?, queue))
    }
}
