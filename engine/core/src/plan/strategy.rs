//! How a workgroup's threads are laid over memory: along rows, across columns, or both in turn.

use vkreduce_shaders::State;

use super::order::{Order, Strategy};
use super::shape::Shape;

impl Shape<'_> {
    /// The threads and their digits, with tiles and chunks still to be sized.
    pub fn strategy(&self) -> Order {
        match self.interleaved() {
            Some(order) => order,
            None if self.space.one_run => {
                self.order(Strategy::Rows, self.threads(self.tuning.run_threads), [1; 4])
            }
            None if self.inner == 1 => self.rows(),
            None => self.columns(),
        }
    }

    fn threads(&self, wanted: u32) -> u64 {
        self.most_threads.min(wanted.into())
    }

    /// The threads of a workgroup that loops over tiles.
    fn looping_threads(&self) -> u64 {
        self.threads(if self.has_moments() && !self.normalizes {
            self.tuning.moment_threads
        } else {
            self.tuning.threads
        })
    }

    /// The lanes that would each fold `tiles` full tiles.
    fn lanes_for(&self, tiles: u32) -> u64 {
        self.steps.div_ceil(self.most_steps * u64::from(tiles.max(1))).next_power_of_two()
    }

    /// The lanes that share a column.
    fn column_lanes(&self) -> u64 {
        self.steps.div_ceil(self.tuning.column_steps.max(1).into()).next_power_of_two()
    }

    fn vectors_in(&self, bytes: u32) -> u64 {
        floor_power((u64::from(bytes) / self.vector_bytes).max(1))
    }

    fn order(&self, strategy: Strategy, threads: u64, digits: [u64; 4]) -> Order {
        Order { strategy, threads, digits, steps: 1, sure_steps: 0, tiles: 1 }
    }

    fn rows(&self) -> Order {
        let tuning = self.tuning;
        let segment =
            self.vectors_in(if self.normalizes { tuning.store_segment } else { tuning.row_segment });
        let lane_elements = u64::from(tuning.lane_elements) * if self.has_moments() { 2 } else { 1 };
        let worth_merging = floor_power((self.steps * self.space.per_step() / lane_elements.max(1)).max(1));
        let tiles = match self.per_slot {
            _ if self.normalizes => 1,
            1 if self.space.reduced.len() == 1 && (self.ragged || self.has_moments()) => {
                tuning.heavy_row_tiles
            }
            1 if self.space.reduced.len() == 1 => 1,
            1 => tuning.scattered_tiles,
            _ => tuning.pack_tiles,
        };
        // Stores that fill only part of a sector cost more than any but the dearest merges.
        let dear =
            self.has_moments() || self.vector_bytes == 2 && self.problem.state() == Some(State::Exponentials);
        let least_store = tuning.least_store / if dear { 2 } else { 1 };
        let storing = if self.normalizes && self.steps > 4 {
            self.vectors_in(least_store).min(self.steps.div_ceil(2).next_power_of_two())
        } else {
            1
        };
        // Lanes that are few read too little together.
        let few = self
            .lanes_for(tiles.div_ceil(2))
            .min(if self.space.reduced.len() == 1 && self.per_slot == 1 { 32 } else { 1 });
        let lanes = self.lanes_for(tiles).max(few).max(segment.min(worth_merging)).max(storing);
        if lanes <= self.threads(if self.normalizes { tuning.chip_threads } else { tuning.threads }) {
            let threads =
                if self.normalizes || self.has_moments() { tuning.row_threads } else { tuning.threads };
            self.order(Strategy::Rows, self.threads(threads), [1, lanes, 1, 1])
        } else {
            let rereads = self.normalizes && self.lanes_for(tuning.whole_tiles) <= tuning.threads.into();
            let threads = if rereads { self.threads(tuning.reread_threads) } else { self.looping_threads() };
            self.order(Strategy::Rows, threads, [1, threads, 1, 1])
        }
    }

    fn columns(&self) -> Order {
        let tuning = self.tuning;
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
                // On the H100, whole vectors of four two-byte elements gain up to 7% from a strip twice as wide.
                let wider = !self.normalizes
                    && !self.ragged
                    && (self.per_slot, self.vector_bytes) == (4, 8)
                    && self.inner >= 4 * self.vectors_in(tuning.column_segment);
                let across = strip(tuning.column_segment.saturating_mul(if wider { 2 } else { 1 }));
                // An uneven strip leaves fewer threads idle in a larger workgroup.
                let threads = if across.is_power_of_two() {
                    self.looping_threads()
                } else {
                    self.threads(tuning.threads)
                };
                let lanes = self.column_lanes().min(threads / across).max(1);
                // A multiple of 32 lanes keeps the loads of a narrow axis on whole cache lines.
                let lanes = if lanes > 64 { lanes / 32 * 32 } else { lanes };
                self.order(Strategy::Columns, threads, [across, lanes, 1, 1])
            }
        }
    }

    /// Where a short reduced run has a kept axis outside it and more reduced axes outside that, lanes that only
    /// followed the reduction would use a fraction of each cache line that they touch.
    fn interleaved(&self) -> Option<Order> {
        let tuning = self.tuning;
        let [run, outer, ..] = &self.space.reduced[..] else { return None };
        let (threads, run_vectors) = (self.threads(tuning.threads), self.inner.checked_mul(run.extent)?);
        let length = self
            .space
            .ragged
            .filter(|_| self.space.vector.reduced && self.space.distance(run) == Some(self.space.per_step()));
        let gap =
            self.space.distance(outer)? / length.or(self.space.distance(run)?.checked_mul(run.extent))?;
        let lanes = if self.normalizes { self.lanes_for(1) } else { self.column_lanes() };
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
}

fn floor_power(value: u64) -> u64 {
    1 << value.ilog2()
}
