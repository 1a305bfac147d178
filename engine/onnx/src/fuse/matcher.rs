//! Questions about a graph's structure, and the trail of nodes that a pattern has gone through.

use std::cell::RefCell;
use std::collections::HashMap;

use vkreduce_api::Type;
use vkreduce_tensor::{Array, Number};

use super::Outline;
use crate::graph::is_standard;
use crate::proto::{Attribute, Node};
use crate::step::Step;

/// How far back a value's type and rank are looked for, and how many casts in a row are seen through.
const DEEPEST: usize = 8;

pub struct Matcher<'a> {
    pub graph: &'a Outline,
    producers: HashMap<&'a str, usize>,
    consumers: HashMap<&'a str, Vec<usize>>,
    /// Types and ranks that follow from those that are known.
    inferred: HashMap<&'a str, (Option<Type>, Option<usize>)>,
    taken: Vec<bool>,
    pub trail: RefCell<Vec<usize>>,
}

/// A reduction's operand and axes.
pub struct Reduction<'a> {
    pub of: &'a str,
    pub axes: Vec<i64>,
    pub keep_dims: bool,
}

pub fn attribute<'a>(node: &'a Node, name: &str) -> Option<&'a Attribute> {
    node.attribute.iter().find(|attribute| attribute.name == name)
}

pub fn input(node: &Node, index: usize) -> Option<&str> {
    node.input.get(index).map(String::as_str).filter(|name| !name.is_empty())
}

impl<'a> Matcher<'a> {
    pub fn new(graph: &'a Outline) -> Self {
        let (producers, consumers, inferred) = Default::default();
        let mut this = Self {
            graph,
            producers,
            consumers,
            inferred,
            taken: vec![false; graph.nodes.len()],
            trail: RefCell::default(),
        };
        for (index, node) in graph.nodes.iter().enumerate() {
            node.input.iter().for_each(|name| this.consumers.entry(name).or_default().push(index));
            this.producers.extend(
                node.output.iter().filter(|name| !name.is_empty()).map(|name| (name.as_str(), index)),
            );
            let inferred = this.infer(node).unwrap_or_default();
            this.inferred.insert(&node.output[0], inferred);
        }
        this
    }

    fn infer(&self, node: &Node) -> Option<(Option<Type>, Option<usize>)> {
        let (first, op) =
            (input(node, 0)?, Some(node.op_type.as_str()).filter(|_| is_standard(&node.domain))?);
        let (dtype, rank) = (self.dtype(first), self.rank(first));
        let widest = || node.input.iter().try_fold(0, |most, name| Some(self.rank(name)?.max(most)));
        let kept = attribute(node, "keepdims").is_none_or(|keep| keep.i == Some(1));
        Some(match op {
            "Cast" => (attribute(node, "to").and_then(|to| Type::from_repr(to.i? as u32)), rank),
            "Add" | "Sub" | "Mul" | "Div" | "Pow" | "Max" => (dtype, widest()),
            "Where" => (self.dtype(input(node, 1)?), widest()),
            "Unsqueeze" => (dtype, rank.zip(self.axes(node)).map(|(rank, axes)| rank + axes.len())),
            "Expand" => (dtype, None),
            "Abs" | "Sqrt" | "Reciprocal" | "Exp" | "Log" | "Clip" | "Not" | "Identity" => (dtype, rank),
            _ if op.starts_with("Reduce") && !kept => {
                (dtype, rank.zip(self.axes(node)).and_then(|(rank, axes)| rank.checked_sub(axes.len())))
            }
            "RMSNormalization" => (self.dtype(input(node, 1)?), rank),
            _ => (
                crate::lower::operator_of(op).filter(|operator| !operator.is_arg()).and(dtype),
                rank.filter(|_| kept && crate::lower::operator_of(op).is_some()),
            ),
        })
    }

    pub fn take(&mut self, step: &Step) {
        step.nodes.iter().for_each(|&index| self.taken[index] = true);
    }

    /// A standard node that no step stands for yet.
    pub fn free(&self, index: usize) -> Option<&'a Node> {
        Some(&self.graph.nodes[index]).filter(|node| !self.taken[index] && is_standard(&node.domain))
    }

    pub fn dtype(&self, name: &str) -> Option<Type> {
        self.graph.values.get(name).and_then(|known| known.dtype).or_else(|| self.inferred.get(name)?.0)
    }

    pub fn is_float(&self, name: &str) -> bool {
        self.dtype(name).is_some_and(Type::is_float)
    }

    pub fn shape(&self, name: &str) -> Option<&'a [Option<i64>]> {
        self.graph.values.get(name)?.shape.as_deref()
    }

    pub fn rank(&self, name: &str) -> Option<usize> {
        self.shape(name).map(<[_]>::len).or_else(|| self.inferred.get(name)?.1)
    }

    pub fn producer(&self, name: &str) -> Option<usize> {
        self.producers.get(name).copied()
    }

    pub fn consumers(&self, name: &str) -> &[usize] {
        self.consumers.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether nothing but `nodes` uses a value.
    pub fn is_only_for(&self, name: &str, nodes: &[usize]) -> bool {
        !self.graph.outputs.contains(name) && self.consumers(name).iter().all(|index| nodes.contains(index))
    }

    /// Tries a match. If it fails, the nodes that it went through leave the trail.
    pub fn attempt<T>(&self, test: impl FnOnce() -> Option<T>) -> Option<T> {
        let length = self.trail.borrow().len();
        let outcome = test();
        if outcome.is_none() {
            self.trail.borrow_mut().truncate(length);
        }
        outcome
    }

    /// Tries `test` on the node of operator `op` that gives a value.
    pub fn given_by<T>(&self, name: &str, op: &str, test: impl FnOnce(&'a Node) -> Option<T>) -> Option<T> {
        self.attempt(|| {
            let index = self.producer(name)?;
            self.trail.borrow_mut().push(index);
            test(self.free(index).filter(|node| node.op_type == op)?)
        })
    }

    /// The same, looking through casts between float types.
    pub fn op<T>(&self, name: &'a str, op: &str, test: impl FnOnce(&'a Node) -> Option<T>) -> Option<T> {
        self.attempt(|| {
            self.given_by(self.before_casts(name, |from, to| from.is_float() && to.is_float()), op, test)
        })
    }

    /// Tries `test` on the two operands of a node, in both orders.
    pub fn either_way<T>(&self, node: &'a Node, test: impl Fn(&'a str, &'a str) -> Option<T>) -> Option<T> {
        let [a, b] = &node.input[..] else { return None };
        self.attempt(|| test(a, b)).or_else(|| self.attempt(|| test(b, a)))
    }

    /// The value before any Identity nodes, and casts that `harmless` accepts.
    pub fn before_casts(&self, mut name: &'a str, harmless: impl Fn(Type, Type) -> bool) -> &'a str {
        for _ in 0..DEEPEST {
            let cast = |node| {
                input(node, 0).filter(|from| {
                    self.dtype(from).zip(self.dtype(name)).is_some_and(|(from, to)| harmless(from, to))
                })
            };
            match self
                .given_by(name, "Cast", cast)
                .or_else(|| self.given_by(name, "Identity", |node| input(node, 0)))
            {
                Some(from) => name = from,
                None => break,
            }
        }
        name
    }

    /// The value before any casts that leave it exactly as it is.
    pub fn bare(&self, name: &'a str) -> &'a str {
        self.before_casts(name, |from, to| {
            from.is_float() && to.is_float() && (from == to || from.size() < to.size())
        })
    }

    pub fn same(&self, a: &'a str, b: &'a str) -> Option<()> {
        (self.bare(a) == self.bare(b)).then_some(())
    }

    fn constant(&self, name: &str) -> Option<&'a Array> {
        self.graph.values.get(name)?.constant.as_ref()
    }

    pub fn integers(&self, name: &str) -> Option<Vec<i64>> {
        let list = self.constant(name).filter(|list| list.dtype() == Type::Int64 && list.elements() <= 64)?;
        Some(list.numbers().map(|number| number.integer() as i64).collect())
    }

    /// A constant of one element, which adds no axis to `beside`.
    pub fn number(&self, name: &'a str, beside: &str) -> Option<f64> {
        self.attempt(|| {
            let constant = self.constant(self.before_casts(name, |_, to| to.is_float()))?;
            let fits = constant.elements() == 1 && constant.shape().len() <= self.rank(beside).unwrap_or(1);
            let mut rounded = Vec::new();
            Number::Real(fits.then(|| constant.get(0).real())?).write(self.dtype(name)?, &mut rounded);
            Some(Number::read(self.dtype(name)?, &rounded).real())
        })
    }

    /// A node's axes, from its attribute or from a constant input.
    pub fn axes(&self, node: &Node) -> Option<Vec<i64>> {
        let axes =
            attribute(node, "axes").map(|axes| axes.ints.clone()).or_else(|| self.integers(input(node, 1)?));
        axes.filter(|axes| !axes.is_empty())
    }

    /// The reduction of operator `op` that gives a value. Where the rank is known, its axes count from the front.
    pub fn reduction(&self, name: &'a str, op: &str) -> Option<Reduction<'a>> {
        self.op(name, op, |node| {
            let of = input(node, 0)?;
            let rank = self.rank(of).map(|rank| rank as i64);
            let all = node.input.len() == 1
                && attribute(node, "noop_with_empty_axes").is_none_or(|noop| noop.i != Some(1));
            let mut axes = self.axes(node).or_else(|| Some((0..rank.filter(|_| all)?).collect()))?;
            axes.iter_mut().filter(|axis| **axis < 0).for_each(|axis| {
                *axis = rank.map(|rank| *axis + rank).filter(|&front| front >= 0).unwrap_or(*axis)
            });
            axes.sort_unstable();
            Some(Reduction {
                of,
                axes,
                keep_dims: attribute(node, "keepdims").is_none_or(|keep| keep.i.unwrap_or(0) != 0),
            })
        })
    }
}
