//! Questions about how a tensor came to be, while every map still has one function.
//!
//! Answers are *lined up*: each has the shape of the tensor that was asked about, with what went into each element at that
//! element's position. So reshaping and broadcasting on the way need no cases of their own.

use vkreduce_api::{Operator, Type};
use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::Function;

use crate::graph::{Graph, Node, Op, Tensor};

/// How many casts in a row are seen through.
const MOST_CASTS: usize = 8;

/// Tries `test` on two operands in both orders.
pub fn either_way<T>([a, b]: [Tensor; 2], test: impl Fn(&Tensor, &Tensor) -> Option<T>) -> Option<T> {
    test(&a, &b).or_else(|| test(&b, &a))
}

/// Whether a cast between these leaves every float as it is.
pub fn widens(from: Type, to: Type) -> bool {
    from.is_float() && to.is_float() && from.size() < to.size()
}

/// A reduction that is broadcast back to its input's shape.
pub struct Statistic {
    pub of: Tensor,
    pub axes: Vec<usize>,
}

/// A tensor that a plain reduction gives.
pub struct Reduced<'a> {
    /// The tensor's view of the results.
    pub view: Strided,
    pub node: &'a Node,
    pub axes: &'a [usize],
}

#[derive(Clone, Copy)]
pub struct Matcher<'a>(pub &'a Graph);

impl<'a> Matcher<'a> {
    /// The arguments, if `function` gives the tensor directly.
    pub fn given_by<const N: usize>(self, tensor: &Tensor, function: Function) -> Option<[Tensor; N]> {
        let (_, node) = self.0.producer(tensor).filter(|(_, node)| node.function() == Some(function))?;
        let lined_up = node.inputs.iter().map(|input| input.seen_through(&tensor.view));
        lined_up.collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// The tensor before any casts that `is_harmless` accepts.
    pub fn before_casts(self, tensor: &Tensor, is_harmless: impl Fn(Type, Type) -> bool) -> Tensor {
        let before = |tensor: &Tensor| {
            let [from] = self.given_by(tensor, Function::Cast)?;
            (is_harmless(from.dtype, tensor.dtype) && !self.0.is_counter(&from)).then_some(from)
        };
        std::iter::successors(Some(tensor.clone()), before)
            .take(MOST_CASTS)
            .last()
            .unwrap_or_else(|| tensor.clone())
    }

    /// The tensor before any casts that leave it exactly as it is.
    pub fn bare(self, tensor: &Tensor) -> Tensor {
        self.before_casts(tensor, widens)
    }

    /// A tensor before the Cast that widens it, or else the tensor itself.
    pub fn before_widening(self, tensor: &Tensor) -> Tensor {
        match self.given_by(tensor, Function::Cast) {
            Some([narrow]) if widens(narrow.dtype, tensor.dtype) => narrow,
            _ => tensor.clone(),
        }
    }

    pub fn before_float_casts(self, tensor: &Tensor) -> Tensor {
        self.before_casts(tensor, |from, to| from.is_float() && to.is_float())
    }

    /// The arguments, with any casts between float types after the function.
    pub fn applied<const N: usize>(self, tensor: &Tensor, function: Function) -> Option<[Tensor; N]> {
        self.given_by(&self.before_float_casts(tensor), function)
    }

    pub fn same(self, a: &Tensor, b: &Tensor) -> Option<()> {
        (self.bare(a) == self.bare(b)).then_some(())
    }

    pub fn number(self, tensor: &Tensor) -> Option<f64> {
        self.0.scalar(tensor).map(|(number, _)| number.real())
    }

    pub fn reduced(self, tensor: &Tensor, operator: Operator) -> Option<Reduced<'a>> {
        let tensor =
            self.before_casts(tensor, |from, to| to.is_float() && (from.is_float() || from.size() >= 4));
        let (_, node) = self.0.producer(&tensor)?;
        let Op::Reduce(reduction) = &node.op else { return None };
        let is_plain =
            reduction.operator == operator && node.inputs.len() == 1 && node.inputs[0].elements() > 0;
        is_plain.then_some(Reduced { view: tensor.view, node, axes: &reduction.axes })
    }

    pub fn statistic(self, tensor: &Tensor, operator: Operator) -> Option<Statistic> {
        let Reduced { view, node, axes } = self.reduced(tensor, operator)?;
        let (input, results) = (&node.inputs[0], &node.outputs[0].view);
        let is_broadcast_back = view.strides == results.strides && view.offset == 0 && input.dtype.is_float();
        let is_whole = |axis: usize| {
            view.shape[axis] == input.shape()[axis] || view.shape[axis] == 1 && axes.contains(&axis)
        };
        (is_broadcast_back && (0..input.rank()).all(is_whole))
            .then(|| Statistic { of: input.clone(), axes: axes.to_vec() })
    }
}
