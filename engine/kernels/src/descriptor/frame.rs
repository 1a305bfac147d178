//! The rules on shapes: which axes are reduced, what shape each tensor has, and how it lines up with the input.

use vkreduce_api::{Descriptor, Error, Layout, Operator, Result, Slot, View};

use super::tiling::{Tiling, tilings};
use crate::tensor::{Tensor, checked_shape};

/// Shaders count the elements of such an axis in 31 bits, with room to run past the end.
const MOST_ALONG_ONE_AXIS: u64 = 1 << 30;

/// An input's shape, and which of its axes are reduced.
pub struct Frame<'a> {
    descriptor: &'a Descriptor,
    pub shape: Vec<u64>,
    pub reduced: Vec<bool>,
    /// With Offsets: how many sequences they make.
    pub sequences: Option<u64>,
    /// For each axis that is cut into tiles.
    pub tilings: Vec<Option<Tiling>>,
}

impl<'a> Frame<'a> {
    pub fn new(descriptor: &'a Descriptor) -> Result<Self> {
        let operator = descriptor.operator;
        let input = (descriptor.views.get(&Slot::Input))
            .ok_or_else(|| Error::invalid("the descriptor has no view for the Input"))?;
        let shape = checked_shape(Slot::Input, input.shape.as_deref().ok_or_else(|| no_shape(Slot::Input))?)?;
        let (reduced, none) = (vec![false; shape.len()], vec![None; shape.len()]);
        let mut frame = Self { descriptor, shape, reduced, sequences: None, tilings: none };
        let axes: Vec<usize> = descriptor.axes.iter().map(|&axis| frame.axis(axis)).collect::<Result<_>>()?;
        for &axis in &axes {
            frame.reduced[axis] = true;
        }
        if frame.by_channel() {
            let (shape, groups) = (&frame.shape, u64::from(descriptor.groups));
            let Some(&channels) = shape.get(1) else {
                return Err(Error::invalid(format!("{operator} needs a shape [N, C, ...], not {shape:?}")));
            };
            if operator == Operator::GroupNormalization && (groups == 0 || channels % groups != 0) {
                return Err(Error::invalid(format!(
                    "{groups} groups do not divide the {channels} channels of {shape:?}"
                )));
            }
            frame.reduced[2..].fill(true);
        }
        if descriptor.views.contains_key(&Slot::Lengths) {
            frame.only_axis("with Lengths")?;
        }
        if let Some(offsets) = descriptor.views.get(&Slot::Offsets) {
            frame.only_axis("with Offsets")?;
            frame.sequences = Some(sequences_in(offsets)?);
        }
        frame.tilings = tilings(descriptor, &frame.shape, &axes)?;
        if operator == Operator::TopK && descriptor.k > frame.shape[frame.only_axis("")?] {
            let (k, shape, axes) = (descriptor.k, &frame.shape, &descriptor.axes);
            return Err(Error::invalid(format!(
                "TopK: k is {k}, but shape {shape:?} has fewer elements along {axes:?}"
            )));
        }
        Ok(frame)
    }

    /// The reduced axis, where there must be just one. `reason` goes into the message.
    pub fn only_axis(&self, reason: &str) -> Result<usize> {
        let (Descriptor { operator, axes, .. }, shape) = (self.descriptor, &self.shape);
        let name = format!("{operator} {reason}");
        match Vec::from_iter((0..shape.len()).filter(|&axis| self.reduced[axis]))[..] {
            [axis] if shape[axis] <= MOST_ALONG_ONE_AXIS => Ok(axis),
            [axis] => Err(Error::unsupported(format!(
                "{} takes at most 2^30 elements along its axis, not {}",
                name.trim(),
                shape[axis]
            ))),
            _ => Err(Error::invalid(format!("{} takes one axis, not {axes:?}", name.trim()))),
        }
    }

    /// An axis counted from the front.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        let (shape, rank) = (&self.shape, self.shape.len() as i64);
        match axis {
            _ if (-rank..rank).contains(&axis) => Ok(axis.rem_euclid(rank) as usize),
            _ if rank == 0 => {
                Err(Error::invalid(format!("axis {axis} is out of range: a scalar has no axes")))
            }
            _ => Err(Error::invalid(format!(
                "axis {axis} is out of range for shape {shape:?}: use {} to {}",
                -rank,
                rank - 1
            ))),
        }
    }

    fn by_channel(&self) -> bool {
        self.descriptor.operator.is_by_channel()
    }

    /// For each axis of the tensor in a written slot, the input's axis that it stands for and its extent.
    fn output_axes(&self, slot: Slot) -> Vec<(usize, u64)> {
        let operator = self.descriptor.operator;
        let scans = matches!(operator, Operator::CumSum | Operator::CumProd | Operator::Compaction);
        let is_whole = (operator.normalizes() || scans) && matches!(slot, Slot::Output | Slot::Sum);
        let extent = |axis: usize| match () {
            _ if is_whole || !self.reduced[axis] => Some(self.shape[axis]),
            _ if operator == Operator::TopK => Some(self.descriptor.k),
            _ if self.sequences.is_some() => self.sequences,
            _ if self.descriptor.tiles.is_some() => self.tilings[axis].map(|tiling| tiling.tiles),
            _ => (operator.normalizes() || self.descriptor.keep_dims).then_some(1),
        };
        (0..self.shape.len()).filter_map(|axis| Some((axis, extent(axis)?))).collect()
    }

    /// Checks a view, and gives the input's axis for each of its own that moves.
    pub fn place(&self, slot: Slot, view: &View) -> Result<(Tensor, Vec<usize>)> {
        let given = view.shape.as_deref().map(|shape| checked_shape(slot, shape)).transpose()?;
        let (operator, input) = (self.descriptor.operator, &self.shape);
        let (axes, shape): (Vec<usize>, Vec<u64>) = if slot.is_written() {
            let (axes, mut shape): (_, Vec<u64>) = self.output_axes(slot).into_iter().unzip();
            if operator == Operator::Histogram {
                shape.push(self.descriptor.bins);
            }
            checked_shape(slot, &Vec::from_iter(shape.iter().map(|&extent| extent as i64)))?;
            if let Some(given) = given.filter(|given| *given != shape) {
                return Err(Error::invalid(format!(
                    "{slot} has shape {given:?}, but {operator} of {input:?} gives {shape:?}"
                )));
            }
            (axes, shape)
        } else {
            let shape = given.ok_or_else(|| no_shape(slot))?;
            (self.input_axes(slot, &shape)?, shape)
        };
        let tensor = Tensor::new(slot, view, shape)?;
        if view.layout == Layout::NC4HW4 && !tensor.lone && axes.get(1) != Some(&1) {
            let way_out = if slot.is_written() { "set keep_dims" } else { "give it the input's rank" };
            return Err(Error::unsupported(format!(
                "{slot} is NC4HW4, so its axis 1 must be the input's: {way_out}"
            )));
        }
        Ok((tensor, axes))
    }

    fn input_axes(&self, slot: Slot, shape: &[u64]) -> Result<Vec<usize>> {
        let (operator, input) = (self.descriptor.operator, &self.shape);
        let refuse = |wanted: String| {
            Err(Error::invalid(format!("{operator}: {slot} has shape {shape:?}, but {wanted}")))
        };
        if slot == Slot::Offsets {
            return Ok(Vec::new());
        }
        if slot == Slot::Scale && !operator.normalizes() {
            return if shape.iter().all(|&extent| extent == 1) {
                Ok(Vec::new())
            } else {
                refuse("must be one element".into())
            };
        }
        if slot != Slot::Input && self.by_channel() {
            let (channels, groups) = (input[1], u64::from(self.descriptor.groups));
            return match operator {
                _ if shape == [channels] => Ok(vec![1]),
                Operator::GroupNormalization if shape == [groups] => Ok(vec![1]),
                Operator::GroupNormalization => refuse(format!("must be [{channels}] or [{groups}]")),
                _ => refuse(format!("must be [{channels}]")),
            };
        }
        let is_one_for_each_row = slot == Slot::Lengths || slot == Slot::Scale && is_a_softmax(operator);
        let extent = |axis: usize| if is_one_for_each_row && self.reduced[axis] { 1 } else { input[axis] };
        let full = Vec::from_iter((0..input.len()).map(extent));
        let broadcasts_from =
            |first: usize| shape.iter().zip(&full[first..]).all(|(&own, &extent)| own == 1 || own == extent);
        match input.len().checked_sub(shape.len()) {
            Some(first) if broadcasts_from(first) => Ok((first..input.len()).collect()),
            _ if is_one_for_each_row => {
                refuse(format!("must broadcast to {full:?}, which is one for each row"))
            }
            _ => refuse(format!("does not broadcast to the input's {input:?}")),
        }
    }
}

/// Whether it is Softmax or LogSoftmax, which scale and mask what they read.
pub fn is_a_softmax(operator: Operator) -> bool {
    matches!(operator, Operator::Softmax | Operator::LogSoftmax)
}

fn sequences_in(offsets: &View) -> Result<u64> {
    match checked_shape(Slot::Offsets, offsets.shape.as_deref().unwrap_or_default())?[..] {
        [count @ 1..=MOST_ALONG_ONE_AXIS] => Ok(count - 1),
        ref shape => Err(Error::invalid(format!(
            "Offsets has shape {shape:?}, but must be a list of 1 to 2^30: one more than there are sequences"
        ))),
    }
}

fn no_shape(slot: Slot) -> Error {
    Error::invalid(format!("{slot} has no shape: only an output's can be inferred"))
}

/// The descriptor with another extent on one axis of its input, and of each view that shares that extent.
pub fn resized(descriptor: &Descriptor, axis: i64, extent: u64) -> Result<Descriptor> {
    let frame = Frame::new(descriptor)?;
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
    Ok(resized)
}
