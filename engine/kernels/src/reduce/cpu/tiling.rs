//! How the steps of a reduction and the segments of a band are cut into tiles. No size here depends on the batch.

use vkreduce_api::Slot;
use vkreduce_shaders::reduce::{Accumulator, Kernel, State};

use super::sizes::BAND_LANES;
use super::tile::Lines;
use crate::cpu::simd::WIDEST;
use crate::reduce::axes::Axes;
use crate::reduce::problem::Problem;

/// The elements of a tile. With its like, it stays in the first level of cache.
const TILE: u64 = 4096;

/// The same for the rows of a plain sum, which are read once and need no cache. Nothing is read while the next
/// tile is found, so they are large.
const PLAIN_SUM_TILE: u64 = 1 << 15;

/// The least steps that a chunk has, of rows and of columns.
const ROW_CHUNK_STEPS: u64 = 1 << 16;
const COLUMN_CHUNK_STEPS: u64 = 1 << 10;

/// Each stretch of scattered axes is a stream of memory, and a core can follow only this many.
const STREAMS: u64 = 8;

/// The least steps in a tile of scattered rows.
const SCATTERED_STEPS: u64 = 256;

/// The steps in a tile of columns: a multiple of the first, up to the second.
const COLUMN_STEPS: u64 = 8;
const MOST_COLUMN_STEPS: u64 = 64;

/// The steps of a plain sum whose columns are too wide for that. Its states merge cheaply, and it is faster with fewer
/// streams of memory.
const PLAIN_SUM_COLUMN_STEPS: u64 = 4;

/// Rows of this many bytes together are still in the second level of cache when they are normalised.
const BAND_BYTES: u64 = 64 << 10;

const VECTOR: u64 = WIDEST as u64;
const MOST_BAND_ROWS: u64 = BAND_LANES as u64 / VECTOR;

pub struct Tiling {
    pub lines: Lines,
    /// Whether each tile has whole rows of a normalisation.
    pub whole_rows: bool,
    /// Whether it is a sum of elements that need no conversion, weight or mask, and so does little but read.
    pub is_plain_sum: bool,
    /// The most elements in a tile of the input.
    pub input_elements: usize,
    /// The same for any other tensor. A plain sum has only its results there.
    pub other_elements: usize,
    pub tile_steps: u64,
    pub least_chunk_steps: u64,
    pub band_segments: u64,
}

/// The size of an element of a tile.
pub fn value_bytes(problem: &Problem) -> usize {
    if problem.accumulator() == Accumulator::Float32 { 4 } else { 8 }
}

fn needs_no_conversion(problem: &Problem) -> bool {
    problem.input().dtype.size() == value_bytes(problem)
}

fn is_plain_sum(problem: &Problem) -> bool {
    problem.state() == State::Sum
        && !problem.operator.normalizes()
        && !problem.keeps_divisor()
        && needs_no_conversion(problem)
        && [Slot::Weights, Slot::Mask].iter().all(|&slot| problem.tensor(slot).is_none())
}

impl Tiling {
    pub fn new(problem: &Problem, axes: &Axes) -> Self {
        let apart = |axis| axes.distance(axis).unwrap_or(1);
        let (stretch, pitch) = (&axes.reduced[0], apart(&axes.reduced[0]));
        let is_long_and_dense = problem.count >= 2 * VECTOR && pitch < VECTOR;
        let has_short_stretches_far_apart = axes
            .reduced
            .get(1)
            .is_some_and(|next| stretch.extent < VECTOR / 2 && apart(next) / stretch.extent >= VECTOR);
        match is_long_and_dense && !has_short_stretches_far_apart {
            true => Self::of_rows(problem, axes, pitch > 1),
            false => Self::of_columns(problem, pitch),
        }
    }

    fn of_columns(problem: &Problem, pitch: u64) -> Self {
        let is_plain_sum = is_plain_sum(problem);
        let least_steps = if is_plain_sum { PLAIN_SUM_COLUMN_STEPS } else { COLUMN_STEPS };
        // Columns that are read where they lie never touch the buffers, so a tile can span all of them.
        let spans_all_columns =
            needs_no_conversion(problem) && (TILE / COLUMN_STEPS..=BAND_LANES as u64).contains(&pitch);
        let elements = if spans_all_columns { COLUMN_STEPS * BAND_LANES as u64 } else { TILE } as usize;
        Self {
            lines: Lines::Columns,
            whole_rows: false,
            is_plain_sum,
            input_elements: elements,
            other_elements: elements,
            tile_steps: (TILE / pitch / COLUMN_STEPS * COLUMN_STEPS).clamp(least_steps, MOST_COLUMN_STEPS),
            least_chunk_steps: COLUMN_CHUNK_STEPS,
            band_segments: BAND_LANES as u64,
        }
    }

    fn of_rows(problem: &Problem, axes: &Axes, is_strided: bool) -> Self {
        let (steps, is_scattered, is_plain_sum) =
            (problem.count, axes.reduced.len() > 1, is_plain_sum(problem));
        let rows_share_cache_lines = is_strided || is_scattered;
        let has_large_tiles = is_plain_sum && !rows_share_cache_lines;
        let tile = if has_large_tiles { PLAIN_SUM_TILE } else { TILE };
        // Softmax computes each exponential once in a whole row, which pays for a longer tile.
        let longest_whole = if problem.kernel() == Kernel::Softmax { ROW_CHUNK_STEPS } else { TILE };
        let whole_rows = problem.operator.normalizes() && steps <= longest_whole;
        let tile_steps = match () {
            _ if whole_rows => steps,
            _ if is_scattered => {
                (STREAMS * axes.reduced[0].extent).clamp(SCATTERED_STEPS, TILE).next_multiple_of(VECTOR)
            }
            _ => tile,
        };
        // The last tile of a row takes a rest that is shorter than a vector.
        let input_elements = tile.max(tile_steps + VECTOR).next_multiple_of(VECTOR);
        let rows_in_tile = (input_elements / steps).clamp(1, MOST_BAND_ROWS);
        let band_segments = match () {
            _ if rows_share_cache_lines => MOST_BAND_ROWS,
            _ if has_large_tiles => rows_in_tile,
            // Whole tiles only: a tile prefetches as much of the next as it has itself, so a small one stalls that.
            _ => {
                let rows = (BAND_BYTES / (steps * problem.element_bytes())).min(MOST_BAND_ROWS);
                (rows / rows_in_tile).max(1) * rows_in_tile
            }
        };
        Self {
            lines: Lines::Rows,
            whole_rows,
            is_plain_sum,
            input_elements: input_elements as usize,
            other_elements: if has_large_tiles { TILE } else { input_elements } as usize,
            tile_steps,
            least_chunk_steps: ROW_CHUNK_STEPS,
            band_segments,
        }
    }
}
