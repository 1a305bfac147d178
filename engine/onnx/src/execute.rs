//! Runs a graph on a context. Tensors stay on the device between nodes, and the nodes go in one submission.

use std::collections::HashMap;

use vkreduce_api::{Binding, Buffer, Context, Operation, Result, Slot, Type, View};
use vkreduce_tensor::error::Within;
use vkreduce_tensor::{Array, invalid};

use crate::graph::Work;
use crate::{Graph, Lowered, Step};

/// Work is submitted early once it holds this much memory, so that a long graph's dead tensors are freed.
const PENDING_BYTES: u64 = 256 << 20;

/// A tensor of the graph: on the host, on the device, or on both.
#[derive(Clone)]
struct Value {
    dtype: Type,
    shape: Vec<i64>,
    host: Option<Array>,
    device: Option<Buffer>,
}

struct Run<'a> {
    context: &'a Context,
    values: HashMap<&'a str, Value>,
    pending: Vec<Binding>,
    pending_bytes: u64,
}

/// Gives the graph's outputs, in its order, for inputs given by name.
pub fn execute(context: &Context, graph: &Graph, inputs: &HashMap<String, Array>) -> Result<Vec<Array>> {
    let names = || graph.inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ");
    if let Some(name) = inputs.keys().find(|&name| graph.inputs.iter().all(|input| input.name != *name)) {
        invalid!("the model has no input `{name}`: its inputs are {}", names());
    }
    for input in &graph.inputs {
        match inputs.get(&input.name) {
            Some(array) => input.check(array)?,
            None if input.required => {
                invalid!("the input `{}` is missing: the model's inputs are {}", input.name, names())
            }
            None => {}
        }
    }
    let schedule = graph.schedule(inputs)?;
    let on_host = |array: &Array| Value {
        dtype: array.dtype(),
        shape: array.shape().to_vec(),
        host: Some(array.clone()),
        device: None,
    };
    let values =
        graph.constants.iter().chain(inputs).map(|(name, array)| (name.as_str(), on_host(array))).collect();
    let mut run = Run { context, values, pending: Vec::new(), pending_bytes: 0 };

    let reads: Vec<Vec<&str>> = (schedule.iter())
        .map(|work| match work {
            Work::Step(step) => step.inputs().collect(),
            Work::Copy(index) => vec![graph.nodes[*index].input.first().map_or("", String::as_str)],
        })
        .collect();
    let uses =
        reads.iter().enumerate().flat_map(|(index, names)| names.iter().map(move |&name| (name, index)));
    let last_use: HashMap<&str, usize> =
        uses.chain(graph.outputs.iter().map(|name| (name.as_str(), usize::MAX))).collect();
    for (index, (work, reads)) in schedule.iter().zip(&reads).enumerate() {
        match work {
            Work::Step(step) => run.step(step).within(&step.label)?,
            Work::Copy(node) => {
                let value = run.value(reads[0])?.clone();
                run.values.insert(&graph.nodes[*node].output[0], value);
            }
        }
        for name in reads.iter().filter(|&name| last_use[name] == index) {
            run.values.remove(name);
        }
    }
    graph.outputs.iter().map(|name| run.on_host(name)).collect()
}

impl<'a> Run<'a> {
    fn step(&mut self, step: &'a Step) -> Result<()> {
        let axes = step.axes_input().map(|name| self.on_host(name)?.axes()).transpose()?;
        let lowered = step
            .lower(|name| self.values.get(name).map(|value| View::dense(value.dtype, &value.shape)), axes)?;
        lowered.into_iter().try_for_each(|lowered| self.operate(lowered))
    }

    fn operate(&mut self, lowered: Lowered<'a>) -> Result<()> {
        let operation = self.context.prepare(&lowered.descriptor)?;
        let mut buffers = Vec::new();
        for (slot, name) in lowered.names {
            buffers.push((
                slot,
                if slot.is_written() { self.create(name, &operation, slot)? } else { self.on_device(name)? },
            ));
        }
        self.pending
            .push(operation.bind(&buffers.iter().map(|(slot, buffer)| (*slot, buffer)).collect::<Vec<_>>())?);
        if self.pending_bytes > PENDING_BYTES { self.submit() } else { Ok(()) }
    }

    fn value(&mut self, name: &str) -> Result<&mut Value> {
        self.values
            .get_mut(name)
            .ok_or_else(|| vkreduce_api::Error::invalid(format!("there is no value `{name}`")))
    }

    fn create(&mut self, name: &'a str, operation: &Operation, slot: Slot) -> Result<Buffer> {
        let (dtype, shape) = (operation.dtype(slot)?, operation.shape(slot)?);
        let buffer = self.context.allocate(Array::bytes_for(dtype, &shape)? as u64)?;
        self.pending_bytes += buffer.bytes();
        self.values.insert(name, Value { dtype, shape, host: None, device: Some(buffer.clone()) });
        Ok(buffer)
    }

    fn on_device(&mut self, name: &str) -> Result<Buffer> {
        let context = self.context;
        match self.value(name)? {
            Value { device: Some(buffer), .. } => Ok(buffer.clone()),
            Value { host, device, .. } => {
                Ok(device.insert(context.upload(host.as_ref().map_or(&[], Array::bytes))?).clone())
            }
        }
    }

    fn on_host(&mut self, name: &str) -> Result<Array> {
        let value = self.value(name)?.clone();
        if let Some(array) = value.host {
            return Ok(array);
        }
        self.submit()?;
        Array::new(value.dtype, value.shape, self.on_device(name)?.download()?)
    }

    fn submit(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            self.context.run(&self.pending.iter().collect::<Vec<_>>())?;
        }
        self.pending.clear();
        self.pending_bytes = 0;
        Ok(())
    }
}
