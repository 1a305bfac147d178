//! The concatenation of a rotary embedding that is spelled out: the halves of each head, one of them negated.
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
        let [one, other] = parts else { return Ok(None) };
        let lie_alike = |[a, b]: &[Tensor; 2]| a.value == b.value && a.view.axes().eq(b.view.axes());
        let with_negated = |half: usize| {
            let mut halves = [one.clone(), other.clone()];
            halves[half] = self.before_negation(&halves[half])?;
            lie_alike(&halves).then_some((halves, half))
        };
        let Some(([first, second], negated_half)) = (0..2).find_map(with_negated) else { return Ok(None) };
        let mut axes = Vec::from_iter(first.view.axes());
        axes.insert(axis, (2, second.view.offset - first.view.offset));
        let both = Tensor { view: Strided::new(axes, first.view.offset), ..first };
        let inner_axes = std::iter::repeat_n((1, 0), second.rank() - axis);
        let half = self.counter(Strided::new([(2, 1)].into_iter().chain(inner_axes), 0))?;
        let (is_negated, negative) =
            (self.apply_with(Equal, &half, negated_half as f64)?, self.apply(Negate, &[&both])?);
        self.apply(Select, &[&is_negated, &negative, &both]).map(Some)
    }
}
