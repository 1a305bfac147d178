//! The sizes that a map is planned with.

use crate::settings::settings;

settings! {
    /// They are the same on every device.
    struct Tuning {
        /// Invocations in a workgroup.
        workgroup = 256,
        /// The bytes of the widest operand that an invocation has in flight, where there is work enough.
        bytes_in_flight = 32,
        /// Under this many blocks an invocation takes only one, so that more of the device has work.
        few_blocks = 1 << 18,
        /// In a transpose, the elements of the output that neighbouring invocations write together. With twice as many,
        /// float16 takes an H100 a tenth longer.
        burst_elements = 64,
        /// The least extent of both axes of a transpose. Shorter ones are as fast without its layout.
        least_transposed = 16,
    }
}

impl Tuning {
    /// The one tuning.
    pub const STANDARD: Self = Self::DEFAULT;

    /// The same, as it is for work of any great size.
    pub fn as_for_much_work(self) -> Self {
        Self { few_blocks: 0, ..self }
    }
}
