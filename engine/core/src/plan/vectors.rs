//! How wide the vectors of an axis are. Like the order, this never looks at the batch, nor at an address.

use vkreduce_api::Slot;
use vkreduce_shaders::{Accumulator, State};

use super::Tuning;
use crate::problem::Problem;

/// Columns shorter than this have so many results that storing them one by one from ragged vectors costs too much.
const LEAST_RAGGED_COLUMN: u64 = 8;

/// Columns up to this long spend their time on storing indices, of which two make the widest store. On the H100,
/// ArgMax down float32 columns of 2 is at 93% of the limit in vectors of two and 83% in vectors of four.
const MOSTLY_INDICES: u64 = 4;

/// From this length on, the lanes of a column have states to merge.
const MANY_LANES: u64 = 64;

/// Four-byte elements gain from ragged vectors only where those are aligned, as they are in a batch of one long row.
const LEAST_RAGGED_WORDS: u64 = 1 << 20;

/// The vectors that a problem can have.
#[derive(Clone, Copy)]
pub struct Widths {
    row: u64,
    column: u64,
    /// The longest kept axis whose vectors are pairs, because a normalisation stays on chip and spends its time on
    /// merges. On the H100, Softmax of [6990, 300, 24] over axis 1 gains 16% of the limit in float32 and in bfloat16.
    paired_columns: u64,
    /// The elements in a word, or 0.
    word: u64,
    /// Whether an extent that the widest vector does not divide may have that vector all the same.
    ragged_rows: bool,
    ragged_scattered_rows: bool,
    ragged_columns: bool,
    affine: bool,
    /// The longest row that one thread reads as a single run.
    run: u64,
}

impl Widths {
    pub fn new(problem: &Problem, tuning: &Tuning) -> Self {
        let (input, size) = (problem.input(), problem.input().dtype.size() as u64);
        let most =
            if problem.kernel.accumulator == Accumulator::Float32 && !input.is_image() { 8 } else { 4 };
        let row = (u64::from(tuning.vector_bytes) / size).clamp(1, most);
        let plain = problem.has_runs() && !problem.has_packs() && !problem.output().is_image();
        let normalizes = problem.operator.normalizes();
        // Only two-byte results of a normalisation can be realigned.
        let halves = |slot| problem.tensor(slot).is_none_or(|tensor| tensor.dtype.size() == 2);
        let ragged = plain
            && match size {
                2 => !normalizes || row == 8 && halves(Slot::Output) && halves(Slot::Sum),
                _ => !normalizes && problem.count >= LEAST_RAGGED_WORDS,
            };
        let reduces_halves = plain && !normalizes && size == 2;
        let run = match plain {
            // On the H100, LogSoftmax of float16 rows of 38 is at 96% as one run and 71% ragged.
            true if normalizes && problem.tensor(Slot::Sum).is_none() => {
                let spare = if size == 2 && !problem.is_affine() { tuning.tile_elements / 4 } else { 0 };
                tuning.run_elements.min(tuning.tile_elements + spare)
            }
            true if reduces_halves => tuning.run_elements,
            _ => 0,
        };
        let mostly_indices = problem.operator.is_arg() && problem.count <= MOSTLY_INDICES;
        // On the H100, AverageInvStdDev of two-byte columns gains up to 13% of the limit from half as many states.
        let dear_states =
            reduces_halves && problem.state() == Some(State::Moments) && problem.count >= MANY_LANES;
        let column = if mostly_indices || dear_states { 2 } else { row };
        let on_chip = u64::from(tuning.chip_threads) * u64::from(tuning.tile_elements) / problem.count.max(1);
        Self {
            row,
            column: column.min(row).min(tuning.column_vector.into()),
            paired_columns: match plain && normalizes && problem.count >= MANY_LANES {
                true if on_chip * size >= tuning.chip_segment.into() => u64::MAX,
                true => on_chip,
                false => 0,
            },
            word: 4 / size,
            ragged_rows: ragged,
            // An index counts whole vectors.
            ragged_scattered_rows: reduces_halves && !problem.indexes(),
            ragged_columns: reduces_halves && problem.count >= LEAST_RAGGED_COLUMN,
            affine: problem.is_affine(),
            run: run.into(),
        }
    }

    /// Whether one thread reads a whole contiguous row of this length.
    pub fn is_one_run(self, length: u64) -> bool {
        length <= self.run && !length.is_multiple_of(self.row) && length != self.word
    }

    /// For the one reduced axis. It has few widths, so that its lengths share pipelines.
    pub fn of_row(self, length: u64) -> u64 {
        if self.is_one_run(length) {
            // Vectors let a normalisation load its scale and its bias widely.
            return if self.affine && length >= 4 { 4 } else { 1 };
        }
        if self.ragged_rows && length > self.row {
            return self.row;
        }
        [self.row, self.word.min(self.row)]
            .into_iter()
            .find(|&width| length.is_multiple_of(width))
            .unwrap_or(1)
    }

    /// For the innermost of several reduced axes.
    pub fn of_scattered_row(self, length: u64) -> u64 {
        // A ragged vector costs about as much as four single elements, or three pairs.
        let (whole, ragged) = (dividing(length, self.row), length.div_ceil(self.row));
        let cheaper =
            whole <= 2 && ragged * (5 - whole) < length / whole && 2 * ragged * self.row <= 3 * length;
        if self.ragged_scattered_rows && cheaper { self.row } else { whole }
    }

    /// For a kept axis. At most a quarter of the lanes go to waste.
    pub fn of_columns(self, extent: u64) -> u64 {
        let whole =
            dividing(extent, if extent <= self.paired_columns { self.column.min(2) } else { self.column });
        if self.ragged_columns && whole == 1 && 3 * extent.next_multiple_of(self.column) <= 4 * extent {
            self.column
        } else {
            whole
        }
    }
}

/// The greatest power of two up to `most` that divides `extent`.
fn dividing(extent: u64, most: u64) -> u64 {
    most.min(1 << extent.trailing_zeros().min(8))
}
