//! A model, read and checked: every node is one that can be run, and every name has a source.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use vkreduce_api::{Result, Type};
use vkreduce_tensor::error::{OrInvalid, Within};
use vkreduce_tensor::{Array, Number, invalid, unsupported};

use crate::proto::{self, Message, Node};
use crate::{Known, Outline, Step, fuse, lower};
use vkreduce_tensor::files::{self, tensor_proto};

/// The newest opset whose operators are known here.
pub const NEWEST_OPSET: i64 = 29;

const MOST_NODES: usize = 1 << 20;

/// An input of a graph.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its name.
    pub name: String,
    /// Whether it has no initializer, and so must be given.
    pub required: bool,
    /// Its type, if the model states it.
    pub dtype: Option<Type>,
    /// With `None` for an extent that the model leaves open.
    pub shape: Option<Vec<Option<i64>>>,
}

impl Input {
    fn new(info: &proto::ValueInfo, required: bool) -> Result<Self> {
        let tensor = info.r#type.as_ref().and_then(|value| value.tensor_type.as_ref());
        let dtype =
            tensor.filter(|tensor| tensor.elem_type != 0).map(|tensor| tensor_proto::dtype(tensor.elem_type));
        let extents = |shape: &proto::Shape| {
            shape.dim.iter().map(|dim| dim.dim_value.filter(|&extent| extent >= 0)).collect()
        };
        Ok(Self {
            name: info.name.clone(),
            required,
            dtype: dtype.transpose().within(format!("the input `{}`", info.name))?,
            shape: tensor.and_then(|tensor| tensor.shape.as_ref()).map(extents),
        })
    }

    /// Refuses a value of another type or shape than the model declares.
    pub(crate) fn check(&self, array: &Array) -> Result<()> {
        let (name, given) = (&self.name, array.shape());
        if let Some(dtype) = self.dtype.filter(|&dtype| dtype != array.dtype()) {
            invalid!("the input `{name}` has type {}, but the model wants {dtype}", array.dtype());
        }
        if let Some(shape) = &self.shape
            && (shape.len() != given.len()
                || shape
                    .iter()
                    .zip(given)
                    .any(|(extent, given)| extent.is_some_and(|extent| extent != *given)))
        {
            let extents: Vec<_> =
                shape.iter().map(|extent| extent.map_or("?".into(), |extent| extent.to_string())).collect();
            invalid!("the input `{name}` has shape {given:?}, but the model wants [{}]", extents.join(", "));
        }
        Ok(())
    }
}

/// A graph of nodes that may be supported: that depends on how they fuse.
#[derive(Clone, Debug)]
pub struct Graph {
    /// In the model's order.
    pub inputs: Vec<Input>,
    /// Their names, in the model's order.
    pub outputs: Vec<String>,
    pub(crate) opset: i64,
    /// Initializers, and what Constant nodes give.
    pub(crate) constants: HashMap<String, Array>,
    pub(crate) nodes: Vec<Node>,
}

pub(crate) enum Work {
    Step(Box<Step>),
    /// The number of an Identity node.
    Copy(usize),
}

pub(crate) fn is_standard(domain: &str) -> bool {
    domain.is_empty() || domain == "ai.onnx"
}

/// How messages refer to a node.
pub(crate) fn label(node: &Node) -> String {
    let domain = if is_standard(&node.domain) { String::new() } else { format!("{}.", node.domain) };
    match (node.name.as_str(), node.output.first()) {
        ("", Some(output)) => format!("the {domain}{} node that gives `{output}`", node.op_type),
        (name, _) => format!("the {domain}{} node `{name}`", node.op_type),
    }
}

fn constant(node: &Node, folders: &[PathBuf]) -> Result<Array> {
    let [attribute] = &node.attribute[..] else { invalid!("it must have one attribute") };
    let integers = |shape, values: &[i64]| {
        Array::from_numbers(Type::Int64, shape, values.iter().map(|&value| Number::Integer(value.into())))
    };
    let reals = |shape, values: &[f32]| {
        Array::from_numbers(Type::Float32, shape, values.iter().map(|&value| Number::Real(value.into())))
    };
    match (attribute.name.as_str(), &attribute.t) {
        ("value", Some(tensor)) => tensor_proto::to_array(tensor, folders),
        ("value_int", _) => integers(Vec::new(), &[attribute.i.unwrap_or(0)]),
        ("value_ints", _) => integers(vec![attribute.ints.len() as i64], &attribute.ints),
        ("value_float", _) => reals(Vec::new(), &[attribute.f.unwrap_or(0.0)]),
        ("value_floats", _) => reals(vec![attribute.floats.len() as i64], &attribute.floats),
        (name, _) => invalid!("the attribute `{name}` is not supported"),
    }
}

/// Names the first of the nodes that cannot be run, and the operators of the others.
fn refuse<'a>(refused: impl Iterator<Item = &'a Node>) -> Result<()> {
    let refused: Vec<_> = refused.collect();
    let Some(first) = refused.first() else { return Ok(()) };
    let mut others: Vec<_> =
        refused.iter().map(|node| node.op_type.as_str()).filter(|&name| name != first.op_type).collect();
    others.sort_unstable();
    others.dedup();
    let others = if others.is_empty() { String::new() } else { format!(", nor {}", others.join(", ")) };
    unsupported!(
        "cannot run {}{others}: vkreduce has only reductions, softmax and normalisations, whole or spelled out",
        label(first)
    )
}

impl Graph {
    /// Reads a `.onnx` file.
    pub fn load(path: &Path) -> Result<Self> {
        let read = || {
            let model = proto::Model::decode(files::contents(path)?);
            Self::new(model.or_invalid("the ONNX model is broken or cut off")?, &files::data_folders(path))
        };
        read().within(path.display())
    }

    /// Checks a model. External data is looked for in `folders`.
    pub fn new(model: proto::Model, folders: &[PathBuf]) -> Result<Self> {
        let Some(graph) = model.graph else { invalid!("this is not an ONNX model: it has no graph") };
        let may_run = |op: &str| {
            ["Constant", "Identity"].contains(&op)
                || fuse::PARTS.contains(&op)
                || lower::operator_of(op).is_some()
        };
        refuse(graph.node.iter().filter(|node| !is_standard(&node.domain) || !may_run(&node.op_type)))?;
        if graph.node.len() > MOST_NODES {
            unsupported!("the model has {} nodes: the most is {MOST_NODES}", graph.node.len());
        }
        let opset =
            match model.opset_import.iter().find(|set| is_standard(&set.domain)).map(|set| set.version) {
                Some(opset @ 1..=NEWEST_OPSET) => opset,
                Some(opset) => unsupported!("the model has opset {opset}: use 1 to {NEWEST_OPSET}"),
                None => invalid!("the model does not state its opset; is it cut off?"),
            };
        let mut constants = HashMap::new();
        for tensor in &graph.initializer {
            let array = tensor_proto::to_array(tensor, folders)
                .within(format!("the initializer `{}`", tensor.name))?;
            constants.insert(tensor.name.clone(), array);
        }
        let inputs = graph
            .input
            .iter()
            .map(|info| Input::new(info, !constants.contains_key(&info.name)))
            .collect::<Result<Vec<_>>>()?;

        let mut known: HashSet<String> =
            constants.keys().chain(inputs.iter().map(|input| &input.name)).cloned().collect();
        let mut nodes = Vec::new();
        for node in graph.node {
            if let Some(name) = node.input.iter().find(|name| !name.is_empty() && !known.contains(*name)) {
                invalid!("{} needs `{name}`, which nothing before it gives", label(&node));
            }
            if let Some(name) =
                node.output.iter().find(|name| !name.is_empty() && !known.insert((*name).clone()))
            {
                invalid!("{} gives `{name}`, which is there already", label(&node));
            }
            match (node.op_type.as_str(), node.output.first()) {
                (_, None) => invalid!("{} has no output", label(&node)),
                ("Constant", Some(name)) => {
                    drop(constants.insert(name.clone(), constant(&node, folders).within(label(&node))?))
                }
                _ => nodes.push(node),
            }
        }
        let outputs: Vec<String> = graph.output.into_iter().map(|info| info.name).collect();
        if let Some(name) = outputs.iter().find(|name| !known.contains(*name)) {
            invalid!("nothing gives the output `{name}`");
        }
        Ok(Self { inputs, outputs, opset, constants, nodes })
    }

    /// Whether every node can be run, going by the declared inputs.
    pub fn runs_whole(&self) -> bool {
        self.schedule(&HashMap::new()).is_ok()
    }

    /// What to run for these inputs, in order.
    pub(crate) fn schedule(&self, given: &HashMap<String, Array>) -> Result<Vec<Work>> {
        let declared = self.inputs.iter().map(|input| {
            (&input.name, Known { dtype: input.dtype, shape: input.shape.clone(), constant: None })
        });
        // Every value is at hand by now, so an input that holds axes or an epsilon is as good as a constant.
        let at_hand = self.constants.iter().chain(given).map(|(name, array)| (name, Known::of(array, true)));
        let values = declared.chain(at_hand).map(|(name, known)| (name.clone(), known)).collect();
        let outline = Outline {
            nodes: self.nodes.clone(),
            opset: self.opset,
            values,
            outputs: self.outputs.iter().cloned().collect(),
        };
        let mut places: Vec<_> = (0..self.nodes.len()).map(|index| Some(Work::Copy(index))).collect();
        for step in outline.steps() {
            step.nodes.iter().for_each(|&index| places[index] = None);
            // A sum that comes out too is needed as early as it was, and nothing else that the step reads is later.
            let early = step.names.iter().any(|(slot, _)| *slot == vkreduce_api::Slot::Sum);
            let place = if early { step.nodes.last() } else { step.nodes.iter().max() }.copied().unwrap_or(0);
            places[place] = Some(Work::Step(Box::new(step)));
        }
        let left = places
            .iter()
            .flatten()
            .filter_map(|place| if let Work::Copy(index) = place { Some(&self.nodes[*index]) } else { None });
        refuse(left.filter(|node| node.op_type != "Identity"))?;
        Ok(places.into_iter().flatten().collect())
    }
}
