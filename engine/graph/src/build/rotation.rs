//! The concatenation of a rotary embedding that is spelled out: one half of each head negated, and then the other.
//!
//! As it is written, it takes a step for each half. Both halves are views of one value, so one map can read either.

use vkreduce_api::Result;
use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::Function::{Equal, Negate, Select};

use super::builder::Builder;
use crate::graph::Tensor;

impl Builder {
    /// What a tensor is the negative of, if it is.
    fn before_negation(&self, tensor: &Tensor) -> Option<Tensor> {
        let (_, node) = self.graph.producer(tensor).filter(|(_, node)| node.function() == Some(Negate))?;
        node.inputs[0].seen_through(&tensor.view)
    }

    /// Such parts as one map, with a new axis of the two before `axis`. `None` for any others.
    pub(super) fn rotated_halves(&mut self, parts: &[Tensor], axis: usize) -> Result<Option<Tensor>> {
        let [negated, second] = parts else { return Ok(None) };
        let lies_like_the_second =
            |first: &Tensor| first.value == second.value && first.view.axes().eq(second.view.axes());
        let Some(first) = self.before_negation(negated).filter(lies_like_the_second) else { return Ok(None) };
        let mut axes = Vec::from_iter(first.view.axes());
        axes.insert(axis, (2, second.view.offset - first.view.offset));
        let both = Tensor { view: Strided::new(axes, first.view.offset), ..first };
        let inner_axes = std::iter::repeat_n((1, 0), second.rank() - axis);
        let half = self.counter(Strided::new([(2, 1)].into_iter().chain(inner_axes), 0))?;
        let (is_first, negative) = (self.apply_with(Equal, &half, 0.0)?, self.apply(Negate, &[&both])?);
        self.apply(Select, &[&is_first, &negative, &both]).map(Some)
    }
}
