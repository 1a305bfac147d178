//! One pass over one portion, which becomes one dispatch.

use vkreduce_api::Slot;
use vkreduce_shaders::reduce::{Sink, Stretch};

use super::device::Device;
use super::order::Order;
use super::pass::Pass;
use super::region::Portion;
use crate::reduce::problem::Problem;
use crate::tensor::Tensor;

pub struct Work<'a> {
    pub problem: &'a Problem,
    pub device: Device<'a>,
    pub order: Order,
    pub pass: Pass,
    pub portion: Portion<'a>,
}

impl Work<'_> {
    pub fn sink(&self) -> Sink {
        match self.pass {
            Pass::ToPartials { .. } => Sink::Partials,
            Pass::Merge(_) if self.problem.operator.normalizes() => Sink::Partials,
            _ if self.problem.options.gives_states => Sink::States,
            _ => Sink::Results,
        }
    }

    /// Whether the shader has code that reads or writes a tensor.
    pub fn refers_to(&self, tensor: &Tensor) -> bool {
        match tensor.slot {
            Slot::Lengths | Slot::Offsets => self.stretch() != Stretch::Whole,
            _ if self.is_reduced(tensor) => !matches!(self.pass, Pass::Merge(_)),
            _ => self.sink() != Sink::Partials,
        }
    }

    /// Whether a tensor's elements go into the states.
    fn is_reduced(&self, tensor: &Tensor) -> bool {
        matches!(tensor.slot, Slot::Input | Slot::Weights | Slot::Residual | Slot::Mask)
            || tensor.slot == Slot::Scale && self.problem.scales_each_row()
    }

    pub fn stretch(&self) -> Stretch {
        match self.pass {
            Pass::ShortSequences { .. } => Stretch::ShortSequence,
            _ if self.problem.sequences.is_some() => Stretch::LongSequence,
            Pass::Merge(_) => Stretch::Whole,
            _ if self.problem.bounds().is_some() => Stretch::Length,
            _ => Stretch::Whole,
        }
    }

    /// The segments that the grid covers. The workgroups of long sequences find their own sequence.
    pub fn segments(&self) -> u64 {
        let found = self.problem.sequences.filter(|_| self.stretch() == Stretch::LongSequence);
        self.portion.kept.positions() / found.map_or(1, |sequences| sequences.extent)
    }

    /// Whether a tensor has no element that any pass could reach, and so no memory.
    pub fn is_empty(&self, tensor: &Tensor) -> bool {
        tensor.elements() == 0 || self.is_reduced(tensor) && self.problem.count == 0
    }

    /// Whether the dispatch reads or writes a tensor.
    pub fn touches(&self, tensor: &Tensor) -> bool {
        self.refers_to(tensor) && !self.is_empty(tensor)
    }

    /// Whether a ragged vector reaches past its axis into what is not padding.
    pub fn overhangs(&self) -> bool {
        self.portion.space.ragged.is_some() && !self.problem.has_packs()
    }

    /// Whether each invocation has whole rows, each in one tile.
    pub fn has_whole_rows(&self) -> bool {
        self.pass.is_one_tile() && self.order.lanes() == 1 && self.portion.space.one_run
    }

    /// A counter, and a note for each chunk of each result.
    pub fn board_words_of_a_strip(&self, chunks: u64) -> u64 {
        1 + self.order.teams() * self.results() * chunks * (self.problem.state_words_in_use() + 1)
    }

    /// The states that a lane has.
    pub fn results(&self) -> u64 {
        self.pass.segments() * self.portion.space.results_per_segment()
    }
}
