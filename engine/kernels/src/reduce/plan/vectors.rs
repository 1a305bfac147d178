//! How wide the vectors of an axis are. Like the order, this never looks at the batch, nor at an address.

use vkreduce_api::Slot;
use vkreduce_shaders::reduce::{Accumulator, State};

use crate::reduce::problem::Problem;
use crate::reduce::tuning::Tuning;

/// The vectors that a problem can have. Widths are in elements.
pub struct Widths {
    /// The widest along a reduced axis, and along a kept one.
    row: u64,
    column: u64,
    /// A kept axis up to this long gets pairs at most.
    paired_columns: u64,
    /// The elements in a word, or 0.
    word: u64,
    /// Whether an extent that the widest vector does not divide may have that vector all the same.
    ragged_rows: bool,
    ragged_scattered_rows: bool,
    ragged_columns: bool,
    is_affine: bool,
    /// The longest row that one lane reads as a single run.
    longest_run: u64,
}

/// What the rules below go by.
struct Traits<'a> {
    problem: &'a Problem,
    tuning: &'a Tuning,
    element_bytes: u64,
    /// Ragged vectors need runs to read them, and an output without packs or texels.
    may_be_ragged: bool,
    normalizes: bool,
}

impl Traits<'_> {
    fn reduces_halves(&self) -> bool {
        self.may_be_ragged && !self.normalizes && self.element_bytes == 2
    }

    fn row_width(&self) -> u64 {
        let is_float32_buffer =
            self.problem.accumulator() == Accumulator::Float32 && !self.problem.input().is_image();
        (self.tuning.vector_bytes / self.element_bytes).clamp(1, if is_float32_buffer { 8 } else { 4 })
    }

    fn column_width(&self) -> u64 {
        let (problem, tuning) = (self.problem, self.tuning);
        let mostly_stores_indices = problem.operator.is_arg() && problem.count <= tuning.index_column;
        let mostly_merges_moments = self.reduces_halves()
            && problem.state() == State::Moments
            && problem.count >= tuning.merging_column;
        let wanted = if mostly_stores_indices || mostly_merges_moments { 2 } else { tuning.column_vector };
        wanted.min(self.row_width()).min(tuning.column_vector)
    }

    /// A normalisation that stays on chip spends its time on merges, and pairs halve those.
    fn paired_columns(&self) -> u64 {
        let (count, tuning) = (self.problem.count, self.tuning);
        if !(self.may_be_ragged && self.normalizes && count >= tuning.merging_column) {
            return 0;
        }
        let columns_on_chip = tuning.chip_workgroup * tuning.tile_elements / count.max(1);
        let strips_stay_on_chip = columns_on_chip * self.element_bytes >= tuning.chip_burst;
        if strips_stay_on_chip { u64::MAX } else { columns_on_chip }
    }

    fn has_ragged_rows(&self) -> bool {
        let has_halves = |slot| self.problem.tensor(slot).is_none_or(|tensor| tensor.dtype.size() == 2);
        let stores_can_be_realigned =
            self.row_width() == 8 && has_halves(Slot::Output) && has_halves(Slot::Sum);
        let pays = match (self.element_bytes, self.normalizes) {
            (2, false) => true,
            (2, true) => stores_can_be_realigned,
            (_, false) => self.problem.count >= self.tuning.least_ragged_words,
            (_, true) => false,
        };
        self.may_be_ragged && pays
    }

    fn longest_run(&self) -> u64 {
        let (problem, tuning) = (self.problem, self.tuning);
        // Only the output is regrouped, and a sum would be stored element by element.
        let stores_can_be_regrouped =
            self.may_be_ragged && self.normalizes && problem.tensor(Slot::Sum).is_none();
        if stores_can_be_regrouped {
            let has_spare_registers = self.element_bytes == 2 && !problem.is_affine();
            let percent = if has_spare_registers { tuning.long_run_percent } else { 100 };
            tuning.run_elements.min(tuning.tile_elements * percent / 100)
        } else if self.reduces_halves() {
            tuning.run_elements
        } else {
            0
        }
    }
}

impl Widths {
    pub fn new(problem: &Problem, tuning: &Tuning) -> Self {
        let traits = Traits {
            problem,
            tuning,
            element_bytes: problem.element_bytes(),
            may_be_ragged: problem.can_read_runs() && !problem.has_packs() && !problem.output().is_image(),
            normalizes: problem.operator.normalizes(),
        };
        // A sequence may start at any element, and its steps count from there.
        let has_sequences = problem.sequences.is_some();
        Self {
            row: if has_sequences { 1 } else { traits.row_width() },
            column: traits.column_width(),
            paired_columns: traits.paired_columns(),
            word: 4 / traits.element_bytes,
            ragged_rows: traits.has_ragged_rows(),
            // An index counts whole vectors.
            ragged_scattered_rows: traits.reduces_halves() && !problem.has_indices(),
            ragged_columns: traits.reduces_halves() && problem.count >= tuning.least_ragged_column,
            is_affine: problem.is_affine(),
            longest_run: if has_sequences { 0 } else { traits.longest_run() },
        }
    }

    /// Whether one lane reads a whole contiguous row of this length.
    pub fn is_one_run(&self, length: u64) -> bool {
        let has_whole_vectors = length.is_multiple_of(self.row) || length == self.word;
        length <= self.longest_run && !has_whole_vectors
    }

    /// For the one reduced axis. It has few widths, so that its lengths share pipelines.
    pub fn of_row(&self, length: u64) -> u64 {
        if self.is_one_run(length) {
            // Vectors let a normalisation load its scale and its bias widely.
            return if self.is_affine && length >= 4 { 4 } else { 1 };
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
    pub fn of_scattered_row(&self, length: u64) -> u64 {
        let (even_width, ragged_vectors) = (dividing(length, self.row), length.div_ceil(self.row));
        // What one ragged vector costs, in loads of the even width.
        let ragged_cost = match even_width {
            1 => 4,
            2 => 3,
            _ => return even_width,
        };
        let takes_fewer_instructions = ragged_vectors * ragged_cost < length / even_width;
        let wastes_a_third_at_most = 2 * ragged_vectors * self.row <= 3 * length;
        if self.ragged_scattered_rows && takes_fewer_instructions && wastes_a_third_at_most {
            self.row
        } else {
            even_width
        }
    }

    /// For a kept axis.
    pub fn of_columns(&self, extent: u64) -> u64 {
        let widest = if extent <= self.paired_columns { self.column.min(2) } else { self.column };
        let even_width = dividing(extent, widest);
        let wastes_a_quarter_at_most = 3 * extent.next_multiple_of(self.column) <= 4 * extent;
        if self.ragged_columns && even_width == 1 && wastes_a_quarter_at_most {
            self.column
        } else {
            even_width
        }
    }
}

/// The greatest power of two up to `most`, which is one itself, that divides `extent`.
fn dividing(extent: u64, most: u64) -> u64 {
    1 << (extent | most).trailing_zeros()
}
