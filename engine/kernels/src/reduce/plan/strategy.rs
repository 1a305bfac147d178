//! How a workgroup's invocations are laid over memory: along rows, across columns, or both in turn.

use vkreduce_shaders::reduce::State;

use super::device::power_of_two_below;
use super::item::Item;
use super::order::{Digits, Strategy};
use crate::settings::forced_or;

/// A strategy, and the size of workgroup that suits it.
#[derive(Clone, Copy)]
pub struct Workgroup {
    pub strategy: Strategy,
    pub size: u64,
}

impl Item<'_> {
    pub fn workgroup(&self) -> Workgroup {
        let own = match self.interleaved() {
            Some(workgroup) => workgroup,
            None if self.space.one_run => Workgroup {
                strategy: Strategy::Rows { lanes: 1 },
                size: self.at_most(self.tuning.run_workgroup),
            },
            None if self.is_row() => self.rows(),
            None if self.has_few_uneven_columns() => self.columns_as_rows(),
            None => self.columns_on_chip().unwrap_or_else(|| self.columns()),
        };
        let strategy = self.forced(own.strategy);
        let digits = strategy.digits();
        Workgroup { strategy, size: own.size.max((digits.teams() * digits.lanes()).next_power_of_two()) }
    }

    fn forced(&self, own: Strategy) -> Strategy {
        if self.tuning.lanes == 0 && self.tuning.across == 0 {
            return own;
        }
        let lanes = forced_or(self.tuning.lanes, own.digits().lanes()).min(self.largest_workgroup);
        match forced_or(self.tuning.across, own.digits().inner_teams).min(self.largest_workgroup / lanes) {
            1 if own.is_rows() => Strategy::Rows { lanes },
            across => Strategy::Columns { across, lanes },
        }
    }

    /// As many of `wanted` invocations as a workgroup can have.
    fn at_most(&self, wanted: u64) -> u64 {
        self.largest_workgroup.min(wanted)
    }

    /// The size of a workgroup that loops over tiles.
    fn looping_size(&self) -> u64 {
        let reduces_to_moments = self.has_moments() && !self.normalizes;
        self.at_most(if reduces_to_moments { self.tuning.moment_workgroup } else { self.tuning.workgroup })
    }

    /// The lanes that would each fold `tiles` full tiles.
    fn lanes_for(&self, tiles: u64) -> u64 {
        self.steps.div_ceil(self.most_tile_steps() * tiles.max(1)).next_power_of_two()
    }

    /// The lanes that share a column.
    fn column_lanes(&self) -> u64 {
        self.steps.div_ceil(self.tuning.column_steps.max(1)).next_power_of_two()
    }

    /// The vectors in a burst of this many bytes: a power of two.
    fn vectors_in(&self, burst: u64) -> u64 {
        power_of_two_below(burst / self.vector_bytes())
    }

    /// Enough that no lane of a row has too many tiles.
    fn lanes_to_share_the_work(&self) -> u64 {
        let (tuning, has_one_state) = (self.tuning, self.results_per_segment() == 1);
        let is_plain_row = self.is_plain();
        let tiles = match () {
            _ if self.normalizes => 1,
            _ if is_plain_row && (self.ragged || self.has_moments()) => tuning.heavy_row_tiles,
            _ if is_plain_row => 1,
            _ if has_one_state => tuning.scattered_tiles,
            _ => tuning.pack_tiles,
        };
        // Each lane of a ragged row has a masked tile, which costs a heavy operator more than a short burst does.
        let masks_are_dear = self.ragged && !self.normalizes && !self.problem.is_light();
        let while_few = if is_plain_row && !masks_are_dear {
            self.lanes_for(tiles.div_ceil(2)).min(tuning.few_lanes)
        } else {
            1
        };
        self.lanes_for(tiles).max(while_few)
    }

    /// Enough for a burst, unless they would have too little to do to pay for their merge.
    fn lanes_to_read_together(&self) -> u64 {
        let tuning = self.tuning;
        let burst = if self.normalizes { tuning.store_burst } else { tuning.row_burst };
        let lane_elements = tuning.lane_elements * if self.has_moments() { 2 } else { 1 };
        let worth_merging =
            power_of_two_below(self.steps * self.space.elements_per_step() / lane_elements.max(1));
        self.vectors_in(burst).min(worth_merging)
    }

    /// Stores that fill only part of a sector cost more than any but the dearest merges.
    fn lanes_to_store_together(&self) -> u64 {
        // One lane stores a row this short quickly enough.
        const FEW_STEPS: u64 = 4;
        if !self.normalizes || self.steps <= FEW_STEPS {
            return 1;
        }
        let has_single_exponentials = self.vector_bytes() == 2 && self.problem.state() == State::Exponentials;
        let merges_are_dear = self.has_moments() || has_single_exponentials;
        let burst = self.tuning.least_store_burst / if merges_are_dear { 2 } else { 1 };
        self.vectors_in(burst).min(self.steps.div_ceil(2).next_power_of_two())
    }

    fn rows(&self) -> Workgroup {
        let tuning = self.tuning;
        let lanes = self
            .lanes_to_share_the_work()
            .max(self.lanes_to_read_together())
            .max(self.lanes_to_store_together());
        let most_lanes =
            self.at_most(if self.normalizes { self.row_chip_workgroup() } else { tuning.workgroup });
        if lanes <= most_lanes {
            let size =
                if self.normalizes || self.has_moments() { tuning.row_workgroup } else { tuning.workgroup };
            return Workgroup { strategy: Strategy::Rows { lanes }, size: self.at_most(size) };
        }
        // The whole workgroup is one team.
        let one_workgroup_reads_twice =
            self.normalizes && self.lanes_for(tuning.whole_tiles) <= tuning.workgroup;
        // The batch may count here, since every order gives such an operator the same bits.
        let is_small_and_exact =
            self.problem.is_exact() && self.problem.input().elements() <= tuning.few_elements;
        let size = if one_workgroup_reads_twice {
            self.at_most(tuning.reread_workgroup)
        } else if is_small_and_exact {
            self.at_most(tuning.small_workgroup)
        } else {
            self.looping_size()
        };
        Workgroup { strategy: Strategy::Rows { lanes: size }, size }
    }

    /// The teams that lie side by side for a burst of this many bytes.
    fn strip(&self, burst: u64) -> u64 {
        let (vectors, usual_size) = (self.vectors_in(burst), self.at_most(self.tuning.workgroup));
        // A narrow kept axis is read whole, which makes the workgroup's loads one contiguous stretch.
        let is_narrow = self.pitch < 2 * vectors && self.pitch <= usual_size / 2;
        if is_narrow { self.pitch } else { vectors.min(usual_size) }
    }

    /// A strip of a normalisation's columns that fits in the registers of one workgroup, and so is read once.
    fn columns_on_chip(&self) -> Option<Workgroup> {
        let (tuning, lanes) = (self.tuning, self.lanes_for(1));
        // From the best to the worst: twice the workgroup, a narrower strip, the largest workgroup, and a narrower strip again.
        let bursts_and_sizes = [
            (tuning.column_burst, tuning.workgroup),
            (tuning.column_burst, tuning.chip_workgroup.min(2 * tuning.workgroup)),
            (2 * tuning.chip_burst, tuning.workgroup),
            (2 * tuning.chip_burst, tuning.chip_workgroup),
            (tuning.chip_burst, tuning.chip_workgroup),
        ];
        let fits =
            |&(burst, size): &(u64, u64)| self.normalizes && self.strip(burst) * lanes <= self.at_most(size);
        let (burst, _) = bursts_and_sizes.into_iter().find(fits)?;
        Some(Workgroup {
            strategy: Strategy::Columns { across: self.strip(burst), lanes },
            size: self.at_most(tuning.workgroup),
        })
    }

    fn has_few_uneven_columns(&self) -> bool {
        let is_few_and_uneven = self.pitch <= self.tuning.uneven_pitch && !self.pitch.is_power_of_two();
        // Longer ones are often all that there is, and would leave most teams of a workgroup idle.
        let is_short = self.steps <= self.tuning.uneven_column_steps;
        !self.normalizes && is_few_and_uneven && is_short && self.column_lanes() > 1
    }

    /// Lanes merge by shuffles only if the teams between them are a power of two. So a few uneven columns are read as rows
    /// with a stride, and neighbouring teams share their cache lines.
    fn columns_as_rows(&self) -> Workgroup {
        // From 8 to 32 lanes are about as fast, and fewer read too little together.
        let lanes = self.column_lanes().clamp(8, 16);
        Workgroup { strategy: Strategy::Columns { across: 1, lanes }, size: self.looping_size() }
    }

    fn columns(&self) -> Workgroup {
        // The lanes whose loads of single words fill a cache line.
        const LINE_LANES: u64 = 32;
        let tuning = self.tuning;
        let reduces_four_halves =
            !self.normalizes && !self.ragged && self.results_per_segment() == 4 && self.vector_bytes() == 8;
        let has_two_wide_strips = self.pitch >= 2 * self.vectors_in(tuning.half_column_burst);
        let across = self.strip(if (reduces_four_halves || self.normalizes) && has_two_wide_strips {
            tuning.half_column_burst
        } else {
            tuning.column_burst
        });
        // An uneven strip leaves fewer invocations idle in a larger workgroup.
        let size =
            if across.is_power_of_two() { self.looping_size() } else { self.at_most(tuning.workgroup) };
        let lanes = self.column_lanes().min(size / across).max(1);
        // This keeps the loads of a narrow axis on whole cache lines.
        let lanes = if lanes > 2 * LINE_LANES { lanes / LINE_LANES * LINE_LANES } else { lanes };
        Workgroup { strategy: Strategy::Columns { across, lanes }, size }
    }

    /// Where a short reduced stretch has a kept axis outside it and more reduced axes outside that, lanes that only
    /// followed the reduction would use a fraction of each cache line that they touch.
    fn interleaved(&self) -> Option<Workgroup> {
        let (tuning, space) = (self.tuning, self.space);
        let [stretch, outer, ..] = &space.axes.reduced[..] else { return None };
        let (size, stretch_vectors) =
            (self.at_most(tuning.workgroup), self.pitch.checked_mul(stretch.extent)?);
        let distance = space.axes.distance(stretch);
        let is_cut_into_vectors = space.vector.reduced && distance == Some(space.elements_per_step());
        let stretch_elements =
            space.ragged.filter(|_| is_cut_into_vectors).or(distance?.checked_mul(stretch.extent))?;
        // The stretches of different segments that lie side by side.
        let side_by_side = space.axes.distance(outer)? / stretch_elements;
        let lanes = if self.normalizes { self.lanes_for(1) } else { self.column_lanes() };
        let is_short = stretch_vectors < self.vectors_in(tuning.interleaved_burst).min(size / 2);
        let lanes_leave_their_stretch = lanes > stretch.extent;
        if !(side_by_side > 1 && is_short && lanes_leave_their_stretch) {
            return None;
        }
        let for_a_burst = self.vectors_in(2 * tuning.interleaved_burst).div_ceil(stretch_vectors);
        let least_teams = if side_by_side < 2 * for_a_burst { side_by_side } else { for_a_burst }
            .min(size / stretch_vectors);
        let outer_lanes = (size / (stretch_vectors * least_teams)).min(lanes.div_ceil(stretch.extent));
        // Invocations that are left over take more of the kept axis.
        let outer_teams = least_teams.max(side_by_side.min(size / (stretch_vectors * outer_lanes)));
        let digits =
            Digits { inner_teams: self.pitch, inner_lanes: stretch.extent, outer_teams, outer_lanes };
        Some(Workgroup { strategy: Strategy::Interleaved(digits), size })
    }
}
