//! How a problem is cut up for the CPU. The order of operations follows from the reduced axes alone: a tile
//! joins its chunk, the lanes of a row merge at the chunk's end, and the chunks merge in turn.

use std::ops::Range;

use serde_json::{Value, json};
use vkreduce_api::Result;

use super::sizes::{BAND_LANES, FIELDS};
use super::tile::Lines;
use super::tiling::{Tiling, value_bytes};
use super::walk::{Block, Span};
use crate::cpu::simd::WIDEST;
use crate::reduce::axes::{Axes, positions};
use crate::reduce::problem::Problem;
use crate::signature::refuse_images;

/// Columns of at least this many vectors are worth reading where they lie.
const WIDE_COLUMNS: usize = 4 * WIDEST;

/// The workers' rooms together take at most this many bytes, and this fraction of the input's.
const ROOM_BYTES: u64 = 3 << 20;
const INPUT_PER_ROOM: u64 = 16;

/// Past this many chunks they grow instead, which bounds the drift of uncompensated states.
const MANY_CHUNKS: u64 = 1024;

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
    pub(super) tiling: Tiling,
    pub(super) bands: u64,
    pub(super) chunks: u64,
    pub(super) workers: usize,
    /// Whether each chunk is a task of its own, which leaves its states in scratch.
    pub(super) split: bool,
    /// The elements of one worker's room, and of the states of one band.
    pub(super) room: usize,
    pub(super) band_states: usize,
    /// No band crosses a multiple of this.
    run_segments: u64,
    chunk_tiles: u64,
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
        let tiling = Tiling::new(&problem, &axes);
        let Tiling { lines, tile_steps, least_chunk_steps, band_segments, .. } = tiling;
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

        let (value_bytes, other) = (value_bytes(&problem), tiling.other_elements);
        // Two arrays of states, the input's tile, three others, and the bytes of one of the widest type.
        let room = 2 * FIELDS * BAND_LANES + tiling.input_elements + 3 * other + other * 8 / value_bytes;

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
            tiling,
            bands,
            chunks,
            workers: workers as usize,
            split,
            room,
            band_states,
            run_segments,
            chunk_tiles,
        })
    }

    pub(super) fn segments_of(&self, band: u64) -> Range<u64> {
        let bands = self.run_segments.div_ceil(self.tiling.band_segments);
        self.band_from(band / bands * self.run_segments + band % bands * self.tiling.band_segments)
    }

    fn band_from(&self, segment: u64) -> Range<u64> {
        segment..(segment + self.tiling.band_segments).min((segment + 1).next_multiple_of(self.run_segments))
    }

    pub(super) fn band(&self, segments: Range<u64>, steps: Range<u64>) -> Band {
        let count = steps.end - steps.start;
        // A row must fill a vector.
        let lines = if count < WIDEST as u64 { Lines::Columns } else { self.tiling.lines };
        let tiles = tiles_in(count, lines, self.tiling.tile_steps);
        Band { segments, steps, lines, tiles, chunks: tiles.div_ceil(self.chunk_tiles).max(1) }
    }

    /// Whether each tile of a band has whole rows of a normalisation.
    pub(super) fn has_whole_rows(&self, band: &Band) -> bool {
        self.tiling.whole_rows && band.lines == Lines::Rows
    }

    /// The segments as one line.
    pub(super) fn line_of(&self, segments: &Range<u64>) -> Block<'_> {
        let inner = Span { axes: &self.axes.kept, range: segments.clone() };
        Block { outer: Span { axes: &self.axes.reduced, range: 0..1 }, length: inner.len(), inner }
    }

    /// The block of a tile of steps, with as many of `segments` as fit, and where those end.
    fn block(&self, band: &Band, segments: Range<u64>, tile: u64) -> (Block<'_>, u64) {
        let start = band.steps.start + tile * self.tiling.tile_steps;
        let end = if tile + 1 == band.tiles { band.steps.end } else { start + self.tiling.tile_steps };
        let steps = Span { axes: &self.axes.reduced, range: start..end };
        let fitting =
            (self.tiling.input_elements / steps.len()).min((segments.end - segments.start) as usize);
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
            let (segment, step, first) = (
                (start - segments.start) as usize,
                steps.start + tile * self.tiling.tile_steps,
                tile == first,
            );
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
        let Self { problem, axes, chunk_tiles, chunks, bands, workers, scratch_bytes, .. } = self;
        let Tiling { tile_steps, band_segments, .. } = self.tiling;
        let lines = if self.tiling.lines == Lines::Rows { "rows" } else { "columns" };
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
            "strategy": format!("{:?}", self.tiling.lines),
            "scattered": self.axes.reduced.len() > 1,
            "tile_elements": self.tiling.tile_steps,
            "chunk_tiles": self.chunk_tiles,
            "chunks": self.chunks,
        })
    }
}
