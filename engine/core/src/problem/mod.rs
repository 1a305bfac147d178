//! A descriptor parsed into something that cannot be wrong. Nothing below this checks it again.

mod rules;
mod shapes;
mod tensor;

use vkreduce_api::{Descriptor, Error, Operator, Result, Slot, Storage, Type, View};
use vkreduce_shaders::interface::{self, CHANNEL, OPERANDS};
use vkreduce_shaders::{Accumulator, Kernel, State};

use shapes::Frame;
pub use tensor::Tensor;

/// An axis of the input, and how far each operand moves along it, in elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis {
    pub extent: u64,
    pub reduced: bool,
    pub strides: [i64; OPERANDS],
}

/// A checked descriptor.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The operator as the host named it.
    pub operator: Operator,
    /// The input, the output, and then the others that are there.
    pub tensors: Vec<Tensor>,
    pub(crate) descriptor: Descriptor,
    pub(crate) kernel: Kernel,
    /// In the input's order. GroupNormalization's channels are two: the group, and the place in it.
    pub(crate) axes: Vec<Axis>,
    /// The length of one reduction.
    pub(crate) count: u64,
    /// The shaders' option bits that follow from the descriptor alone.
    pub(crate) options: u32,
    /// Epsilon or p.
    pub(crate) constant: f64,
    pub(crate) scale: f64,
}

/// The shaders' number for the tensor in a slot.
pub(crate) fn operand_of(slot: Slot) -> usize {
    (match slot {
        Slot::Input => interface::INPUT,
        Slot::Output => interface::OUTPUT,
        Slot::Weights | Slot::Mask | Slot::Residual => interface::EXTRA,
        Slot::Scale => interface::SCALE,
        Slot::Bias => interface::BIAS,
        Slot::Sum => interface::SUM,
        Slot::Mean => interface::MEAN,
        Slot::InvStdDev => interface::INV_STD_DEV,
        _ => interface::SCRATCH,
    }) as usize
}

impl Problem {
    /// Checks a descriptor, without regard to any device.
    pub fn new(descriptor: &Descriptor) -> Result<Self> {
        let operator = descriptor.operator;
        let input = input_of(descriptor)?;
        rules::check_options(descriptor)?;
        let frame = Frame::new(descriptor, input)?;

        let mut views = descriptor.views.clone();
        let output_type = match input.dtype {
            _ if operator.is_arg() => Type::Int64,
            Type::Uint8 if input.storage != Storage::Buffer => Type::Float32,
            dtype => dtype,
        };
        let output_type = views.entry(Slot::Output).or_insert(View::inferred(output_type)).dtype;
        if operator == Operator::AverageInvStdDev {
            views.entry(Slot::InvStdDev).or_insert(View::inferred(output_type));
        }

        let mut axes: Vec<_> = (frame.shape.iter().zip(&frame.reduced))
            .map(|(&extent, &reduced)| Axis { extent, reduced, strides: [0; OPERANDS] })
            .collect();
        let mut tensors = Vec::new();
        for (&slot, view) in &views {
            let (tensor, lined_up) = frame.place(slot, view)?;
            for (&axis, &stride) in lined_up.iter().zip(&tensor.strides) {
                axes[axis].strides[operand_of(slot)] = stride;
            }
            if tensor.pack_stride.is_some() {
                axes[1].strides[CHANNEL as usize] = 1;
            }
            tensors.push(tensor);
        }
        if operator == Operator::GroupNormalization {
            split_groups(&mut axes, &tensors, descriptor.groups.into());
        }

        let count = axes.iter().filter(|axis| axis.reduced).map(|axis| axis.extent).product();
        if count == 0 && operator.is_arg() {
            let (shape, axes) = (&frame.shape, &descriptor.axes);
            return Err(Error::invalid(format!(
                "{operator} of nothing has no index: shape {shape:?} is empty along {axes:?}"
            )));
        }
        let kernel = rules::choose_kernel(descriptor, &tensors, count)?;
        let mut elements =
            tensors.iter().filter(|tensor| [Slot::Input, Slot::Residual].contains(&tensor.slot));
        let options = [
            (elements.any(|tensor| tensor.dtype != Type::Float16), interface::WIDE_RANGE),
            (
                tensors.iter().all(|tensor| !tensor.slot.is_written() || tensor.dtype.size() == 2),
                interface::NARROW_RESULTS,
            ),
            (descriptor.scale.is_some(), interface::SCALED),
            (descriptor.update, interface::UPDATE),
            (descriptor.select_last_index, interface::SELECT_LAST),
            (operator == Operator::LpNormalization && descriptor.p == 1.0, interface::FIRST_POWER),
            (count >= u32::MAX.into(), interface::LONG_INDEX),
        ];
        let mut problem = Self {
            operator,
            tensors,
            descriptor: descriptor.clone(),
            kernel,
            axes,
            count,
            options: options.iter().filter(|(set, _)| *set).map(|(_, bit)| bit).sum(),
            constant: if operator == Operator::Lp { descriptor.p } else { descriptor.epsilon },
            scale: descriptor.scale.unwrap_or(1.0),
        };
        if descriptor.partial {
            problem.replace_by_states(Slot::Output)?;
            // States hold whole indices, and the scale and the update wait for the finish.
            problem.options &= !(interface::SCALED | interface::UPDATE | interface::NARROW_RESULTS);
            problem.options |= interface::TO_STATES | interface::LONG_INDEX;
        }
        Ok(problem)
    }

    /// Puts a partial state for each result in the place of all that is reduced (`Input`) or of all else (`Output`).
    pub(crate) fn replace_by_states(&mut self, slot: Slot) -> Result<()> {
        let stays =
            |tensor: &Tensor| [Slot::Input, Slot::Weights].contains(&tensor.slot) != (slot == Slot::Input);
        let (results, words) = (self.output().elements(), self.state_bytes() / 4);
        let mut states = Tensor::new(slot, &View::inferred(Type::Uint32), vec![results, words])?;
        states.trailing = words - 1;
        self.tensors.retain(stays);
        let packed = self.has_packs();
        let in_use = |operand| {
            self.tensors.iter().any(|tensor| operand_of(tensor.slot) == operand)
                || packed && operand == CHANNEL as usize
        };
        let mut stride = words;
        for axis in self.axes.iter_mut().rev() {
            axis.strides =
                std::array::from_fn(|operand| if in_use(operand) { axis.strides[operand] } else { 0 });
            if !axis.reduced {
                axis.strides[operand_of(slot)] = stride as i64;
                stride *= axis.extent;
            }
        }
        self.tensors.insert(slot as usize, states);
        Ok(())
    }

    /// The descriptor with another extent on one axis of its input, and of each view that shares that extent.
    pub fn resized(descriptor: &Descriptor, axis: i64, extent: u64) -> Result<Self> {
        let frame = Frame::new(descriptor, input_of(descriptor)?)?;
        let axis = frame.axis(axis)?;
        let mut resized = descriptor.clone();
        for (&slot, view) in &mut resized.views {
            let (tensor, lined_up) = frame.place(slot, view)?;
            let own = lined_up.iter().position(|&other| other == axis);
            match (view.shape.as_mut(), own.filter(|&own| tensor.shape[own] == frame.shape[axis])) {
                _ if slot.is_written() && view.strides.is_none() => view.shape = None,
                (Some(shape), Some(own)) => shape[own] = i64::try_from(extent).unwrap_or(i64::MAX),
                _ => {}
            }
        }
        Self::new(&resized)
    }

    /// The tensor in a slot, if there is one.
    pub fn tensor(&self, slot: Slot) -> Option<&Tensor> {
        self.tensors.iter().find(|tensor| tensor.slot == slot)
    }

    pub(crate) fn input(&self) -> &Tensor {
        &self.tensors[0]
    }

    pub(crate) fn output(&self) -> &Tensor {
        &self.tensors[1]
    }

    /// Whether the result is an index, or made from one, so that the reduced axes must keep their order.
    pub(crate) fn indexes(&self) -> bool {
        self.operator.is_arg() || self.operator == Operator::Hardmax
    }

    /// The results of one batch item: the kept positions after the first reduced axis.
    pub(crate) fn results_per_item(&self) -> u64 {
        let item = self.axes.iter().skip_while(|axis| !axis.reduced);
        item.filter(|axis| !axis.reduced).map(|axis| axis.extent).product()
    }

    /// Whether every order of operations gives the same bits.
    pub(crate) fn is_exact(&self) -> bool {
        self.indexes()
            || self.kernel.accumulator == Accumulator::Integer
            || matches!(self.kernel.operator, Operator::Max | Operator::Min)
    }

    /// Whether it is a normalisation with a scale or a bias.
    pub(crate) fn is_affine(&self) -> bool {
        self.operator.normalizes()
            && self.tensors.iter().any(|tensor| [Slot::Scale, Slot::Bias].contains(&tensor.slot))
    }

    /// Whether any tensor has its channels in packs of four.
    pub(crate) fn has_packs(&self) -> bool {
        self.tensors.iter().any(|tensor| tensor.pack_stride.is_some())
    }

    /// Whether the shaders can read the input in runs, which start at any alignment.
    pub(crate) fn has_runs(&self) -> bool {
        let input = self.input();
        self.kernel.accumulator == Accumulator::Float32 && !input.is_image() && input.pack_stride.is_none()
    }

    /// The kind of its partial state.
    pub(crate) fn state(&self) -> Option<State> {
        self.kernel.state().map(|(state, _)| state)
    }

    /// Whether it takes only an instruction or two for an element, and few registers.
    pub(crate) fn is_light(&self) -> bool {
        matches!(self.state(), Some(State::Sum | State::Extreme))
    }

    /// The words of a state, less the fields at its end that these options leave alone.
    pub(crate) fn state_words_in_use(&self) -> u64 {
        let (words, has) = (self.state_bytes() / 4, |option| self.options & option != 0);
        match self.state() {
            Some(State::Sum)
                if self.operator == Operator::Average && self.tensor(Slot::Weights).is_none() =>
            {
                words / 2
            }
            Some(State::Arg) if !has(interface::LONG_INDEX) => words - 1,
            Some(State::Moments | State::Squares) if !has(interface::WIDE_RANGE) => words - 1,
            _ => words,
        }
    }

    /// The bytes of one partial state.
    pub(crate) fn state_bytes(&self) -> u64 {
        self.kernel.state().map_or(0, |(_, words)| 4 * u64::from(words))
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (input, output) = (self.input(), self.output());
        write!(
            formatter,
            "{}: {} {:?} -> {} {:?}",
            self.operator, input.dtype, input.shape, output.dtype, output.shape
        )
    }
}

fn input_of(descriptor: &Descriptor) -> Result<&View> {
    descriptor
        .views
        .get(&Slot::Input)
        .ok_or_else(|| Error::invalid("the descriptor has no view for the Input"))
}

/// Splits the channel axis into a kept one over the groups and a reduced one within each.
fn split_groups(axes: &mut Vec<Axis>, tensors: &[Tensor], groups: u64) {
    let mut inner = Axis { extent: axes[1].extent / groups, reduced: true, ..axes[1] };
    let mut outer = Axis {
        extent: groups,
        reduced: false,
        strides: inner.strides.map(|stride| stride.wrapping_mul(inner.extent as i64)),
    };
    for per_group in tensors.iter().filter(|tensor| tensor.shape == [groups]) {
        let operand = operand_of(per_group.slot);
        outer.strides[operand] = std::mem::take(&mut inner.strides[operand]);
    }
    axes.splice(1..2, [outer, inner]);
}
