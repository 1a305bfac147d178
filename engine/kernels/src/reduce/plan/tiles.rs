//! The sizes of tile and of chunk that suit a batch item. With its strategy, they make the order of operations.

use super::item::Item;
use super::order::{MOST_TILES, Order, Strategy};
use super::strategy::Workgroup;
use crate::reduce::tuning::MOST_TILE_ELEMENTS;
use crate::settings::forced_or;

/// The steps that a tile comes in. Few sizes mean few pipelines.
const TILE_STEPS: [u64; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];

/// The same for a row that is one run, of single elements and of vectors. They lie closer, since its speed is limited by
/// instructions.
const RUN_ELEMENTS: [u64; 12] = [2, 3, 4, 6, 8, 10, 14, 18, 22, 26, 32, 40];
const RUN_VECTORS: [u64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

/// Past this many chunks, they grow instead.
const MANY_CHUNKS: u64 = 8192;

/// A chunk stands for at least this many times the bytes of its state, which keeps scratch small.
const INPUT_PER_STATE: u64 = 64;

/// But no chunk grows past this many tiles for that.
const MOST_TILES_FOR_STATE: u64 = 32;

impl Item<'_> {
    pub fn order(&self) -> Order {
        self.resident_order().unwrap_or_else(|| self.usual_order())
    }

    fn usual_order(&self) -> Order {
        let Workgroup { strategy, size } = self.workgroup();
        let sizes: &[u64] = match self.space.one_run {
            true if self.space.vector.extent > 1 => &RUN_VECTORS,
            true => &RUN_ELEMENTS,
            false => &TILE_STEPS,
        };
        let wanted = self.wanted_tile_steps(strategy);
        let own = sizes.iter().copied().find(|&size| size >= wanted).unwrap_or(wanted);
        let tile_steps = forced_or(self.tuning.tile_steps, own);
        let sure_steps = sizes.iter().copied().rfind(|&size| size < tile_steps).unwrap_or(0);
        // The usual tiles leave no registers for resident ones. Tests and sweeps get those by forcing the chunks.
        let resident_bytes = if self.tuning.chunk_tiles == 0 { 0 } else { self.resident_bytes() };
        let order =
            Order { strategy, workgroup_size: size, tile_steps, sure_steps, chunk_tiles: 1, resident_bytes };
        Order {
            chunk_tiles: forced_or(self.tuning.chunk_tiles, self.chunk_tiles(&order)).min(MOST_TILES),
            ..order
        }
    }

    fn wanted_tile_steps(&self, strategy: Strategy) -> u64 {
        let (lane_steps, most) =
            (self.steps.div_ceil(strategy.digits().lanes()).max(1), self.most_tile_steps());
        let lane_has_whole_column =
            !self.normalizes && matches!(strategy, Strategy::Columns { lanes: 1, .. });
        let fits_grown_tile = 100 * lane_steps <= most * self.tuning.whole_column_tile_percent
            && lane_steps * self.width <= MOST_TILE_ELEMENTS;
        if self.space.one_run || lane_has_whole_column && fits_grown_tile {
            return lane_steps;
        }
        // The smallest tile that needs no more tiles than the largest would.
        lane_steps.div_ceil(lane_steps.div_ceil(most))
    }

    /// Short enough that one batch item alone occupies the device, long enough that its state is a small cost.
    fn chunk_tiles(&self, order: &Order) -> u64 {
        let tuning = self.tuning;
        let tiles = self.steps.div_ceil(order.team_steps()).max(1);
        let normalizes_columns = self.normalizes && !self.is_row();
        if tiles <= tuning.whole_tiles && !normalizes_columns {
            return tiles;
        }
        let tiles_of = |lane_bytes: u64| lane_bytes.div_ceil(order.tile_steps * self.vector_bytes());
        // A chunk ends in a merge of each of a lane's states.
        let dear_merges =
            if self.has_moments() || order.strategy.is_rows() { self.results_per_segment() } else { 1 };
        let most = tiles_of(tuning.chunk_bytes * dear_merges);
        let team_bytes = order.team_steps() * self.space.elements_per_step() * self.problem.element_bytes();
        let for_its_state =
            (INPUT_PER_STATE * self.problem.state_bytes()).div_ceil(team_bytes).min(MOST_TILES_FOR_STATE);
        let least =
            for_its_state.max(tiles_of(tuning.least_chunk_bytes * if self.has_moments() { 2 } else { 1 }));

        let segments = self.pitch.max(self.problem.results_per_item() / self.results_per_segment());
        let strips = segments.div_ceil(order.workgroup_size / order.lanes());
        let wanted = (tiles.saturating_mul(strips) / tuning.item_workgroups.max(1)).min(most).max(least);
        let most_chunks = (self.most_workgroups() / strips).clamp(1, MANY_CHUNKS);
        // Chunks of nearly equal length.
        let chunk_tiles = tiles.div_ceil((tiles / wanted).clamp(1, most_chunks));
        let chunks_collide = self.is_row()
            && chunk_tiles < tiles
            && (chunk_tiles * team_bytes).is_multiple_of(tuning.colliding_bytes);
        chunk_tiles + u64::from(chunks_collide)
    }

    /// The workgroups of a long item. Those with wide loads fill the memory system when all run at once, and a few
    /// more would run alone afterwards. The others need so many that the last ones hardly count.
    fn most_workgroups(&self) -> u64 {
        let tuning = self.tuning;
        let has_halves_without_indices = self.problem.element_bytes() == 2 && !self.problem.has_indices();
        let per_multiprocessor = match self.space.elements_per_step() {
            _ if self.normalizes => tuning.narrow_workgroups,
            _ if !self.has_wide_loads() && has_halves_without_indices => tuning.narrow_half_workgroups,
            _ if !self.has_wide_loads() => tuning.narrow_workgroups,
            1 => tuning.column_workgroups,
            _ if self.problem.has_indices() && self.problem.element_bytes() == 4 => {
                tuning.word_index_workgroups
            }
            _ if self.problem.has_indices() => tuning.index_workgroups,
            _ => tuning.row_workgroups,
        };
        if tuning.multiprocessors == 0 { u64::MAX } else { per_multiprocessor * tuning.multiprocessors }
    }
}
