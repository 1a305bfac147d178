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
                _ => usual,
            },
            Accumulator::Float32 if self.ragged => usual,
            Accumulator::Float32 if is_row && self.vector_bytes < 8 => tuning.narrow_elements.into(),
            Accumulator::Float32 if is_row => u64::from(tuning.tile_bytes) / size,
            Accumulator::Float32 if self.problem.is_light() && self.vector_bytes >= 8 => {
                u64::from(tuning.column_tile_bytes) / size
            }
            Accumulator::Float32 => usual,
            _ => usual / 2,
        };
        elements.min(MOST_TILE_ELEMENTS)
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
            _ => tuning.row_groups,
        };
        if tuning.multiprocessors == 0 {
            u64::MAX
        } else {
            u64::from(each) * u64::from(tuning.multiprocessors)
        }
    }
}
