//! Runs a graph on a context. Tensors stay on the device between nodes, and the nodes go in one submission.

use std::collections::HashMap;

use vkreduce_api::{Binding, Buffer, Context, Operation, Slot, Type, View};

use crate::graph::label;
use crate::lower::{axes_input, lower};
use crate::proto::Node;
use crate::{Array, Graph, Result, Within, fail};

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
        fail!("the model has no input `{name}`: its inputs are {}", names());
    }
    for input in &graph.inputs {
        match inputs.get(&input.name) {
            Some(array) => input.check(array)?,
            None if input.required => {
                fail!("the input `{}` is missing: the model's inputs are {}", input.name, names())
            }
            None => {}
        }
    }
    let on_host = |array: &Array| Value {
        dtype: array.dtype(),
        shape: array.shape().to_vec(),
        host: Some(array.clone()),
        device: None,
    };
    let values =
        graph.constants.iter().chain(inputs).map(|(name, array)| (name.as_str(), on_host(array))).collect();
    let mut run = Run { context, values, pending: Vec::new(), pending_bytes: 0 };

    let uses = graph
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(index, node)| node.input.iter().map(move |name| (name, index)));
    let last_use: HashMap<&String, usize> =
        uses.chain(graph.outputs.iter().map(|name| (name, usize::MAX))).collect();
    for (index, node) in graph.nodes.iter().enumerate() {
        run.node(node, graph.opset).within(label(node))?;
        for name in node.input.iter().filter(|name| last_use[name] == index) {
            run.values.remove(name.as_str());
        }
    }
    graph.outputs.iter().map(|name| run.on_host(name)).collect()
}

impl<'a> Run<'a> {
    fn node(&mut self, node: &'a Node, opset: i64) -> Result<()> {
        if node.op_type == "Identity" {
            let value = self.value(node.input.first().map_or("", String::as_str))?.clone();
            self.values.insert(&node.output[0], value);
            return Ok(());
        }
        let axes = axes_input(node).map(|name| self.axes(name)).transpose()?;
        let lowered = lower(
            node,
            opset,
            |name| self.values.get(name).map(|value| View::dense(value.dtype, &value.shape)),
            axes,
        )?;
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
        self.values.get_mut(name).ok_or_else(|| crate::Error(format!("there is no value `{name}`")))
    }

    fn axes(&mut self, name: &str) -> Result<Vec<i64>> {
        let axes = self.on_host(name)?;
        if axes.dtype() != Type::Int64 || axes.shape().len() > 1 {
            fail!("the axes `{name}` are {} {:?}, but must be a list of int64", axes.dtype(), axes.shape());
        }
        Ok(axes.numbers().map(|axis| axis.integer() as i64).collect())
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
