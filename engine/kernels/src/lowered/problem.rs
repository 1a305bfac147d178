//! A checked descriptor, as steps.

use vkreduce_api::{Descriptor, Operator, Result, Slot, Storage, Type};

use super::rules::tensors_of;
use crate::descriptor::{Frame, check_options};
use crate::expression::{Along, Expression, Function, Instruction, Operand, Role, Work};
use crate::scan::{self, Kind, Scan};
use crate::select::histogram::{Bins, Histogram};
use crate::select::top::TopK;
use crate::signature::Signature;
use crate::strided::Strided;
use crate::tensor::Tensor;

#[derive(Clone, Debug)]
pub(super) enum Task {
    /// A map that writes zeros.
    Clear(Work),
    Scan(Scan),
    TopK(TopK),
    Histogram(Histogram),
}

/// A task, and the slot of each of its operands.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub task: Task,
    pub slots: Vec<Slot>,
}

/// A checked descriptor.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(super) operator: Operator,
    /// The input, the output, and then the others that are there.
    pub(super) tensors: Vec<Tensor>,
    /// None, if nothing is written.
    pub(super) steps: Vec<Step>,
}

fn clear(tensor: &Tensor) -> Step {
    let view =
        Strided::new(tensor.shape.iter().copied().zip(tensor.strides.iter().copied()), tensor.offset as i64);
    let work = Work {
        shape: tensor.shape.clone(),
        operands: vec![Operand::new(tensor.dtype, view, Role::Elements)],
        expression: Expression(vec![Instruction::leaf(Function::Literal, tensor.dtype, 0)]),
    };
    Step { task: Task::Clear(work), slots: vec![tensor.slot] }
}

/// A tensor as an operand with the input's rank. It has the extent 1 along the axes that it lacks.
fn operand_of(tensor: &Tensor, lined_up: &[usize], rank: usize) -> Operand {
    let mut axes = vec![(1, 0); rank];
    for (own, &axis) in lined_up.iter().enumerate() {
        axes[axis] = (tensor.shape[own], tensor.strides[own]);
    }
    let view = Strided::new(axes, tensor.offset as i64);
    Operand {
        is_a_second_output: matches!(tensor.slot, Slot::Indices | Slot::Count),
        ..Operand::new(tensor.value_type(), view, Role::Elements)
    }
}

/// An image as a table, and a counter with the offsets in that.
fn sampled(image: &Tensor, Operand { mut view, .. }: Operand) -> [Operand; 2] {
    // Sampling counts four channels to a texel.
    let spread = if image.storage == Storage::ImageR { 4 } else { 1 };
    view.strides.iter_mut().chain([&mut view.offset]).for_each(|offset| *offset *= spread);
    let [width, height] = image.texels;
    let texels = Strided::dense(&[4 * u64::from(width) * u64::from(height)]);
    [
        Operand::new(Type::Float32, texels, Role::Sampled { width }),
        Operand::new(Type::Int64, view, Role::Counter),
    ]
}

fn main_step(descriptor: &Descriptor, frame: &Frame, tensors: &[(Tensor, Vec<usize>)]) -> Result<Step> {
    let (mut operands, mut slots) = (Vec::new(), Vec::new());
    for slot in [Slot::Output, Slot::Input, Slot::Indices, Slot::Count, Slot::Lengths, Slot::Mask] {
        let Some((tensor, lined_up)) = tensors.iter().find(|(tensor, _)| tensor.slot == slot) else {
            continue;
        };
        let operand = operand_of(tensor, lined_up, frame.shape.len());
        if tensor.is_image() {
            operands.extend(sampled(tensor, operand))
        } else {
            operands.push(operand)
        }
        slots.resize(operands.len(), slot);
    }
    let number_of = |slot: Slot| slots.iter().position(|&other| other == slot);
    let work = Work { shape: frame.shape.clone(), operands, expression: Expression::default() };
    let along = |work| Ok(Along { work, axis: frame.only_axis("")?, lengths: number_of(Slot::Lengths) });
    let scan = |work, kind| {
        let options =
            scan::Options { kind, is_exclusive: descriptor.exclusive, is_reversed: descriptor.reverse };
        along(work).map(|along| Task::Scan(Scan { along, options }))
    };
    let task = match descriptor.operator {
        Operator::TopK => Task::TopK(TopK { along: along(work)?, least_wins: descriptor.smallest }),
        Operator::CumSum => scan(work, Kind::Sum)?,
        Operator::CumProd => scan(work, Kind::Product)?,
        Operator::Compaction => scan(work, Kind::Compaction)?,
        _ => Task::Histogram(Histogram {
            work,
            bin_stride: tensors[1].0.strides.last().copied().unwrap_or(0),
            bins: Bins { count: descriptor.bins, low: descriptor.low, high: descriptor.high },
            mask: number_of(Slot::Mask),
            lengths: number_of(Slot::Lengths).zip(frame.only_axis("").ok()),
        }),
    };
    Ok(Step { task, slots })
}

impl Problem {
    /// Checks a descriptor, without regard to any device.
    pub fn new(descriptor: &Descriptor) -> Result<Self> {
        check_options(descriptor, |_| false)?;
        let (operator, frame) = (descriptor.operator, Frame::new(descriptor)?);
        let tensors = tensors_of(descriptor, &frame)?;
        let main_step = main_step(descriptor, &frame, &tensors)?;
        let tensors = Vec::from_iter(tensors.into_iter().map(|(tensor, _)| tensor));
        let has_work = tensors[..2].iter().all(|tensor| tensor.elements() > 0);
        let starts_from_zero = |tensor: &&Tensor| match tensor.slot {
            Slot::Output => operator == Operator::Histogram && !descriptor.update,
            Slot::Count => !has_work,
            _ => false,
        };
        let cleared = tensors.iter().filter(starts_from_zero).filter(|tensor| tensor.elements() > 0);
        let steps = cleared.map(clear).chain(has_work.then_some(main_step)).collect();
        Ok(Self { operator, tensors, steps })
    }

    /// What it needs in each slot, under a plan that takes `scratch_bytes`.
    pub(super) fn signature(&self, scratch_bytes: u64) -> Signature<'_> {
        let may_work_in_place = matches!(self.operator, Operator::CumSum | Operator::CumProd);
        Signature { tensors: &self.tensors, scratch_bytes, may_work_in_place }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}: {} -> {}", self.operator, self.tensors[0], self.tensors[1])
    }
}
