//! The sizes that a window is planned with.

use crate::settings::settings;

settings! {
    /// They are the same on every device.
    struct Tuning {
        /// Invocations in a workgroup.
        window_workgroup = 128,
        /// The most rows of a block. Those share their loads, their weights and their lists.
        window_rows = 4,
        /// A block has fewer rows, until there are so many blocks. That gives all of the device work.
        window_blocks = 1 << 16,
        /// The most multiply-adds of a block that are unrolled.
        window_unrolled = 1024,
    }
}

impl Tuning {
    /// The one tuning.
    pub const STANDARD: Self = Self::DEFAULT;

    /// For [`crate::settings::apply`].
    pub fn settings(&mut self) -> Vec<(&'static str, &mut u64)> {
        self.fields()
    }
}
