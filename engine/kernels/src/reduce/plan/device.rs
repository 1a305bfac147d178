//! What the planner knows of a device.

use vkreduce_program::Limits;

use crate::reduce::tuning::Tuning;
use crate::settings::forced_or;

/// The bytes of shared memory that a kernel has beside its states and its stores.
const SHARED_SPARE: u64 = 64;

/// The largest workgroup whose invocations a small divisor can number.
pub const LARGEST_WORKGROUP: u64 = 1024;

#[derive(Clone, Copy)]
pub struct Device<'a> {
    pub limits: &'a Limits,
    pub tuning: &'a Tuning,
}

impl Device<'_> {
    /// The bytes of one binding.
    pub fn binding_bytes(&self) -> u64 {
        forced_or(self.tuning.binding_bytes, u64::MAX).min(self.limits.binding_bytes.into())
    }

    /// The bytes of shared memory for states and stores.
    pub fn shared_bytes(&self) -> u64 {
        u64::from(self.limits.shared_bytes) - SHARED_SPARE
    }

    /// As many of `wanted` invocations as a workgroup can have, each with room for a state: a power of two.
    pub fn workgroup_for(&self, state_bytes: u64, wanted: u64) -> u64 {
        let most = u64::from(self.limits.workgroup_size).min(LARGEST_WORKGROUP);
        power_of_two_below((self.shared_bytes() / state_bytes).min(most).min(wanted))
    }

    /// Workgroups along the grid's x, which counts segments unless chunks come first.
    pub fn grid_width(&self) -> u64 {
        self.limits.grid[0].into()
    }

    /// Workgroups along its y.
    pub fn grid_height(&self) -> u64 {
        self.limits.grid[1].into()
    }
}

/// The greatest power of two that is at most `value`; 1 for 0.
pub fn power_of_two_below(value: u64) -> u64 {
    1 << value.max(1).ilog2()
}
