//! How a problem is cut up for the CPU. The order of operations follows from the reduced axes alone: a tile
//! joins its chunk, the lanes of a row merge at the chunk's end, and the chunks merge in turn.

use std::ops::Range;

use serde_json::{Value, json};
use vkreduce_api::Result;
use vkreduce_shaders::reduce::{Accumulator, Kernel};

use super::sizes::{BAND_LANES, FIELDS};
use super::tile::Lines;
use super::walk::{Block, Span};
use crate::cpu::simd::WIDEST;
use crate::reduce::axes::{Axes, positions};
use crate::reduce::problem::Problem;
use crate::signature::refuse_images;

/// The elements of a tile. With its like, it stays in the first level of cache.
const TILE: usize = 4096;

/// The steps of a row that a tile has.
const ROW_STEPS: u64 = 4096;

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

/// Columns of at least this many vectors are worth reading where they lie.
const WIDE_COLUMNS: usize = 4 * WIDEST;

/// The workers' rooms together take at most this many bytes, and this fraction of the input's.
const ROOM_BYTES: u64 = 3 << 20;
const INPUT_PER_ROOM: u64 = 16;

/// Past this many chunks they grow instead, which bounds the drift of uncompensated states.
const MANY_CHUNKS: u64 = 1024;

/// Rows of this many bytes together are still in the second level of cache when they are normalised.
const BAND_BYTES: u64 = 64 << 10;

/// A pass over fewer elements than this is not worth waking a thread for.
const WORKER_ELEMENTS: u64 = 1 << 15;

/// With this many bands for each worker, no reduction needs to be shared.
const BANDS_PER_WORKER: u64 = 8;

pub const SCRATCH_ALIGNMENT: usize = 64;

/// Neighbouring segments that one task has. They share their stretch of steps.
pub struct Band {
    pub segments: Range<u64>,
    pub steps: Range<u64>,
    pub lines: Lines,
    /// The tiles and the chunks that its steps make. An empty stretch has one chunk.
    pub tiles: u64,
    pub chunks: u64,
}

impl Band {
    pub fn segment_count(&self) -> usize {
        (self.segments.end - self.segments.start) as usize
    }
}

/// A tile of a band of segments.
pub struct Part<'a> {
    pub block: Block<'a>,
    pub lines: Lines,
    /// Its first segment within the band, and its first step.
    pub segment: usize,
    pub step: u64,
    /// Whether it is the first of its segments in the chunk.
    pub first: bool,
    /// What the thread is likely to read after it.
    pub next: Option<Block<'a>>,
}

/// How a problem runs on the CPU.
pub struct Plan {
    /// What it computes.
    pub problem: Problem,
    /// The working memory that the host provides.
    pub scratch_bytes: u64,
    pub(super) axes: Axes,
    lines: Lines,
    pub(super) bands: u64,
    pub(super) chunks: u64,
    pub(super) workers: usize,
    /// Whether each chunk is a task of its own, which leaves its states in scratch.
    pub(super) split: bool,
    /// Whether each tile has whole rows of a normalisation.
    whole_rows: bool,
    /// The elements of a tile, of one worker's room, and of the states of one band.
    pub(super) tile: usize,
    pub(super) room: usize,
    pub(super) band_states: usize,
    band_segments: u64,
    /// No band crosses a multiple of this.
    run_segments: u64,
    tile_steps: u64,
    chunk_tiles: u64,
}

/// How the steps of a reduction and the segments of a band are cut into tiles.
struct Tiling {
    lines: Lines,
    whole_rows: bool,
    tile_steps: u64,
    least_chunk_steps: u64,
    band_segments: u64,
}

impl Tiling {
    fn new(problem: &Problem, axes: &Axes) -> Self {
        let (stretch, vector) = (&axes.reduced[0], WIDEST as u64);
        let apart = |axis| axes.distance(axis).unwrap_or(1);
        let is_long_and_dense = problem.count >= 2 * vector && apart(stretch) < vector;
        let has_short_stretches_far_apart = axes
            .reduced
            .get(1)
            .is_some_and(|next| stretch.extent < vector / 2 && apart(next) / stretch.extent >= vector);
        if is_long_and_dense && !has_short_stretches_far_apart {
            return Self::of_rows(problem, axes, apart(stretch) > 1);
        }
        let tile_steps = (TILE as u64 / apart(stretch)).clamp(COLUMN_STEPS, MOST_COLUMN_STEPS) / COLUMN_STEPS
            * COLUMN_STEPS;
        Self {
            lines: Lines::Columns,
            whole_rows: false,
            tile_steps,
            least_chunk_steps: COLUMN_CHUNK_STEPS,
            band_segments: BAND_LANES as u64,
        }
    }

    fn of_rows(problem: &Problem, axes: &Axes, is_strided: bool) -> Self {
        let (steps, is_scattered, most_rows) =
            (problem.count, axes.reduced.len() > 1, (BAND_LANES / WIDEST) as u64);
        // Softmax computes each exponential once in a whole row, which pays for a longer tile.
        let longest_whole = if problem.kernel() == Kernel::Softmax { ROW_CHUNK_STEPS } else { ROW_STEPS };
        let whole_rows = problem.operator.normalizes() && steps <= longest_whole;
        let tile_steps = match () {
            _ if whole_rows => steps,
            _ if is_scattered => (STREAMS * axes.reduced[0].extent)
                .clamp(SCATTERED_STEPS, ROW_STEPS)
                .next_multiple_of(WIDEST as u64),
            _ => ROW_STEPS,
        };
        // Rows that share cache lines must be in one band.
        let least_rows = if is_strided || is_scattered { most_rows } else { 1 };
        Self {
            lines: Lines::Rows,
            whole_rows,
            tile_steps,
            least_chunk_steps: ROW_CHUNK_STEPS,
            band_segments: (BAND_BYTES / (steps * problem.element_bytes())).clamp(least_rows, most_rows),
        }
    }
}

/// The last tile of a row takes a rest that is shorter than a vector.
fn tiles_in(steps: u64, lines: Lines, tile_steps: u64) -> u64 {
    (steps - if lines == Lines::Rows { WIDEST as u64 - 1 } else { 0 }).div_ceil(tile_steps)
}

impl Plan {
    /// Plans a problem for at most `threads` threads.
    pub fn new(problem: Problem, threads: usize) -> Result<Self> {
        refuse_images(&problem.tensors)?;
        let axes = problem.arranged_axes();
        let Tiling { lines, whole_rows, tile_steps, least_chunk_steps, band_segments } =
            Tiling::new(&problem, &axes);
        let tiles = tiles_in(problem.count, lines, tile_steps);
        let chunk_tiles = (least_chunk_steps / tile_steps).max(tiles.div_ceil(MANY_CHUNKS));
        let (segments, chunks) = (positions(&axes.kept), tiles.div_ceil(chunk_tiles).max(1));
        // A band of columns stays within the innermost axis, so that it can be read where it lies.
        let has_wide_columns = lines == Lines::Columns && axes.kept[0].extent >= WIDE_COLUMNS as u64;
        let of_one_sequence = &axes.kept[..axes.kept.len() - usize::from(problem.sequences.is_some())];
        let sharing_axes = of_one_sequence.iter().take_while(|axis| !axis.changes_stretch());
        let sharing_a_stretch = sharing_axes.map(|axis| axis.extent).product::<u64>().max(1);
        let run_segments =
            sharing_a_stretch.min(if has_wide_columns { axes.kept[0].extent } else { u64::MAX });
        let bands = segments / run_segments * run_segments.div_ceil(band_segments);
        let band_states = FIELDS * band_segments.min(segments).next_multiple_of(WIDEST as u64) as usize;

        let value_bytes = if problem.accumulator() == Accumulator::Float32 { 4 } else { 8 };
        // Columns that are read where they lie never touch the buffers, so a tile can span all of them.
        let pitch = axes.distance(&axes.reduced[0]).unwrap_or(1) as usize;
        let spans_all_columns = lines == Lines::Columns
            && problem.input().dtype.size() == value_bytes
            && (TILE / COLUMN_STEPS as usize..=BAND_LANES).contains(&pitch);
        let tile = match spans_all_columns {
            true => COLUMN_STEPS as usize * BAND_LANES,
            false => TILE.max(tile_steps as usize + WIDEST).next_multiple_of(WIDEST),
        };
        // Two arrays of states, four tiles, and the bytes of a tile of the widest type.
        let room = 2 * FIELDS * BAND_LANES + 4 * tile + tile * 8 / value_bytes;

        let passes = if problem.operator.normalizes() { 3 } else { 1 };
        let worth_waking = problem.input().elements().max(segments) * passes / WORKER_ELEMENTS;
        let input_bytes = problem.input().elements() * problem.element_bytes();
        let have_room = (ROOM_BYTES + input_bytes / INPUT_PER_ROOM) / (room * value_bytes) as u64;
        let workers =
            (threads as u64).min(worth_waking).min(bands.saturating_mul(chunks)).min(have_room).max(1);
        let split = workers > 1 && chunks > 1 && bands < BANDS_PER_WORKER * workers;
        let partials = if split { bands * chunks * band_states as u64 } else { 0 };
        let scratch_bytes = match segments {
            0 => 0,
            _ => (workers * room as u64 + partials) * value_bytes as u64 + SCRATCH_ALIGNMENT as u64,
        };
        Ok(Self {
            problem,
            scratch_bytes,
            axes,
            lines,
            bands,
            chunks,
            workers: workers as usize,
            split,
            whole_rows,
            tile,
            room,
            band_states,
            band_segments,
            run_segments,
            tile_steps,
            chunk_tiles,
        })
    }

    pub(super) fn segments_of(&self, band: u64) -> Range<u64> {
        let bands = self.run_segments.div_ceil(self.band_segments);
        self.band_from(band / bands * self.run_segments + band % bands * self.band_segments)
    }

    fn band_from(&self, segment: u64) -> Range<u64> {
        segment..(segment + self.band_segments).min((segment + 1).next_multiple_of(self.run_segments))
    }

    pub(super) fn band(&self, segments: Range<u64>, steps: Range<u64>) -> Band {
        let count = steps.end - steps.start;
        // A row must fill a vector.
        let lines = if count < WIDEST as u64 { Lines::Columns } else { self.lines };
        let tiles = tiles_in(count, lines, self.tile_steps);
        Band { segments, steps, lines, tiles, chunks: tiles.div_ceil(self.chunk_tiles).max(1) }
    }

    /// Whether each tile of a band has whole rows of a normalisation.
    pub(super) fn has_whole_rows(&self, band: &Band) -> bool {
        self.whole_rows && band.lines == Lines::Rows
    }

    /// The segments as one line.
    pub(super) fn line_of(&self, segments: &Range<u64>) -> Block<'_> {
        let inner = Span { axes: &self.axes.kept, range: segments.clone() };
        Block { outer: Span { axes: &self.axes.reduced, range: 0..1 }, length: inner.len(), inner }
    }

    /// The block of a tile of steps, with as many of `segments` as fit, and where those end.
    fn block(&self, band: &Band, segments: Range<u64>, tile: u64) -> (Block<'_>, u64) {
        let start = band.steps.start + tile * self.tile_steps;
        let end = if tile + 1 == band.tiles { band.steps.end } else { start + self.tile_steps };
        let steps = Span { axes: &self.axes.reduced, range: start..end };
        let fitting = (self.tile / steps.len()).min((segments.end - segments.start) as usize);
        // Columns that do not fill a vector are copied, so they are a block of their own.
        let width = if band.lines == Lines::Rows || fitting < WIDE_COLUMNS {
            fitting
        } else {
            fitting / WIDEST * WIDEST
        };
        let end = segments.start + width as u64;
        let kept = Span { axes: &self.axes.kept, range: segments.start..end };
        match band.lines {
            Lines::Rows => (Block { outer: kept, length: steps.len(), inner: steps }, end),
            Lines::Columns => {
                (Block { outer: steps, length: kept.len().next_multiple_of(WIDEST), inner: kept }, end)
            }
        }
    }

    /// Visits the tiles of a chunk.
    pub(super) fn each_tile(&self, band: &Band, chunk: u64, mut visit: impl FnMut(&Part)) {
        let (Band { segments, steps, lines, tiles, .. }, first) = (band, chunk * self.chunk_tiles);
        let (mut tile, mut start, mut next) =
            (first, segments.start, (first < *tiles).then(|| self.block(band, segments.clone(), first)));
        while let Some((block, end)) = next.take().filter(|_| tile < (first + self.chunk_tiles).min(*tiles)) {
            let (segment, step, first) =
                ((start - segments.start) as usize, steps.start + tile * self.tile_steps, tile == first);
            (tile, start) = if end < segments.end { (tile, end) } else { (tile + 1, segments.start) };
            next = match tile < *tiles {
                true => Some(self.block(band, start..segments.end, tile)),
                // The next band's stretch is taken to be this one's, which is good enough for a prefetch.
                false => (segments.end < positions(&self.axes.kept))
                    .then(|| self.block(band, self.band_from(segments.end), 0)),
            };
            let next = next.as_ref().map(|(block, _)| block.clone());
            visit(&Part { block, lines: *lines, segment, step, first, next });
        }
    }

    /// The shapes, the strategy and the threads, a line each.
    pub fn explain(&self) -> String {
        let Self {
            problem,
            axes,
            tile_steps,
            chunk_tiles,
            chunks,
            bands,
            band_segments,
            workers,
            scratch_bytes,
            ..
        } = self;
        let lines = if self.lines == Lines::Rows { "rows" } else { "columns" };
        let scattered = if axes.reduced.len() > 1 { ", scattered axes" } else { "" };
        let shared = if self.split { ", which share the chunks" } else { "" };
        format!(
            "{problem}\nmerged axes: {axes}\nstrategy: {lines}{scattered}\norder: tile_steps={tile_steps},chunk_tiles={chunk_tiles}\n\
             work: {bands} bands of {band_segments} results, {chunks} chunks each\nthreads: {workers}{shared}\nscratch: {scratch_bytes} bytes\n"
        )
    }

    /// The main choices as data, for tests.
    pub fn choices(&self) -> Value {
        json!({
            "strategy": format!("{:?}", self.lines),
            "scattered": self.axes.reduced.len() > 1,
            "tile_elements": self.tile_steps,
            "chunk_tiles": self.chunk_tiles,
            "chunks": self.chunks,
        })
    }
}
