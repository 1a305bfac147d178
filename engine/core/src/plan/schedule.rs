//! Which passes run, over which boxes. This may look at the batch, since it leaves the order of operations alone.

use vkreduce_api::{Error, Result};
use vkreduce_shaders::interface::{FROM_ALL_CHUNKS, FROM_CHUNK, FROM_PARTIALS, FROM_TILE};

use super::encode::Encoder;
use super::order::{MOST_TILES, Order, Strategy};
use super::pass::Pass;
use super::region::{Piece, Region};
use super::space::{Space, positions};
use super::tuning::forced_or;
use super::{Dispatch, Limits};
use crate::problem::Problem;

/// The most dispatches in a plan.
const MOST_DISPATCHES: u64 = 1 << 16;

/// Shaders count the slots and the elements of a dispatch in 31 bits, with room to run past the end.
const MOST_POSITIONS: u64 = 1 << 30;

/// The most partials that a lane of a merge pass folds.
const MOST_PARTIALS_PER_LANE: u64 = 4096;

/// The most results that a thread works on. Sixteen took 114 registers.
const MOST_RESULTS: u64 = 8;

/// The words that memory moves at once.
const SECTOR_WORDS: u64 = 8;

/// Scratch is at most 2% of the input, or this.
const LEAST_SCRATCH_BUDGET: u64 = 4 << 20;

/// What merges the states of a reduction's chunks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Merger {
    OwnPass,
    /// The last of the workgroups that made them.
    LastGroup,
    /// Each workgroup of a normalisation's second read, for itself.
    SecondRead,
}

pub struct Scheduler<'a> {
    pub problem: &'a Problem,
    pub space: &'a Space,
    pub limits: &'a Limits,
    pub order: Order,
    pub window: u64,
}

impl Scheduler<'_> {
    /// The dispatches, and the bytes of scratch that they need.
    pub fn run(&self) -> Result<(Vec<Dispatch>, u64)> {
        let (order, point) = (&self.order, Region::point(&self.space.kept));
        // Half a window for the reduced axes leaves the other half for the kept ones.
        let slabs = self.cut(&self.space.reduced, order.chunk_steps(), MOST_DISPATCHES, |slab| {
            self.piece(&point, slab).fits(self.problem, self.window / 2)
                && slab.positions() * self.space.per_step() <= MOST_POSITIONS
                && self.chunks_in(slab) <= self.limits.groups[1].into()
        })?;
        match self.single_pass(&slabs) {
            Some(pass) => {
                let boxes = self.cut_slots(&slabs, self.most_slots(&pass), 1)?;
                Ok((boxes.iter().map(|kept| self.encode(&pass, kept, &slabs[0])).collect(), 0))
            }
            None => self.through_partials(&slabs),
        }
    }

    fn chunks_in(&self, slab: &Region) -> u64 {
        slab.positions().div_ceil(self.order.chunk_steps()).max(1)
    }

    fn pass(&self, source: u32) -> Pass {
        Pass {
            order: self.order,
            source,
            slots: 1,
            to_partials: false,
            last_merges: false,
            slots_adjoin: self.slots_adjoin(),
            partials: 1,
            partial: 0,
        }
    }

    /// Whether neighbouring threads have different slots, rather than different chunks of one, when they merge.
    fn slots_adjoin(&self) -> bool {
        self.order.lanes() == 1 || self.order.digits[0] * self.order.digits[2] >= SECTOR_WORDS / 2
    }

    /// The workgroups that have different slots, with one slot a thread.
    fn slot_groups(&self) -> u64 {
        positions(&self.space.kept).div_ceil(self.pass(FROM_TILE).slots_per_group())
    }

    /// Whether the lanes of a reduction merge this many chunks themselves.
    fn are_few(&self, chunks: u64) -> bool {
        chunks <= u64::from(self.limits.tuning.lane_chunks) * self.order.lanes()
    }

    /// The pass that does everything, if one can and should.
    fn single_pass(&self, slabs: &[Region]) -> Option<Pass> {
        let [slab] = slabs else { return None };
        let (order, tuning) = (&self.order, &self.limits.tuning);
        let (tiles, chunks) = (slab.positions().div_ceil(order.tile_steps()), self.chunks_in(slab));
        let groups = self.slot_groups();
        let cheap_to_split = (order.strategy != Strategy::Columns || self.problem.operator.normalizes())
            && !self.problem.is_exact();
        let enough = if cheap_to_split { tuning.busy_groups } else { tuning.least_groups };
        let busy = match tuning.schedule {
            0 => groups * order.threads >= u64::from(enough) * u64::from(tuning.threads),
            forced => forced == 2,
        };
        if tiles == 1 {
            Some(Pass {
                slots: forced_or(tuning.slots, self.slots_per_thread(groups)),
                ..self.pass(FROM_TILE)
            })
        } else if chunks == 1 {
            Some(self.pass(FROM_CHUNK))
        } else if !busy || tiles > MOST_TILES {
            None
        } else if self.problem.is_exact() {
            Some(Pass { order: Order { tiles, ..*order }, ..self.pass(FROM_CHUNK) })
        } else {
            self.are_few(chunks).then(|| self.pass(FROM_ALL_CHUNKS))
        }
    }

    /// A small tile leaves too few bytes in flight, so a thread takes several, while that leaves enough groups.
    fn slots_per_thread(&self, groups: u64) -> u64 {
        let tuning = &self.limits.tuning;
        let elements = self.order.steps * self.space.vector.extent;
        let wanted = (u64::from(tuning.slot_bytes) / (elements * self.problem.input().dtype.size() as u64))
            .min(
                u64::from(if self.space.one_run && self.problem.operator.normalizes() {
                    tuning.single_elements
                } else {
                    tuning.tile_elements
                }) / elements,
            )
            .min(MOST_RESULTS / self.space.per_slot());
        if groups >= wanted * u64::from(tuning.busy_groups) { 1 << wanted.max(1).ilog2() } else { 1 }
    }

    /// Chunks to partial states, a merge, and for a normalisation a second read. Where the states of all slots
    /// would pass the scratch budget, the slots go in several waves.
    fn through_partials(&self, slabs: &[Region]) -> Result<(Vec<Dispatch>, u64)> {
        let normalizes = self.problem.operator.normalizes();
        let partials: u64 = slabs.iter().map(|slab| self.chunks_in(slab)).sum();
        let (merger, merge) = (self.merger(slabs, partials), self.merge_pass(partials));
        let last_merges = merger == Merger::LastGroup;
        let first = Pass { to_partials: !last_merges, last_merges, partials, ..self.pass(FROM_CHUNK) };
        let second = Pass {
            order: self.second_order(&slabs[0]),
            partials,
            partial: if merger == Merger::SecondRead { partials } else { 1 },
            ..self.pass(FROM_PARTIALS)
        };

        let slot_bytes = partials * self.space.per_slot() * self.problem.state_bytes();
        if slot_bytes > self.limits.window.into() || partials > MOST_PARTIALS_PER_LANE * merge.order.lanes() {
            return Err(self.too_large());
        }
        let input = self.problem.input();
        let budget =
            (input.elements() * input.dtype.size() as u64 / 50).max(LEAST_SCRATCH_BUDGET).min(self.window);
        let most_slots = (budget / slot_bytes)
            .max(1)
            .min(self.most_slots(&first))
            .min(self.most_slots(&merge) / self.space.per_slot());
        let waves = self.cut_slots(slabs, most_slots, 2 * slabs.len() as u64 + 1)?;

        let mut dispatches = Vec::new();
        for kept in &waves {
            let mut partial = 0;
            for slab in slabs {
                dispatches.push(self.encode(&Pass { partial, ..first }, kept, slab));
                partial += self.chunks_in(slab);
            }
            if merger == Merger::OwnPass {
                dispatches.push(self.encode_merge(&merge, kept));
            }
            if normalizes {
                dispatches.extend(slabs.iter().rev().map(|slab| self.encode(&second, kept, slab)));
            }
        }
        Ok((dispatches, waves[0].positions() * slot_bytes))
    }

    fn merger(&self, slabs: &[Region], partials: u64) -> Merger {
        let (tuning, groups) = (&self.limits.tuning, self.slot_groups());
        let readers = positions(&self.space.reduced).div_ceil(self.second_order(&slabs[0]).chunk_steps());
        // One load a lane and one state a thread, in a kernel that has instructions to spare.
        let is_quick = partials <= self.order.lanes()
            && self.order.strategy == Strategy::Rows
            && self.space.per_step() >= 4
            && self.space.ragged.is_none()
            && !self.problem.has_packs();
        let spare_binding = self.problem.kernel.bindings().count_ones() < self.limits.storage_buffers;
        match self.problem.operator.normalizes() {
            _ if !self.are_few(partials) => Merger::OwnPass,
            true if is_quick || groups.saturating_mul(readers) <= tuning.reader_groups.into() => {
                Merger::SecondRead
            }
            false
                if groups.saturating_mul(partials) <= tuning.merging_groups.into()
                    && spare_binding
                    && slabs.len() == 1 =>
            {
                Merger::LastGroup
            }
            _ => Merger::OwnPass,
        }
    }

    /// A second read has no order to keep, and streams best a small tile at a time.
    fn second_order(&self, slab: &Region) -> Order {
        let most = if self.space.vector.extent == 1 {
            self.limits.tuning.single_elements.max(1).into()
        } else {
            u64::MAX
        };
        let order = Order { steps: self.order.steps.min(most), ..self.order };
        let tiles = slab.positions().div_ceil(order.tile_steps()).div_ceil(self.limits.groups[1].into());
        // Each result of a vector has factors of its own to work out first, and a scale has its own addresses.
        let halves = self.problem.input().dtype.size() == 2;
        let least = (self.space.per_slot() / 2).max(if self.problem.is_affine() && halves { 2 } else { 1 });
        Order { tiles: tiles.max(least), ..order }
    }

    fn merge_pass(&self, partials: u64) -> Pass {
        let most = self.limits.threads_for(self.problem.state_bytes(), self.limits.tuning.merge_threads);
        // Few chunks must merge on the lanes that FROM_ALL_CHUNKS would use, less those that would have none.
        let lanes = if self.are_few(partials) {
            self.order.lanes().min(partials.next_power_of_two())
        } else {
            partials.div_ceil(4).next_power_of_two().min(most)
        };
        let across =
            if self.slots_adjoin() { (most / lanes.next_power_of_two()).clamp(1, SECTOR_WORDS) } else { 1 };
        let threads = self.order.threads.max(across * lanes.next_power_of_two());
        Pass {
            order: Order {
                strategy: if across == 1 { Strategy::Rows } else { Strategy::Columns },
                threads,
                digits: [across, lanes, 1, 1],
                steps: 1,
                ..self.order
            },
            to_partials: self.problem.operator.normalizes(),
            partials,
            partial: partials,
            ..self.pass(FROM_PARTIALS)
        }
    }

    /// A merge pass is all latency, so where it can, each result of a vector gets lanes of its own.
    fn encode_merge(&self, pass: &Pass, kept: &Region) -> Dispatch {
        let (space, reduced) = (self.space, &Region::point(&self.space.reduced));
        if space.vector.reduced || space.ragged.is_some() || self.problem.output().is_image() {
            return self.encode(pass, kept, reduced);
        }
        let kept = &Region { axes: [&kept.axes[..], &[space.vector]].concat(), ..*kept };
        let piece = Piece { space: &space.without_vectors(), kept, reduced };
        Encoder { problem: self.problem, limits: self.limits, pass, piece }.dispatch()
    }

    fn most_slots(&self, pass: &Pass) -> u64 {
        (u64::from(self.limits.groups[0]) * pass.slots_per_group()).min(MOST_POSITIONS)
    }

    fn cut_slots(&self, slabs: &[Region], most_slots: u64, dispatches_each: u64) -> Result<Vec<Region>> {
        self.cut(&self.space.kept, self.order.threads, MOST_DISPATCHES / dispatches_each, |kept| {
            kept.positions() <= most_slots && self.piece(kept, &slabs[0]).fits(self.problem, self.window)
        })
    }

    fn cut(
        &self,
        axes: &[crate::problem::Axis],
        grain: u64,
        most: u64,
        fits: impl Fn(&Region) -> bool,
    ) -> Result<Vec<Region>> {
        Region::cut(axes, grain, most, fits).ok_or_else(|| self.too_large())
    }

    fn too_large(&self) -> Error {
        Error::unsupported(format!(
            "{} of {:?} is too large or too sparse for this device, which binds {} bytes at a time: reduce it in pieces",
            self.problem.operator,
            self.problem.input().shape,
            self.window
        ))
    }

    fn piece<'b>(&'b self, kept: &'b Region, reduced: &'b Region) -> Piece<'b> {
        Piece { space: self.space, kept, reduced }
    }

    fn encode(&self, pass: &Pass, kept: &Region, reduced: &Region) -> Dispatch {
        Encoder { problem: self.problem, limits: self.limits, pass, piece: self.piece(kept, reduced) }
            .dispatch()
    }
}
