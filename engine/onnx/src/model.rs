//! A model whose values have numbers, and whose shapes are still open.

use vkreduce_api::{Result, Type};
use vkreduce_graph::{Constant, Origin, Strided, Tensor};
use vkreduce_tensor::{Array, invalid};

use crate::call::MOST_SHAPING_ELEMENTS;
use crate::operators::Operator;
use crate::proto::Attribute;

/// The most elements of a result that is folded just because its inputs are known. A larger one is as well made on the
/// device, where it usually fuses with what reads it.
pub(crate) const MOST_FOLDED: u64 = 1 << 10;

/// The same for a result that a shape depends on.
pub(crate) const MOST_FOLDED_FOR_SHAPES: u64 = 1 << 20;

pub(crate) type ValueNumber = usize;

/// An input or an output.
#[derive(Clone, Debug)]
pub struct Port {
    /// Its name.
    pub name: String,
    /// Its type, if the model states it.
    pub dtype: Option<Type>,
    /// With `None` for an extent that the model leaves open.
    pub shape: Option<Vec<Option<u64>>>,
    /// Whether it is an input with an initializer, which need not be given.
    pub has_default: bool,
    /// Whether it is an input whose values decide shapes.
    pub decides_shapes: bool,
    pub(crate) value: ValueNumber,
}

impl Port {
    /// Refuses an input of another type or shape than the model declares.
    pub(crate) fn check(&self, dtype: Type, given: &[u64]) -> Result<()> {
        let name = &self.name;
        if let Some(wanted) = self.dtype.filter(|&wanted| wanted != dtype) {
            invalid!("the input `{name}` has type {dtype}, but the model wants {wanted}");
        }
        let fits = |shape: &[Option<u64>]| {
            shape.len() == given.len()
                && shape.iter().zip(given).all(|(extent, given)| extent.is_none_or(|extent| extent == *given))
        };
        if let Some(shape) = self.shape.as_ref().filter(|shape| !fits(shape)) {
            let extents: Vec<_> =
                shape.iter().map(|extent| extent.map_or("?".into(), |extent| extent.to_string())).collect();
            invalid!("the input `{name}` has shape {given:?}, but the model wants [{}]", extents.join(", "));
        }
        Ok(())
    }
}

/// What a host says of an input.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Given {
    /// Its type.
    pub dtype: Type,
    /// Its extents.
    pub shape: Vec<u64>,
    /// Its bytes, if they are part of the graph.
    pub values: Option<Vec<u8>>,
}

impl Given {
    /// A tensor's type and shape.
    pub fn form_of(tensor: &Tensor) -> Self {
        Self { dtype: tensor.dtype, shape: tensor.shape().to_vec(), values: None }
    }

    /// Whether its values are part of the graph, so that it needs no memory.
    pub fn must_have_values(&self, port: &Port) -> bool {
        let elements = self.shape.iter().try_fold(1u64, |product, &extent| product.checked_mul(extent));
        port.decides_shapes && elements.is_some_and(|elements| elements <= MOST_SHAPING_ELEMENTS)
    }
}

/// The model's own graph, or a branch of an `If`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    /// In an order that they can run in.
    pub nodes: Vec<Origin>,
    pub outputs: Vec<ValueNumber>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// How messages refer to it.
    pub label: String,
    /// With its domain, unless that is the standard one.
    pub op_type: String,
    /// Or why it cannot be run.
    pub operator: std::result::Result<&'static Operator, vkreduce_api::Error>,
    pub opset: i64,
    /// `None` for what is left out and, among the outputs, for what nothing uses.
    pub inputs: Vec<Option<ValueNumber>>,
    pub outputs: Vec<Option<ValueNumber>>,
    pub attributes: Vec<Attribute>,
    /// For an `If`: then and else.
    pub branches: Vec<Body>,
    /// Whether a shape depends on its results.
    pub decides_shapes: bool,
}

impl Node {
    pub fn input(&self, number: usize) -> Option<ValueNumber> {
        self.inputs.get(number).copied().flatten()
    }
}

/// A value that is known when the model is loaded.
#[derive(Clone, Debug)]
pub(crate) struct Known {
    pub dtype: Type,
    /// How many the constant has.
    pub elements: u64,
    /// Where the value's are among those.
    pub view: Strided,
    pub constant: Constant,
}

impl Known {
    /// One whose elements are in their own order.
    pub fn dense(array: &Array, constant: Constant) -> Self {
        let shape: Vec<_> = array.shape().iter().map(|&extent| extent as u64).collect();
        Self {
            dtype: array.dtype(),
            elements: array.elements() as u64,
            view: Strided::dense(&shape),
            constant,
        }
    }
}

/// A model that has been loaded.
#[derive(Debug, Default)]
pub struct Model {
    /// In the model's order.
    pub inputs: Vec<Port>,
    /// In the model's order.
    pub outputs: Vec<Port>,
    /// Those of every body. A branch's come before their `If`.
    pub(crate) nodes: Vec<Node>,
    pub(crate) body: Body,
    /// For each value. An input's is its default.
    pub(crate) known: Vec<Option<Known>>,
}

impl Model {
    /// Takes nodes out of their bodies. They keep their numbers.
    pub(crate) fn drop_nodes(&mut self, is_dropped: &[bool]) {
        let bodies = self.nodes.iter_mut().flat_map(|node| &mut node.branches).chain([&mut self.body]);
        bodies.for_each(|body| body.nodes.retain(|&number| !is_dropped[number]));
    }

    /// How messages refer to what a graph's value was built for. After the nodes come the outputs.
    pub fn label(&self, origin: Origin) -> String {
        match self.nodes.get(origin) {
            Some(node) => node.label.clone(),
            None => format!("the output `{}`", self.outputs[origin - self.nodes.len()].name),
        }
    }
}
