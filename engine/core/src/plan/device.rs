//! What the planner knows of a device.

use super::Tuning;

/// The bytes of shared memory that a kernel has beside its states and its stage.
pub(super) const SHARED_SPARE: u32 = 64;

/// A device's limits and usable features.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Threads in a workgroup.
    pub threads: u32,
    /// Bytes of shared memory in a workgroup.
    pub shared_bytes: u32,
    /// Bytes in one binding of a storage buffer.
    pub window: u32,
    /// Workgroups along x and y.
    pub groups: [u32; 2],
    /// Storage buffers in one shader.
    pub storage_buffers: u32,
    /// Lanes in a subgroup; 0 where shuffles are missing or their size cannot be trusted.
    pub subgroup: u32,
    /// Whether shaderFloat64 is enabled.
    pub float64: bool,
    /// Whether storageBuffer16BitAccess is enabled.
    pub storage_16bit: bool,
    /// Whether shaders reach buffers by their addresses.
    pub addresses: bool,
    /// Whether the device is known to do what the shaders' option NATIVE_HALF takes for granted.
    pub native_half: bool,
    /// What is fast on it.
    pub tuning: Tuning,
}

impl Limits {
    /// As many of `wanted` threads as a workgroup can have, each with `shared_bytes` of shared memory: a power of two.
    pub(super) fn threads_for(&self, shared_bytes: u64, wanted: u32) -> u64 {
        let by_shared_memory = u64::from(self.shared_bytes - SHARED_SPARE) / shared_bytes;
        1 << by_shared_memory.min(self.threads.min(wanted).min(1024).into()).ilog2()
    }

    /// The least that Vulkan 1.1 promises, but for the count of storage buffers.
    pub const LEAST: Self = Self {
        threads: 128,
        shared_bytes: 16384,
        window: 1 << 27,
        groups: [65535; 2],
        storage_buffers: 9,
        subgroup: 0,
        float64: false,
        storage_16bit: false,
        addresses: false,
        native_half: false,
        tuning: Tuning::DEFAULT,
    };
}
