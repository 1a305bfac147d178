//! An operator with its files, and what a region of its input means for its other tensors.

use anyhow::Result;
use vkreduce_api::{ContextOptions, Descriptor, Operator, Plugin, Slot, Type, View};
use vkreduce_tensor::Region;
use vkreduce_tensor::files::TensorFile;

use crate::job::OUTPUTS;
use crate::operators::takes_one_axis;

/// A tensor that is read. In the Output slot, it is what an update starts from.
pub struct Input {
    pub slot: Slot,
    pub file: TensorFile,
}

pub struct Output {
    pub slot: Slot,
    pub name: &'static str,
    pub dtype: Type,
    pub shape: Vec<i64>,
}

pub struct Task {
    pub descriptor: Descriptor,
    /// The Input first.
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
}

impl Task {
    /// Checks the descriptor, with a view of each file.
    pub fn new(plugin: &Plugin, mut descriptor: Descriptor, inputs: Vec<Input>) -> Result<Self> {
        descriptor.views.extend(inputs.iter().map(|Input { slot, file }| (*slot, file.view(file.shape()))));
        // The CPU takes any size, and needs no pipeline.
        let mut options = ContextOptions::default();
        options.device = Some("cpu".into());
        let operation = plugin.create_context(options)?.prepare(&descriptor)?;
        let output = |(slot, name)| {
            Some(Output {
                slot,
                name,
                dtype: operation.dtype(slot).ok()?,
                shape: operation.shape(slot).ok()?,
            })
        };
        let outputs = OUTPUTS.into_iter().filter_map(output).collect();
        let mut task = Self { descriptor, inputs, outputs };
        if let Some(Input { slot, file }) = task.inputs.pop_if(|input| input.slot == Slot::Output) {
            // With the reduced axes kept, it lines up with the input as the other tensors do.
            let file = file.with_shape(task.results_of(&task.outputs[0], &Region::whole(task.shape())).shape);
            task.inputs.push(Input { slot, file });
        }
        Ok(task)
    }

    /// The input's.
    pub fn shape(&self) -> &[i64] {
        self.inputs[0].file.shape()
    }

    pub fn reduces(&self, axis: usize) -> bool {
        let is_axis = |given: &i64| given.rem_euclid(self.shape().len() as i64) == axis as i64;
        if self.descriptor.operator.is_by_channel() {
            axis > 0
        } else {
            self.descriptor.axes.iter().any(is_axis)
        }
    }

    /// Whether pieces of its reductions give nothing that can be merged.
    pub fn needs_whole_reductions(&self) -> bool {
        let (Descriptor { operator, update, tiles, .. }, has) = (&self.descriptor, |slot| self.has(slot));
        let has_own_stretches = has(Slot::Lengths) || has(Slot::Offsets) || tiles.is_some();
        let has_no_states =
            operator.is_arg() && has(Slot::Mask) || *operator == Operator::Histogram && *update;
        operator.normalizes() || takes_one_axis(*operator) || has_own_stretches || has_no_states
    }

    fn has(&self, slot: Slot) -> bool {
        self.descriptor.views.contains_key(&slot)
    }

    /// Whether a piece of this shape has only a part of each of its reductions.
    pub fn needs_states(&self, shape: &[i64]) -> bool {
        (0..shape.len()).any(|axis| self.reduces(axis) && shape[axis] < self.shape()[axis])
    }

    /// A piece with the axes that `is_dropped` picks made into single positions.
    pub fn without(piece: &Region, is_dropped: impl Fn(usize) -> bool) -> Region {
        let mut rest = piece.clone();
        for axis in (0..piece.shape.len()).filter(|&axis| is_dropped(axis)) {
            (rest.start[axis], rest.shape[axis]) = (0, 1);
        }
        rest
    }

    /// A piece's part of an output that keeps its reduced axes.
    pub fn results_of(&self, output: &Output, piece: &Region) -> Region {
        let mut results = Self::without(piece, |axis| self.reduces(axis));
        if self.descriptor.operator == Operator::Histogram {
            results.start.push(0);
            results.shape.push(self.descriptor.bins as i64);
        } else if output.shape.len() == piece.shape.len() {
            for axis in (0..piece.shape.len()).filter(|&axis| self.reduces(axis)) {
                results.shape[axis] = output.shape[axis];
            }
        }
        results
    }

    /// A piece's part of a tensor that broadcasts to the input.
    pub fn part_of(&self, Input { slot, file }: &Input, piece: &Region) -> Region {
        let is_by_channel = self.descriptor.operator.is_by_channel() && *slot != Slot::Input;
        if *slot == Slot::Output {
            return self.results_of(&self.outputs[0], piece);
        }
        let Some(missing) = piece
            .shape
            .len()
            .checked_sub(file.shape().len())
            .filter(|_| !is_by_channel && *slot != Slot::Offsets)
        else {
            return Region::whole(file.shape());
        };
        let trailing = Region { start: piece.start[missing..].into(), shape: piece.shape[missing..].into() };
        Self::without(&trailing, |axis| file.shape()[axis] == 1)
    }

    /// The descriptor of a piece, whose outputs are row-major.
    pub fn descriptor_of(&self, piece: &Region) -> Descriptor {
        let mut descriptor = self.descriptor.clone();
        for input @ Input { slot, file } in &self.inputs {
            let view = match slot {
                Slot::Output => View::inferred(file.dtype()),
                _ => file.view(&self.part_of(input, piece).shape),
            };
            descriptor.views.insert(*slot, view);
        }
        descriptor
    }
}
