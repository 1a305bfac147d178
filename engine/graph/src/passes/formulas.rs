//! Makes a short map into a formula on the results of the reduction before it, or on the loads of the reduction, the
//! product or the pooling after it.

use vkreduce_api::{Slot, Type};
use vkreduce_kernels::expression::{Formula, Function, Instruction};
use vkreduce_kernels::reduce::{LOAD_OPERAND, RESULT_OPERAND};

use super::absorb::absorb_into_producers;
use super::growing::Growing;
use super::maps::is_cheap;
use crate::graph::{Graph, Node, Op, Tensor};
use crate::target::Target;
use crate::windows::Kind;

/// A map of one or two inputs, as a formula that is given its input `given`.
fn formula_of(graph: &Graph, map: &Node, given: usize) -> Option<Formula> {
    let Op::Map(expression) = &map.op else { return None };
    let renumbered = |&one: &Instruction| match one.function {
        Function::Operand if one.immediate == given as u64 => {
            Instruction::leaf(Function::Given, one.dtype, 0)
        }
        Function::Operand => Instruction { immediate: 0, ..one },
        _ => one,
    };
    let are_stored = map.inputs.iter().all(|input| !graph.is_counter(input));
    let fits = map.inputs.len() <= 2 && given < map.inputs.len() && are_stored;
    Formula::new(&Vec::from_iter(expression.0.iter().map(renumbered))).filter(|_| fits)
}

/// The reduction with a formula's operand, if it has one and there is a slot for it.
fn with_operand(node: Growing, slot: Slot, operand: Option<&Tensor>, rivals: &[Slot]) -> Option<Growing> {
    let Some(operand) = operand else { return Some(node) };
    // The tensors of those that go by channel are lists, and no views of the input's shape.
    let has_a_slot = !node.reduction.operator.is_by_channel() && !rivals.iter().any(|&rival| node.has(rival));
    node.with(slot, operand.clone()).filter(|_| has_a_slot)
}

/// The reduction that gives input `number` of a map, with that map on its results.
fn finished_by(graph: &Graph, readers: &[u32], map: &Node, number: usize, target: Target) -> Option<Node> {
    let read = &map.inputs[number];
    let mut node =
        Growing::of(graph.producer(read)?.1, target).filter(|_| !graph.is_an_image(&map.outputs[0]))?;
    let is_all_for_the_map =
        node.outputs.len() == 1 && readers[read.value] == 1 && graph.is_whole(read) && read.view.is_dense();
    let has_short_floats =
        map.inputs.iter().chain(&map.outputs).chain(&node.inputs[..1]).all(|input| input.is_a_short_float())
            && node.inputs.iter().all(|input| input.dtype != Type::Float64);
    let has_plain_results = node.reduction.formulas.on_results.is_empty() && !node.reduction.ends_in_a_cast;
    (is_all_for_the_map && has_short_floats && has_plain_results).then_some(())?;
    let frame = node.outputs[0].view.clone();
    node.reduction.formulas.on_results = formula_of(graph, map, number)?;
    node.outputs[0] = map.outputs[0].seen_through(&frame)?;
    let operand = match map.inputs.get(1 - number) {
        Some(operand) => Some(operand.seen_through(&frame)?),
        None => None,
    };
    with_operand(node, RESULT_OPERAND, operand.as_ref(), &[Slot::Bias]).map(Growing::into_node)
}

pub fn fuse_into_results(graph: &mut Graph, target: Target) {
    if target.is_vulkan {
        absorb_into_producers(graph, target, finished_by);
    }
}

/// The formula that gives a tensor which nothing else reads, with what it is given and then any operand, both lined up.
pub fn source_of(graph: &Graph, readers: &[u32], tensor: &Tensor) -> Option<(Formula, Vec<Tensor>)> {
    let (_, map) = graph.producer(tensor).filter(|_| readers[tensor.value] == 1)?;
    // The one with the most elements is given, since only that is read in the widest pieces.
    let merit =
        |&number: &usize| (map.inputs[number].dtype.is_float(), map.inputs[number].view.compact().elements());
    let given = (0..map.inputs.len()).max_by_key(merit)?;
    let formula = formula_of(graph, map, given)?;
    let mut inputs =
        map.inputs.iter().map(|input| input.seen_through(&tensor.view)).collect::<Option<Vec<_>>>()?;
    inputs.swap(0, given);
    Some((formula, inputs))
}

fn reduction_with_loads(graph: &Graph, readers: &[u32], node: &Node, target: Target) -> Option<Node> {
    let mut node = Growing::of(node, target)?;
    let (formula, inputs) = source_of(graph, readers, &node.inputs[0])?;
    let is_computed_once = node.inputs[0].elements() <= graph.values[node.inputs[0].value].elements;
    let can_be_read = inputs[0].is_a_short_float()
        && node.inputs[0].is_a_short_float()
        && inputs[1..].iter().all(|operand| operand.is_a_short_float() || operand.dtype == Type::Bool);
    let has_float64 = node.inputs.iter().chain(&node.outputs).any(|tensor| tensor.dtype == Type::Float64);
    (is_computed_once && can_be_read && !has_float64).then_some(())?;
    (node.inputs[0], node.reduction.formulas.on_loads) = (inputs[0].clone(), formula);
    let rivals = [Slot::Weights, Slot::Mask, Slot::Residual];
    with_operand(node, LOAD_OPERAND, inputs.get(1), &rivals).map(Growing::into_node)
}

/// A factor is loaded again for each tile of the other, so its formula must be cheap. And it must not change how the
/// factor lies in memory: a map that makes it dense saves more than it costs.
fn product_with_loads(graph: &Graph, readers: &[u32], node: &Node, factor: usize) -> Option<Node> {
    let Op::Product(loaders, on_results) = &node.op else { return None };
    let (read, (_, map)) = (&node.inputs[factor], graph.producer(&node.inputs[factor])?);
    loaders.are_plain_for(factor).then_some(())?;
    let (formula, inputs) = source_of(graph, readers, read).filter(|_| is_cheap(graph, map))?;
    let [given] = &inputs[..] else { return None };
    (given.view.strides == read.view.strides).then_some(())?;
    let (mut node, mut loaders) = (node.clone(), loaders.clone());
    (node.inputs[factor], loaders.on_loads[factor]) = (given.clone(), formula);
    node.op = Op::Product(loaders, on_results.clone());
    Some(node)
}

/// An element is loaded again for each window that covers it, but that costs less than a pass through memory.
fn pooling_with_loads(graph: &Graph, readers: &[u32], node: &Node) -> Option<Node> {
    let mut node = node.clone();
    let Op::Windowed(windowed, _) = &mut node.op else { return None };
    let (formula, inputs) = source_of(graph, readers, &node.inputs[0])?;
    let ([given], read) = (&inputs[..], &node.inputs[0]) else { return None };
    let is_a_pooling = matches!(windowed.kind, Kind::ByChannel(..)) && windowed.own_inputs() == 1;
    let has_short_floats = read.is_a_short_float() && given.dtype != Type::Float64;
    (is_a_pooling && has_short_floats && given.view.innermost_axis() == read.view.innermost_axis())
        .then_some(())?;
    (node.inputs[0], windowed.on_loads) = (given.clone(), formula);
    Some(node)
}

pub fn fuse_into_loads(graph: &mut Graph, target: Target) {
    let readers = graph.readers();
    for number in (0..graph.nodes.len()).filter(|_| target.is_vulkan) {
        let node = &graph.nodes[number];
        if let Some(node) = reduction_with_loads(graph, &readers, node, target)
            .or_else(|| pooling_with_loads(graph, &readers, node))
        {
            graph.replace(number, node);
        }
        for factor in 0..2 {
            if let Some(node) = product_with_loads(graph, &readers, &graph.nodes[number], factor) {
                graph.replace(number, node);
            }
        }
    }
}
