//! What the order of operations goes by: one batch item's shape, and the sizes of tile and of chunk that suit it.
//! What lies between reduced elements is judged by their stride, since the batch may lie there too.

use vkreduce_shaders::{Accumulator, State};

use super::order::{Order, Strategy};
use super::space::{Space, positions};
use super::vectors::Widths;
use super::{Limits, Tuning};
use crate::problem::Problem;

/// Past this many chunks, they grow instead.
const MANY_CHUNKS: u64 = 8192;

/// A chunk's state is at most this fraction of the input that it stands for.
const INPUT_PER_STATE: u64 = 64;

/// More elements than this spill from a thread's registers.
const MOST_TILE_ELEMENTS: u64 = 64;

pub struct Shape<'a> {
    pub problem: &'a Problem,
    pub space: &'a Space,
    pub tuning: &'a Tuning,
    pub normalizes: bool,
    /// Vectors in one reduction.
    pub steps: u64,
    pub vector_bytes: u64,
    pub ragged: bool,
    /// The results that a vector gives, as its stride has it: the space's own count can follow the batch.
    pub per_slot: u64,
    /// Vectors from one step to the next: 1 for rows.
    pub inner: u64,
    /// The most vectors in a tile.
    pub most_steps: u64,
    pub most_threads: u64,
}

impl<'a> Shape<'a> {
    pub fn new(problem: &'a Problem, space: &'a Space, limits: &'a Limits, widths: Widths) -> Self {
        let stride = space.distance(&space.reduced[0]).unwrap_or(1);
        let width = match space.per_step() {
            1 if problem.input().pack_stride.is_some() => 4,
            1 => widths.of_columns(stride),
            width => width,
        };
        let (inner, ragged) = match space.per_step() {
            1 => (stride.div_ceil(width), !stride.is_multiple_of(width)),
            _ => ((stride / space.vector_span()).max(1), space.ragged.is_some()),
        };
        let shape = Self {
            problem,
            space,
            tuning: &limits.tuning,
            normalizes: problem.operator.normalizes(),
            steps: positions(&space.reduced),
            vector_bytes: width * problem.input().dtype.size() as u64,
            ragged,
            per_slot: width / space.per_step(),
            inner,
            most_steps: 1,
            most_threads: 1,
        };
        let (elements, most_threads) =
            (shape.tile_elements(width), limits.threads_for(problem.state_bytes(), 1024));
        Self { most_steps: (elements / width).max(1), most_threads, ..shape }
    }

    /// Whether the state is a mean and a variance, which cost the most to merge.
    pub fn has_moments(&self) -> bool {
        self.problem.state() == Some(State::Moments)
    }

    /// As many as a thread can have in flight, without taking the registers that other threads need.
    fn tile_elements(&self, width: u64) -> u64 {
        let (tuning, is_row) = (self.tuning, self.inner == 1);
        let (usual, size) = (u64::from(tuning.tile_elements), self.vector_bytes / width);

        let on_chip = |elements: u64| self.problem.count <= elements * u64::from(tuning.chip_threads);
        let elements = match self.problem.kernel.accumulator {
            Accumulator::Float32 if self.normalizes => match tuning.single_elements.into() {
                fewer if is_row && width == 1 && on_chip(fewer) == on_chip(usual) => fewer,
                _ if is_row && width == 8 && self.ragged && self.halves_lanes(usual) => usual * 3 / 2,
                _ => usual,
            },
            Accumulator::Float32 if self.ragged => usual,
            Accumulator::Float32 if is_row && self.vector_bytes < 8 => tuning.narrow_elements.into(),
            Accumulator::Float32 if is_row && self.has_spare_registers() => {
                u64::from(tuning.tile_bytes) / size
            }
            Accumulator::Float32 if is_row => {
                (u64::from(tuning.tile_bytes) / size).min(MOST_TILE_ELEMENTS / 2)
            }
            Accumulator::Float32 if self.problem.is_light() && self.vector_bytes >= 8 => {
                u64::from(tuning.column_tile_bytes) / size
            }
            Accumulator::Float32 => usual,
            _ => usual / 2,
        };
        elements.min(MOST_TILE_ELEMENTS)
    }

    /// Whether rows are no slower with a tile of more than 32 elements. On the H100, such a tile takes LogSumExp of
    /// float16 from 84% of the limit to 66%, and Min over scattered axes from 87% to 72%.
    fn has_spare_registers(&self) -> bool {
        self.problem.indexes()
            || self.has_moments()
            || self.problem.is_light() && self.space.reduced.len() == 1
    }

    /// Whether half as many elements again keep a normalisation's row in a workgroup of the usual size. On the H100,
    /// Softmax of float16 rows of 9,094 goes from 82% to 98%. A scale and a bias leave no registers for it.
    fn halves_lanes(&self, elements: u64) -> bool {
        let (tuning, held) = (self.tuning, elements * u64::from(self.tuning.threads));
        tuning.chip_threads > tuning.threads
            && !self.problem.is_affine()
            && (held + 1..=held * 3 / 2).contains(&self.problem.count)
    }

    /// Whether a short column goes into one oversized tile, which spares it a merge of states. On the H100,
    /// AverageInvStdDev of bfloat16 columns of 9 goes from 64% to 93%.
    pub fn stretches(&self, order: &Order, steps: u64) -> bool {
        !self.normalizes
            && order.strategy == Strategy::Columns
            && order.lanes() == 1
            && 2 * steps <= 3 * self.most_steps
            && steps * self.per_slot * self.space.per_step() <= MOST_TILE_ELEMENTS
    }

    /// Short enough that one batch item alone occupies the device, long enough that its state is a small cost.
    pub fn chunk_tiles(&self, order: &Order) -> u64 {
        let (tuning, per_slot) = (self.tuning, self.per_slot);
        let tiles = self.steps.div_ceil(order.tile_steps()).max(1);
        if tiles <= tuning.whole_tiles.into() && !(self.normalizes && self.inner > 1) {
            return tiles;
        }
        let tiles_of = |thread_bytes: u32, times: u64| {
            (u64::from(thread_bytes) * times).div_ceil(order.steps * self.vector_bytes)
        };
        // A chunk ends in a merge of each of a thread's states.
        let merges = if self.has_moments() || order.strategy == Strategy::Rows { per_slot } else { 1 };
        let most = tiles_of(tuning.chunk_bytes, merges);
        let tile_bytes =
            order.tile_steps() * self.space.per_step() * self.problem.input().dtype.size() as u64;
        let least = ((INPUT_PER_STATE * self.problem.state_bytes()).div_ceil(tile_bytes).min(32))
            .max(tiles_of(tuning.least_chunk_bytes, if self.has_moments() { 2 } else { 1 }));
        let item_slots = self.inner.max(self.problem.results_per_item() / per_slot);
        let strips = item_slots.div_ceil(order.threads / order.lanes());
        let size = (tiles.saturating_mul(strips) / u64::from(tuning.item_groups.max(1))).min(most).max(least);
        // Chunks of nearly equal length.
        tiles.div_ceil((tiles / size).clamp(1, (self.most_groups() / strips).clamp(1, MANY_CHUNKS)))
    }

    /// The workgroups of a long item. Those with wide loads fill the memory system when all run at once, and a few
    /// more would run alone afterwards. The others need so many that the last ones hardly count.
    fn most_groups(&self) -> u64 {
        let tuning = self.tuning;
        let each = match self.space.per_step() {
            _ if self.vector_bytes < 8 || self.normalizes => tuning.narrow_groups,
            1 => tuning.column_groups,
            _ if self.problem.indexes() => tuning.index_groups,
            _ => tuning.row_groups,
        };
        if tuning.multiprocessors == 0 {
            u64::MAX
        } else {
            u64::from(each) * u64::from(tuning.multiprocessors)
        }
    }
}
