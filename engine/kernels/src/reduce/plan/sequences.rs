//! The passes for sequences, whose lengths are not known until the work runs. `glsl/reduce/layers/stretch.glsl` says how
//! they share it out.

use vkreduce_api::Result;

use super::item::Item;
use super::order::Order;
use super::pass::{Partials, Pass};
use super::region::Region;
use super::schedule::{Schedule, Scheduler};
use crate::expression::space::MOST_DISPATCHES;
use crate::reduce::axes::Axis;

/// The teams for short sequences suit at least this fraction of a chunk, which bounds the time of the longest.
const CHUNK_PER_SHORT_ITEM: u64 = 64;

impl Scheduler<'_> {
    /// `item` is the whole axis.
    pub fn run_sequences(&self, item: Item) -> Result<Schedule> {
        let (axes, long_order) = (&self.space.axes, self.long_order(item.steps));
        let (kept, reduced) = (Region::whole(&axes.kept), Region::whole(&axes.reduced));
        // Any workgroup may have any sequence, so no box of the axes is enough for it.
        if !self.portion(&kept, &reduced).fits(self.problem, self.device.binding_bytes()) {
            return Err(self.too_large());
        }
        let least_long_steps = long_order.chunk_steps();
        let mut schedule = match item.steps >= least_long_steps {
            true => self.long_sequences(long_order, &reduced)?,
            false => Schedule { dispatches: Vec::new(), scratch_bytes: 0 },
        };

        let mean_steps = item.steps / self.problem.sequences.map_or(1, |sequences| sequences.extent);
        let steps = mean_steps.clamp(least_long_steps.div_ceil(CHUNK_PER_SHORT_ITEM), least_long_steps);
        let order = Item { steps, ..item }.order();
        let order = Order { chunk_tiles: least_long_steps.div_ceil(order.team_steps()), ..order };
        let pass = Pass::ShortSequences { least_long_steps };
        for wave in self.waves(std::slice::from_ref(&reduced), self.most_segments(&order, pass), 1)? {
            schedule.dispatches.push(self.encode(order, pass, self.portion(&wave, &reduced)));
        }
        Ok(schedule)
    }

    /// Its chunks are short, since a sequence just short of one is left to a single small team.
    fn long_order(&self, steps: u64) -> Order {
        let for_the_grid = steps.div_ceil(self.order.team_steps()).div_ceil(self.device.grid_height());
        let wanted = self.order.chunk_tiles.min(self.device.tuning.sequence_tiles);
        Order { chunk_tiles: wanted.max(for_the_grid).max(1), ..self.order }
    }

    /// Chunks to partials, a merge, and for a softmax a second read. Each has a workgroup for each milestone.
    fn long_sequences(&self, order: Order, reduced: &Region) -> Result<Schedule> {
        let partials = Partials {
            per_segment: order.chunks_in(reduced.positions()),
            segments_adjoin: order.teams() > 1,
        };
        let segment_bytes =
            partials.per_segment * self.space.results_per_segment() * self.problem.state_bytes();
        if segment_bytes > self.device.binding_bytes() {
            return Err(self.too_large());
        }
        let most_segments =
            (self.scratch_budget() / segment_bytes).clamp(1, self.most_segments(&order, Pass::OneChunk));
        let mut passes = vec![Pass::ToPartials { partials, first: 0 }, Pass::Merge(partials)];
        passes.extend(
            self.problem.operator.normalizes().then_some(Pass::SecondRead { partials, follows_merge: true }),
        );

        let (&sequences, inner) = self.space.axes.kept.split_last().expect("the sequences are a kept axis");
        let with_one_sequence = [inner, &[Axis { extent: 1, ..sequences }]].concat();
        let most_waves = MOST_DISPATCHES / (passes.len() as u64 + 1);
        let waves = self.cut(&with_one_sequence, order.workgroup_size, most_waves, |wave| {
            wave.positions() <= most_segments
        })?;
        let mut schedule =
            Schedule { dispatches: Vec::new(), scratch_bytes: waves[0].positions() * segment_bytes };
        for mut wave in waves {
            wave.axes[inner.len()] = sequences;
            let portion = self.portion(&wave, reduced);
            schedule.dispatches.extend(passes.iter().map(|&pass| self.encode(order, pass, portion)));
        }
        Ok(schedule)
    }
}
