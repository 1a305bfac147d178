//! How much a physical device can take: what the planners are told, and the sizes of its buffers.

use ash::vk;
use vkreduce_api::abi::{VKR_FEATURE_FLOAT64, VKR_FEATURE_STORAGE_16BIT};
use vkreduce_program::{Limits, Profile, effort};

use super::Physical;
use crate::capacity::Capacity;

// SAFETY, for every block in this impl: `raw` is a physical device of `instance`, and these calls only read.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Physical<'_> {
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
    pub(super) fn memory(&self) -> u64 {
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
}
