//! Cuts a decoder at the nodes that have a cache. From one token to the next only those change, and the *prologue*: the first piece,
//! which computes their lengths. The pieces between them keep their plans, and the pieces of all the layers' caches share one.

use std::collections::{BTreeSet, HashMap, HashSet};

use vkreduce_api::{Result, Type};
use vkreduce_graph::{Graph, Origin, Target};

use crate::call::MOST_SHAPING_ELEMENTS;
use crate::model::{Given, Model, Node, ValueNumber};
use crate::trace::Tracer;

/// A model with more caches than this is not cut. It bounds the search for twins.
const MOST_CACHES: usize = 1 << 10;

/// A cache that has the room is planned for a multiple of this many keys, so that as many tokens share a plan.
const LENGTH_STEP: u64 = 256;

/// Nodes that run together.
#[derive(Debug, Default)]
pub struct Piece {
    nodes: Vec<Origin>,
    /// The values that it reads of the model's inputs and of earlier pieces.
    pub inputs: Vec<ValueNumber>,
    /// What it gives.
    pub outputs: Vec<Handed>,
    /// The values that no later piece reads.
    pub finished: Vec<ValueNumber>,
    /// The first piece that does the same with its own inputs, which may be this one.
    pub twin: usize,
}

/// A value that leaves a piece.
#[derive(Clone, Copy, Debug)]
pub struct Handed {
    /// Which.
    pub value: ValueNumber,
    /// Its number among the model's outputs, if it is handed out as one.
    pub output: Option<usize>,
    /// The node that gives it, or the output that it is.
    origin: Origin,
}

fn has_a_cache(node: &Node) -> bool {
    node.operator
        .as_ref()
        .is_ok_and(|operator| operator.cache.is_some_and(|cache| node.input(cache).is_some()))
}

impl Model {
    /// The nodes that the caches' lengths depend on, in order; or none, if one of those has a cache itself.
    fn prologue(&self) -> Vec<Origin> {
        let (mut wanted, mut prologue) = (HashSet::new(), Vec::new());
        for &number in self.body.nodes.iter().rev() {
            let node = &self.nodes[number];
            if node.outputs.iter().flatten().any(|value| wanted.contains(value)) {
                if has_a_cache(node) {
                    return Vec::new();
                }
                let mut reads = Vec::new();
                self.reads_of(number, &mut reads);
                wanted.extend(reads);
                prologue.push(number);
            }
            let lengths = node.operator.as_ref().ok().and_then(|operator| operator.lengths);
            wanted.extend(
                lengths
                    .iter()
                    .flat_map(|own| [own.on_device, own.total])
                    .filter_map(|input| node.input(input)),
            );
        }
        prologue.reverse();
        prologue
    }

    /// A Split that comes just before a cache stays with it, so that its parts are views.
    fn cut_body(&self) -> Vec<Piece> {
        let prologue = self.prologue();
        let in_the_prologue = HashSet::<Origin>::from_iter(prologue.iter().copied());
        let mut pieces = vec![Piece { nodes: prologue, ..Piece::default() }, Piece::default()];
        for &number in self.body.nodes.iter().filter(|number| !in_the_prologue.contains(number)) {
            let Some(Piece { nodes: current, .. }) = pieces.last_mut() else { continue };
            if !has_a_cache(&self.nodes[number]) {
                current.push(number);
                continue;
            }
            let split = current.pop_if(|&mut before| self.nodes[before].op_type == "Split");
            pieces.extend([
                Piece { nodes: split.into_iter().chain([number]).collect(), ..Piece::default() },
                Piece::default(),
            ]);
        }
        pieces
    }

    /// Every value that a node reads, in its branches too.
    pub(crate) fn reads_of(&self, number: Origin, reads: &mut Vec<ValueNumber>) {
        reads.extend(self.nodes[number].inputs.iter().flatten());
        for branch in &self.nodes[number].branches {
            branch.nodes.iter().for_each(|&inner| self.reads_of(inner, reads));
            reads.extend(&branch.outputs);
        }
    }

    /// Whether two pieces have the same nodes and constants, joined in the same way.
    fn are_twins(&self, a: &Piece, b: &Piece) -> bool {
        let mut partners: HashMap<_, _> = a.inputs.iter().copied().zip(b.inputs.iter().copied()).collect();
        let match_up =
            |partners: &HashMap<_, _>, own: &ValueNumber, other: &ValueNumber| match partners.get(own) {
                Some(partner) => partner == other,
                None => own == other || self.are_the_same_few(*own, *other),
            };
        let are_alike = |(&own, &other): (&Origin, &Origin)| {
            let (own, other) = (&self.nodes[own], &self.nodes[other]);
            let present = |values: &[Option<ValueNumber>]| Vec::from_iter(values.iter().map(Option::is_some));
            let is_alike = (&own.op_type, own.opset, &own.attributes)
                == (&other.op_type, other.opset, &other.attributes)
                && (present(&own.inputs), present(&own.outputs))
                    == (present(&other.inputs), present(&other.outputs))
                && own
                    .inputs
                    .iter()
                    .flatten()
                    .zip(other.inputs.iter().flatten())
                    .all(|(own, other)| match_up(&partners, own, other));
            partners
                .extend(own.outputs.iter().flatten().copied().zip(other.outputs.iter().flatten().copied()));
            is_alike && own.decides_shapes == other.decides_shapes
        };
        let sizes = |piece: &Piece| [piece.nodes.len(), piece.inputs.len(), piece.outputs.len()];
        let declared = |handed: &Handed| handed.output.map(|number| self.outputs[number].dtype);
        sizes(a) == sizes(b)
            && a.nodes.iter().zip(&b.nodes).all(are_alike)
            && a.outputs.iter().zip(&b.outputs).all(|(own, other)| {
                partners.get(&own.value) == Some(&other.value) && declared(own) == declared(other)
            })
    }

    /// Whether two values are equal constants on the host, as the sizes of two Splits are.
    fn are_the_same_few(&self, a: ValueNumber, b: ValueNumber) -> bool {
        let array = |value: ValueNumber| {
            let known = self.known[value].as_ref()?;
            Some((known.constant.array.as_ref()?, &known.view))
        };
        let is_an_input = |value| self.inputs.iter().any(|port| port.value == value);
        array(a).is_some() && array(a) == array(b) && !is_an_input(a) && !is_an_input(b)
    }

    /// Its pieces, in order from the prologue on; or none, if it is as well planned whole.
    pub fn pieces(&self) -> Vec<Piece> {
        let mut pieces = self.cut_body();
        if !(3..=2 * MOST_CACHES).contains(&pieces.len()) {
            return Vec::new();
        }
        // The piece that gives each value, where `None` is the host.
        let mut giver: HashMap<_, _> = self.inputs.iter().map(|port| (port.value, None)).collect();
        for (number, piece) in pieces.iter().enumerate() {
            giver.extend(
                piece
                    .nodes
                    .iter()
                    .flat_map(|&node| &self.nodes[node].outputs)
                    .flatten()
                    .map(|&value| (value, Some(number))),
            );
        }
        let origins_of =
            |&node: &Origin| self.nodes[node].outputs.iter().flatten().map(move |&value| (value, node));
        let origins: HashMap<_, _> = self.body.nodes.iter().flat_map(origins_of).collect();
        let (last, mut last_reader) = (pieces.len() - 1, HashMap::new());
        for (output, port) in self.outputs.iter().enumerate() {
            let number = giver.get(&port.value).copied().flatten().unwrap_or(last);
            pieces[number].outputs.push(Handed {
                value: port.value,
                output: Some(output),
                origin: self.nodes.len() + output,
            });
        }
        for number in 0..pieces.len() {
            let (mut reads, mut seen) = (Vec::new(), BTreeSet::new());
            pieces[number].nodes.iter().for_each(|&node| self.reads_of(node, &mut reads));
            reads.extend(pieces[number].outputs.iter().map(|handed| handed.value));
            reads.retain(|value| {
                giver.get(value).is_some_and(|&giver| giver != Some(number)) && seen.insert(*value)
            });
            for &value in &reads {
                last_reader.insert(value, number);
                let Some(Piece { outputs, .. }) = giver[&value].map(|giver| &mut pieces[giver]) else {
                    continue;
                };
                if outputs.iter().all(|handed| handed.value != value) {
                    outputs.push(Handed { value, output: None, origin: origins[&value] });
                }
            }
            pieces[number].inputs = reads;
        }
        for number in 0..pieces.len() {
            let piece = &pieces[number];
            let finished =
                piece.inputs.iter().copied().filter(|value| last_reader[value] == number).collect();
            let is_a_cache = piece.nodes.last().is_some_and(|&node| has_a_cache(&self.nodes[node]));
            let is_its_twin = |&other: &usize| {
                is_a_cache && pieces[other].twin == other && self.are_twins(&pieces[other], piece)
            };
            (pieces[number].twin, pieces[number].finished) =
                ((0..number).find(is_its_twin).unwrap_or(number), finished);
        }
        pieces
    }

    /// Rounds up the total length among a piece's inputs, where that changes no result.
    pub fn round_length_up(&self, piece: &Piece, inputs: &mut [Option<Given>]) -> Option<()> {
        let node = &self.nodes[*piece.nodes.last()?];
        let lengths = node.operator.as_ref().ok()?.lengths?;
        let place_of = |input: usize| piece.inputs.iter().position(|&value| Some(value) == node.input(input));
        let [keys, values] =
            lengths.pasts.map(|past| inputs[place_of(past)?].as_ref()?.shape.get(2).copied());
        let room = keys?.min(values?);
        // The queries are an input of the piece, or a part of one that its Split has cut off.
        let split = piece
            .nodes
            .first()
            .map(|&first| &self.nodes[first])
            .filter(|first| first.outputs.contains(&node.input(0)));
        let source = split.unwrap_or(node).input(0)?;
        let most_tokens =
            *inputs[piece.inputs.iter().position(|&value| value == source)?].as_ref()?.shape.get(1)?;
        let reads = piece.nodes.iter().flat_map(|&node| &self.nodes[node].inputs);
        let is_only_a_total = reads.filter(|&&value| value == node.input(lengths.total)).count() == 1;
        (is_only_a_total && node.input(lengths.needs_exact_total).is_none()).then_some(())?;

        let given = inputs[place_of(lengths.total)?].as_mut().filter(|given| given.dtype == Type::Int32)?;
        let total = u64::try_from(i32::from_le_bytes(given.values.as_deref()?.try_into().ok()?)).ok()?;
        let rounded = i32::try_from(total.next_multiple_of(LENGTH_STEP).min(room)).ok()?;
        (most_tokens < total && total <= room).then(|| given.values = Some(rounded.to_le_bytes().into()))
    }

    /// The value of the input with this number.
    pub fn value_of_input(&self, number: usize) -> ValueNumber {
        self.inputs[number].value
    }

    /// How messages refer to what a piece has, in an order that its twins share.
    pub fn labels_in(&self, piece: &Piece) -> Vec<String> {
        let outputs = piece.outputs.iter().filter_map(|handed| Some(self.nodes.len() + handed.output?));
        piece.nodes.iter().copied().chain(outputs).map(|origin| self.label(origin)).collect()
    }

    /// The graph of a piece, and what it gives. What is known and small goes on as values, and is no output of the graph.
    pub fn trace_piece(
        &self,
        piece: &Piece,
        inputs: &[Option<Given>],
        target: Target,
    ) -> Result<(Graph, Vec<Given>)> {
        let mut tracer = Tracer::new(self, target)?;
        for (number, (&value, given)) in piece.inputs.iter().zip(inputs).enumerate() {
            given.iter().try_for_each(|given| tracer.add_input(number, value, given))?;
        }
        tracer.add_nodes(&piece.nodes)?;
        let (mut outputs, mut given) = (Vec::new(), Vec::new());
        for &Handed { value, output, origin } in &piece.outputs {
            let tensor = match output {
                Some(number) => tracer.output(number)?.0,
                None => tracer.tensor(value)?,
            };
            let values =
                tracer.builder.known(&tensor, MOST_SHAPING_ELEMENTS)?.map(|array| array.bytes().to_vec());
            let is_in_memory = output.is_some() || values.is_none();
            given.push(Given { dtype: tensor.dtype, shape: tensor.shape().to_vec(), values });
            outputs.extend(is_in_memory.then_some((tensor, origin)));
        }
        Ok((tracer.builder.finish(&outputs)?, given))
    }
}
