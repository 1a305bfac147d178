//! Makes one node of a product of queries and keys, the maps that turn that into scores, their softmax, and its product with
//! the values. The builder does so for an operator that asks for attention, and a pass for one that is spelled out.
//!
//! Heads may be joined with the batch on the way, or repeated. A *frame* is a batch shape in which all of that is a view.

use vkreduce_kernels::Strided;
use vkreduce_kernels::attention::{MOST_POSITIONS, MOST_WIDTH, Options};
use vkreduce_kernels::expression::{Expression, Function, most_bound};

use crate::body::Body;
use crate::graph::{Graph, Node, Op, Tensor};
use crate::target::Target;

/// The most maps that are followed back from the scores, or from a factor.
const MOST_LINKS: usize = 12;

/// A map, and which of its inputs leads on.
#[derive(Clone, Copy)]
struct Link<'a> {
    map: &'a Node,
    input: usize,
}

/// What becomes of a map that multiplies a factor by a number.
#[derive(Clone, Copy, PartialEq)]
enum Scaling {
    MovesToTheScores,
    Kept,
}

/// A factor before the maps that attention can do without.
struct Bare<'a> {
    tensor: Tensor,
    /// Those that scale it, and can scale the products instead.
    scalings: Vec<Link<'a>>,
    saved_maps: usize,
}

/// An attention that has been found, with its output's shape.
pub struct Found {
    pub op: Op,
    pub inputs: Vec<Tensor>,
    pub shape: Vec<u64>,
}

pub struct Finder<'a> {
    pub graph: &'a Graph,
    pub target: Target,
    /// Whether nothing else needs a tensor on the way to the scores.
    pub is_private: &'a dyn Fn(&Tensor) -> bool,
}

/// What is known of an attention from outside. The tensors have one batch shape.
pub struct Ends<'a> {
    pub scores: &'a Tensor,
    pub values: &'a Tensor,
    /// For each query, its number; and for each head, its length. Each is there if the options ask for it.
    pub positions: Option<Tensor>,
    pub lengths: Option<Tensor>,
    pub options: Options,
}

fn batch_of(tensor: &Tensor) -> &[u64] {
    &tensor.shape()[..tensor.rank().saturating_sub(2)]
}

/// A batch of matrices, in a frame.
fn framed(tensor: &Tensor, frame: &[u64]) -> Option<Tensor> {
    tensor.reshaped(&[frame, tensor.shape().last_chunk::<2>()?].concat())
}

fn transposed(mut matrices: Tensor) -> Tensor {
    let last = matrices.rank() - 1;
    matrices.view.shape.swap(last - 1, last);
    matrices.view.strides.swap(last - 1, last);
    matrices
}

impl<'a> Finder<'a> {
    /// The factors of the product that some scores come of, and the maps from there on.
    fn chain(&self, scores: &Tensor, depth: usize) -> Option<(&'a [Tensor; 2], Vec<Link<'a>>)> {
        let is_whole = scores.view.is_dense() && self.graph.is_whole(scores) && scores.is_a_short_float();
        let (_, node) = self.graph.producer(scores).filter(|_| is_whole && (self.is_private)(scores))?;
        if let Some(factors) = node.plain_factors() {
            return Some((factors, Vec::new()));
        }
        let Op::Map(expression) = &node.op else { return None };
        let is_arithmetic = !expression.has(Function::Lookup)
            && !expression.has(Function::Offset)
            && !expression.has_float64();
        (0..node.inputs.len()).filter(|_| is_arithmetic && depth < MOST_LINKS).find_map(|input| {
            let (factors, mut links) = self.chain(&node.inputs[input], depth + 1)?;
            links.push(Link { map: node, input });
            Some((factors, links))
        })
    }

    /// The map that gives a factor, if it only copies, widens or scales that.
    fn dispensable(&self, factor: &Tensor) -> Option<Link<'a>> {
        let (_, map) = self.graph.producer(factor)?;
        let is_a_number = |input: usize| self.graph.scalar(&map.inputs[input]).is_some();
        let input = match map.function() {
            _ if map.only_copies() => 0,
            Some(Function::Cast) if map.inputs[0].dtype.size() < factor.dtype.size() => 0,
            Some(Function::Multiply | Function::Divide) if is_a_number(1) => 0,
            Some(Function::Multiply) if is_a_number(0) => 1,
            _ => return None,
        };
        map.inputs[input].is_a_short_float().then_some(Link { map, input })
    }

    /// For a factor whose elements are along its last axis. A copy that makes those adjoin is kept.
    fn bare(&self, factor: Tensor, scaling: Scaling) -> Bare<'a> {
        let lies_well = |tensor: &Tensor| tensor.view.strides.last().is_some_and(|stride| stride.abs() <= 1);
        let mut bare = Bare { tensor: factor, scalings: Vec::new(), saved_maps: 0 };
        while bare.saved_maps < MOST_LINKS {
            let Some(link) = self.dispensable(&bare.tensor) else { break };
            let Some(before) = link.map.inputs[link.input].seen_through(&bare.tensor.view) else { break };
            let (is_a_useful_copy, is_a_scaling) =
                (lies_well(&bare.tensor) && !lies_well(&before), link.map.inputs.len() > 1);
            if is_a_useful_copy || is_a_scaling && scaling == Scaling::Kept {
                break;
            }
            bare.scalings.extend(is_a_scaling.then_some(link));
            (bare.tensor, bare.saved_maps) = (before, bare.saved_maps + 1);
        }
        bare
    }

    /// Whether the kernels can reach all of a tensor's keys, which are along this axis from the end, through one binding.
    fn fits_a_binding(&self, tensor: &Tensor, from_the_end: usize) -> bool {
        let spans = tensor
            .view
            .axes()
            .rev()
            .take(from_the_end)
            .map(|(extent, stride)| extent * stride.unsigned_abs());
        spans.sum::<u64>() <= most_bound(self.target.binding_bytes, tensor.dtype.size().max(4)) / 2
    }

    /// With the number of maps that it saves beside those of the scores.
    fn in_frame(
        &self,
        ends: &Ends,
        factors: &[Tensor; 2],
        links: &[Link<'a>],
        frame: &[u64],
    ) -> Option<(usize, Found)> {
        let &[queries, keys] = ends.scores.shape().last_chunk()?;
        let lines = [
            self.bare(framed(&factors[0], frame)?, Scaling::MovesToTheScores),
            self.bare(transposed(framed(&factors[1], frame)?), Scaling::MovesToTheScores),
            self.bare(framed(ends.values, frame)?, Scaling::Kept),
        ];
        let mut leading = Vec::from_iter(lines.iter().map(|bare| bare.tensor.clone()));
        let can_be_read =
            |line: &Tensor| line.shape()[line.rank() - 1] <= MOST_WIDTH && line.is_a_short_float();
        (leading.iter().all(can_be_read) && leading[1..].iter().all(|line| self.fits_a_binding(line, 2)))
            .then_some(())?;
        for (tensor, axes) in [(&ends.positions, &[queries][..]), (&ends.lengths, &[])] {
            if let Some(tensor) = tensor {
                leading.push(tensor.reshaped(&[frame, axes].concat())?);
            }
        }
        let (mut body, of_scores) = (Body::new(self.graph, &leading), [frame, &[queries, keys]].concat());
        let mut result = body.append(&Expression::given(vkreduce_api::Type::Float32), &[], None);
        for Link { map, input } in lines.iter().flat_map(|bare| &bare.scalings) {
            let Op::Map(expression) = &map.op else { return None };
            result = body.append(expression, &map.inputs, Some((*input, result)));
        }
        for Link { map, input } in links {
            let Op::Map(expression) = &map.op else { return None };
            let inputs =
                map.inputs.iter().map(|input| input.reshaped(&of_scores)).collect::<Option<Vec<_>>>()?;
            inputs.iter().all(|input| self.fits_a_binding(input, 1)).then_some(())?;
            result = body.append(expression, &inputs, Some((*input, result)));
        }
        let (expression, inputs) = body.finish(result, self.target)?;
        let shape = [frame, &[queries, *ends.values.shape().last()?]].concat();
        let found = Found { op: Op::Attention(ends.options, expression), inputs, shape };
        Some((lines.iter().map(|bare| bare.saved_maps).sum(), found))
    }

    pub fn attention(&self, ends: &Ends) -> Option<Found> {
        let (factors, links) = self.chain(ends.scores, 0).filter(|_| self.target.is_vulkan)?;
        let &[queries, keys] = ends.scores.shape().last_chunk()?;
        let has_those_scores = factors[0].shape().iter().nth_back(1) == Some(&queries)
            && factors[1].shape().last() == Some(&keys);
        (has_those_scores && queries.max(keys) <= MOST_POSITIONS && ends.values.elements() > 0)
            .then_some(())?;

        let earlier = |tensor: &&'a Tensor| self.dispensable(tensor).map(|link| &link.map.inputs[link.input]);
        let before_factors =
            factors.iter().flat_map(|factor| std::iter::successors(Some(factor), earlier).take(MOST_LINKS));
        let on_the_way = links.iter().map(|link| &link.map.outputs[0]).chain(before_factors);
        let heads = Strided::dense(batch_of(ends.scores)).elements();
        let mut frames: Vec<_> = on_the_way.map(batch_of).collect();
        frames.push(batch_of(ends.scores));
        frames.retain(|frame| frame.iter().product::<u64>() == heads);
        frames.sort_unstable();
        frames.dedup();
        let all = frames.into_iter().filter_map(|frame| self.in_frame(ends, factors, &links, frame));
        all.max_by_key(|&(saved_maps, _)| saved_maps).map(|(_, found)| found)
    }
}
