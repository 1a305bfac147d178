//! Picks an attention's kernel and its tile. Nothing here depends on the number of keys but `parts`, so a cache that grows
//! keeps its pipelines.

use vkreduce_api::{Error, Result, Type};
use vkreduce_program::Limits;
use vkreduce_shaders::attention::Kernel;

use super::problem::{Attention, GROUP_AXIS, KEYS, QUERIES, QUERY_AXIS, VALUES};
use super::tuning::{
    CooperativeTile, FewRowsTile, Forced, LEAST_WORTHWHILE_ROWS, MOST_FEW_ROWS, MOST_UNSPLIT_ROUNDS,
    PlainTile, SPLIT_WORKGROUPS, Tuning,
};
use crate::expression::space::Space;
use crate::settings::forced_or;

/// The work of one workgroup. The shaders' constants say what each field means.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub kernel: Kernel,
    pub invocations: u64,
    pub rows: u64,
    pub keys: u64,
    pub own_rows: u64,
    pub across: u64,
    pub prefetches: bool,
    /// Of 16 bytes, in shared memory.
    pub pieces: u64,
}

impl Tile {
    /// That of a merge. Every device has room for it.
    pub fn of_merge(value_width: u64) -> Self {
        const INVOCATIONS: u64 = 128;
        let (quads, across) = (value_width.div_ceil(4), value_width.div_ceil(4).next_power_of_two().max(8));
        let slices = INVOCATIONS / across;
        let (keys, pieces) = (4 * slices, slices * (quads + 1));
        Self {
            kernel: Kernel::Merge,
            invocations: INVOCATIONS,
            rows: 1,
            keys,
            own_rows: 1,
            across,
            prefetches: false,
            pieces,
        }
    }

    /// For each part.
    pub fn workgroups(&self, space: &Space) -> u64 {
        rows_of(space).div_ceil(self.rows) * (space.elements() / rows_of(space))
    }
}

pub fn rows_of(space: &Space) -> u64 {
    space.axes[GROUP_AXIS].extent * space.axes[QUERY_AXIS].extent
}

/// One portion of an attention, on a device.
pub struct Chooser<'a> {
    pub attention: &'a Attention,
    pub space: &'a Space,
    pub limits: &'a Limits,
    pub forced: &'a Forced,
    /// Whether float32 elements may be rounded to float16.
    pub may_round: bool,
}

impl Chooser<'_> {
    /// Those of the keys and of the values.
    fn widths(&self) -> [u64; 2] {
        [KEYS, VALUES].map(|operand| self.attention.elements[operand].0)
    }

    fn plain(&self, &PlainTile { across, down, own_rows }: &PlainTile) -> Option<Tile> {
        let ([width, value_width], rows, keys) = (self.widths(), down * own_rows, 4 * across);
        let pieces = rows * (2 * width.div_ceil(8) + 1) + (keys + rows) * (across + 1) + rows * across / 4;
        let tile = Tile {
            kernel: Kernel::Plain,
            invocations: across * down,
            rows,
            keys,
            own_rows,
            across,
            prefetches: true,
            pieces,
        };
        let (has_idle_invocations, sums) =
            (across > 8 && value_width <= 2 * across, own_rows * value_width / across);
        (!has_idle_invocations && sums <= 64).then_some(tile)
    }

    fn cooperative(&self, tile: &CooperativeTile) -> Option<Tile> {
        let CooperativeTile { subgroups, blocks, keys, prefetches, most_width } = *tile;
        let (fragment, subgroup_size) = (self.limits.fragment?, u64::from(self.limits.subgroup_size));
        let is_half = |operand: usize| match self.attention.work.operands[operand].dtype {
            Type::Float32 => self.may_round,
            dtype => dtype == Type::Float16,
        };
        let [width, value_width] = self.widths().map(|width| width.next_multiple_of(16));
        let (fragment_rows, fragment_columns) = (u64::from(fragment.rows), u64::from(fragment.columns));
        let (own_rows, fragment_pieces) =
            (blocks * fragment_rows, fragment_rows * (fragment_columns / 4 + 1));
        let (rows, own_pieces) = (subgroups * own_rows, fragment_pieces.max(own_rows * (keys / 8 + 1)));
        let in_the_loop = keys * ((width + value_width) / 8 + 2) + subgroups * own_pieces;
        let pieces = in_the_loop.max(rows * (width / 8 + 1) + fragment_pieces) + rows / 4;
        let invocations = subgroups * subgroup_size;
        let holds_whole_quads =
            fragment.is_spread_evenly && fragment_rows * fragment_columns >= 4 * subgroup_size;
        let can_run = holds_whole_quads
            && rows <= invocations
            && [QUERIES, KEYS, VALUES].into_iter().all(is_half)
            && width.max(value_width) <= most_width
            && fragment.can_unroll(own_rows, keys, width.max(value_width));
        can_run.then_some(Tile {
            kernel: Kernel::Cooperative,
            invocations,
            rows,
            keys,
            own_rows,
            across: 0,
            prefetches,
            pieces,
        })
    }

    fn few_rows(&self, &FewRowsTile { invocations, own_keys }: &FewRowsTile) -> Option<Tile> {
        let ([width, value_width], subgroup_size) = (self.widths(), u64::from(self.limits.subgroup_size));
        let (across, rows) =
            (width.max(value_width).div_ceil(8).next_power_of_two(), rows_of(self.space).min(MOST_FEW_ROWS));
        let slices = invocations.checked_div(subgroup_size)?;
        let (keys, pieces) = (invocations / across * own_keys, slices * rows * (value_width.div_ceil(4) + 1));
        (across <= subgroup_size && slices > 0).then_some(Tile {
            kernel: Kernel::FewRows,
            invocations,
            rows,
            keys,
            own_rows: rows,
            across,
            prefetches: false,
            pieces,
        })
    }

    fn tile_of(&self, kernel: Kernel) -> Option<Tile> {
        let (tuning, limits) = (Tuning::of(self.limits.profile), self.limits);
        let mut tiles: Vec<_> = match kernel {
            Kernel::Plain => tuning.plain.iter().filter_map(|tile| self.plain(tile)).collect(),
            Kernel::Cooperative => {
                tuning.cooperative.iter().filter_map(|tile| self.cooperative(tile)).collect()
            }
            Kernel::FewRows => tuning.few_rows.iter().filter_map(|tile| self.few_rows(tile)).collect(),
            Kernel::Merge => Vec::new(),
        };
        tiles.retain(|tile| {
            tile.invocations <= limits.workgroup_size.into() && 16 * tile.pieces <= limits.shared_bytes.into()
        });
        if let Some(number) = self.forced.attention_tile.checked_sub(1) {
            return tiles.iter().cycle().nth(number as usize % 256).copied();
        }
        let fills_the_device = |tile: &&Tile| {
            let is_mostly_used =
                4 * rows_of(self.space) >= 3 * rows_of(self.space).next_multiple_of(tile.rows);
            is_mostly_used && tile.workgroups(self.space) >= tuning.multiprocessors
        };
        let shortest = tiles.iter().min_by_key(|tile| tile.rows.max(LEAST_WORTHWHILE_ROWS));
        tiles.iter().find(fills_the_device).or(shortest).copied()
    }

    pub fn tile(&self) -> Result<Tile> {
        let forced = Kernel::ALL.get((self.forced.attention as usize).wrapping_sub(1)).copied();
        let few_rows = (rows_of(self.space) <= MOST_FEW_ROWS).then_some(Kernel::FewRows);
        let mut kernels = forced.into_iter().chain(few_rows).chain([Kernel::Cooperative, Kernel::Plain]);
        kernels
            .find_map(|kernel| self.tile_of(kernel))
            .ok_or_else(|| Error::unsupported("the device has no room for a tile of attention"))
    }

    /// How many workgroups would share each tile's keys, if there were very many of those.
    pub fn most_parts(&self, tile: &Tile) -> u64 {
        let wanted = SPLIT_WORKGROUPS * Tuning::of(self.limits.profile).multiprocessors;
        (wanted / tile.workgroups(self.space)).max(1)
    }

    /// How many do.
    pub fn parts(&self, tile: &Tile) -> u64 {
        let rounds = self.attention.keys.div_ceil(tile.keys);
        let own = if rounds > MOST_UNSPLIT_ROUNDS { self.most_parts(tile).min(rounds) } else { 1 };
        forced_or(self.forced.parts, own).min(self.limits.grid[2].into())
    }
}
