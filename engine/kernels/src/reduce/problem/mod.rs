//! A descriptor parsed into something that cannot be wrong. Nothing below this checks it again.

mod formulas;
mod options;
mod parts;
mod rules;

pub use formulas::{Formulas, LOAD_OPERAND, RESULT_OPERAND};
pub(crate) use options::Options;
use vkreduce_api::{Descriptor, Error, Operator, Result, Slot, Storage, Type, View};
use vkreduce_shaders::reduce::{Accumulator, Kernel, Operand, State, Variant};

use super::axes::{Axes, Axis, operand_of};
use crate::descriptor::{Frame, Tiling, check_options, is_a_softmax};
use crate::signature::Signature;
use crate::tensor::Tensor;

/// What both back ends say when they find so.
pub(crate) const OFFSETS_DECREASE: &str = "the Offsets decrease: each must be at least the one before it";

/// A checked descriptor.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The operator as the host named it.
    pub operator: Operator,
    /// The input, the output, and then the others that are there.
    pub tensors: Vec<Tensor>,
    pub(crate) descriptor: Descriptor,
    pub(crate) variant: Variant,
    /// In the input's order. GroupNormalization's channels are two: the group, and the place in it.
    pub(crate) axes: Vec<Axis>,
    /// With Offsets: a kept axis over their sequences, outside all others. Only the offsets and the results move along it.
    pub(crate) sequences: Option<Axis>,
    /// For each of `axes` that is still to be cut into tiles. Only [`Self::parts`] can be planned then.
    tilings: Vec<Option<Tiling>>,
    /// The length of one reduction, at most.
    pub(crate) count: u64,
    pub(crate) options: Options,
    /// What a graph has fused into it.
    pub formulas: Formulas,
}

impl Problem {
    /// Checks a descriptor, without regard to any device.
    pub fn new(descriptor: &Descriptor) -> Result<Self> {
        Self::with_formulas(descriptor, Formulas::default())
    }

    /// The same for a descriptor that has the formulas' operands too.
    pub fn with_formulas(descriptor: &Descriptor, formulas: Formulas) -> Result<Self> {
        let operator = descriptor.operator;
        check_options(descriptor, |slot| formulas.have_operand_in(slot))?;
        let frame = Frame::new(descriptor)?;
        let input = &descriptor.views[&Slot::Input];

        let mut views = descriptor.views.clone();
        let output_type = match input.dtype {
            _ if operator.is_arg() => Type::Int64,
            Type::Bool if operator == Operator::Sum => Type::Int64,
            Type::Bool if operator == Operator::Average => Type::Float32,
            Type::Uint8 if input.storage != Storage::Buffer => Type::Float32,
            dtype => dtype,
        };
        let output_type = views.entry(Slot::Output).or_insert(View::inferred(output_type)).dtype;
        let second_output = match operator {
            Operator::AverageInvStdDev => Some(Slot::InvStdDev),
            Operator::MinMax => Some(Slot::Maximum),
            _ => None,
        };
        if let Some(slot) = second_output {
            views.entry(slot).or_insert(View::inferred(output_type));
        }

        let mut axes: Vec<_> = (frame.shape.iter().zip(&frame.reduced))
            .map(|(&extent, &reduced)| Axis::still(extent, reduced))
            .collect();
        let mut tensors = Vec::new();
        for (&slot, view) in &views {
            let (tensor, lined_up) = frame.place(slot, view)?;
            for (&axis, &stride) in lined_up.iter().zip(&tensor.strides) {
                axes[axis].strides[operand_of(slot)] = stride;
            }
            if tensor.pack_stride.is_some() {
                axes[1].strides[Operand::Coordinate] = 1;
            }
            tensors.push(tensor);
        }
        if operator == Operator::GroupNormalization {
            split_groups(&mut axes, &tensors, descriptor.groups.into());
        }

        let sequences =
            frame.sequences.map(|sequences| axis_of_sequences(sequences, operator, &mut axes, &tensors));

        let count = axes.iter().filter(|axis| axis.reduced).map(|axis| axis.extent).product();
        let options = Options::new(descriptor, &tensors, count, &formulas);
        if count == 0 && operator.is_arg() && !options.leaves_out {
            let (shape, axes) = (&frame.shape, &descriptor.axes);
            return Err(Error::invalid(format!(
                "{operator} of nothing has no index: shape {shape:?} is empty along {axes:?}"
            )));
        }
        let variant = rules::choose_variant(descriptor, &tensors, count)?;
        let mut problem = Self {
            operator,
            tensors,
            descriptor: descriptor.clone(),
            variant,
            axes,
            sequences,
            tilings: frame.tilings,
            count,
            options,
            formulas,
        };
        if descriptor.partial {
            problem.replace_by_states(Slot::Output)?;
        }
        Ok(problem)
    }

    /// Puts a partial state for each result in the place of all that is reduced (`Input`) or of all else (`Output`).
    pub(crate) fn replace_by_states(&mut self, slot: Slot) -> Result<()> {
        let stays = |tensor: &Tensor| {
            [Slot::Input, Slot::Weights, Slot::Mask].contains(&tensor.slot) != (slot == Slot::Input)
        };
        let (results, words) = (self.output().elements(), self.state_bytes() / 4);
        let mut states = Tensor::new(slot, &View::inferred(Type::Uint32), vec![results, words])?;
        states.trailing = words - 1;
        self.tensors.retain(stays);
        let mut in_use: Vec<_> = self.tensors.iter().map(|tensor| operand_of(tensor.slot)).collect();
        in_use.extend(self.has_packs().then_some(Operand::Coordinate));
        let mut stride = words;
        for axis in self.axes.iter_mut().rev() {
            Operand::ALL
                .iter()
                .filter(|operand| !in_use.contains(operand))
                .for_each(|&gone| axis.strides[gone] = 0);
            if !axis.reduced {
                axis.strides[operand_of(slot)] = stride as i64;
                stride *= axis.extent;
            }
        }
        self.tensors.insert(slot as usize, states);
        Ok(())
    }

    /// The tensor in a slot, if there is one.
    pub fn tensor(&self, slot: Slot) -> Option<&Tensor> {
        self.tensors.iter().find(|tensor| tensor.slot == slot)
    }

    /// What it needs in each slot, under a plan that takes `scratch_bytes`.
    pub(crate) fn signature(&self, scratch_bytes: u64) -> Signature<'_> {
        Signature { tensors: &self.tensors, scratch_bytes, may_work_in_place: self.operator.normalizes() }
    }

    pub(crate) fn input(&self) -> &Tensor {
        &self.tensors[0]
    }

    pub(crate) fn output(&self) -> &Tensor {
        &self.tensors[1]
    }

    /// The bytes of one element of the input.
    pub(crate) fn element_bytes(&self) -> u64 {
        self.input().dtype.size() as u64
    }

    pub(crate) fn kernel(&self) -> Kernel {
        self.variant.kernel()
    }

    pub(crate) fn accumulator(&self) -> Accumulator {
        self.variant.accumulator()
    }

    pub(crate) fn state(&self) -> State {
        self.variant.state()
    }

    /// The axes as both back ends walk them.
    pub(crate) fn arranged_axes(&self) -> Axes {
        let mut axes = Axes::arranged(&self.axes, self.input().pack_stride.unwrap_or(0), self.has_indices());
        axes.kept.extend(self.sequences);
        axes
    }

    /// The Lengths or the Offsets.
    pub(crate) fn bounds(&self) -> Option<&Tensor> {
        self.tensor(Slot::Lengths).or(self.tensor(Slot::Offsets))
    }

    /// Whether it is a softmax with a tensor of scales.
    pub(crate) fn scales_each_row(&self) -> bool {
        is_a_softmax(self.operator) && self.tensor(Slot::Scale).is_some()
    }

    /// Whether it is an Average whose states hold its divisor: the sum of the weights, or the count of the elements.
    pub(crate) fn keeps_divisor(&self) -> bool {
        let has_weights =
            self.tensor(Slot::Weights).is_some() && !self.formulas.have_operand_in(Slot::Weights);
        self.kernel() == Kernel::Average && (has_weights || self.options.leaves_out)
    }

    /// Whether the result is an index, or made from one, so that the reduced axes must keep their order.
    pub(crate) fn has_indices(&self) -> bool {
        self.state() == State::Arg
    }

    /// The results of one batch item: the kept positions after the first reduced axis.
    pub(crate) fn results_per_item(&self) -> u64 {
        let item = self.axes.iter().skip_while(|axis| !axis.reduced);
        item.filter(|axis| !axis.reduced).map(|axis| axis.extent).product()
    }

    /// Whether every order of operations gives the same bits.
    pub(crate) fn is_exact(&self) -> bool {
        match self.state() {
            State::Extreme | State::Ends | State::Arg | State::Integer => true,
            State::Sum
            | State::Squares
            | State::Powers
            | State::Product
            | State::Exponentials
            | State::Moments => false,
        }
    }

    /// Whether it is a normalisation with a scale or a bias.
    pub(crate) fn is_affine(&self) -> bool {
        self.operator.normalizes()
            && !is_a_softmax(self.operator)
            && self.tensors.iter().any(|tensor| [Slot::Scale, Slot::Bias].contains(&tensor.slot))
    }

    /// Whether any tensor has its channels in packs of four.
    pub(crate) fn has_packs(&self) -> bool {
        self.tensors.iter().any(|tensor| tensor.pack_stride.is_some())
    }

    /// Whether the shaders can read the input in runs, which start at any alignment.
    pub(crate) fn can_read_runs(&self) -> bool {
        let input = self.input();
        let has_floats = self.accumulator() == Accumulator::Float32 && input.dtype.is_float();
        has_floats && !input.is_image() && input.pack_stride.is_none()
    }

    /// Whether it takes only an instruction or two for an element, and few registers.
    pub(crate) fn is_light(&self) -> bool {
        matches!(self.state(), State::Sum | State::Extreme)
    }

    /// The words of a state, less the fields at its end that these options leave alone.
    pub(crate) fn state_words_in_use(&self) -> u64 {
        let words = u64::from(self.variant.state_words());
        match self.state() {
            State::Sum if self.kernel() == Kernel::Average && !self.keeps_divisor() => words / 2,
            State::Arg if !self.options.long_index => words - 1,
            State::Moments | State::Squares if !self.options.wide_range => words - 1,
            _ => words,
        }
    }

    /// What the CPU counts a softmax's logits in: the twin of the shaders' `logitUnit`.
    pub(crate) fn logit_unit(&self) -> f64 {
        if !self.options.wide_logits {
            return 1.0;
        }
        if self.scales_each_row() {
            return 2f64.powi(64);
        }
        let most_twos = if self.accumulator() == Accumulator::Float32 { 126.0 } else { 1022.0 };
        let twos = self.options.scale.unwrap_or(1.0).abs().max(0.5).log2().floor() + 2.0;
        2f64.powi(twos.min(most_twos) as i32)
    }

    /// The bytes of one partial state.
    pub(crate) fn state_bytes(&self) -> u64 {
        4 * u64::from(self.variant.state_words())
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}: {} -> {}", self.operator, self.input(), self.output())
    }
}

/// A reduction's results move from the reduced axis to this one. Those of a softmax stay where their elements are.
fn axis_of_sequences(sequences: u64, operator: Operator, axes: &mut [Axis], tensors: &[Tensor]) -> Axis {
    let mut own = Axis::still(sequences, false);
    for reduced in axes.iter_mut().filter(|axis| axis.reduced && !operator.normalizes()) {
        own.strides = reduced.take_output_strides();
    }
    for offsets in tensors.iter().filter(|tensor| tensor.slot == Slot::Offsets) {
        own.strides[Operand::Bounds] = offsets.strides[0];
    }
    own
}

/// Splits the channel axis into a kept one over the groups and a reduced one within each.
fn split_groups(axes: &mut Vec<Axis>, tensors: &[Tensor], groups: u64) {
    let mut inner = Axis { extent: axes[1].extent / groups, reduced: true, ..axes[1] };
    let mut outer = Axis { extent: groups, reduced: false, strides: inner.strides.times(inner.extent) };
    for per_group in tensors.iter().filter(|tensor| tensor.shape == [groups]) {
        let operand = operand_of(per_group.slot);
        outer.strides[operand] = std::mem::take(&mut inner.strides[operand]);
    }
    axes.splice(1..2, [outer, inner]);
}
