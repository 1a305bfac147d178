//! The order of operations: how many lanes share a reduction, what each loads at once, and where chunks end.
//! It never looks at the batch.

use super::Limits;
use super::shape::Shape;
use super::space::Space;
use super::tuning::forced_or;
use super::vectors::Widths;
use crate::problem::Problem;

/// The sizes that a tile comes in. Few of them means few pipelines.
const TILE_STEPS: [u64; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];

/// The sizes for a row that is one run, of single elements and of vectors. They lie closer, since its speed is limited by instructions.
const RUN_STEPS: [u64; 12] = [2, 3, 4, 6, 8, 10, 14, 18, 22, 26, 32, 40];
const RUN_VECTORS: [u64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

/// The most tiles that a thread folds in turn. It bounds the drift of uncompensated states, and keeps loops far
/// from the 65,535 iterations at which lavapipe 22 silently ends them.
pub const MOST_TILES: u64 = 256;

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
    /// The next smaller size of tile. A reduction that was given a single tile of this size fills that one.
    pub sure_steps: u64,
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

    pub fn chunk_steps(&self) -> u64 {
        self.tile_steps() * self.tiles
    }

    pub fn new(problem: &Problem, space: &Space, limits: &Limits, widths: Widths) -> Self {
        let shape = Shape::new(problem, space, limits, widths);
        let tuning = &limits.tuning;

        let mut order = shape.strategy();
        if tuning.lanes != 0 || tuning.across != 0 {
            let lanes = forced_or(tuning.lanes, order.lanes()).min(shape.most_threads);
            let across = forced_or(tuning.across, order.digits[0]).min(shape.most_threads / lanes);
            order.digits = [across, lanes, 1, 1];
        }
        order.threads = order.threads.max(order.digits.iter().product::<u64>().next_power_of_two());

        // The smallest tile that needs no more tiles than the largest would.
        let per_lane = shape.steps.div_ceil(order.lanes()).max(1);
        let (sizes, wanted) = match space.one_run {
            true if space.vector.extent > 1 => (&RUN_VECTORS[..], per_lane),
            true => (&RUN_STEPS[..], per_lane),
            false if shape.stretches(&order, per_lane) => (&TILE_STEPS[..], per_lane),
            false => (&TILE_STEPS[..], per_lane.div_ceil(per_lane.div_ceil(shape.most_steps))),
        };
        order.steps =
            forced_or(tuning.steps, sizes.iter().copied().find(|&size| size >= wanted).unwrap_or(wanted));
        order.sure_steps = sizes.iter().copied().rfind(|&size| size < order.steps).unwrap_or(0);
        order.tiles = forced_or(tuning.tiles, shape.chunk_tiles(&order)).min(MOST_TILES);
        order
    }
}
