//! Finds the operators in a graph: those that exporters spell out, with what can be fused around them, and then the
//! nodes that are operators by themselves.

mod matcher;
mod patterns;
mod surroundings;

use std::collections::{HashMap, HashSet};

use vkreduce_api::Type;
use vkreduce_tensor::Array;

use crate::lower;
use crate::proto::Node;
use crate::step::{Core, Step};
use matcher::Matcher;

/// The operators that can be part of a pattern, beside our own.
pub(crate) const PARTS: [&str; 18] = [
    "Abs",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Pow",
    "Sqrt",
    "Reciprocal",
    "Exp",
    "Log",
    "Cast",
    "Clip",
    "Max",
    "Where",
    "Not",
    "Expand",
    "Shape",
    "Unsqueeze",
];

/// What is known of a value before the graph runs.
#[derive(Clone, Debug, Default)]
pub struct Known {
    /// Its element type.
    pub dtype: Option<Type>,
    /// Its shape, with `None` for an open extent.
    pub shape: Option<Vec<Option<i64>>>,
    /// Its data, if it is a constant. Only those of a few elements are needed.
    pub constant: Option<Array>,
}

impl Known {
    /// Of a value that is at hand.
    pub fn of(array: &Array, constant: bool) -> Self {
        let shape = Some(array.shape().iter().copied().map(Some).collect());
        Self { dtype: Some(array.dtype()), shape, constant: constant.then(|| array.clone()) }
    }
}

/// A graph, as fusion needs it.
pub struct Outline {
    /// In an order that they can run in. Each has an output.
    pub nodes: Vec<Node>,
    /// That of the standard domain.
    pub opset: i64,
    /// What is known of its values.
    pub values: HashMap<String, Known>,
    /// The values that are used from outside.
    pub outputs: HashSet<String>,
}

impl Outline {
    /// Its operators. The nodes that none of them stands for are the caller's.
    pub fn steps(&self) -> Vec<Step> {
        let (mut matcher, mut steps) = (Matcher::new(self), Vec::new());
        for index in 0..self.nodes.len() {
            let fused = patterns::ALL.iter().find_map(|pattern| matcher.fuse(index, pattern));
            steps.extend(fused.inspect(|step| matcher.take(step)));
        }
        for index in 0..self.nodes.len() {
            let single = matcher.single(index);
            steps.extend(single.inspect(|step| matcher.take(step)));
        }
        steps
    }
}

impl Matcher<'_> {
    /// A node that is one of our operators, with what can be fused before it.
    fn single(&self, index: usize) -> Option<Step> {
        let node = self.free(index).filter(|node| lower::operator_of(&node.op_type).is_some())?;
        let input = node.input.first().map_or("", String::as_str);
        let mut step = Step::new(Core::Node(node.clone(), self.graph.opset), vec![index], node, input);
        self.absorb_casts(&mut step);
        self.absorb_before(&mut step, true);
        Some(step)
    }
}
