//! Which passes run, over which boxes. This may look at the batch, since it leaves the order of operations alone.
//!
//! A slab is a box of the reduced axes, and a wave a box of the kept ones.

use vkreduce_api::{Error, Result};

use super::device::{Device, power_of_two_below};
use super::encode::Encoded;
use super::order::{MOST_TILES, Order, Strategy};
use super::pass::{Partials, Pass};
use super::region::{Portion, Region};
use super::space::Space;
use super::work::Work;
use crate::expression::space::MOST_DISPATCHES;
use crate::reduce::axes::{Axis, positions};
use crate::reduce::problem::Problem;
use crate::settings::forced_or;

/// Shaders count the segments and the elements of a dispatch in 31 bits, with room to run past the end.
const MOST_POSITIONS: u64 = 1 << 30;

/// The partials that a lane of a merge pass should fold, and the most that it may.
const PARTIALS_PER_LANE: u64 = 4;
const MOST_PARTIALS_PER_LANE: u64 = 4096;

/// The words that memory moves at once.
const SECTOR_WORDS: u64 = 8;

/// Scratch is at most this fraction of the input, or else this many bytes.
const INPUT_PER_SCRATCH: u64 = 50;
const LEAST_SCRATCH_BUDGET: u64 = 4 << 20;

/// What merges the partials.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Merger {
    OwnPass,
    /// The last of the workgroups that made them.
    LastWorkgroup,
    /// Each workgroup of a normalisation's second read, for itself.
    SecondRead,
}

pub struct Schedule {
    pub dispatches: Vec<Encoded>,
    pub scratch_bytes: u64,
}

pub struct Scheduler<'a> {
    pub problem: &'a Problem,
    pub space: &'a Space,
    pub device: Device<'a>,
    pub order: Order,
}

impl Scheduler<'_> {
    pub fn run(&self) -> Result<Schedule> {
        let one_segment = Region::point(&self.space.axes.kept);
        let slabs =
            self.cut(&self.space.axes.reduced, self.order.chunk_steps(), MOST_DISPATCHES, |slab| {
                // Half a binding for the reduced axes leaves the other half for the kept ones.
                self.portion(&one_segment, slab).fits(self.problem, self.device.binding_bytes() / 2)
                    && slab.positions() * self.space.elements_per_step() <= MOST_POSITIONS
                    && self.chunks_in(slab) <= self.device.grid_height()
            })?;
        let Some((order, pass)) = self.single_pass(&slabs) else { return self.through_partials(&slabs) };
        let waves = self.waves(&slabs, self.most_segments(&order, pass), 1)?;
        let dispatches = waves.iter().map(|wave| self.encode(order, pass, self.portion(wave, &slabs[0])));
        Ok(Schedule { dispatches: dispatches.collect(), scratch_bytes: 0 })
    }

    fn chunks_in(&self, slab: &Region) -> u64 {
        self.order.chunks_in(slab.positions())
    }

    /// The workgroups that have different segments, with one segment a team.
    fn strips(&self) -> u64 {
        positions(&self.space.axes.kept).div_ceil(self.order.teams())
    }

    /// Whether the lanes of a team merge this many chunks themselves.
    fn are_few(&self, chunks: u64) -> bool {
        chunks <= self.device.tuning.lane_chunks * self.order.lanes()
    }

    /// Whether the segments alone keep the device busy, so that chunks need no workgroups of their own.
    fn is_busy(&self) -> bool {
        let tuning = self.device.tuning;
        if tuning.join_chunks != 0 || tuning.split_chunks != 0 {
            return tuning.join_chunks != 0;
        }
        let reduces_columns = self.order.strategy.is_columns() && !self.problem.operator.normalizes();
        let splitting_gains_little = reduces_columns || self.problem.is_exact();
        let enough = if splitting_gains_little { tuning.least_workgroups } else { tuning.busy_workgroups };
        self.strips() * self.order.workgroup_size >= enough * tuning.workgroup
    }

    /// Whether the partials of a row can go through the board.
    fn fits_the_board(&self, chunks: u64) -> bool {
        let (tuning, limits) = (self.device.tuning, self.device.limits);
        let is_forced_otherwise = tuning.join_chunks != 0 || tuning.split_chunks != 0;
        self.order.strategy.is_rows()
            && self.are_few(chunks)
            && self.problem.tensors.len() < limits.storage_buffers as usize
            && !is_forced_otherwise
    }

    /// Whether the chunks of a normalisation can wait for each other. They must all be on the device at once.
    fn can_read_once(&self, chunks: u64) -> bool {
        let (problem, tuning) = (self.problem, self.device.tuning);
        let stays_in_registers_or_cache = self.order.resident_bytes != 0
            || problem.count * problem.element_bytes() <= tuning.waiting_row_bytes;
        problem.operator.normalizes()
            && self.fits_the_board(chunks)
            && chunks <= tuning.waiting_workgroups
            && stays_in_registers_or_cache
    }

    fn can_gather(&self, chunks: u64) -> bool {
        !self.problem.operator.normalizes()
            && self.fits_the_board(chunks)
            && self.strips().saturating_mul(chunks) <= self.device.tuning.gathering_workgroups
    }

    /// The pass that does everything without scratch, if one can and should.
    fn single_pass(&self, slabs: &[Region]) -> Option<(Order, Pass)> {
        let ([slab], order) = (slabs, self.order) else { return None };
        let (tiles, chunks) = (slab.positions().div_ceil(order.team_steps()), self.chunks_in(slab));
        if tiles == 1 && self.device.tuning.always_loops == 0 {
            let wanted = forced_or(self.device.tuning.segments, self.segments_per_team());
            // A team has but one length.
            let segments = if self.problem.bounds().is_some() { 1 } else { wanted };
            Some((self.spread_over_the_device(), Pass::OneTile { segments }))
        } else if chunks == 1 {
            Some((order, Pass::OneChunk))
        } else if self.can_read_once(chunks) {
            Some((order, Pass::OneRead { chunks }))
        } else if !self.is_busy() || tiles > MOST_TILES {
            self.can_gather(chunks).then_some((order, Pass::LastGathers { chunks }))
        } else if self.problem.is_exact() {
            // Every order gives the same bits, so the chunks may be one.
            Some((Order { chunk_tiles: tiles, ..order }, Pass::OneChunk))
        } else {
            self.are_few(chunks).then_some((order, Pass::AllChunks))
        }
    }

    /// The order with smaller workgroups, if a small batch of rows would otherwise leave multiprocessors idle.
    fn spread_over_the_device(&self) -> Order {
        let (tuning, order) = (self.device.tuning, self.order);
        // A normalisation gains nothing from it, and has no pipelines to spare.
        let reduces_rows = order.strategy.is_rows() && !self.problem.operator.normalizes();
        if !reduces_rows || self.strips() >= tuning.multiprocessors {
            return order;
        }
        let smallest = tuning.small_batch_workgroup.max(order.lanes().next_power_of_two());
        Order { workgroup_size: order.workgroup_size.min(smallest), ..order }
    }

    /// A small tile leaves too few bytes in flight, so a team takes several, while that leaves enough workgroups.
    fn segments_per_team(&self) -> u64 {
        let (tuning, tile_elements) = (self.device.tuning, self.order.tile_steps * self.space.vector.extent);
        let normalizes_runs = self.space.one_run && self.problem.operator.normalizes();
        let most_elements = if normalizes_runs { tuning.single_elements } else { tuning.tile_elements };
        let most_results =
            if self.order.strategy.is_columns() { tuning.column_results } else { tuning.lane_results };
        let wanted = (tuning.lane_bytes / (tile_elements * self.problem.element_bytes()))
            .min(most_elements / tile_elements)
            .min(most_results / self.space.results_per_segment());
        if self.strips() >= wanted * tuning.busy_workgroups { power_of_two_below(wanted) } else { 1 }
    }

    /// Chunks to partials, a merge, and for a normalisation a second read. Where the partials of all segments would
    /// pass the scratch budget, the segments go in several waves.
    fn through_partials(&self, slabs: &[Region]) -> Result<Schedule> {
        let partials = Partials {
            per_segment: slabs.iter().map(|slab| self.chunks_in(slab)).sum(),
            // So they do where neighbouring invocations have different segments when they merge.
            segments_adjoin: self.order.lanes() == 1
                || self.order.strategy.digits().teams() >= SECTOR_WORDS / 2,
        };
        let (merger, merge_order) = (self.merger(slabs, partials.per_segment), self.merge_order(partials));
        let results_per_segment = self.space.results_per_segment();
        let segment_bytes = partials.per_segment * results_per_segment * self.problem.state_bytes();
        let fits_one_merge = segment_bytes <= self.device.limits.binding_bytes.into()
            && partials.per_segment <= MOST_PARTIALS_PER_LANE * merge_order.lanes();
        if !fits_one_merge {
            return Err(self.too_large());
        }
        let most_segments = (self.scratch_budget() / segment_bytes)
            .max(1)
            .min(self.most_segments(&self.order, Pass::OneChunk))
            .min(self.most_segments(&merge_order, Pass::Merge(partials)) / results_per_segment);
        let waves = self.waves(slabs, most_segments, 2 * slabs.len() as u64 + 1)?;

        let mut dispatches = Vec::new();
        for wave in &waves {
            let mut first = 0;
            for slab in slabs {
                let pass = match merger {
                    Merger::LastWorkgroup => Pass::LastMerges(partials),
                    Merger::OwnPass | Merger::SecondRead => Pass::ToPartials { partials, first },
                };
                dispatches.push(self.encode(self.order, pass, self.portion(wave, slab)));
                first += self.chunks_in(slab);
            }
            if merger == Merger::OwnPass {
                dispatches.push(self.encode_merge(merge_order, partials, wave));
            }
            if self.problem.operator.normalizes() {
                let pass = Pass::SecondRead { partials, follows_merge: merger == Merger::OwnPass };
                let order = self.second_read_order(&slabs[0]);
                // The last slab is the likeliest to be in a cache.
                dispatches.extend(
                    slabs.iter().rev().map(|slab| self.encode(order, pass, self.portion(wave, slab))),
                );
            }
        }
        Ok(Schedule { dispatches, scratch_bytes: waves[0].positions() * segment_bytes })
    }

    pub fn scratch_budget(&self) -> u64 {
        let input_bytes = self.problem.input().elements() * self.problem.element_bytes();
        (input_bytes / INPUT_PER_SCRATCH).max(LEAST_SCRATCH_BUDGET).min(self.device.binding_bytes())
    }

    fn merger(&self, slabs: &[Region], partials: u64) -> Merger {
        let (tuning, strips) = (self.device.tuning, self.strips());
        if !self.are_few(partials) {
            return Merger::OwnPass;
        }
        if self.problem.operator.normalizes() {
            let has_instructions_to_spare = self.space.elements_per_step() >= 4
                && self.space.ragged.is_none()
                && !self.problem.has_packs();
            let takes_one_load_a_lane = partials <= self.order.lanes() && self.order.strategy.is_rows();
            let readers = self.second_read_order(&slabs[0]).chunks_in(positions(&self.space.axes.reduced));
            let readers_are_few = strips.saturating_mul(readers) <= tuning.reader_workgroups;
            let is_cheap = takes_one_load_a_lane && has_instructions_to_spare || readers_are_few;
            return if is_cheap { Merger::SecondRead } else { Merger::OwnPass };
        }
        // That one dispatch has every tensor, the partials and the counters.
        let has_enough_buffers =
            self.problem.tensors.len() + 2 <= self.device.limits.storage_buffers as usize;
        let workgroups_are_few = strips.saturating_mul(partials) <= tuning.merging_workgroups;
        if slabs.len() == 1 && has_enough_buffers && workgroups_are_few {
            Merger::LastWorkgroup
        } else {
            Merger::OwnPass
        }
    }

    /// A second read has no order to keep, and streams best a small tile at a time.
    fn second_read_order(&self, slab: &Region) -> Order {
        let most_steps =
            if self.space.vector.extent == 1 { self.device.tuning.single_elements.max(1) } else { u64::MAX };
        let order = Order { tile_steps: self.order.tile_steps.min(most_steps), ..self.order };
        let for_the_grid = slab.positions().div_ceil(order.team_steps()).div_ceil(self.device.grid_height());
        // Each result of a vector has factors of its own to work out first, and a scale has its own addresses.
        let for_factors = self.space.results_per_segment() / 2;
        let for_affine = if self.problem.is_affine() && self.problem.element_bytes() == 2 { 2 } else { 1 };
        Order { chunk_tiles: for_the_grid.max(for_factors).max(for_affine), ..order }
    }

    fn merge_order(&self, partials: Partials) -> Order {
        let most = self.device.workgroup_for(self.problem.state_bytes(), self.device.tuning.merge_workgroup);
        // Few chunks must merge on the lanes that `Pass::AllChunks` would use, less those that would have none.
        let lanes = if self.are_few(partials.per_segment) {
            self.order.lanes().min(partials.per_segment.next_power_of_two())
        } else {
            partials.per_segment.div_ceil(PARTIALS_PER_LANE).next_power_of_two().min(most)
        };
        let across = if partials.segments_adjoin {
            (most / lanes.next_power_of_two()).clamp(1, SECTOR_WORDS)
        } else {
            1
        };
        Order {
            strategy: if across == 1 {
                Strategy::Rows { lanes }
            } else {
                Strategy::Columns { across, lanes }
            },
            workgroup_size: self.order.workgroup_size.max(across * lanes.next_power_of_two()),
            tile_steps: 1,
            ..self.order
        }
    }

    /// A merge pass is all latency, so where it can, each result of a vector gets a team of its own.
    fn encode_merge(&self, order: Order, partials: Partials, wave: &Region) -> Encoded {
        let (space, reduced) = (self.space, &Region::point(&self.space.axes.reduced));
        let vectors_must_stay =
            space.vector.reduced || space.ragged.is_some() || self.problem.output().is_image();
        if vectors_must_stay {
            return self.encode(order, Pass::Merge(partials), self.portion(wave, reduced));
        }
        let kept = &Region { axes: [&wave.axes[..], &[space.vector]].concat(), ..*wave };
        self.encode(order, Pass::Merge(partials), Portion { space: &space.without_vectors(), kept, reduced })
    }

    /// The most that one dispatch can have.
    pub fn most_segments(&self, order: &Order, pass: Pass) -> u64 {
        let strips = if pass.uses_board() { self.device.grid_height() } else { self.device.grid_width() };
        (strips * order.teams() * pass.segments()).min(MOST_POSITIONS)
    }

    pub fn waves(&self, slabs: &[Region], most_segments: u64, dispatches_each: u64) -> Result<Vec<Region>> {
        self.cut(
            &self.space.axes.kept,
            self.order.workgroup_size,
            MOST_DISPATCHES / dispatches_each,
            |wave| {
                wave.positions() <= most_segments
                    && self.portion(wave, &slabs[0]).fits(self.problem, self.device.binding_bytes())
            },
        )
    }

    pub fn cut(
        &self,
        axes: &[Axis],
        grain: u64,
        most: u64,
        fits: impl Fn(&Region) -> bool,
    ) -> Result<Vec<Region>> {
        Region::cut(axes, grain, most, fits).ok_or_else(|| self.too_large())
    }

    pub fn too_large(&self) -> Error {
        Error::unsupported(format!(
            "{} of {:?} is too large or too sparse for this device, which binds {} bytes at a time: reduce it in pieces",
            self.problem.operator,
            self.problem.input().shape,
            self.device.binding_bytes()
        ))
    }

    pub fn portion<'b>(&'b self, kept: &'b Region, reduced: &'b Region) -> Portion<'b> {
        Portion { space: self.space, kept, reduced }
    }

    pub fn encode(&self, order: Order, pass: Pass, portion: Portion) -> Encoded {
        Encoded::new(&Work { problem: self.problem, device: self.device, order, pass, portion })
    }
}
