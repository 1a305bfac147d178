//! The strategy: how many lanes share a reduction, what each loads at once, and where chunks end.
//!
//! This fixes the order of operations, so it never looks at the batch. What lies between reduced elements is judged
//! by their stride, since the batch may lie there too.

use vkreduce_shaders::Accumulator;

use super::Limits;
use super::space::{Space, Widest, positions};
use super::tuning::forced_or;
use crate::problem::Problem;

/// The sizes that a tile comes in. Few of them means few pipelines.
const TILE_STEPS: [u64; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];

/// More sizes for short rows of single elements, where the loads of a tile's padding are what limits the speed.
const SHORT_ROW_STEPS: [u64; 2] = [10, 14];

/// The most tiles that a thread folds in turn. It bounds the drift of uncompensated states, and keeps loops far
/// from the 65,535 iterations at which lavapipe 22 silently ends them.
pub const MOST_TILES: u64 = 256;

/// Past this many chunks, they grow instead.
const MANY_CHUNKS: u64 = 8192;

/// A chunk's state is at most this fraction of the input that it stands for.
const INPUT_PER_STATE: u64 = 64;

/// How threads are laid over memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Neighbouring threads share a reduction.
    Rows,
    /// Neighbouring threads have neighbouring results.
    Columns,
    /// Short reduced runs alternate with kept axes, and threads alternate with them.
    Interleaved,
}

/// What a workgroup does with one reduction.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub strategy: Strategy,
    pub threads: u64,
    /// The digits of a thread's number, fastest first: kept, reduced, kept, reduced.
    pub digits: [u64; 4],
    /// Vectors in a tile.
    pub steps: u64,
    /// Tiles in a chunk.
    pub tiles: u64,
}

impl Order {
    pub fn lanes(&self) -> u64 {
        self.digits[1] * self.digits[3]
    }

    pub fn tile_steps(&self) -> u64 {
        self.lanes() * self.steps
    }

    /// The next smaller size of tile. A reduction that was given a single tile of this size fills that one.
    pub fn sure_steps(&self) -> u64 {
        TILE_STEPS.into_iter().rfind(|&size| size < self.steps).unwrap_or(0)
    }

    pub fn chunk_steps(&self) -> u64 {
        self.tile_steps() * self.tiles
    }

    pub fn new(problem: &Problem, space: &Space, limits: &Limits, widest: Widest) -> Self {
        let shape = Shape::new(problem, space, limits, widest);
        let tuning = &limits.tuning;
        let mut order = shape
            .interleaved()
            .unwrap_or_else(|| if shape.inner == 1 { shape.rows() } else { shape.columns() });
        if tuning.lanes != 0 || tuning.across != 0 {
            let lanes = forced_or(tuning.lanes, order.lanes()).min(shape.most_threads);
            let across = forced_or(tuning.across, order.digits[0]).min(shape.most_threads / lanes);
            order.digits = [across, lanes, 1, 1];
        }
        order.threads = order.threads.max(order.digits.iter().product::<u64>().next_power_of_two());

        // The smallest tile that needs no more tiles than the largest would.
        let per_lane = shape.steps.div_ceil(order.lanes()).max(1);
        // A layer norm of one word is too rare to have a pipeline of its own.
        let least = if shape.normalizes && shape.has_moments() && space.per_step() == 2 { 2 } else { 1 };
        let wanted = per_lane.div_ceil(per_lane.div_ceil(shape.most_steps)).max(least);
        let short = order.strategy == Strategy::Rows
            && !shape.normalizes
            && order.lanes() <= tuning.fine_lanes.into()
            && space.vector.extent == 1;
        let sizes = TILE_STEPS.into_iter().chain(SHORT_ROW_STEPS.into_iter().filter(|_| short));
        let size = sizes.filter(|&size| size >= wanted).min().unwrap_or(wanted);
        order.steps = forced_or(tuning.steps, size);
        order.tiles = forced_or(tuning.tiles, shape.chunk_tiles(&order)).min(MOST_TILES);
        order
    }
}

/// What the strategies go by.
struct Shape<'a> {
    problem: &'a Problem,
    space: &'a Space,
    limits: &'a Limits,
    normalizes: bool,
    /// Vectors in one reduction.
    steps: u64,
    vector_bytes: u64,
    /// Vectors from one step to the next: 1 for rows.
    inner: u64,
    /// The most vectors in a tile.
    most_steps: u64,
    most_threads: u64,
}

impl<'a> Shape<'a> {
    fn new(problem: &'a Problem, space: &'a Space, limits: &'a Limits, widest: Widest) -> Self {
        let (tuning, element_bytes) = (&limits.tuning, problem.input().dtype.size() as u64);
        let normalizes = problem.operator.normalizes();
        let stride = space.distance(&space.reduced[0]).unwrap_or(1);
        let width = match space.per_step() {
            1 if problem.input().pack_stride.is_some() => 4,
            1 => widest.dividing(stride, false),
            width => width,
        };
        let vector_bytes = width * element_bytes;
        let elements = match problem.kernel.accumulator {
            Accumulator::Float32 if vector_bytes >= 8 && !normalizes => {
                u64::from(tuning.tile_bytes) / element_bytes
            }
            Accumulator::Float32 => tuning.tile_elements.into(),
            _ => u64::from(tuning.tile_elements) / 2,
        };
        Self {
            problem,
            space,
            limits,
            normalizes,
            steps: positions(&space.reduced),
            vector_bytes,
            inner: (stride / width).max(1),
            most_steps: (elements / width).max(1),
            most_threads: limits.threads_for(problem, 1024),
        }
    }

    fn threads(&self, wanted: u32) -> u64 {
        self.most_threads.min(wanted.into())
    }

    /// The threads of a workgroup that loops over tiles.
    fn looping_threads(&self) -> u64 {
        let tuning = &self.limits.tuning;
        self.threads(match self.normalizes {
            true if self.inner > 1 => tuning.long_column_threads,
            false if self.has_moments() => tuning.moment_threads,
            _ => tuning.threads,
        })
    }

    /// The lanes that would each fold `tiles` full tiles.
    fn lanes_for(&self, tiles: u32) -> u64 {
        self.steps.div_ceil(self.most_steps * u64::from(tiles.max(1))).next_power_of_two()
    }

    fn vectors_in(&self, bytes: u32) -> u64 {
        floor_power((u64::from(bytes) / self.vector_bytes).max(1))
    }

    fn order(&self, strategy: Strategy, threads: u64, digits: [u64; 4]) -> Order {
        Order { strategy, threads, digits, steps: 1, tiles: 1 }
    }

    /// Whether the state is a mean and a variance, which cost the most to merge.
    fn has_moments(&self) -> bool {
        self.problem.kernel.state().is_some_and(|(file, _)| file == "moments")
    }

    fn rows(&self) -> Order {
        let tuning = &self.limits.tuning;
        let segment =
            self.vectors_in(if self.normalizes { tuning.store_segment } else { tuning.row_segment });
        let lane_elements = u64::from(tuning.lane_elements) * if self.has_moments() { 2 } else { 1 };
        let worth_merging = floor_power((self.steps * self.space.per_step() / lane_elements.max(1)).max(1));
        let tiles = match self.space.per_slot() {
            _ if self.normalizes => 1,
            1 if self.space.reduced.len() == 1 => 1,
            1 => tuning.scattered_tiles,
            _ => tuning.pack_tiles,
        };
        // Stores that fill only part of a sector cost more than any but the dearest merges.
        let (state, halves) = (self.problem.kernel.state().map(|(file, _)| file), self.vector_bytes == 2);
        let dear = self.has_moments() || halves && state == Some("exponentials");
        let least_store = tuning.least_store / if dear { 2 } else { 1 };
        let storing = if self.normalizes && self.steps > 4 {
            self.vectors_in(least_store).min(self.steps.div_ceil(2).next_power_of_two())
        } else {
            1
        };
        let lanes = self.lanes_for(tiles).max(segment.min(worth_merging)).max(storing);
        if lanes <= self.threads(if self.normalizes { tuning.chip_threads } else { tuning.threads }) {
            let threads =
                if self.normalizes || self.has_moments() { tuning.row_threads } else { tuning.threads };
            self.order(Strategy::Rows, self.threads(threads), [1, lanes, 1, 1])
        } else {
            self.order(Strategy::Rows, self.looping_threads(), [1, self.looping_threads(), 1, 1])
        }
    }

    fn columns(&self) -> Order {
        let tuning = &self.limits.tuning;
        // A narrow inner axis is read whole, which makes the workgroup's loads one contiguous run.
        let strip = |bytes: u32| match self.vectors_in(bytes) {
            vectors if self.inner < 2 * vectors && self.inner <= self.threads(tuning.threads) / 2 => {
                self.inner
            }
            vectors => vectors.min(self.threads(tuning.threads)),
        };
        let on_chip = self.lanes_for(1);
        let fits = |across: u64, threads: u32| self.normalizes && across * on_chip <= self.threads(threads);
        let candidates = [
            (tuning.column_segment, tuning.threads),
            (2 * tuning.chip_segment, tuning.threads),
            (2 * tuning.chip_segment, tuning.chip_threads),
            (tuning.chip_segment, tuning.chip_threads),
        ];
        match candidates.into_iter().find(|&(bytes, threads)| fits(strip(bytes), threads)) {
            Some((bytes, _)) => {
                self.order(Strategy::Columns, self.threads(tuning.threads), [strip(bytes), on_chip, 1, 1])
            }
            None => {
                let (across, threads) = (strip(tuning.column_segment), self.looping_threads());
                let lanes = self.lanes_for(tuning.column_tiles).min(threads / across).max(1);
                // A multiple of 32 lanes keeps the loads of a narrow axis on whole cache lines.
                let lanes = if lanes > 64 { lanes / 32 * 32 } else { lanes };
                self.order(Strategy::Columns, threads, [across, lanes, 1, 1])
            }
        }
    }

    /// Where a short reduced run has a kept axis outside it and more reduced axes outside that, lanes that only
    /// followed the reduction would use a fraction of each cache line that they touch.
    fn interleaved(&self) -> Option<Order> {
        let tuning = &self.limits.tuning;
        let [run, outer, ..] = &self.space.reduced[..] else { return None };
        let (threads, run_vectors) = (self.threads(tuning.threads), self.inner.checked_mul(run.extent)?);
        let gap = self.space.distance(outer)? / self.space.distance(run)?.checked_mul(run.extent)?;
        let lanes = self.lanes_for(if self.normalizes { 1 } else { tuning.column_tiles });
        if gap < 2 || lanes <= run.extent || run_vectors >= self.vectors_in(tuning.short_run).min(threads / 2)
        {
            return None;
        }
        let wanted = self.vectors_in(2 * tuning.short_run).div_ceil(run_vectors);
        let between = if gap < 2 * wanted { gap } else { wanted }.min(threads / run_vectors);
        let runs = (threads / (run_vectors * between)).min(lanes.div_ceil(run.extent));
        // Threads that are left over take more of the kept axis.
        let between = between.max(gap.min(threads / (run_vectors * runs)));
        Some(self.order(Strategy::Interleaved, threads, [self.inner, run.extent, between, runs]))
    }

    /// Short enough that one batch item alone occupies the device, long enough that its state is a small cost.
    fn chunk_tiles(&self, order: &Order) -> u64 {
        let tuning = &self.limits.tuning;
        let tiles = self.steps.div_ceil(order.tile_steps()).max(1);
        // A chunk ends in a merge of each of a thread's states.
        let merges =
            if self.has_moments() || order.strategy == Strategy::Rows { self.space.per_slot() } else { 1 };
        let thread_bytes = u64::from(tuning.chunk_bytes) * merges;
        let most = thread_bytes.div_ceil(order.steps * self.vector_bytes);
        let item_slots = self.inner.max(self.problem.results_per_item() / self.space.per_slot());
        let strips = item_slots.div_ceil(order.threads / order.lanes());
        let tile_bytes =
            order.tile_steps() * self.space.per_step() * self.problem.input().dtype.size() as u64;
        let least = (INPUT_PER_STATE * self.problem.state_bytes()).div_ceil(tile_bytes).min(32);
        let size = (tiles.saturating_mul(strips) / u64::from(tuning.item_groups.max(1))).min(most).max(least);
        // Chunks of nearly equal length.
        tiles.div_ceil((tiles / size).clamp(1, MANY_CHUNKS))
    }
}

fn floor_power(value: u64) -> u64 {
    1 << value.ilog2()
}
