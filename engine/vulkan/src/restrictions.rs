//! Ways to make a device look like another, for tests and tuning.

use vkreduce_program::{Limits, Profile};

use crate::capacity::Capacity;

/// The default changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Restrictions {
    /// The VKR_FEATURE bits to leave off.
    pub missing_features: u32,
    /// Whether to do without subgroups.
    pub no_subgroups: bool,
    /// Whether to keep to [`Limits::LEAST`].
    pub least_limits: bool,
    /// Whether to plan as for NVIDIA, and to use addresses as there.
    pub nvidia_tuning: bool,
    /// Whether to let the driver contract arithmetic, as on MoltenVK.
    pub contraction: bool,
    /// A lower maxMemoryAllocationSize.
    pub allocation_bytes: Option<u64>,
    /// A lower maxBufferSize.
    pub buffer_bytes: Option<u64>,
    /// A lower maxStorageBufferRange.
    pub binding_bytes: Option<u64>,
    /// Fewer storage buffers in a shader.
    pub storage_buffers: Option<u64>,
    /// Less effort in a leg.
    pub leg_effort: Option<u64>,
}

/// A planner needs room for its alignment, and for some elements after that.
const LEAST_BINDING_BYTES: u64 = 1024;

fn lowered(limit: u64, restriction: Option<u64>) -> u64 {
    limit.min(restriction.unwrap_or(limit))
}

impl Restrictions {
    pub(crate) fn apply_to_capacity(&self, capacity: Capacity) -> Capacity {
        Capacity {
            allocation_bytes: lowered(capacity.allocation_bytes, self.allocation_bytes),
            buffer_bytes: lowered(capacity.buffer_bytes, self.buffer_bytes),
            ..capacity
        }
    }

    pub(crate) fn apply(&self, mut limits: Limits) -> Limits {
        if self.least_limits {
            let Limits { workgroup_size, shared_bytes, binding_bytes, grid, .. } = Limits::LEAST;
            limits = Limits { workgroup_size, shared_bytes, binding_bytes, grid, ..limits };
        }
        limits.binding_bytes =
            lowered(limits.binding_bytes.into(), self.binding_bytes).max(LEAST_BINDING_BYTES) as u32;
        limits.storage_buffers = lowered(limits.storage_buffers.into(), self.storage_buffers) as u32;
        if self.nvidia_tuning {
            (limits.profile, limits.leg_effort) = (Profile::HOPPER, Limits::H100.leg_effort);
        }
        limits.leg_effort = lowered(limits.leg_effort, self.leg_effort);
        if self.no_subgroups {
            (limits.subgroup_size, limits.fragment) = (0, None);
        }
        limits
    }
}
