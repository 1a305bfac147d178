//! How the lanes of a team reach each other: by shuffles, through shared memory, or by both.

use super::work::Work;

/// As in [`vkreduce_shaders::reduce::Constants`].
#[derive(Default)]
pub struct Exchange {
    pub subgroup_size: u64,
    pub states: u64,
    pub cells: u64,
    pub words: u64,
}

impl Exchange {
    pub fn of(work: &Work) -> Self {
        let (order, tuning, limits) = (&work.order, work.device.tuning, work.device.limits);
        let (digits, subgroup) = (order.strategy.digits(), u64::from(limits.subgroup_size));
        let (across, lanes, is_rows) = (digits.inner_teams, digits.lanes(), order.strategy.is_rows());

        // A row that is long enough to pay for it shares the pipeline of those with several lanes.
        let borrows_pipeline =
            is_rows && order.tile_steps >= tuning.shared_pipeline_steps && !work.has_whole_rows();
        let digits_are_bits = !digits.has_outer() && across.is_power_of_two() && lanes.is_power_of_two();
        let subgroup_has_several_lanes = across < subgroup && order.workgroup_size >= subgroup;
        let shuffles = (lanes > 1 || borrows_pipeline) && digits_are_bits && subgroup_has_several_lanes;

        let cells = if shuffles { order.workgroup_size * across / subgroup } else { order.workgroup_size };
        let (words, room) = (
            work.problem.state_words_in_use(),
            tuning.exchange_bytes.min(u64::from(limits.shared_bytes) / 2),
        );
        let mut states = work.results();
        while states > 1 && 4 * words * states * cells > room {
            states /= 2;
        }

        // Rows of any length share a pipeline, which skips shared memory by itself where it can.
        let serves_longer_rows = is_rows && states == 1;
        let needs_shared_memory =
            if shuffles { across * lanes > subgroup || serves_longer_rows } else { lanes > 1 };
        let subgroup_size = if shuffles { subgroup } else { 0 };
        if needs_shared_memory {
            Self { subgroup_size, states, cells, words }
        } else {
            Self { subgroup_size, ..Self::default() }
        }
    }

    /// The shared memory that it takes.
    pub fn bytes(&self) -> u64 {
        4 * self.words * self.states * self.cells
    }
}
