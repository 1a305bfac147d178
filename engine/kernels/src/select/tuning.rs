//! The sizes that top-k and histograms are planned with.

use crate::settings::settings;

settings! {
    /// They are the same on every device.
    struct Tuning {
        /// Up to this k, an invocation may choose alone.
        top_alone_k = 16,
        /// It does so for rows up to this long.
        top_alone_length = 128,
        /// And for columns up to this long, or longer ones if there are as many of them.
        top_alone_columns = 1024,
        /// The most invocations that choose for one segment.
        top_workgroup = 1024,
        /// The same where there are many segments.
        top_shared_workgroup = 256,
        /// That is from so many on.
        top_many_segments = 200,
        /// The loads that an invocation has in flight as it chooses.
        top_steps = 8,
        /// From this length on, a segment gets a pyramid.
        top_pyramid_length = 1 << 14,
        /// The least elements in a group.
        top_group = 32,
        /// The elements that a lane loads of a group at once.
        top_lane_elements = 8,
        /// From so many groups for each of k on, a pyramid gets a second level.
        top_second_level = 128,
        /// The most entries in a list, or 0 for as many as shared memory holds.
        top_capacity = 0,
        /// The most bins that are counted in shared memory.
        histogram_shared_bins = 1 << 13,
        /// The workgroups that a histogram is shared among.
        histogram_workgroups = 1024,
    }
}

impl Tuning {
    /// The one tuning.
    pub const STANDARD: Self = Self::DEFAULT;
}
