//! Has a small product of few rows compute its own left factor, where that is an RMS norm or a short map. Every workgroup then
//! does so again, which costs less than a dispatch: a decoder's time is mostly that of starting those.

use vkreduce_api::{Operator, Type};
use vkreduce_kernels::expression::Function::{Given, Multiply, Operand};
use vkreduce_kernels::expression::{Formula, Instruction};
use vkreduce_kernels::matrix::Loaders;

use super::formulas::source_of;
use super::growing::Growing;
use super::matcher::Matcher;
use crate::body::Body;
use crate::graph::{Graph, Node, Op, Tensor};
use crate::target::Target;

/// Up to so many, the kernel for few rows is the fastest on every device.
const MOST_ROWS: u64 = 4;

/// There is a formula for every four multiply-adds. Past so many of those, the formulas take as long as a dispatch.
const MOST_MULTIPLY_ADDS: u64 = 1 << 23;

/// What a left factor is made of: the elements, and any operand of the formula. Both have the factor's shape.
struct Recipe {
    inputs: Vec<Tensor>,
    formula: Formula,
    rms_epsilon: Option<f32>,
}

fn is_small_with_few_rows(node: &Node) -> bool {
    let Op::Product(loaders, _) = &node.op else { return false };
    let (left, results) = (&node.inputs[0], node.outputs[0].elements());
    let depth = left.shape()[left.rank() - 1];
    loaders.are_plain_for(0)
        && left.is_a_short_float()
        && left.elements() <= MOST_ROWS * depth
        && results.saturating_mul(depth) <= MOST_MULTIPLY_ADDS
}

/// The product with a recipe in place of its left factor, if it has room for that.
fn with_recipe(graph: &Graph, node: &Node, recipe: Recipe, target: Target) -> Option<Node> {
    let (Op::Product(loaders, on_results), Recipe { inputs, formula, rms_epsilon }) = (&node.op, recipe)
    else {
        return None;
    };
    let can_be_read = |input: &Tensor| input.is_a_short_float() && input.view.strides.last() == Some(&1);
    (inputs.iter().all(can_be_read) && inputs.len() == 1 + usize::from(formula.has_operand()))
        .then_some(())?;
    let mut body =
        Body::new(graph, &[&inputs[..1], &node.inputs[1..loaders.inputs()], &inputs[1..]].concat());
    let result = body.append(on_results, &node.inputs, None);
    let (on_results, inputs) = body.finish(result, target)?;
    let loaders = Loaders { on_loads: [formula, loaders.on_loads[1]], rms_epsilon, ..**loaders };
    Some(Node::new(Op::Product(Box::new(loaders), on_results), inputs, node.outputs[0].clone()))
}

fn recipe_of_a_norm(graph: &Graph, readers: &[u32], left: &Tensor, target: Target) -> Option<Recipe> {
    let Growing { reduction, inputs, outputs, .. } = Growing::of(graph.producer(left)?.1, target)?;
    let ([x, scales @ ..], [normalised]) = (&inputs[..], &outputs[..]) else { return None };
    let x = Matcher(graph).before_widening(x);
    let is_over_each_row =
        reduction.axes == [x.rank().checked_sub(1)?] && x.shape().last() == left.shape().last();
    let is_all_for_the_product = readers[left.value] == 1
        && graph.is_whole(left)
        && left.view.is_dense()
        && normalised.view.is_dense();
    let is_a_plain_norm = reduction.operator == Operator::RMSNormalization && x.dtype == left.dtype;
    // The sums are divided only at the end. Those of a type with float32's range could overflow before that, or vanish.
    let stays_in_range = x.dtype == Type::Float16;
    (is_a_plain_norm && stays_in_range && is_over_each_row && is_all_for_the_product).then_some(())?;

    let formula = match scales {
        [] => Formula::default(),
        [scale] => Formula::new(&[
            Instruction::leaf(Given, x.dtype, 0),
            Instruction::leaf(Operand, scale.dtype, 0),
            Instruction { arguments: [0, 1, 0], ..Instruction::leaf(Multiply, x.dtype, 0) },
        ])?,
        _ => return None,
    };
    let inputs = [x.clone()].into_iter().chain(scales.iter().map(|scale| scale.broadcast(x.shape())));
    let inputs = inputs.map(|input| input.seen_through(&left.view)).collect::<Option<_>>()?;
    Some(Recipe { inputs, formula, rms_epsilon: Some(reduction.epsilon as f32) })
}

fn absorb(graph: &mut Graph, target: Target, recipe_of: impl Fn(&Graph, &[u32], &Tensor) -> Option<Recipe>) {
    let readers = graph.readers();
    for number in (0..graph.nodes.len()).filter(|_| target.is_vulkan) {
        let node = &graph.nodes[number];
        if is_small_with_few_rows(node)
            && let Some(recipe) = recipe_of(graph, &readers, &node.inputs[0])
            && let Some(node) = with_recipe(graph, node, recipe, target)
        {
            graph.replace(number, node);
        }
    }
}

/// This comes before norms take in their residuals, which are then left for the products that give them.
pub fn absorb_norms(graph: &mut Graph, target: Target) {
    absorb(graph, target, |graph, readers, left| recipe_of_a_norm(graph, readers, left, target));
}

pub fn absorb_maps(graph: &mut Graph, target: Target) {
    absorb(graph, target, |graph, readers, left| {
        source_of(graph, readers, left).map(|(formula, inputs)| Recipe { inputs, formula, rms_epsilon: None })
    });
}
