//! Fuses into a reduction what its kernel has a slot or an option for: a norm's residual, scale and bias, a softmax's scale
//! and mask, and casts.

use vkreduce_api::{Operator, Slot};
use vkreduce_kernels::expression::Function::{Add, Cast, Divide, Multiply, Not, Select};

use super::absorb::absorb_into_producers;
use super::growing::Growing;
use super::matcher::{Matcher, either_way};
use crate::graph::{Graph, Node, Tensor};
use crate::target::Target;

/// The normalisation that gives input `number` of a map, grown by that map.
fn grown_by(graph: &Graph, readers: &[u32], map: &Node, number: usize, target: Target) -> Option<Node> {
    let (normalised, function) = (&map.inputs[number], map.function()?);
    let mut norm = Growing::of(graph.producer(normalised)?.1, target)
        .filter(|norm| norm.reduction.operator.normalizes())?;
    let is_all_for_the_map =
        norm.outputs.len() == 1 && readers[normalised.value] == 1 && graph.is_whole(normalised);
    let (result, frame) = (&map.outputs[0], norm.outputs[0].view.clone());
    (is_all_for_the_map && normalised.view.is_dense() && result.dtype.is_float()).then_some(())?;
    // Exporters widen a norm's input and narrow its result again before the scale. No other rounding may be skipped.
    let first_type =
        Matcher(graph).given_by(&norm.inputs[0], Cast).map_or(norm.inputs[0].dtype, |[narrow]| narrow.dtype);
    let has_only_come_back = first_type == normalised.dtype;
    (has_only_come_back || !norm.reduction.ends_in_a_cast).then_some(())?;
    norm.reduction.ends_in_a_cast = function == Cast;
    norm.outputs[0] = Tensor { view: frame.clone(), ..*result };
    let other = || map.inputs[1 - number].seen_through(&frame);
    let grown = match function {
        // Where the graph has rounded already, a wider type would undo that.
        Cast if result.dtype.size() < normalised.dtype.size() => norm,
        Multiply if norm.is_a_norm() && !norm.has(Slot::Scale) && !norm.has(Slot::Bias) => {
            norm.with(Slot::Scale, other()?)?
        }
        // Adding the input back is the next norm's residual, not a bias.
        Add if norm.reduction.operator == Operator::LayerNormalization
            && !norm.has(Slot::Bias)
            && other()? != norm.inputs[0] =>
        {
            norm.with(Slot::Bias, other()?)?
        }
        _ => return None,
    };
    Some(grown.into_node())
}

pub fn absorb_after(graph: &mut Graph, target: Target) {
    absorb_into_producers(graph, target, grown_by);
}

struct Before<'a> {
    matcher: Matcher<'a>,
    readers: &'a [u32],
}

impl Before<'_> {
    fn is_read_once(&self, tensor: &Tensor) -> bool {
        self.readers[tensor.value] == 1
    }

    /// A tensor and its factor, where this is the one times a constant.
    fn scaled(&self, tensor: &Tensor) -> Option<(Tensor, f64)> {
        let m = self.matcher;
        let times =
            || either_way(m.given_by(tensor, Multiply)?, |x, factor| Some((x.clone(), m.number(factor)?)));
        let over =
            || m.given_by(tensor, Divide).and_then(|[x, divisor]| Some((x, m.number(&divisor)?.recip())));
        times().or_else(over).filter(|&(_, factor)| self.is_read_once(tensor) && (factor as f32).is_normal())
    }

    /// The scores and the mask, where this is their sum, or the scores with -inf where a bool mask is false.
    fn masked(&self, tensor: &Tensor) -> Option<[Tensor; 2]> {
        let m = self.matcher;
        if let Some([a, b]) = m.given_by(tensor, Add) {
            let merit = |own: &Tensor| (own.view.compact().elements(), self.scaled(own).is_some());
            return Some(if merit(&b) > merit(&a) { [b, a] } else { [a, b] });
        }
        let ([keep, yes, no], is_left_out) =
            (m.given_by(tensor, Select)?, |own| m.number(own) == Some(f64::NEG_INFINITY));
        match m.given_by(&keep, Not) {
            _ if is_left_out(&no) => Some([yes.clone(), keep]),
            Some([inner]) if is_left_out(&yes) => Some([no.clone(), inner]),
            _ => None,
        }
    }

    fn softmax(&self, mut softmax: Growing) -> Growing {
        if let Some([scores, mask]) =
            self.masked(&softmax.inputs[0]).filter(|_| self.is_read_once(&softmax.inputs[0]))
            && let Some(grown) = softmax.clone().with(Slot::Mask, mask)
        {
            softmax = grown;
            softmax.inputs[0] = scores;
        }
        if let Some((x, scale)) = self.scaled(&softmax.inputs[0]) {
            (softmax.inputs[0], softmax.reduction.scale) = (x, Some(scale));
        }
        softmax
    }

    /// The norm with its residual, and where it then goes. A sum that others read too comes out of the norm, which takes
    /// the addition's place. So its scale and its bias must be there by then.
    fn residual(&self, norm: &Growing, own_number: usize) -> Option<(Growing, usize)> {
        let (graph, sum) = (self.matcher.0, &norm.inputs[0]);
        let ([x, residual], (addition, _)) = (self.matcher.given_by(sum, Add)?, graph.producer(sum)?);
        let mut grown = norm.clone().with(Slot::Residual, residual)?;
        grown.inputs[0] = x;
        if self.is_read_once(sum) {
            return Some((grown, own_number));
        }
        let is_there = |input: &Tensor| graph.producer(input).is_none_or(|(producer, _)| producer < addition);
        (grown.has_room() && graph.is_whole(sum) && sum.view.is_dense() && grown.inputs.iter().all(is_there))
            .then(|| {
                grown.reduction.output_slots.push(Slot::Sum);
                grown.outputs.push(sum.clone());
                (grown, addition)
            })
    }
}

pub fn absorb_before(graph: &mut Graph, target: Target) {
    let readers = graph.readers();
    for number in 0..graph.nodes.len() {
        let Some(mut node) = Growing::of(&graph.nodes[number], target) else { continue };
        let before = Before { matcher: Matcher(graph), readers: &readers };
        let uncast = |input: &Tensor| {
            if input.dtype.size() == 4 { before.matcher.before_widening(input) } else { input.clone() }
        };
        node.inputs = node.inputs.iter().map(uncast).collect();
        let (node, place) = match node.reduction.operator {
            Operator::Softmax | Operator::LogSoftmax => (before.softmax(node), number),
            _ if node.is_a_norm() => before.residual(&node, number).unwrap_or((node, number)),
            _ => (node, number),
        };
        graph.replace(place, node.into_node());
    }
}
