//! What is known of a driver that it does not report.
//!
//! Drivers are told apart by their own ID, never by the vendor's: NVK and Dozen report NVIDIA's, and share nothing
//! with its driver. One that is not named here, or that has no ID, gets only what Vulkan promises.

use ash::vk::DriverId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quirks {
    /// The tuning for NVIDIA was measured on it, and there buffer addresses are faster than descriptors.
    pub is_measured_nvidia: bool,
    /// It runs subgroups of the size that it reports, and fills them, without being asked to. NVIDIA documents that a
    /// workgroup is cut into warps of 32 consecutive invocations. Vulkan itself promises neither.
    pub fills_subgroups: bool,
    /// Vulkan leaves float16 rounding and the bits of a NaN to the driver. Set where the tests `rules/rounding`,
    /// `rules/widening` and `rules/nan_rounding` have passed with the shaders' option NATIVE_HALF.
    pub native_half: bool,
    /// Its `exp2` gives NaN for NaN, which no execution mode promises. SwiftShader's gives 0. Set where the tests
    /// `hard/Softmax` have passed with it.
    pub exp2_keeps_nan: bool,
    /// It makes each operation that is marked NoContraction a call of an unoptimised function, which is reported to be
    /// twenty times slower (SPIRV-Cross, issue 1999).
    pub no_contraction_is_slow: bool,
    /// Of a cooperative matrix of sums, each invocation holds an equal share, and no two the same sum. Vulkan leaves that
    /// open. Set where the tests `graphs/attention` have passed with it.
    pub spreads_sums_evenly: bool,
    /// It runs a loop's body once more after the last invocation has left, and there still loads from a buffer address
    /// that all invocations share. That one may be far outside the buffer. Seen in Mesa 26.
    pub loads_when_inactive: bool,
    /// All its devices share threads, which a forked child waits for in vain.
    pub hangs_after_fork: bool,
}

impl Quirks {
    pub fn of(driver: Option<DriverId>) -> Self {
        match driver {
            Some(DriverId::NVIDIA_PROPRIETARY) => Self {
                is_measured_nvidia: true,
                fills_subgroups: true,
                native_half: true,
                exp2_keeps_nan: true,
                spreads_sums_evenly: true,
                hangs_after_fork: true,
                ..Self::default()
            },
            Some(DriverId::MESA_LLVMPIPE) => {
                Self { spreads_sums_evenly: true, loads_when_inactive: true, ..Self::default() }
            }
            Some(DriverId::MOLTENVK) => Self { no_contraction_is_slow: true, ..Self::default() },
            Some(DriverId::GOOGLE_SWIFTSHADER) => Self { hangs_after_fork: true, ..Self::default() },
            _ => Self::default(),
        }
    }
}
