//! How a problem is cut up for the processor. The order of operations follows from the reduced axes alone: a tile
//! joins its chunk, the lanes of a row merge at the chunk's end, and the chunks merge in turn.

use std::ops::Range;

use vkreduce_api::{Error, Operator, Result};
use vkreduce_shaders::Accumulator;

use super::kernel::Lines;
use super::simd::WIDEST;
use super::walk::{Block, Span};
use crate::Problem;
use crate::plan::space::{Space, positions};

/// The elements of a tile. With its like, it stays in the first level of cache.
const TILE: usize = 4096;

/// The lanes whose states a task holds.
pub const GROUP: usize = 1024;

/// The most fields in a state.
pub const FIELDS: usize = 5;

/// The steps of a row that a tile has, and the least that a chunk has of rows and of columns.
const ROW_STEPS: u64 = 4096;
const CHUNK_STEPS: [u64; 2] = [1 << 16, 1 << 10];

/// Past this many chunks they grow instead, which bounds the drift of uncompensated states.
const MANY_CHUNKS: u64 = 1024;

/// Rows of this many bytes together are still in the second level of cache when they are normalised.
const GROUP_BYTES: u64 = 64 << 10;

/// A pass over fewer elements than this is not worth waking a thread for.
const WORKER_ELEMENTS: u64 = 1 << 15;

/// With this many groups for each worker, no reduction needs to be shared.
const GROUPS_PER_WORKER: u64 = 8;

pub const SCRATCH_ALIGNMENT: usize = 64;

/// A tile of a group of slots.
pub struct Part<'a> {
    pub block: Block<'a>,
    /// Its first slot within the group, and its first step.
    pub slot: usize,
    pub step: u64,
    /// Whether it is the first of its slots in the chunk.
    pub first: bool,
    /// What the thread is likely to read after it.
    pub next: Option<Block<'a>>,
}

/// How a problem runs on the processor.
pub struct Plan {
    /// What it computes.
    pub problem: Problem,
    /// The working memory that the host provides.
    pub scratch_bytes: u64,
    pub(super) space: Space,
    pub(super) lines: Lines,
    pub(super) groups: u64,
    pub(super) chunks: u64,
    pub(super) workers: usize,
    /// Whether each chunk is a task of its own, which leaves its states in scratch.
    pub(super) split: bool,
    /// Whether each tile has whole rows of a normalisation.
    pub(super) whole_rows: bool,
    /// The elements of a tile, of one worker's room, and of the states of one group.
    pub(super) tile: usize,
    pub(super) room: usize,
    pub(super) group_states: usize,
    group_slots: u64,
    run_slots: u64,
    tile_steps: u64,
    tiles: u64,
    chunk_tiles: u64,
}

impl Plan {
    /// Plans a problem for at most `threads` threads.
    pub fn new(problem: Problem, threads: usize) -> Result<Self> {
        if let Some(image) = problem.tensors.iter().find(|tensor| tensor.is_image()) {
            return Err(Error::unsupported(format!(
                "{} is an image, which needs a Vulkan device",
                image.slot
            )));
        }
        let space = Space::merged(&problem);
        let (slots, steps, run) = (positions(&space.kept), problem.count, &space.reduced[0]);
        let apart = |axis| space.distance(axis).unwrap_or(1);
        let gaps = space
            .reduced
            .get(1)
            .is_some_and(|next| run.extent < 8 && apart(next) / run.extent >= WIDEST as u64);
        let rows = steps >= 2 * WIDEST as u64 && apart(run) < WIDEST as u64 && !gaps;
        let longest = if problem.operator == Operator::Softmax { CHUNK_STEPS[0] } else { ROW_STEPS };
        let whole_rows = rows && problem.operator.normalizes() && steps <= longest;
        let (lines, tile_steps, tiles, group_slots) = if rows {
            // Rows that share cache lines must be in one group.
            let sharing = if apart(run) > 1 || space.reduced.len() > 1 { (GROUP / WIDEST) as u64 } else { 1 };
            let fitting = GROUP_BYTES / (steps * problem.input().dtype.size() as u64);
            // The last tile takes a rest that is shorter than a vector.
            let tile_steps = match space.reduced.len() {
                _ if whole_rows => steps,
                1 => ROW_STEPS,
                // Each run of scattered axes is a stream, and a core can follow only a few.
                _ => (8 * run.extent).clamp(256, ROW_STEPS).next_multiple_of(WIDEST as u64),
            };
            let tiles = (steps - (WIDEST as u64 - 1)).div_ceil(tile_steps);
            (Lines::Rows, tile_steps, tiles, fitting.clamp(sharing, (GROUP / WIDEST) as u64))
        } else {
            let tile_steps = (TILE as u64 / apart(run)).clamp(8, 64) / 8 * 8;
            (Lines::Columns, tile_steps, steps.div_ceil(tile_steps), GROUP as u64)
        };
        let chunk_tiles = (CHUNK_STEPS[lines as usize] / tile_steps).max(tiles.div_ceil(MANY_CHUNKS));
        // A group of columns stays within the innermost axis, so that it can be read where it lies.
        let run_slots = if !rows && space.kept[0].extent >= 4 * WIDEST as u64 {
            space.kept[0].extent
        } else {
            slots.max(1)
        };
        let groups = slots / run_slots * run_slots.div_ceil(group_slots);
        let chunks = tiles.div_ceil(chunk_tiles).max(1);

        let size = if problem.kernel.accumulator == Accumulator::Float32 { 4 } else { 8 };
        let group_states = FIELDS * group_slots.min(slots).next_multiple_of(WIDEST as u64) as usize;
        // Two arrays of states, four tiles, and a tile's bytes.
        // Columns that are read where they lie never touch the buffers, so a tile can span all of them.
        let in_place = !rows
            && problem.input().dtype.size() == size
            && (TILE / 8..=GROUP).contains(&(apart(run) as usize));
        let tile = if in_place {
            8 * GROUP
        } else {
            TILE.max(tile_steps as usize + WIDEST).next_multiple_of(WIDEST)
        };
        let room = 2 * FIELDS * GROUP + 4 * tile + tile * 8 / size;
        let bytes = problem.input().elements() * problem.input().dtype.size() as u64;
        let passes = if problem.operator.normalizes() { 3 } else { 1 };
        let workers = (threads as u64)
            .min(slots * steps.max(1) * passes / WORKER_ELEMENTS)
            .min(groups * chunks)
            .min(((3 << 20) + bytes / 16) / (room * size) as u64)
            .max(1);
        let split = workers > 1 && chunks > 1 && groups < GROUPS_PER_WORKER * workers;
        let partials = if split { groups * chunks * group_states as u64 } else { 0 };
        let scratch_bytes = match slots {
            0 => 0,
            _ => (workers * room as u64 + partials) * size as u64 + SCRATCH_ALIGNMENT as u64,
        };
        let workers = workers as usize;
        Ok(Self {
            problem,
            scratch_bytes,
            space,
            lines,
            groups,
            chunks,
            workers,
            split,
            whole_rows,
            tile,
            room,
            group_states,
            group_slots,
            run_slots,
            tile_steps,
            tiles,
            chunk_tiles,
        })
    }

    pub(super) fn slots_of(&self, group: u64) -> Range<u64> {
        let groups = self.run_slots.div_ceil(self.group_slots);
        self.group_from(group / groups * self.run_slots + group % groups * self.group_slots)
    }

    fn group_from(&self, slot: u64) -> Range<u64> {
        slot..(slot + self.group_slots).min((slot + 1).next_multiple_of(self.run_slots))
    }

    /// The slots as one line.
    pub(super) fn line_of(&self, slots: &Range<u64>) -> Block<'_> {
        let inner = Span { axes: &self.space.kept, range: slots.clone() };
        Block { outer: Span { axes: &self.space.reduced, range: 0..1 }, length: inner.len(), inner }
    }

    /// The block of a tile of steps, with as many of `slots` as fit, and where those end.
    fn block(&self, slots: Range<u64>, tile: u64) -> (Block<'_>, u64) {
        let end = if tile + 1 == self.tiles { self.problem.count } else { (tile + 1) * self.tile_steps };
        let steps = Span { axes: &self.space.reduced, range: tile * self.tile_steps..end };
        let fitting = (self.tile / steps.len()).min((slots.end - slots.start) as usize);
        // Columns that do not fill a vector are copied, so they are a block of their own.
        let width = if self.lines == Lines::Rows || fitting < 4 * WIDEST {
            fitting
        } else {
            fitting / WIDEST * WIDEST
        };
        let end = slots.start + width as u64;
        let kept = Span { axes: &self.space.kept, range: slots.start..end };
        match self.lines {
            Lines::Rows => (Block { outer: kept, length: steps.len(), inner: steps }, end),
            Lines::Columns => {
                (Block { outer: steps, length: kept.len().next_multiple_of(WIDEST), inner: kept }, end)
            }
        }
    }

    /// Visits the tiles of a chunk.
    pub(super) fn each_tile(&self, slots: &Range<u64>, chunk: u64, mut visit: impl FnMut(&Part)) {
        let first = chunk * self.chunk_tiles;
        let (mut tile, mut start, mut next) =
            (first, slots.start, (first < self.tiles).then(|| self.block(slots.clone(), first)));
        while let Some((block, end)) =
            next.take().filter(|_| tile < (first + self.chunk_tiles).min(self.tiles))
        {
            let (slot, step, first) = ((start - slots.start) as usize, tile * self.tile_steps, tile == first);
            (tile, start) = if end < slots.end { (tile, end) } else { (tile + 1, slots.start) };
            next = match tile < self.tiles {
                true => Some(self.block(start..slots.end, tile)),
                false => (slots.end < positions(&self.space.kept))
                    .then(|| self.block(self.group_from(slots.end), 0)),
            };
            visit(&Part { block, slot, step, first, next: next.as_ref().map(|(block, _)| block.clone()) });
        }
    }

    /// The shapes, the strategy and the threads, a line each.
    pub fn explain(&self) -> String {
        let Self {
            problem,
            space,
            tile_steps,
            chunk_tiles,
            chunks,
            groups,
            group_slots,
            workers,
            scratch_bytes,
            ..
        } = self;
        let lines = if self.lines == Lines::Rows { "rows" } else { "columns" };
        let scattered = if space.reduced.len() > 1 { ", scattered axes" } else { "" };
        let shared = if self.split { ", which share the chunks" } else { "" };
        format!(
            "{problem}\nmerged axes: {space}\nstrategy: {lines}{scattered}\norder: steps={tile_steps},tiles={chunk_tiles}\n\
             work: {groups} groups of {group_slots} results, {chunks} chunks each\nthreads: {workers}{shared}\nscratch: {scratch_bytes} bytes\n"
        )
    }
}
