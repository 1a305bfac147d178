//! One pass over one portion, which becomes one dispatch.

use vkreduce_shaders::reduce::{Operand, Sink};

use super::device::Device;
use super::order::Order;
use super::pass::Pass;
use super::region::Portion;
use crate::reduce::axes::operand_of;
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
        if is_reduced(tensor) { !matches!(self.pass, Pass::Merge(_)) } else { self.sink() != Sink::Partials }
    }

    /// Whether a tensor has no element that any pass could reach, and so no memory.
    pub fn is_empty(&self, tensor: &Tensor) -> bool {
        tensor.elements() == 0 || is_reduced(tensor) && self.problem.count == 0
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

/// Whether a tensor's elements go into the states.
fn is_reduced(tensor: &Tensor) -> bool {
    matches!(operand_of(tensor.slot), Operand::Input | Operand::Extra)
}
