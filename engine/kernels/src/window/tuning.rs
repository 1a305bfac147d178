//! The sizes that a window is planned with.

use crate::settings::settings;

settings! {
    /// They are the same on every device.
    struct Tuning {
        /// Invocations in a workgroup.
        window_workgroup = 128,
        /// The rows of a block, or 0 for as many as share enough of their loads.
        window_rows = 0,
        /// A block has fewer rows, until there are so many blocks. That gives all of the device work.
        window_blocks = 1 << 16,
        /// The most taps of a window with lists that are unrolled. One that slides keeps its rounds in a loop: unrolled, an H100
        /// has all their loads in registers at once, and takes up to three times as long.
        window_unrolled = 16,
    }
}

impl Tuning {
    /// The one tuning.
    pub const STANDARD: Self = Self::DEFAULT;
}
