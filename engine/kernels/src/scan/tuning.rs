//! The sizes that a scan is planned with.

use crate::settings::settings;

settings! {
    /// They are the same on every device.
    struct Tuning {
        /// Invocations in a workgroup.
        scan_workgroup = 128,
        /// The teams of a workgroup where segments adjoin, which read one burst together.
        scan_teams = 32,
        /// A segment of up to so many elements is one chunk, and is read once.
        scan_whole = 1 << 13,
        /// The most chunks of a longer one. Each merges the states of all before it.
        scan_chunks = 2048,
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
