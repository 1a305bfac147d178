//! The operators that exporters spell out, each recognised backwards from the node that gives its result.

use vkreduce_api::{Operator, Type};

use super::matcher::{Matcher, Reduction, attribute, input};
use crate::proto::Node;

/// What a pattern found.
pub struct Found<'a> {
    pub operator: Operator,
    pub input: &'a str,
    pub axes: Vec<i64>,
    pub keep_dims: bool,
    pub epsilon: f64,
    /// With whether their sum is taken before they are broadcast.
    pub weights: Option<(&'a str, bool)>,
}

pub type Pattern = for<'a> fn(&Matcher<'a>, &'a Node) -> Option<Found<'a>>;

pub const ALL: [Pattern; 5] = [standardized, softmax, log_softmax, unit_length, masked_mean];

fn found(operator: Operator, input: &str, axes: Vec<i64>, epsilon: f64) -> Option<Found<'_>> {
    Some(Found { operator, input, axes, keep_dims: false, epsilon, weights: None })
}

/// A value, or its square root.
#[derive(Clone, Copy)]
enum Divisor<'a> {
    Value(&'a str),
    Root(&'a str),
}

impl<'a> Matcher<'a> {
    fn power(&self, name: &'a str, exponent: f64) -> Option<&'a str> {
        self.op(name, "Pow", |node| {
            let base = input(node, 0)?;
            (self.number(input(node, 1)?, base)? == exponent).then_some(base)
        })
    }

    fn square(&self, name: &'a str) -> Option<&'a str> {
        let signed = |base| self.op(base, "Abs", |node| input(node, 0)).unwrap_or(base);
        self.power(name, 2.0).map(signed).or_else(|| {
            self.op(name, "Mul", |node| self.either_way(node, |a, b| self.same(a, b).map(|()| a)))
        })
    }

    fn root(&self, divisor: Divisor<'a>) -> Option<&'a str> {
        match divisor {
            Divisor::Root(name) => Some(name),
            Divisor::Value(name) => {
                self.op(name, "Sqrt", |node| input(node, 0)).or_else(|| self.power(name, 0.5))
            }
        }
    }

    fn inverse(&self, name: &'a str) -> Option<Divisor<'a>> {
        let one_over = |node| {
            input(node, 1)
                .filter(|divisor| input(node, 0).and_then(|one| self.number(one, divisor)) == Some(1.0))
        };
        let plain =
            self.op(name, "Reciprocal", |node| input(node, 0)).or_else(|| self.op(name, "Div", one_over));
        plain
            .or_else(|| self.power(name, -1.0))
            .map(Divisor::Value)
            .or_else(|| self.power(name, -0.5).map(Divisor::Root))
    }

    /// Tries `test` on the dividend and the divisor of a node that divides, or multiplies by an inverse.
    fn quotient<T>(&self, node: &'a Node, test: impl Fn(&'a str, Divisor<'a>) -> Option<T>) -> Option<T> {
        match node.op_type.as_str() {
            "Div" => test(input(node, 0)?, Divisor::Value(input(node, 1)?)),
            "Mul" => self.either_way(node, |dividend, factor| test(dividend, self.inverse(factor)?)),
            _ => None,
        }
    }

    /// A value and the epsilon that a node of operator `op` combines with it.
    fn with_epsilon(&self, name: &'a str, op: &str) -> Option<(&'a str, f64)> {
        let constant = |value, other| Some((value, self.number(other, value)?));
        self.op(name, op, |node| {
            self.either_way(node, constant).filter(|(_, epsilon)| (0.0..=f32::MAX.into()).contains(epsilon))
        })
    }

    /// A value before Max or Clip raises it to a least one, which is 0 where nothing does.
    fn floored(&self, name: &'a str) -> (&'a str, f64) {
        let clip = |node| {
            let bound = |index, name, default| match input(node, index) {
                Some(bound) => self.number(bound, input(node, 0)?),
                None => Some(attribute(node, name).and_then(|bound| bound.f).map_or(default, f64::from)),
            };
            let (least, most) = (bound(1, "min", -1.0)?, bound(2, "max", f64::INFINITY)?);
            Some((input(node, 0)?, least))
                .filter(|_| (0.0..=f32::MAX.into()).contains(&least) && most >= f32::MAX.into())
        };
        let raised = || self.op(name, "Clip", clip).or_else(|| self.with_epsilon(name, "Max"));
        self.attempt(|| raised().filter(|&(_, least)| least > 0.0)).unwrap_or((name, 0.0))
    }

    /// A value before it is expanded to the shape of `like`.
    fn before_expansion(&self, name: &'a str, like: &'a str) -> Option<&'a str> {
        self.given_by(name, "Expand", |node| {
            let whole = |shape: &'a Node| {
                self.same(
                    input(shape, 0).filter(|_| {
                        shape.attribute.iter().all(|start| start.name == "start" && start.i.unwrap_or(0) == 0)
                    })?,
                    like,
                )
            };
            let target = input(node, 1)?;
            let fixed = || {
                (self.integers(target)?.into_iter().map(Some).eq(self.shape(like)?.iter().copied()))
                    .then_some(())
            };
            self.given_by(target, "Shape", whole).or_else(fixed).and(input(node, 0))
        })
    }

    /// A reduction that keeps its axes, so that it broadcasts back.
    fn statistic(&self, name: &'a str, op: &str) -> Option<Reduction<'a>> {
        self.attempt(|| self.reduction(name, op).filter(|reduction| reduction.keep_dims))
    }

    /// `x`, where a value is `x` less a statistic of it over `axes`.
    fn centred(&self, name: &'a str, op: &str, axes: &[i64]) -> Option<&'a str> {
        self.attempt(|| {
            self.given_by(self.bare(name), "Sub", |node| {
                let (x, statistic) = (input(node, 0)?, self.statistic(input(node, 1)?, op)?);
                self.same(x, statistic.of).filter(|()| statistic.axes == axes).map(|()| x)
            })
        })
    }

    /// The exponent and the axes of a sum of exponentials.
    fn exponentials(&self, sum: &'a str) -> Option<(Reduction<'a>, &'a str)> {
        let sum = self.statistic(sum, "ReduceSum")?;
        let exponent = self.op(sum.of, "Exp", |node| input(node, 0))?;
        Some((sum, exponent))
    }

    /// The sum that counts weights, perhaps as integers. One whose last axis is put back has kept it.
    fn count(&self, name: &'a str) -> Option<Reduction<'a>> {
        let uncast = |name| self.before_casts(name, |from, to| to.is_float() && from.size() >= 4);
        let restored = |node| {
            let sum = self.reduction(uncast(input(node, 0)?), "ReduceSum")?;
            let fits = !sum.keep_dims
                && self.rank(sum.of) == Some(2)
                && sum.axes == [1]
                && matches!(self.axes(node)?[..], [1] | [-1]);
            fits.then_some(Reduction { keep_dims: true, ..sum })
        };
        let name = uncast(name);
        self.reduction(name, "ReduceSum").or_else(|| self.given_by(name, "Unsqueeze", restored))
    }

    /// Whether two nodes add the same axes to the same weights.
    fn unsqueezed_alike(&self, a: &'a str, b: &'a str, x: &'a str) -> bool {
        let source = |name| {
            self.given_by(name, "Unsqueeze", |node| {
                Some((self.axes(node)?, self.plain_weights(input(node, 0)?, x)))
            })
        };
        self.attempt(|| (source(a)? == source(b)?).then_some(())).is_some()
    }

    /// Weights before their casts to a float type and their expansion, and whether they had one.
    fn plain_weights(&self, name: &'a str, x: &'a str) -> (&'a str, bool) {
        let uncast = |name| {
            self.before_casts(name, |from: Type, to| {
                to.is_float() && (!from.is_float() || from == to || from.size() < to.size())
            })
        };
        let name = uncast(name);
        self.before_expansion(name, x).map_or((name, false), |narrow| (uncast(narrow), true))
    }
}

/// Layer, instance and RMS norm: d / sqrt(mean(d^2) + epsilon), where d is x or x - mean(x).
fn standardized<'a>(m: &Matcher<'a>, node: &'a Node) -> Option<Found<'a>> {
    m.quotient(node, |deviation, divisor| {
        let variance = m.root(divisor)?;
        let (variance, epsilon) = m.with_epsilon(variance, "Add").unwrap_or((variance, 0.0));
        let mean = m.statistic(variance, "ReduceMean")?;
        let squared = m.square(mean.of)?;
        let centred = m.centred(deviation, "ReduceMean", &mean.axes);
        // Some exporters subtract the mean twice.
        m.same(squared, deviation)
            .or_else(|| m.same(m.centred(squared, "ReduceMean", &mean.axes)?, centred?))?;
        match centred {
            Some(x) => found(Operator::LayerNormalization, x, mean.axes, epsilon),
            None => found(Operator::RMSNormalization, deviation, mean.axes, epsilon),
        }
    })
}

/// exp(s) / sum(exp(s)), where s is x or x - max(x).
fn softmax<'a>(m: &Matcher<'a>, node: &'a Node) -> Option<Found<'a>> {
    m.quotient(node, |terms, divisor| {
        let Divisor::Value(sum) = divisor else { return None };
        let (sum, exponent) = m.exponentials(sum)?;
        m.same(terms, sum.of)?;
        found(
            Operator::Softmax,
            m.centred(exponent, "ReduceMax", &sum.axes).unwrap_or(exponent),
            sum.axes,
            0.0,
        )
    })
}

/// s - log(sum(exp(s))), for the same s, or x - LogSumExp(x).
fn log_softmax<'a>(m: &Matcher<'a>, node: &'a Node) -> Option<Found<'a>> {
    let shifted = input(node, 0).filter(|_| node.op_type == "Sub")?;
    if let Some(total) = m.statistic(input(node, 1)?, "ReduceLogSumExp") {
        return m.same(shifted, total.of).and(found(Operator::LogSoftmax, shifted, total.axes, 0.0));
    }
    let (sum, exponent) = m.op(input(node, 1)?, "Log", |log| m.exponentials(input(log, 0)?))?;
    m.same(shifted, exponent)?;
    found(Operator::LogSoftmax, m.centred(shifted, "ReduceMax", &sum.axes).unwrap_or(shifted), sum.axes, 0.0)
}

/// x / max(L2(x), epsilon), with the least value inside the root or outside it.
fn unit_length<'a>(m: &Matcher<'a>, node: &'a Node) -> Option<Found<'a>> {
    m.quotient(node, |x, divisor| {
        let (norm, outer) = match divisor {
            Divisor::Value(name) => {
                let (name, least) = m.floored(m.before_expansion(name, x).unwrap_or(name));
                (Divisor::Value(name), least)
            }
            root => (root, 0.0),
        };
        let spelled = || {
            let (sum, inner) = m.floored(m.root(norm)?);
            let squares = || {
                m.statistic(sum, "ReduceSum").and_then(|sum| Some(Reduction { of: m.square(sum.of)?, ..sum }))
            };
            Some((m.statistic(sum, "ReduceSumSquare").or_else(squares)?, inner.sqrt()))
        };
        let whole = if let Divisor::Value(name) = norm { m.statistic(name, "ReduceL2") } else { None };
        let (norm, inner) = whole.map(|norm| (norm, 0.0)).or_else(spelled)?;
        m.same(x, norm.of)?;
        found(Operator::LpNormalization, x, norm.axes, outer.max(inner))
    })
}

/// sum(x * w) / max(sum(w), epsilon).
fn masked_mean<'a>(m: &Matcher<'a>, node: &'a Node) -> Option<Found<'a>> {
    m.quotient(node, |total, divisor| {
        let Divisor::Value(divisor) = divisor else { return None };
        let (total, (count, epsilon)) = (m.reduction(total, "ReduceSum")?, m.floored(divisor));
        let count = m.count(count)?;
        let (x, weights, narrow) = m.op(total.of, "Mul", |product| {
            m.either_way(product, |x, weights| {
                let ((plain, _), (counted, expanded)) =
                    (m.plain_weights(weights, x), m.plain_weights(count.of, x));
                let ranks = m.rank(x).is_some() && (expanded || m.rank(x) == m.rank(counted));
                let alike = (plain == counted || m.unsqueezed_alike(plain, counted, x))
                    && (expanded && m.rank(x).is_none() && count.of == weights || ranks)
                    && count.keep_dims == total.keep_dims;
                // Or tokens [B, T, C] with a mask [B, T], whose count [B, 1] broadcasts to the sum [B, C].
                let of_tokens = || {
                    let last = |node| {
                        input(node, 0)
                            .filter(|_| m.axes(node).is_some_and(|axes| axes == [2] || axes == [-1]))
                    };
                    let fits = (m.rank(x), m.rank(counted), total.keep_dims, count.keep_dims)
                        == (Some(3), Some(2), false, true);
                    fits && total.axes == [1]
                        && m.given_by(plain, "Unsqueeze", last)
                            .is_some_and(|mask| m.plain_weights(mask, x).0 == counted)
                };
                let rank = m.rank(x).or(m.rank(counted)).map(|rank| rank as i64);
                let front = |axes: &[i64]| {
                    axes.iter()
                        .map(|&axis| rank.filter(|_| axis < 0).map_or(axis, |rank| axis + rank))
                        .collect::<std::collections::BTreeSet<_>>()
                };
                let found = front(&count.axes) == front(&total.axes) && (alike || of_tokens());
                // The mask's own axes can be added by its view.
                _ = m.given_by(plain, "Unsqueeze", |node| {
                    Some(m.plain_weights(input(node, 0).filter(|_| m.axes(node).is_some())?, x))
                });
                found.then_some((x, weights, !expanded))
            })
        })?;
        Some(Found {
            operator: Operator::Average,
            input: x,
            axes: total.axes,
            keep_dims: total.keep_dims,
            epsilon,
            weights: Some((weights, narrow)),
        })
    })
}
