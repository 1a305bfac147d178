//! A graph as steps in order, with a place in memory for each value.

mod homes;
mod packing;
mod scratch;

use packing::{Lifetime, Packing, pack};
pub(crate) use scratch::Scratch;
use vkreduce_api::Result;
use vkreduce_kernels::expression::Expression;
use vkreduce_tensor::error::Within;
use vkreduce_tensor::unsupported;

use crate::graph::{Constant, Graph, Node, Origin, Source, Value, ValueId};
use crate::problem::Problem;
use crate::step::{Step, steps_of};

/// What every value's place is a multiple of, in the weights as elsewhere: the most that a device may ask of a binding.
pub const PLACE_ALIGNMENT: u64 = 256;

/// No device has a scratch this large, and sums of such sizes do not overflow.
pub(crate) const MOST_SCRATCH: u64 = 1 << 56;

/// One of the memories that a model runs in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Memory {
    Input(usize),
    Output(usize),
    Weights,
    Scratch,
    /// The constants that were made for these shapes.
    Data,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub memory: Memory,
    pub offset: u64,
}

/// What people are told of a step.
#[derive(Clone)]
pub(crate) struct Caption {
    /// What it computes.
    pub work: String,
    /// Whose result it gives.
    pub label: String,
    /// Whose indices it checks.
    pub suspects: String,
}

pub(crate) struct PlacedStep {
    pub problem: Problem,
    /// By the family's numbers for its memories.
    pub places: Vec<(u32, Place)>,
    pub caption: Caption,
}

/// An input that only one step reads, which copies it whole to an output. The two may be bound to the same memory, and that
/// step is then left out. So a cache is updated in place.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Carried {
    pub input: usize,
    pub output: usize,
    pub step: usize,
}

/// What either device needs to run a graph.
pub struct Schedule {
    pub(crate) steps: Vec<PlacedStep>,
    pub(crate) data: Vec<u8>,
    pub(crate) carried: Vec<Carried>,
    /// For the values. A step's own working memory comes after that.
    pub(crate) scratch_bytes: u64,
}

fn room_for(value: &Value) -> u64 {
    (value.elements * value.dtype.size() as u64).next_multiple_of(PLACE_ALIGNMENT)
}

fn caption(node: &Node, origin: Origin, label_of: &dyn Fn(Origin) -> String) -> Caption {
    let (output, mut suspects) = (&node.outputs[0], node.suspects.clone());
    suspects.sort_unstable();
    suspects.dedup();
    Caption {
        work: format!("{} -> {} {:?}", node.op, output.dtype, output.shape()),
        label: label_of(origin),
        suspects: suspects.into_iter().map(label_of).collect::<Vec<_>>().join(" or "),
    }
}

/// What a step carries over, if it is such a copy. `uses` counts the steps that have each value.
fn carried_by(
    graph: &Graph,
    uses: &[u32],
    step: &PlacedStep,
    values: &[(u32, ValueId)],
    number: usize,
) -> Option<Carried> {
    let (Problem::Map(work), &[(_, to), (_, from)]) = (&step.problem, values) else { return None };
    let [Memory::Output(output), Memory::Input(input)] = [0, 1].map(|operand| step.places[operand].1.memory)
    else {
        return None;
    };
    let is_whole = |operand: usize, value: ValueId| {
        let view = &work.operands[operand].view;
        view.is_dense() && view.elements() == graph.values[value].elements
    };
    let is_a_copy = work.expression == Expression::input(0, graph.values[to].dtype);
    let (is_to_a_buffer, is_the_only_reader) = (graph.values[to].image.is_none(), uses[from] == 1);
    let copies_all = is_whole(0, to) && is_whole(1, from);
    (is_a_copy && is_to_a_buffer && is_the_only_reader && copies_all).then_some(Carried {
        input,
        output,
        step: number,
    })
}

/// The place of each value that a step has, with what those places need.
struct Places {
    by_value: Vec<Option<Place>>,
    data: Vec<u8>,
    scratch_bytes: u64,
}

impl Places {
    /// `last_use` has the last step of each value.
    fn new(graph: &Graph, steps: &[(Step, Caption)], last_use: &[usize]) -> Result<Self> {
        let (mut by_value, mut data) = (vec![None; graph.values.len()], Vec::new());
        for (number, output) in graph.outputs.iter().enumerate() {
            by_value[output.value] = Some(Place { memory: Memory::Output(number), offset: 0 });
        }
        let (mut in_scratch, mut lifetimes, mut all_bytes) = (Vec::new(), Vec::new(), 0);
        for (first_step, (step, caption)) in steps.iter().enumerate() {
            for &(_, id) in &step.values {
                let value = &graph.values[id];
                by_value[id].get_or_insert_with(|| match &value.source {
                    Source::Input(number) => Place { memory: Memory::Input(*number), offset: 0 },
                    Source::Constant(Constant { weight_offset: Some(offset), .. }) => {
                        Place { memory: Memory::Weights, offset: *offset }
                    }
                    Source::Constant(Constant { array, .. }) => {
                        let offset = data.len() as u64;
                        array.iter().for_each(|array| data.extend_from_slice(array.bytes()));
                        data.resize((offset + room_for(value)) as usize, 0);
                        Place { memory: Memory::Data, offset }
                    }
                    Source::Node(_) | Source::Counter => {
                        in_scratch.push(id);
                        lifetimes.push(Lifetime {
                            first_step,
                            last_step: last_use[id],
                            bytes: room_for(value),
                        });
                        all_bytes += room_for(value);
                        Place { memory: Memory::Scratch, offset: 0 }
                    }
                });
            }
            if all_bytes > MOST_SCRATCH {
                unsupported!("{}: the values up to it take more than 2^56 bytes", caption.label);
            }
        }
        let Packing { offsets, bytes } = pack(&lifetimes);
        for (id, offset) in in_scratch.into_iter().zip(offsets) {
            by_value[id] = Some(Place { memory: Memory::Scratch, offset });
        }
        Ok(Self { by_value, data, scratch_bytes: bytes })
    }
}

impl Schedule {
    /// `label_of` says how messages refer to an origin.
    pub fn new(mut graph: Graph, label_of: &dyn Fn(Origin) -> String) -> Result<Self> {
        let origins: Vec<_> = graph.origins().map(|(_, origins)| origins[0]).collect();
        homes::move_values_home(&mut graph);
        let (mut steps, mut last_use, mut uses) =
            (Vec::new(), vec![0; graph.values.len()], vec![0; graph.values.len()]);
        for (node, origin) in graph.nodes.iter().zip(origins) {
            let caption = caption(node, origin, label_of);
            for step in steps_of(&graph, node).within(&caption.label)? {
                step.values
                    .iter()
                    .for_each(|&(_, value)| (last_use[value], uses[value]) = (steps.len(), uses[value] + 1));
                steps.push((step, caption.clone()));
            }
        }

        let Places { by_value, data, scratch_bytes } = Places::new(&graph, &steps, &last_use)?;
        let (mut placed, mut carried) = (Vec::new(), Vec::new());
        for (number, (Step { problem, values }, caption)) in steps.into_iter().enumerate() {
            let places =
                values.iter().filter_map(|&(memory, value)| Some((memory, by_value[value]?))).collect();
            let step = PlacedStep { problem, places, caption };
            carried.extend(carried_by(&graph, &uses, &step, &values, number));
            placed.push(step);
        }
        Ok(Self { steps: placed, data, carried, scratch_bytes })
    }

    /// For each step, what it computes and for whom.
    pub(crate) fn captions(&self) -> Vec<String> {
        self.steps.iter().map(|step| format!("{}, for {}", step.caption.work, step.caption.label)).collect()
    }
}
