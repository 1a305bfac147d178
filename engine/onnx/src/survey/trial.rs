//! Tries to build every node of a graph, with stand-ins for the shapes and the values that are not known yet.

use std::collections::HashMap;

use vkreduce_api::{Result, Status, Type};
use vkreduce_graph::{Constant, Graph, Origin, Target, Tensor};
use vkreduce_tensor::files::tensor_proto::External;
use vkreduce_tensor::invalid;

use super::declared::Declared;
use super::extents::likely_shapes;
use crate::build::build;
use crate::call::MOST_SHAPING_ELEMENTS;
use crate::model::{Known, MOST_FOLDED, Model, Node, ValueNumber};
use crate::operators::Need;
use crate::read::{Outline, read};
use crate::trace::Tracer;
use crate::{needs, proto};

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Built,
    /// Only the stand-ins were in its way, if anything was: its types and attributes are fine.
    Plausible,
    Refused,
}

pub struct Trial {
    pub model: Model,
    /// For each node.
    pub verdicts: Vec<Verdict>,
    /// For each value.
    pub dtypes: Vec<Option<Type>>,
    pub producers: Vec<Option<Origin>>,
    pub readers: Vec<Vec<Origin>>,
}

struct Prober<'a> {
    tracer: Tracer<'a>,
    declared: Vec<Declared>,
    likely_shapes: Vec<Vec<u64>>,
    /// For each value, whether its tensor has its true shape.
    is_exact: Vec<bool>,
    has_float64: bool,
}

impl Prober<'_> {
    fn stand_in(&mut self, value: ValueNumber) {
        let Declared { dtype, shape } = &self.declared[value];
        self.is_exact[value] = shape.as_ref().is_some_and(|shape| !shape.contains(&None));
        let shape = &self.likely_shapes[value];
        self.tracer.tensors[value] = dtype.and_then(|dtype| self.tracer.builder.input(0, dtype, shape).ok());
    }

    /// An input, and whether it is the true one. Values that the host will only have later are ones.
    fn input(&mut self, value: ValueNumber, need: Need) -> Result<(Tensor, bool)> {
        let (tensor, builder) = (self.tracer.tensor(value)?, &mut self.tracer.builder);
        if need != Need::ElementsOnHost || builder.known(&tensor, MOST_SHAPING_ELEMENTS)?.is_some() {
            return Ok((tensor, self.is_exact[value]));
        }
        let one = builder.scalar(tensor.dtype, 1.0)?;
        let shape = if self.declared[value].shape.is_some() { tensor.shape() } else { &[1] };
        Ok((builder.broadcast(&one, shape)?, false))
    }

    fn try_node(&mut self, node: &Node) -> Verdict {
        let is_usable = |&value: &ValueNumber| {
            self.declared[value].dtype.is_some_and(|dtype| self.has_float64 || dtype != Type::Float64)
        };
        let (Ok(operator), true) =
            (&node.operator, node.inputs.iter().chain(&node.outputs).flatten().all(is_usable))
        else {
            return Verdict::Refused;
        };
        let (mut inputs, mut is_exact) = (Vec::new(), true);
        for (number, value) in node.inputs.iter().enumerate() {
            let Ok(input) = value.map(|value| self.input(value, operator.need_of(number))).transpose() else {
                return Verdict::Refused;
            };
            is_exact &= input.as_ref().is_none_or(|&(_, is_true)| is_true);
            inputs.push(input.map(|(tensor, _)| tensor));
        }
        // The host runs such a node in less time than it takes to plan it for a new length.
        let has_an_open_shape = node.input(0).is_some_and(|value| !self.is_exact[value]);
        if operator.is_written_out && has_an_open_shape {
            return Verdict::Refused;
        }
        // The answer to a question may depend on data.
        let answer = operator.question.and_then(|_| self.tracer.builder.scalar(Type::Int64, 1.0).ok());
        is_exact &= answer.is_none();
        let outputs = match build(&mut self.tracer.builder, node, inputs, answer) {
            Ok(outputs) => outputs,
            Err(error) if is_exact || error.status == Status::Unsupported => return Verdict::Refused,
            Err(_) => return Verdict::Plausible,
        };
        for (value, tensor) in
            node.outputs.iter().zip(outputs).filter_map(|(value, tensor)| Some(((*value)?, tensor)))
        {
            if self.declared[value].dtype != Some(tensor.dtype) {
                return Verdict::Refused;
            }
            (self.tracer.tensors[value], self.is_exact[value]) = (Some(tensor), is_exact);
        }
        Verdict::Built
    }
}

/// The model with its small constants, and what is declared of each of its values.
fn numbered(proto: &proto::Model, by_name: &HashMap<String, Declared>) -> Result<(Model, Vec<Declared>)> {
    let Outline { mut model, constants } = read(proto)?;
    let (mut declared, of) = (vec![Declared::default(); constants.len()], |name: &String| {
        by_name.get(name).cloned().unwrap_or_default()
    });
    for (node, named) in model.nodes.iter().zip(proto.graph.iter().flat_map(|graph| &graph.node)) {
        for (value, name) in
            node.inputs.iter().zip(&named.input).chain(node.outputs.iter().zip(&named.output))
        {
            value.iter().for_each(|&value| declared[value] = of(name));
        }
    }
    for constant in &constants {
        let array = constant
            .as_ref()
            .map(|(_, stored)| stored.read(&mut |_: &External| invalid!("a small constant is external")));
        model.known.push(array.transpose()?.map(|array| {
            Known::dense(&array, Constant { array: Some(array.clone()), weight_offset: None, varies: false })
        }));
    }
    Ok((model, declared))
}

impl Trial {
    /// With the graph of the nodes that were built. Its outputs are the values that anything else reads.
    pub fn run(
        proto: &proto::Model,
        by_name: &HashMap<String, Declared>,
        has_float64: bool,
    ) -> Result<(Self, Graph)> {
        let (mut model, declared) = numbered(proto, by_name)?;
        let (values, dtypes) = (declared.len(), declared.iter().map(|one| one.dtype).collect());
        let (mut producers, mut readers) = (vec![None; values], vec![Vec::new(); values]);
        for (number, node) in model.nodes.iter().enumerate() {
            node.inputs.iter().flatten().for_each(|&value| readers[value].push(number));
            node.outputs.iter().flatten().for_each(|&value| producers[value] = Some(number));
        }
        // The host keeps a node that nothing depends on, and so it needs what such a node reads.
        let (all_outputs, true_outputs) =
            (model.nodes.iter().flat_map(|node| &node.inputs).flatten().copied(), model.body.outputs.len());
        model.body.outputs.extend(all_outputs);
        needs::find(&mut model, values);
        model.body.outputs.truncate(true_outputs);

        let mut prober = Prober {
            tracer: Tracer::new(&model, Target::CPU)?,
            likely_shapes: likely_shapes(&model, &declared),
            declared,
            is_exact: vec![true; values],
            has_float64,
        };
        prober.tracer.builder.most_folded = MOST_FOLDED;
        model.inputs.iter().for_each(|input| prober.stand_in(input.value));
        let mut verdicts = Vec::new();
        for (number, node) in model.nodes.iter().enumerate() {
            prober.tracer.builder.origin = number;
            verdicts.push(prober.try_node(node));
            if verdicts[number] != Verdict::Built {
                node.outputs.iter().flatten().for_each(|&value| prober.stand_in(value));
            }
        }
        let is_opaque = |&number: &Origin| {
            verdicts[number] != Verdict::Built || model.nodes[number].outputs.iter().all(Option::is_none)
        };
        let leaving = (0..values)
            .filter(|&value| readers[value].iter().any(is_opaque))
            .chain(model.body.outputs.iter().copied());
        let leaving: Vec<_> = leaving
            .filter_map(|value| Some((prober.tracer.tensors[value].clone()?, model.nodes.len())))
            .collect();
        let graph = prober.tracer.builder.finish(&leaving)?;
        Ok((Self { model, verdicts, dtypes, producers, readers }, graph))
    }
}
