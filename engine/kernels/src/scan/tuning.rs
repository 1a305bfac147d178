//! The sizes that a scan is planned with.

use vkreduce_program::Profile;

use crate::settings::settings;

settings! {
    /// The defaults are for devices that nobody measured.
    struct Tuning {
        /// Invocations in a workgroup, along rows.
        scan_workgroup = 256,
        /// The tiles that a lane has of a round, where a row is one chunk.
        scan_row_tiles = 1,
        /// The same where chunks look back.
        scan_chunk_tiles = 4,
        /// The chunks that a row is cut into before they get more than one tile a lane.
        scan_few_chunks = 128,
        /// Invocations in a workgroup, down columns.
        scan_column_workgroup = 256,
        /// The columns of such a workgroup, which read one burst together.
        scan_teams = 16,
        /// The tiles that a lane has of a round there.
        scan_column_tiles = 2,
        /// From so many columns on, each is one chunk whatever its length.
        scan_many_columns = 2048,
        /// 1 asks for the next round before the lanes merge.
        scan_prefetches = 1,
        /// A segment of up to so many elements is one chunk.
        scan_whole = 1 << 13,
        /// The most chunks of a longer one that is read twice. Each merges the states of all before it.
        scan_chunks = 2048,
        /// 1 has the chunks of a row look back, so that it is read once. The device must be known to start workgroups in order.
        scan_looks_back = 0,
        /// How often a chunk looks for a note before it computes that itself.
        scan_polls = 200,
    }
}

impl Tuning {
    /// The tuning for a kind of device.
    pub fn of(profile: Profile) -> Self {
        match profile {
            Profile::Unmeasured => Self::DEFAULT,
            // Measured on an H100, with the default and then with this value.
            Profile::Nvidia { .. } => Self {
                // These two: scan_all 300 us, 202 us.
                scan_looks_back: 1,
                scan_chunk_tiles: 8,
                // These three: scan_columns 226 us, 203 us.
                scan_teams: 32,
                scan_column_workgroup: 1024,
                scan_column_tiles: 1,
                ..Self::DEFAULT
            },
        }
    }
}
