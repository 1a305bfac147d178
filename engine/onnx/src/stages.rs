//! Traces a model whose shapes depend on data. A *stage* is all that can be built with what the host knows so far. It runs, the
//! few values that the other nodes wait for are read back, and the next stage is traced with those.

use std::collections::BTreeSet;

use vkreduce_api::Result;
use vkreduce_graph::{Graph, Origin, Target, Tensor};
use vkreduce_tensor::error::Within;
use vkreduce_tensor::unsupported;

use crate::build::question;
use crate::call::{MOST_LISTED, MOST_SHAPING_ELEMENTS};
use crate::model::{Given, Model, ValueNumber};
use crate::operators::Need;
use crate::trace::Tracer;

/// Where a run stands before a stage, which is all that the stage's graph depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Progress {
    /// The graph's: those of the model, and then what earlier stages have handed over.
    pub inputs: Vec<Option<Given>>,
    /// The value that each of those is.
    values: Vec<ValueNumber>,
    /// For each node.
    is_done: Vec<bool>,
}

/// Where something comes from that a stage hands over.
#[derive(Clone, Copy)]
pub enum Source {
    /// It is this input of the stage, as it was.
    Input(usize),
    /// It is this output, and stays on the device.
    Output(usize),
    /// It is this output, and the next stage needs its values.
    ReadBack(usize),
}

/// What a stage leaves for the next.
pub struct Handover {
    /// But for the values that are read back.
    pub progress: Progress,
    /// For each of its inputs, unless the host has worked that out itself.
    pub sources: Vec<Option<Source>>,
}

struct Stager<'a> {
    tracer: Tracer<'a>,
    is_done: Vec<bool>,
    /// For each value, whether its node is left for a later stage.
    is_late: Vec<bool>,
    /// The values that nodes wait to have on the host.
    wanted: BTreeSet<ValueNumber>,
}

impl Stager<'_> {
    /// Whether a value is on the host. If not, it will be read back.
    fn has_on_host(&mut self, value: ValueNumber, tensor: &Tensor) -> Result<bool> {
        if tensor.elements() > MOST_LISTED {
            unsupported!("its shape depends on {} elements: the most is {MOST_LISTED}", tensor.elements());
        }
        let is_known = self.tracer.builder.known(tensor, MOST_LISTED)?.is_some();
        self.wanted.extend((!is_known).then_some(value));
        Ok(is_known)
    }

    /// Builds a node if it can, and says whether it has.
    fn try_node(&mut self, number: Origin) -> Result<bool> {
        let node = &self.tracer.model.nodes[number];
        if node.inputs.iter().flatten().any(|&value| self.is_late[value]) {
            return Ok(false);
        }
        let (operator, inputs, mut has_all) = (node.operator.clone()?, self.tracer.begin(number)?, true);
        for place in (0..inputs.len()).filter(|&place| operator.need_of(place) == Need::ElementsOnHost) {
            if let (Some(value), Some(tensor)) = (node.inputs[place], &inputs[place]) {
                has_all &= self.has_on_host(value, tensor)?;
            }
        }
        let answer = self.tracer.answer_of(number);
        if self.tracer.tensors[answer].is_none()
            && let Some(tensor) = question(&mut self.tracer.builder, node, &inputs)?
        {
            has_all &= self.has_on_host(answer, &tensor)?;
            self.tracer.tensors[answer] = Some(tensor);
        }
        if !has_all {
            return Ok(false);
        }
        let Some(branch) = self.tracer.branch_of(node, &inputs)? else {
            return self.tracer.add_node(number).map(|()| true);
        };
        self.try_nodes(&branch.nodes)?;
        if branch.outputs.iter().any(|&value| self.is_late[value]) {
            return Ok(false);
        }
        self.tracer.leave(branch, node).map(|()| true)
    }

    fn try_nodes(&mut self, nodes: &[Origin]) -> Result<()> {
        for &number in nodes {
            let node = &self.tracer.model.nodes[number];
            self.is_done[number] = self.is_done[number] || self.try_node(number).within(&node.label)?;
            node.outputs.iter().flatten().for_each(|&value| self.is_late[value] = !self.is_done[number]);
        }
        Ok(())
    }

    /// What has been computed, and is still to be read.
    fn live_values(&self) -> BTreeSet<ValueNumber> {
        let (model, mut reads) = (self.tracer.model, self.tracer.model.body.outputs.clone());
        model
            .body
            .nodes
            .iter()
            .filter(|&&number| !self.is_done[number])
            .for_each(|&number| model.reads_of(number, &mut reads));
        reads.extend(
            (0..model.nodes.len())
                .filter(|&number| !self.is_done[number])
                .map(|number| self.tracer.answer_of(number)),
        );
        let is_a_constant = |value: ValueNumber| model.known.get(value).is_some_and(Option::is_some);
        reads
            .into_iter()
            .filter(|&value| self.tracer.tensors[value].is_some() && !is_a_constant(value))
            .chain(self.wanted.iter().copied())
            .collect()
    }

    fn hand_over(mut self, before: &Progress) -> Result<(Graph, Handover)> {
        let (model, mut outputs) = (self.tracer.model, Vec::new());
        let ports = model.inputs.len();
        let (mut inputs, mut values) = (before.inputs[..ports].to_vec(), before.values[..ports].to_vec());
        let mut sources = Vec::from_iter((0..ports).map(|number| Some(Source::Input(number))));
        for value in self.live_values() {
            let (Some(tensor), input) =
                (self.tracer.tensors[value].clone(), before.values.iter().rposition(|&own| own == value))
            else {
                continue;
            };
            let mut given = Given::form_of(&tensor);
            let source = match (self.wanted.contains(&value), input) {
                (true, _) => Some(Source::ReadBack(outputs.len())),
                (false, Some(number)) if number < ports => continue,
                (false, Some(number)) => {
                    given.values = before.inputs[number].as_ref().and_then(|own| own.values.clone());
                    Some(Source::Input(number))
                }
                (false, None) => {
                    given.values = self
                        .tracer
                        .builder
                        .known(&tensor, MOST_SHAPING_ELEMENTS)?
                        .map(|array| array.bytes().to_vec());
                    given.values.is_none().then_some(Source::Output(outputs.len()))
                }
            };
            if let Some(Source::ReadBack(_) | Source::Output(_)) = source {
                outputs.push((tensor.clone(), self.tracer.builder.origin_of(&tensor)));
            }
            inputs.push(Some(given));
            values.push(value);
            sources.push(source);
        }
        Ok((
            self.tracer.builder.finish(&outputs)?,
            Handover { progress: Progress { inputs, values, is_done: self.is_done }, sources },
        ))
    }
}

impl Model {
    /// Where a run stands before its first stage, for inputs that the model has accepted.
    pub fn no_progress(&self, inputs: Vec<Option<Given>>) -> Progress {
        Progress {
            inputs,
            values: self.inputs.iter().map(|port| port.value).collect(),
            is_done: vec![false; self.nodes.len()],
        }
    }

    /// The graph of the next stage. The last has the model's outputs, and hands nothing over.
    pub fn trace_stage(&self, progress: &Progress, target: Target) -> Result<(Graph, Option<Handover>)> {
        let mut tracer = Tracer::new(self, target)?;
        for (number, (&value, given)) in progress.values.iter().zip(&progress.inputs).enumerate() {
            given.iter().try_for_each(|given| tracer.add_input(number, value, given))?;
        }
        let mut stager = Stager {
            tracer,
            is_done: progress.is_done.clone(),
            is_late: vec![false; self.known.len()],
            wanted: BTreeSet::new(),
        };
        stager.try_nodes(&self.body.nodes)?;
        if !stager.wanted.is_empty() {
            return stager.hand_over(progress).map(|(graph, handover)| (graph, Some(handover)));
        }
        let outputs =
            (0..self.outputs.len()).map(|number| stager.tracer.output(number)).collect::<Result<Vec<_>>>()?;
        Ok((stager.tracer.builder.finish(&outputs)?, None))
    }
}
