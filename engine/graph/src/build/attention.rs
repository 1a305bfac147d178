//! Attention: in one pass where the device has that, and otherwise step by step.

use vkreduce_api::{Operator, Result, Slot, Type};
use vkreduce_kernels::Strided;
use vkreduce_kernels::attention::{EmptyRows, KeyWindow, Lengths, Options};
use vkreduce_kernels::expression::Function::{
    Add, And, Equal, Less, LessOrEqual, Max, Min, Select, Subtract,
};

use super::builder::Builder;
use crate::graph::{Reduction, Tensor};
use crate::scores::{Ends, Finder, Found};

/// The keys that each query sees.
#[derive(Clone, Default)]
pub struct Visible {
    /// Without one, all that exist.
    pub window: Option<KeyWindow>,
    /// Integers that broadcast to the batch.
    pub lengths: Option<(Tensor, Lengths)>,
}

impl Builder {
    /// The numbers of the positions along the last axis of a shape.
    fn numbers_along(&mut self, shape: &[u64]) -> Result<Tensor> {
        let numbers = self.counter(Strided::dense(&shape[shape.len() - 1..]))?;
        self.broadcast(&numbers, shape)
    }

    /// How many of some keys exist, with two axes after the batch.
    fn key_counts(&mut self, visible: &Visible, keys: u64) -> Result<Option<Tensor>> {
        let Some((lengths, meaning)) = &visible.lengths else { return Ok(None) };
        let (lengths, keys) =
            (self.reshape(lengths, &[lengths.shape(), &[1, 1]].concat())?, self.size(keys as i64)?);
        let lengths = self.cast(&lengths, Type::Int64)?;
        let counts = self.apply_with(Add, &lengths, u8::from(*meaning == Lengths::LastKeys).into())?;
        let counts = self.apply(Min, &[&counts, &keys])?;
        self.apply_with(Max, &counts, 0.0).map(Some)
    }

    /// Scores of the shape [..., queries, keys], with -inf for each key that its query does not see.
    pub fn hide_keys(&mut self, scores: &Tensor, visible: &Visible) -> Result<Tensor> {
        let [queries, keys] = [2, 1].map(|back| scores.shape()[scores.rank() - back]);
        let (numbers, counts, mut conditions) =
            (self.numbers_along(&[keys])?, self.key_counts(visible, keys)?, Vec::new());
        if let Some(counts) = &counts {
            conditions.push(self.apply(Less, &[&numbers, counts])?);
        }
        if let Some(window) = visible.window {
            let mut positions = self.counter(Strided::dense(&[queries, 1]))?;
            if let Some(counts) = counts.filter(|_| window.follows_lengths) {
                positions = self.apply(Add, &[&positions, &counts])?;
            }
            let (ahead, [first, end]) =
                (self.apply(Subtract, &[&numbers, &positions])?, window.of_first_query());
            let (first, end) = (self.size(first)?, self.size(end)?);
            conditions
                .extend([self.apply(LessOrEqual, &[&first, &ahead])?, self.apply(Less, &[&ahead, &end])?]);
        }
        let Some(mut is_seen) = conditions.pop() else { return Ok(scores.clone()) };
        for condition in conditions {
            is_seen = self.apply(And, &[&is_seen, &condition])?;
        }
        let hidden = self.scalar(scores.dtype, f64::NEG_INFINITY)?;
        self.apply(Select, &[&is_seen, scores, &hidden])
    }

    /// The softmax of such scores over the keys that each query sees. A query that sees none has zeros.
    pub fn attention_weights(&mut self, scores: &Tensor, visible: &Visible) -> Result<Tensor> {
        let scores = self.hide_keys(scores, visible)?;
        let mut over_the_keys = |operator| {
            let reduction = Reduction::new(operator, [scores.rank() - 1]);
            self.reduce(reduction, &[(Slot::Input, &scores)], &[(Slot::Output, scores.dtype)])
                .map(|mut all| all.remove(0))
        };
        let (weights, greatest) = (over_the_keys(Operator::Softmax)?, over_the_keys(Operator::Max)?);
        let (sees_none, zero) =
            (self.apply_with(Equal, &greatest, f64::NEG_INFINITY)?, self.scalar(scores.dtype, 0.0)?);
        self.apply(Select, &[&sees_none, &zero, &weights])
    }

    /// Those weights times `values`, which have the shape [..., keys, width] with a batch that broadcasts to that of the
    /// scores. The result has the values' type. Scores that are maps of a product need never be in memory.
    pub fn attend(&mut self, scores: &Tensor, values: &Tensor, visible: &Visible) -> Result<Tensor> {
        let (batch, [queries, keys]) =
            (&scores.shape()[..scores.rank() - 2], [2, 1].map(|back| scores.shape()[scores.rank() - back]));
        let width = values.shape()[values.rank() - 1];
        let ends = Ends {
            scores,
            values: &self.broadcast(values, &[batch, &[keys, width]].concat())?,
            positions: visible
                .window
                .map(|_| self.numbers_along(&[batch, &[queries]].concat()))
                .transpose()?,
            lengths: visible
                .lengths
                .as_ref()
                .map(|(lengths, _)| self.broadcast(lengths, batch))
                .transpose()?,
            options: Options {
                window: visible.window,
                lengths: visible.lengths.as_ref().map(|&(_, meaning)| meaning),
                empty_rows: EmptyRows::Zero,
            },
        };
        let finder = Finder { graph: &self.graph, target: self.target, is_private: &|_| true };
        if let Some(Found { op, inputs, shape }) = finder.attention(&ends) {
            let result = self.add_simple(op, inputs, values.dtype, &shape)?;
            return self.reshape(&result, &[batch, &[queries, width]].concat());
        }
        let (weights, mut wide) =
            (self.attention_weights(scores, visible)?, self.cast(values, scores.dtype)?);
        // What a cache holds past its length may be NaN, which a weight of 0 would let through.
        if let Some(counts) = self.key_counts(visible, keys)? {
            let (numbers, zero) = (self.counter(Strided::dense(&[keys, 1]))?, self.scalar(wide.dtype, 0.0)?);
            let exists = self.apply(Less, &[&numbers, &counts])?;
            wide = self.apply(Select, &[&exists, &wide, &zero])?;
        }
        let result = self.product(&weights, &wide, scores.dtype)?;
        self.cast(&result, values.dtype)
    }
}
