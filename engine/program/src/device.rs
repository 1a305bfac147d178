//! What is known of a device.

use vkreduce_api::DeviceKind;

use crate::effort;

/// A device as hosts see it. The fields are those of [`vkreduce_api::abi::DeviceInfo`].
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Description {
    pub kind: DeviceKind,
    pub features: u32,
    pub subgroup_size: u32,
    pub memory: u64,
    pub name: String,
    pub selector: String,
    pub largest_buffer: u64,
    pub is_discrete: bool,
}

/// Which measurements apply to a device. Each family has a tuning for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Nobody has measured it.
    Unmeasured,
    /// An NVIDIA card under NVIDIA's own driver.
    Nvidia {
        /// Its streaming multiprocessors.
        multiprocessors: u32,
    },
}

impl Profile {
    /// The cards that were measured, an H100 and an H200.
    pub const HOPPER: Self = Self::Nvidia { multiprocessors: 132 };
}

/// The cooperative matrices of a subgroup, with float16 factors and float32 sums. Each extent is 8 or 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Fragment {
    pub rows: u32,
    pub columns: u32,
    pub depth: u32,
    /// Whether each sum is known to be held by just one invocation, and each invocation to hold as many.
    pub is_spread_evenly: bool,
    /// Whether the factors may be bfloat16 too.
    pub takes_bfloat16: bool,
}

impl Fragment {
    /// Whether a subgroup can have a product of these extents written out in its code. The smallest fragments are
    /// lavapipe's, whose compiler takes 15 seconds over 64 of their multiplications.
    pub fn can_unroll(&self, rows: u64, columns: u64, depth: u64) -> bool {
        let volume = u64::from(self.rows * self.columns * self.depth);
        rows * columns * depth / volume <= volume / 32
    }
}

/// A Vulkan device as a planner sees it: its limits, and the features that may be used.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Invocations in a workgroup.
    pub workgroup_size: u32,
    /// Bytes of shared memory in a workgroup.
    pub shared_bytes: u32,
    /// Bytes in one binding of a storage buffer.
    pub binding_bytes: u32,
    /// Workgroups along x, y and z.
    pub grid: [u32; 3],
    /// Storage buffers in one shader.
    pub storage_buffers: u32,
    /// The most [effort] of one leg, and so of one dispatch's arithmetic.
    pub leg_effort: u64,
    /// Invocations in a subgroup; 0 where shuffles are missing or cannot be trusted.
    pub subgroup_size: u32,
    /// Whether shaderFloat64 is enabled.
    pub float64: bool,
    /// Whether storageBuffer16BitAccess is enabled.
    pub storage_16bit: bool,
    /// Whether the driver's float16 conversions are known to round to nearest even and to keep subnormals, and every
    /// NaN that its float32 arithmetic gives is 0x7fffffff.
    pub native_half: bool,
    /// Whether `exp2` of a NaN is known to be NaN.
    pub exp2_keeps_nan: bool,
    /// Its cooperative matrices, if they may be used.
    pub fragment: Option<Fragment>,
    /// What is fast on it.
    pub profile: Profile,
}

impl Limits {
    /// The least that Vulkan 1.1 promises, but for the count of storage buffers.
    pub const LEAST: Self = Self {
        workgroup_size: 128,
        shared_bytes: 16384,
        binding_bytes: 1 << 27,
        grid: [65535; 3],
        storage_buffers: 9,
        leg_effort: effort::LEG_OF_INTEGRATED,
        subgroup_size: 0,
        float64: false,
        storage_16bit: false,
        native_half: false,
        exp2_keeps_nan: false,
        fragment: None,
        profile: Profile::Unmeasured,
    };

    /// An H100 under NVIDIA's driver, for planning without one.
    pub const H100: Self = Self {
        workgroup_size: 1024,
        shared_bytes: 49152,
        binding_bytes: u32::MAX,
        grid: [i32::MAX as u32, 65535, 65535],
        storage_buffers: 1 << 20,
        leg_effort: 132 * effort::LEG_OF_MULTIPROCESSOR,
        subgroup_size: 32,
        float64: true,
        storage_16bit: true,
        native_half: true,
        exp2_keeps_nan: true,
        fragment: Some(Fragment {
            rows: 16,
            columns: 16,
            depth: 16,
            is_spread_evenly: true,
            takes_bfloat16: true,
        }),
        profile: Profile::HOPPER,
    };
}
