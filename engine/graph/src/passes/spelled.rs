//! Finds the operators that exporters spell out, each backwards from the node that gives its result.

use vkreduce_api::{Operator, Slot, Type};
use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::Function::{
    self, Abs, Add, Divide, Exp, Log, Max, Min, Multiply, Power, Sqrt, Subtract,
};

use super::matcher::{Matcher, Reduced, Statistic, either_way, widens};
use crate::graph::{Graph, Node, Op, Reduction, Tensor};
use crate::target::Target;

/// A reduction and its inputs.
type Found = (Reduction, Vec<Tensor>);

const PATTERNS: [fn(Matcher, &Tensor) -> Option<Found>; 5] =
    [standardized, softmax, log_softmax, unit_length, masked_mean];

pub fn recognise(graph: &mut Graph, _: Target) {
    for number in 0..graph.nodes.len() {
        let root = graph.nodes[number].outputs[0].clone();
        let found = PATTERNS
            .iter()
            .filter(|_| root.dtype.is_float())
            .find_map(|pattern| pattern(Matcher(graph), &root));
        if let Some((reduction, inputs)) = found {
            let is_reduced = |axis: usize| reduction.axes.contains(&axis) && !reduction.operator.normalizes();
            let shape = inputs[0]
                .shape()
                .iter()
                .enumerate()
                .map(|(axis, &extent)| if is_reduced(axis) { 1 } else { extent });
            let output = Tensor { view: Strided::dense(&Vec::from_iter(shape)), ..root };
            graph.replace(number, Node::new(Op::Reduce(Box::new(reduction)), inputs, output));
        }
    }
}

/// A value, or its square root.
enum Divisor {
    Value(Tensor),
    Root(Tensor),
}

fn is_an_epsilon(number: &f64) -> bool {
    (0.0..=f32::MAX.into()).contains(number)
}

impl Matcher<'_> {
    fn found(self, operator: Operator, x: &Tensor, axes: &[usize], epsilon: f64) -> Option<Found> {
        Some((Reduction { epsilon, ..Reduction::new(operator, axes.iter().copied()) }, vec![self.bare(x)]))
    }

    fn power(self, tensor: &Tensor, exponent: f64) -> Option<Tensor> {
        self.applied(tensor, Power).and_then(|[base, own]| (self.number(&own)? == exponent).then_some(base))
    }

    fn square(self, tensor: &Tensor) -> Option<Tensor> {
        let [a, b] = self.applied(tensor, Multiply)?;
        self.same(&a, &b).map(|()| self.applied(&a, Abs).map_or(a, |[signed]| signed))
    }

    fn root(self, divisor: &Divisor) -> Option<Tensor> {
        match divisor {
            Divisor::Root(tensor) => Some(tensor.clone()),
            Divisor::Value(tensor) => {
                self.applied(tensor, Sqrt).map(|[x]| x).or_else(|| self.power(tensor, 0.5))
            }
        }
    }

    fn inverse(self, tensor: &Tensor) -> Option<Divisor> {
        let one_over = self
            .applied(tensor, Divide)
            .and_then(|[one, divisor]| (self.number(&one)? == 1.0).then_some(divisor));
        one_over.map(Divisor::Value).or_else(|| self.power(tensor, -0.5).map(Divisor::Root))
    }

    /// Tries `test` on the dividend and the divisor of a division, or of a product with an inverse.
    fn quotient<T>(self, root: &Tensor, test: impl Fn(&Tensor, Divisor) -> Option<T>) -> Option<T> {
        match self.given_by(root, Divide) {
            Some([dividend, divisor]) => test(&dividend, Divisor::Value(divisor)),
            None => either_way(self.given_by(root, Multiply)?, |dividend, factor| {
                test(dividend, self.inverse(factor)?)
            }),
        }
    }

    /// A tensor and the number that `function` combines with it.
    fn with_number(self, tensor: &Tensor, function: Function) -> Option<(Tensor, f64)> {
        either_way(self.applied(tensor, function)?, |value, other| Some((value.clone(), self.number(other)?)))
    }

    /// A tensor before it is raised to a least value, which is 0 where it is not.
    fn floored(self, tensor: &Tensor) -> (Tensor, f64) {
        let uncapped = self
            .with_number(tensor, Min)
            .filter(|&(_, most)| most >= f32::MAX.into())
            .map(|(value, _)| value);
        let raised = self.with_number(uncapped.as_ref().unwrap_or(tensor), Max);
        raised.filter(|(_, least)| *least > 0.0 && is_an_epsilon(least)).unwrap_or((tensor.clone(), 0.0))
    }

    /// `x`, where a tensor is `x` less a statistic of it over `axes`.
    fn centred(self, tensor: &Tensor, operator: Operator, axes: &[usize]) -> Option<Tensor> {
        let [x, centre] = self.given_by(&self.bare(tensor), Subtract)?;
        let statistic = self.statistic(&centre, operator).filter(|statistic| statistic.axes == axes)?;
        self.same(&x, &statistic.of).map(|()| x)
    }

    /// A sum of exponentials, and their exponent.
    fn exponentials(self, sum: &Tensor) -> Option<(Statistic, Tensor)> {
        let sum = self.statistic(sum, Operator::Sum)?;
        self.applied(&sum.of, Exp).map(|[exponent]| (sum, exponent))
    }

    /// Weights before their casts to a float type.
    fn plain_weights(self, weights: &Tensor) -> Tensor {
        self.before_casts(weights, |from: Type, to| to.is_float() && (!from.is_float() || widens(from, to)))
    }
}

/// Layer, instance and RMS norm: d / sqrt(mean(d^2) + epsilon), where d is x or x - mean(x).
fn standardized(m: Matcher, root: &Tensor) -> Option<Found> {
    m.quotient(root, |deviation, divisor| {
        let variance = m.root(&divisor)?;
        let (variance, epsilon) =
            m.with_number(&variance, Add).filter(|(_, own)| is_an_epsilon(own)).unwrap_or((variance, 0.0));
        let mean = m.statistic(&variance, Operator::Average)?;
        let (squared, centred) = (m.square(&mean.of)?, m.centred(deviation, Operator::Average, &mean.axes));
        // Some exporters subtract the mean twice.
        m.same(&squared, deviation)
            .or_else(|| m.same(&m.centred(&squared, Operator::Average, &mean.axes)?, centred.as_ref()?))?;
        match centred {
            Some(x) => m.found(Operator::LayerNormalization, &x, &mean.axes, epsilon),
            None => m.found(Operator::RMSNormalization, deviation, &mean.axes, epsilon),
        }
    })
}

/// exp(s) / sum(exp(s)), where s is x or x - max(x).
fn softmax(m: Matcher, root: &Tensor) -> Option<Found> {
    m.quotient(root, |terms, divisor| {
        let Divisor::Value(sum) = divisor else { return None };
        let (sum, exponent) = m.exponentials(&sum)?;
        m.same(terms, &sum.of)?;
        m.found(
            Operator::Softmax,
            &m.centred(&exponent, Operator::Max, &sum.axes).unwrap_or(exponent),
            &sum.axes,
            0.0,
        )
    })
}

/// s - log(sum(exp(s))), for the same s, or x - LogSumExp(x).
fn log_softmax(m: Matcher, root: &Tensor) -> Option<Found> {
    let [shifted, total] = m.given_by(root, Subtract)?;
    if let Some(total) = m.statistic(&total, Operator::LogSumExp) {
        return m.same(&shifted, &total.of).and(m.found(Operator::LogSoftmax, &shifted, &total.axes, 0.0));
    }
    let (sum, exponent) = m.applied(&total, Log).and_then(|[sum]| m.exponentials(&sum))?;
    m.same(&shifted, &exponent)?;
    m.found(
        Operator::LogSoftmax,
        &m.centred(&shifted, Operator::Max, &sum.axes).unwrap_or(shifted),
        &sum.axes,
        0.0,
    )
}

/// x / max(L2(x), epsilon), with the least value inside the root or outside it.
fn unit_length(m: Matcher, root: &Tensor) -> Option<Found> {
    m.quotient(root, |x, divisor| {
        let (norm, outer) = match divisor {
            Divisor::Value(value) => {
                Some(m.floored(&value)).map(|(value, least)| (Divisor::Value(value), least))?
            }
            root => (root, 0.0),
        };
        let spelled = || {
            let (sum, inner) = m.floored(&m.root(&norm)?);
            let squares = || {
                m.statistic(&sum, Operator::Sum)
                    .and_then(|sum| Some(Statistic { of: m.square(&sum.of)?, ..sum }))
            };
            Some((m.statistic(&sum, Operator::SumSquare).or_else(squares)?, inner.sqrt()))
        };
        let whole = if let Divisor::Value(value) = &norm { m.statistic(value, Operator::L2) } else { None };
        let (norm, inner) = whole.map(|norm| (norm, 0.0)).or_else(spelled)?;
        m.same(x, &norm.of)?;
        m.found(Operator::LpNormalization, x, &norm.axes, outer.max(inner))
    })
}

/// What a sum reads of some weights.
#[derive(PartialEq)]
struct Summed {
    /// The first weight of each result.
    firsts: Tensor,
    /// The extent and the stride of each reduced axis along which they move.
    terms: Vec<(u64, i64)>,
}

impl Summed {
    /// `results` is the view that is taken of the sum. It comes with how many times each weight is counted.
    fn new(weights: &Tensor, axes: &[usize], results: &Strided) -> Option<(Self, u64)> {
        let (mut firsts, mut terms, mut repeats) = (weights.clone(), Vec::new(), 1);
        for &axis in axes {
            match (
                std::mem::replace(&mut firsts.view.shape[axis], 1),
                std::mem::take(&mut firsts.view.strides[axis]),
            ) {
                (extent, 0) => repeats *= extent,
                moving => terms.push(moving),
            }
        }
        Some((Self { firsts: firsts.seen_through(results)?, terms }, repeats))
    }
}

/// sum(x * w) / max(sum(w), epsilon).
fn masked_mean(m: Matcher, root: &Tensor) -> Option<Found> {
    m.quotient(root, |total, divisor| {
        let Divisor::Value(divisor) = divisor else { return None };
        let (count, epsilon) = m.floored(&divisor);
        let Reduced { view: totals, node: total, axes } = m.reduced(total, Operator::Sum)?;
        let Reduced { view: counts, node: count, axes: counted_axes } = m.reduced(&count, Operator::Sum)?;
        let is_in_order = totals.is_dense() && totals.elements() == total.outputs[0].elements();
        let (counted, counted_repeats) =
            Summed::new(&m.plain_weights(&count.inputs[0]), counted_axes, &counts)?;
        either_way(m.applied(&total.inputs[0], Multiply).filter(|_| is_in_order)?, |x, weights| {
            let weights = m.plain_weights(weights);
            let (_, repeats) = Summed::new(&weights, axes, &totals)
                .filter(|(own, _)| *own == counted && x.dtype.is_float())?;
            // The operator counts a weight again for each element that it is broadcast to, which the graph may not have.
            let excess = repeats as f64 / counted_repeats as f64;
            let (mut reduction, mut inputs) =
                m.found(Operator::Average, x, axes, Some(epsilon * excess).filter(is_an_epsilon)?)?;
            reduction.scale = (excess != 1.0).then_some(excess);
            reduction.input_slots.push(Slot::Weights);
            inputs.push(weights);
            Some((reduction, inputs))
        })
    })
}
