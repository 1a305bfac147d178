//! The optional features of a physical device: those that it has, and those that the plugin can make use of.

use ash::vk;
use vkreduce_api::Result;
use vkreduce_api::abi::{
    self, VKR_FEATURE_BFLOAT16_MATRIX, VKR_FEATURE_BUFFER_ADDRESSES, VKR_FEATURE_COOPERATIVE_MATRIX,
    VKR_FEATURE_DEBUG_UTILS, VKR_FEATURE_FLOAT_CONTROLS, VKR_FEATURE_FLOAT64, VKR_FEATURE_STORAGE_16BIT,
    VKR_FEATURE_SUBGROUP_SIZE_CONTROL,
};
use vkreduce_program::Fragment;
use vkreduce_shaders::SpecialValues;

use super::Physical;
use crate::instance::Instance;
use crate::matrices;
use crate::rules::Rules;

/// A shader's own 128 bytes of push constants, and twelve addresses.
const PUSH_BYTES_WITH_ADDRESSES: u32 = 224;

// SAFETY, for every block in this impl: `raw` is a physical device of `instance`, and these calls only read.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Physical<'_> {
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
    pub(super) fn fragment(&self, features: u32) -> Option<Fragment> {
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

    /// The most subgroups in a workgroup, if with `features` a pipeline can require that they are full and of one size.
    pub(super) fn most_pinned_subgroups(&self, features: u32) -> Option<u32> {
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
