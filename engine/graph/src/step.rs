//! A node as problems for the kernel families.

use vkreduce_api::{Result, View};
use vkreduce_kernels::attention::{self, Attention};
use vkreduce_kernels::expression::{Along, Expression, Operand, Role, Work};
use vkreduce_kernels::index::Scatter;
use vkreduce_kernels::matrix::{Loaders, Product};
use vkreduce_kernels::scan::Scan;
use vkreduce_kernels::select::top::TopK;
use vkreduce_kernels::{Strided, reduce};

use crate::graph::{Graph, Node, Op, Tensor, Updates, ValueId};
use crate::problem::Problem;
use crate::windows::{self, Kind};

/// One problem, and the value in each of its memories, by the family's number for that.
pub struct Step {
    pub problem: Problem,
    pub values: Vec<(u32, ValueId)>,
}

/// The output, and then the inputs.
fn work_of(graph: &Graph, tensors: &[&Tensor], expression: Expression) -> (Work, Vec<(u32, ValueId)>) {
    let operand = |(number, tensor): (usize, &&Tensor)| {
        let role = match number {
            1.. if expression.has_table(number - 1) => Role::Table,
            _ if graph.is_counter(tensor) => Role::Counter,
            _ => Role::Elements,
        };
        let value = &graph.values[tensor.value];
        Operand::new(value.dtype, tensor.view.clone(), value.image.unwrap_or(role))
    };
    let operands = tensors.iter().enumerate().map(operand).collect();
    let stored = (0..).zip(tensors).filter(|(_, tensor)| !graph.is_counter(tensor));
    let values = stored.map(|(number, tensor)| (number, tensor.value)).collect();
    (Work { shape: tensors[0].shape().to_vec(), operands, expression }, values)
}

/// Nothing, if the elements are in their place already.
fn copy(graph: &Graph, from: &Tensor, to: &Tensor) -> Option<Step> {
    let (work, values) = work_of(graph, &[to, from], Expression::input(0, from.dtype));
    (from != to).then_some(Step { problem: Problem::Map(work), values })
}

fn product(graph: &Graph, node: &Node, loaders: Loaders, expression: &Expression) -> Step {
    let (mut work, values) =
        work_of(graph, &Vec::from_iter(node.outputs.iter().chain(&node.inputs)), expression.clone());
    let (rows, columns) = (work.shape.len() - 2, work.shape.len() - 1);
    // Each factor gives up its depth for the other's axis, along which it does not move.
    let give_up_depth = |input: usize| {
        let is_left = input == 0 || loaders.left_operand() == Some(input);
        let (view, axis) = (&mut work.operands[1 + input].view, if is_left { columns } else { rows });
        (std::mem::replace(&mut view.shape[axis], work.shape[axis]), std::mem::take(&mut view.strides[axis]))
    };
    let depths = (0..loaders.inputs()).map(give_up_depth).collect();
    for (operand, factor) in work.operands[1..].iter_mut().zip(&node.inputs[..2]) {
        operand.has_slack = !graph.is_the_hosts(factor);
    }
    let term_type = loaders.on_loads[0].instructions().last().map_or(node.inputs[0].dtype, |last| last.dtype);
    Step {
        problem: Problem::Product(Box::new(Product { work, depths, loaders, term_type, window: None })),
        values,
    }
}

/// The copy of the data, and then the updates.
fn scatter(graph: &Graph, node: &Node, updates: &Updates, expression: &Expression) -> Vec<Step> {
    let (output, (inputs, data)) = (&node.outputs[0], node.inputs.split_at(node.inputs.len() - 1));
    let (mut work, values) =
        work_of(graph, &Vec::from_iter([output].into_iter().chain(inputs)), expression.clone());
    (work.shape, work.operands[0].role) = (updates.shape.clone(), Role::Table);
    let problem = Problem::Scatter(Scatter { work, combined_axis: updates.combined_axis });
    copy(graph, &data[0], output).into_iter().chain([Step { problem, values }]).collect()
}

fn attention(graph: &Graph, node: &Node, options: attention::Options, expression: &Expression) -> Step {
    let (mut work, values) =
        work_of(graph, &Vec::from_iter(node.outputs.iter().chain(&node.inputs)), expression.clone());
    let take_last_axis =
        |view: &mut Strided| (view.shape.pop().unwrap_or(1), view.strides.pop().unwrap_or(0));
    work.shape.pop();
    let elements = std::array::from_fn(|operand| take_last_axis(&mut work.operands[operand].view));
    let (mut keys, mut key_strides) = (0, vec![0; work.operands.len()]);
    for (number, Operand { view, .. }) in work.operands.iter_mut().enumerate() {
        let is_of_keys_or_values = matches!(number, 2 | 3);
        if is_of_keys_or_values || number > options.inputs() {
            (keys, key_strides[number]) = take_last_axis(view);
        }
        // What has no axis of queries is the same for all of them.
        view.strides.resize(work.shape.len(), 0);
        view.shape.clone_from(&work.shape);
    }
    Step {
        problem: Problem::Attention(Box::new(Attention { work, keys, key_strides, elements, options })),
        values,
    }
}

/// The output, the input, and any second output.
fn along(graph: &Graph, node: &Node, axis: usize) -> (Along, Vec<(u32, ValueId)>) {
    let tensors = Vec::from_iter([&node.outputs[0], &node.inputs[0]].into_iter().chain(&node.outputs[1..]));
    let (mut work, values) = work_of(graph, &tensors, Expression::default());
    work.shape = node.inputs[0].shape().to_vec();
    work.operands[2..].iter_mut().for_each(|second| second.is_a_second_output = true);
    (Along { work, axis, lengths: None }, values)
}

pub fn view_of(graph: &Graph, tensor: &Tensor) -> View {
    let Strided { shape, strides, offset } = &tensor.view;
    let shape: Vec<_> = shape.iter().map(|&extent| extent as i64).collect();
    View::dense(graph.values[tensor.value].dtype, &shape).strided(strides, *offset as u64)
}

/// The steps of a node, in order.
pub fn steps_of(graph: &Graph, node: &Node) -> Result<Vec<Step>> {
    let output = &node.outputs[0];
    Ok(match &node.op {
        Op::Map(_) if node.only_copies() => Vec::from_iter(copy(graph, &node.inputs[0], output)),
        Op::Map(expression) => {
            let (work, values) =
                work_of(graph, &Vec::from_iter([output].into_iter().chain(&node.inputs)), expression.clone());
            vec![Step { problem: Problem::Map(work), values }]
        }
        Op::Product(loaders, expression) => vec![product(graph, node, **loaders, expression)],
        Op::Windowed(windowed, expression) => {
            let (mut work, values) =
                work_of(graph, &Vec::from_iter([output].into_iter().chain(&node.inputs)), expression.clone());
            if let Kind::Convolution(_) = windowed.kind {
                work.operands[2].has_slack = !graph.is_the_hosts(&node.inputs[1]);
            }
            let problems = windows::problems_of(work, windowed, node.inputs[0].dtype)?;
            problems.into_iter().map(|problem| Step { problem, values: values.clone() }).collect()
        }
        &Op::Scan { axis, options } => {
            let (along, values) = along(graph, node, axis);
            vec![Step { problem: Problem::Scan(Scan { along, options }), values }]
        }
        &Op::TopK { axis, least_wins } => {
            let (along, values) = along(graph, node, axis);
            vec![Step { problem: Problem::TopK(TopK { along, least_wins }), values }]
        }
        Op::Assemble(parts) => {
            let part = |(input, view): (&Tensor, &Strided)| {
                copy(graph, input, &Tensor { view: view.clone(), ..*output })
            };
            node.inputs.iter().zip(parts).filter_map(part).collect()
        }
        Op::Scatter(updates, expression) => scatter(graph, node, updates, expression),
        Op::Attention(options, expression) => vec![attention(graph, node, *options, expression)],
        Op::Reduce(reduction) => {
            let tensors = || node.inputs.iter().chain(&node.outputs);
            let descriptor = reduction.descriptor(tensors().map(|tensor| view_of(graph, tensor)));
            let problem = reduce::Problem::with_formulas(&descriptor, reduction.formulas)?;
            let slots = reduction.input_slots.iter().chain(&reduction.output_slots);
            let values = slots.zip(tensors()).map(|(&slot, tensor)| (slot as u32, tensor.value)).collect();
            vec![Step { problem: Problem::Reduce(Box::new(problem)), values }]
        }
    })
}
