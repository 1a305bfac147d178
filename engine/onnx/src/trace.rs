//! Builds a model's graph for one set of inputs.

use vkreduce_api::abi::VKR_MAX_RANK;
use vkreduce_api::{Result, Type};
use vkreduce_graph::{Builder, Graph, Origin, Target, Tensor};
use vkreduce_tensor::error::Within;
use vkreduce_tensor::{Array, invalid, unsupported};

use crate::build::build;
use crate::call::values_on_host;
use crate::images::Images;
use crate::model::{Body, Given, Known, MOST_FOLDED, MOST_FOLDED_FOR_SHAPES, Model, Node, Port, ValueNumber};

pub(crate) struct Tracer<'a> {
    pub model: &'a Model,
    pub builder: Builder,
    /// For each value, and then for the answer to each node's question.
    pub tensors: Vec<Option<Tensor>>,
}

impl<'a> Tracer<'a> {
    pub fn new(model: &'a Model, target: Target) -> Result<Self> {
        Ok(Self {
            model,
            builder: Builder::new(target)?,
            tensors: vec![None; model.known.len() + model.nodes.len()],
        })
    }

    pub fn tensor(&mut self, value: ValueNumber) -> Result<Tensor> {
        match (&mut self.tensors[value], &self.model.known[value]) {
            (Some(tensor), _) => Ok(tensor.clone()),
            (empty, Some(Known { dtype, elements, view, constant })) => {
                let stored = self.builder.constant(*dtype, &[*elements], constant.clone())?;
                Builder::check_shape(&view.shape)?;
                Ok(empty.insert(self.builder.view(&stored, view.clone())?).clone())
            }
            (None, None) => invalid!("it reads a value that only another branch gives"),
        }
    }

    /// Makes a value the graph's input with some number, or a constant if its elements are given.
    pub fn add_input(
        &mut self,
        number: usize,
        value: ValueNumber,
        Given { dtype, shape, values }: &Given,
    ) -> Result<()> {
        self.tensors[value] = Some(match values {
            Some(values) => {
                let array =
                    Array::new(*dtype, shape.iter().map(|&extent| extent as i64).collect(), values.clone())?;
                self.builder.varying_array(array)?
            }
            None => self.builder.input(number, *dtype, shape)?,
        });
        Ok(())
    }

    /// The model's output with this number, with its origin.
    pub fn output(&mut self, number: usize) -> Result<(Tensor, Origin)> {
        let Port { name, dtype, value, .. } = &self.model.outputs[number];
        let tensor = self.tensor(*value)?;
        if let Some(declared) = dtype.filter(|&declared| declared != tensor.dtype) {
            invalid!("the output `{name}` is declared as {declared}, but its node gives {}", tensor.dtype);
        }
        if tensor.rank() > VKR_MAX_RANK {
            unsupported!("the output `{name}` has rank {}: the most is {VKR_MAX_RANK}", tensor.rank());
        }
        Ok((tensor, self.model.nodes.len() + number))
    }

    /// Where the answer to a node's question is among the tensors.
    pub fn answer_of(&self, node: Origin) -> ValueNumber {
        self.model.known.len() + node
    }

    /// Makes a node the one that is being built, and gives its inputs.
    pub fn begin(&mut self, number: Origin) -> Result<Vec<Option<Tensor>>> {
        let node = &self.model.nodes[number];
        self.builder.origin = number;
        self.builder.most_folded = if node.decides_shapes { MOST_FOLDED_FOR_SHAPES } else { MOST_FOLDED };
        self.builder.must_fold = node.decides_shapes;
        node.inputs.iter().map(|input| input.map(|value| self.tensor(value)).transpose()).collect()
    }

    /// The branch that a node takes, if it is an `If`.
    pub fn branch_of(&mut self, node: &'a Node, inputs: &[Option<Tensor>]) -> Result<Option<&'a Body>> {
        let [then, otherwise] = &node.branches[..] else { return Ok(None) };
        let condition = inputs
            .first()
            .and_then(Option::as_ref)
            .filter(|one| one.dtype == Type::Bool && one.elements() == 1);
        let Some(condition) = condition else { invalid!("its condition must be one bool") };
        let holds = values_on_host(&mut self.builder, condition, "condition")?.get(0).integer() != 0;
        Ok(Some(if holds { then } else { otherwise }))
    }

    /// Makes the outputs of a branch that has been built those of its `If`.
    pub fn leave(&mut self, branch: &Body, node: &Node) -> Result<()> {
        for (&inner, outer) in
            branch.outputs.iter().zip(&node.outputs).filter_map(|(inner, outer)| Some((inner, (*outer)?)))
        {
            self.tensors[outer] = Some(self.tensor(inner)?);
        }
        Ok(())
    }

    pub fn add_node(&mut self, number: Origin) -> Result<()> {
        let (node, inputs) = (&self.model.nodes[number], self.begin(number)?);
        if let Some(branch) = self.branch_of(node, &inputs)? {
            self.add_nodes(&branch.nodes)?;
            return self.leave(branch, node);
        }
        let answer = self.tensors[self.answer_of(number)].clone();
        for (output, tensor) in node.outputs.iter().zip(build(&mut self.builder, node, inputs, answer)?) {
            output.iter().for_each(|&value| self.tensors[value] = Some(tensor.clone()));
        }
        Ok(())
    }

    pub fn add_nodes(&mut self, nodes: &[Origin]) -> Result<()> {
        nodes.iter().try_for_each(|&number| self.add_node(number).within(&self.model.nodes[number].label))
    }
}

impl Model {
    /// Refuses inputs that the model cannot take, and drops the values of those that need none. `inputs` has an entry for each
    /// of the model's. One that has a default may be `None`.
    pub fn accept(&self, inputs: &mut [Option<Given>]) -> Result<()> {
        for (port, given) in self.inputs.iter().zip(inputs) {
            let name = &port.name;
            match given {
                Some(given) => {
                    port.check(given.dtype, &given.shape)?;
                    Builder::check_shape(&given.shape).within(format_args!("the input `{name}`"))?;
                    match (given.must_have_values(port), &given.values) {
                        (true, None) => invalid!(
                            "the input `{name}` decides shapes, so its values are needed to prepare the model"
                        ),
                        (true, Some(_)) => {}
                        (false, _) => given.values = None,
                    }
                }
                None if port.has_default => {}
                None => {
                    let names: Vec<_> = self.inputs.iter().map(|input| input.name.as_str()).collect();
                    invalid!("the input `{name}` is missing: the model's inputs are {}", names.join(", "));
                }
            }
        }
        Ok(())
    }

    /// The graph of the whole model, for inputs that it has accepted, with the form that the model gives each output.
    pub fn trace(
        &self,
        inputs: &[Option<Given>],
        images: &Images,
        target: Target,
    ) -> Result<(Graph, Vec<Given>)> {
        let mut tracer = Tracer::new(self, target)?;
        for (number, (port, given)) in self.inputs.iter().zip(inputs).enumerate() {
            let added = match (given, images.get(&number)) {
                (Some(given), Some(image)) => image
                    .read(&mut tracer.builder, number, given)
                    .map(|x| tracer.tensors[port.value] = Some(x)),
                (Some(given), None) => tracer.add_input(number, port.value, given),
                (None, Some(_)) => {
                    invalid!("the input `{}` is an image, and needs a view for its shape", port.name)
                }
                (None, None) => Ok(()),
            };
            added.within(format!("the input `{}`", port.name))?;
        }
        tracer.add_nodes(&self.body.nodes)?;
        let mut outputs =
            (0..self.outputs.len()).map(|number| tracer.output(number)).collect::<Result<Vec<_>>>()?;
        let (forms, mut stored) =
            (outputs.iter().map(|(tensor, _)| Given::form_of(tensor)).collect(), Vec::new());
        for (&port, image) in images.range(inputs.len()..) {
            let (tensor, origin) = &mut outputs[port - inputs.len()];
            (tracer.builder.origin, tracer.builder.most_folded) = (*origin, 0);
            let (texels, format, texel) =
                image.written(&mut tracer.builder, tensor).within(self.label(*origin))?;
            *tensor = texels;
            stored.push((port - inputs.len(), format, texel, *origin));
        }
        let mut graph = tracer.builder.finish(&outputs)?;
        for (output, format, texel, origin) in stored {
            graph.store_as_image(output, format, texel).within(self.label(origin))?;
        }
        Ok((graph, forms))
    }
}
