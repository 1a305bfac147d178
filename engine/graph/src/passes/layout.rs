//! Chooses how activations lie in memory. A convolution reads and writes fastest with its channels innermost, whatever order a
//! model gives the axes. So the values around it are *turned*: one of their axes becomes the innermost, and every view of them
//! follows. A value whose readers cannot follow stays as it is, and the map that gives it does the conversion.

use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::{Expression, most_bound};

use crate::graph::{Graph, Node, Op, Source, Tensor, Value};
use crate::target::Target;
use crate::windows::Kind;

/// Fewer channels fill no vector, so a convolution reads them as fast from planes.
const LEAST_CONVERTED_CHANNELS: u64 = 8;

/// The axes of a shape, with one of them last.
fn ending_with(axis: usize, rank: usize) -> Vec<usize> {
    (0..rank).filter(|&other| other != axis).chain([axis]).collect()
}

/// What is known of a value.
#[derive(Clone, Default)]
struct Facts {
    /// Those that nodes read.
    views: Vec<Strided>,
    /// Whether it is looked up in, or is the host's.
    must_stay: bool,
    /// The stride at which a convolution finds its channels.
    channel_stride: Option<i64>,
    /// Whether it is a convolution's result, or has been turned.
    is_turned: bool,
    /// Where its elements have gone, in their old order.
    layout: Option<Strided>,
}

fn facts_by_value(graph: &Graph) -> Vec<Facts> {
    let mut facts = Vec::from_iter(
        graph.values.iter().map(|value| Facts { must_stay: value.is_an_output, ..Facts::default() }),
    );
    for node in &graph.nodes {
        facts[node.outputs[0].value].is_turned = node.is_a_convolution();
        for (number, input) in node.inputs.iter().enumerate() {
            let own = &mut facts[input.value];
            own.views.push(input.view.clone());
            own.must_stay |= node.has_table(number);
            // The input and the weights both have their channels last.
            if node.is_a_convolution() && number < 2 {
                own.channel_stride =
                    input.view.strides.last().copied().filter(|&stride| stride > 0).or(own.channel_stride);
            }
        }
    }
    facts
}

/// The axis that is innermost in every input that is as large as a map's output. With that one innermost the map converts
/// nothing, as after the Transpose that takes a product's results back to planes. A plain copy is there to convert.
fn of_all_inputs(map: &Node) -> Option<usize> {
    let is_large = |&(number, input): &(usize, &Tensor)| {
        !map.has_table(number) && input.view.compact().elements() == map.outputs[0].elements()
    };
    let mut axes =
        map.inputs.iter().enumerate().filter(is_large).map(|(_, input)| input.view.innermost_axis());
    let first = axes.next()?;
    first.filter(|_| !map.op.is_a_copy() && axes.all(|axis| axis == first))
}

/// The axes that a node's output would best have innermost, the better one first.
fn candidates(node: &Node, facts: &[Facts]) -> [Option<usize>; 2] {
    let output = &node.outputs[0];
    let of_a_reader =
        || output.view.strides.iter().position(|&stride| Some(stride) == facts[output.value].channel_stride);
    let of_a_turned = |inputs: &[Tensor]| {
        let turned = inputs
            .iter()
            .enumerate()
            .filter(|&(number, input)| facts[input.value].is_turned && !node.has_table(number));
        turned.max_by_key(|(_, input)| input.view.compact().elements())?.1.view.innermost_axis()
    };
    match &node.op {
        Op::Map(_) => [of_a_reader(), of_a_turned(&node.inputs).or_else(|| of_all_inputs(node))],
        Op::Assemble(_) => [of_a_reader(), of_a_turned(&node.inputs)],
        // These kernels are fast only where their input and their output lie alike.
        Op::Windowed(..) if !node.is_a_convolution() => [node.inputs[0].view.innermost_axis(), None],
        Op::Reduce(reduction) if reduction.operator.normalizes() && node.outputs.len() == 1 => {
            [of_a_turned(&node.inputs[..1]), None]
        }
        _ => [None, None],
    }
}

/// Has a node write its output with the axes in some order, which is that of `layout`.
fn turn(node: &mut Node, order: &[usize], layout: &Strided) {
    node.outputs[0].view = layout.clone();
    let has_table = Vec::from_iter((0..node.inputs.len()).map(|number| node.has_table(number)));
    match &mut node.op {
        // The passes count on a map's output being dense, so all its axes move.
        Op::Map(_) => {
            let lined_up = node
                .inputs
                .iter_mut()
                .zip(has_table)
                .filter_map(|(input, is_a_table)| (!is_a_table).then_some(input));
            lined_up.chain(&mut node.outputs).for_each(|tensor| tensor.view = tensor.view.transposed(order));
        }
        Op::Assemble(parts) => parts.iter_mut().for_each(|part| follow(part, layout)),
        _ => {}
    }
}

fn follow(view: &mut Strided, layout: &Strided) {
    *view = layout.seen_through(view).unwrap_or_else(|| unreachable!("{view:?} cannot follow {layout:?}"));
}

pub fn choose(graph: &mut Graph, _: Target) {
    let mut facts = facts_by_value(graph);
    for node in &mut graph.nodes {
        for input in &mut node.inputs {
            facts[input.value].layout.iter().for_each(|layout| follow(&mut input.view, layout));
        }
        let output = node.outputs[0].clone();
        let own = &facts[output.value];
        let can_be_followed = |axis: usize| {
            let order = ending_with(axis, output.rank());
            let layout = Strided::dense_in_order(output.shape(), &order);
            own.views.iter().all(|view| layout.seen_through(view).is_some()).then_some((order, layout))
        };
        let chosen = candidates(node, &facts).into_iter().flatten().find_map(can_be_followed);
        if let Some((order, layout)) =
            chosen.filter(|(_, layout)| !own.must_stay && output.view.is_dense() && !layout.is_dense())
        {
            turn(node, &order, &layout);
            (facts[output.value].is_turned, facts[output.value].layout) = (true, Some(layout));
        }
    }
}

/// Whether a convolution should have a copy of its input, whose channels adjoin.
fn needs_a_conversion(node: &Node, target: Target) -> bool {
    let Op::Windowed(windowed, _) = &node.op else { return false };
    let Kind::Convolution(sweeps) = &windowed.kind else { return false };
    let (x, last) = (&node.inputs[0], node.inputs[0].rank() - 1);
    let (channels, stride) = (x.shape()[last], x.view.strides[last]);
    // Such a one is a plain product, which reads either way.
    let is_a_product = x.shape()[last - 1] == 1 && sweeps.are_pointwise(&x.shape()[1..]);
    // A dispatch can be cut along every axis but that of the channels.
    let passes_a_binding =
        channels * stride.unsigned_abs() > most_bound(target.binding_bytes, size_of::<f64>());
    stride.abs() > 1 && (channels >= LEAST_CONVERTED_CHANNELS && !is_a_product || passes_a_binding)
}

/// Copies what `choose` could not turn, such as an input of the model, once for all the convolutions that read it.
pub fn convert_at_the_edges(graph: &mut Graph, target: Target) {
    let mut copies: Vec<(Tensor, Tensor)> = Vec::new();
    for mut node in std::mem::take(&mut graph.nodes) {
        if needs_a_conversion(&node, target) {
            let x = node.inputs[0].clone();
            node.inputs[0] = match copies.iter().find(|(of, _)| *of == x) {
                Some((_, copy)) => copy.clone(),
                None => {
                    let copy =
                        Tensor { dtype: x.dtype, value: graph.values.len(), view: Strided::dense(x.shape()) };
                    let (source, origin) =
                        (Source::Node(graph.nodes.len()), graph.values[node.outputs[0].value].origin);
                    graph.values.push(Value {
                        dtype: x.dtype,
                        elements: x.elements(),
                        source,
                        origin,
                        is_an_output: false,
                        image: None,
                    });
                    graph.nodes.push(Node::new(
                        Op::Map(Expression::input(0, x.dtype)),
                        vec![x.clone()],
                        copy.clone(),
                    ));
                    copies.push((x, copy.clone()));
                    copy
                }
            };
        }
        node.outputs
            .iter()
            .for_each(|output| graph.values[output.value].source = Source::Node(graph.nodes.len()));
        graph.nodes.push(node);
    }
}
