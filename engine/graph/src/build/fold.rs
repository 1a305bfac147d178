//! Constant folding: runs one node on the CPU twins, so that a folded result is the one that the CPU would give.

use std::sync::Arc;

use vkreduce_api::Result;
use vkreduce_kernels::cpu::Context;
use vkreduce_tensor::files::zeros;

use crate::graph::{Constant, Graph, Node, Source, ValueId};
use crate::step::{Step, steps_of};
use crate::twin::Twin;

/// Whether the CPU can run a node, and has all that it reads.
pub fn can_fold(graph: &Graph, node: &Node) -> bool {
    let is_known = |source: &Source| {
        matches!(source, Source::Counter | Source::Constant(Constant { array: Some(_), .. }))
    };
    !node.op.needs_vulkan() && node.inputs.iter().all(|input| is_known(&graph.values[input.value].source))
}

/// The bytes of each output of such a node.
pub fn fold(context: &Arc<Context>, graph: &Graph, node: &Node) -> Result<Vec<Vec<u8>>> {
    let outputs = node.outputs.iter().map(|output| zeros(output.elements() * output.dtype.size() as u64));
    let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
    let starts: Vec<_> = outputs.iter_mut().map(|bytes| bytes.as_mut_ptr() as usize).collect();
    let address = |value: ValueId| match &graph.values[value].source {
        Source::Constant(Constant { array: Some(array), .. }) => array.bytes().as_ptr() as usize,
        _ => node.outputs.iter().position(|output| output.value == value).map_or(0, |number| starts[number]),
    };
    for Step { problem, values } in steps_of(graph, node)? {
        let twin = Twin::new(context, problem)?;
        let mut scratch = zeros(twin.scratch_bytes())?;
        let memory = twin.bind(
            values.iter().map(|&(number, value)| (number, address(value))),
            scratch.as_mut_ptr() as usize,
        )?;
        // SAFETY: the builder makes only views that are inside their values, and the outputs are ours alone.
        unsafe { twin.execute(&memory, context, None) }?;
    }
    Ok(outputs)
}
