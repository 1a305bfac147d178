//! One operator on files that do not fit on the device, a piece at a time.

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use vkreduce_api::{Context, ContextOptions, Descriptor, DeviceKind, Operator, Slot, Type, View};
use vkreduce_tensor::Array;
use vkreduce_tensor::files::Pages;

use crate::job::Job;

/// Larger pieces are no faster.
const LARGEST_PIECE: u64 = 256 << 20;

/// The most that a result's partial state takes.
const STATE_BYTES: u64 = 40;

/// What a device is trusted with at once.
pub fn default_budget(context: &Context) -> Result<u64> {
    let device = context.device()?;
    Ok(if device.kind == DeviceKind::Gpu { (device.memory / 2).min(2 << 30) } else { 1 << 30 })
}

/// A piece is a range of one axis, at one index of each axis before it. So it is one run of its file.
struct Piece {
    /// Its first index on each axis up to the one that is cut.
    start: Vec<i64>,
    length: i64,
}

impl Piece {
    /// Its part of an array that broadcasts to a shape of `rank` axes.
    fn of(&self, array: &Array, rank: usize) -> Result<Array> {
        let (mut shape, mut first, missing) = (array.shape().to_vec(), 0, rank - array.shape().len());
        for (axis, extent) in (missing..).zip(&mut shape) {
            first *= *extent;
            if let Some(start) = self.start.get(axis).filter(|_| *extent > 1) {
                (first, *extent) =
                    (first + start, if axis + 1 == self.start.len() { self.length } else { 1 });
            }
        }
        Ok(array.part(first as usize, &shape)?)
    }

    /// The number of its first position, among those of the axes that `chosen` picks.
    fn first_among(&self, shape: &[i64], chosen: impl Fn(usize) -> bool) -> u64 {
        let axes = (0..shape.len()).filter(|&axis| chosen(axis));
        axes.fold(0, |first, axis| first * shape[axis] + self.start.get(axis).unwrap_or(&0)) as u64
    }
}

/// An operator with the arrays of its inputs, the Input first.
pub struct Stream<'a> {
    pub context: &'a Context,
    pub descriptor: &'a Descriptor,
    pub arrays: &'a [(Slot, Array)],
    pub pages: &'a [Pages],
}

/// Zeros, or an error where the host has no room.
fn zeros(bytes: usize) -> Result<Vec<u8>> {
    let mut zeros = Vec::new();
    if zeros.try_reserve_exact(bytes).is_err() {
        bail!("the results take {bytes} bytes, for which the host has no memory");
    }
    zeros.resize(bytes, 0);
    Ok(zeros)
}

impl Stream<'_> {
    fn shape(&self) -> &[i64] {
        self.arrays[0].1.shape()
    }

    fn reduces(&self, axis: usize) -> bool {
        match self.descriptor.operator {
            Operator::InstanceNormalization | Operator::GroupNormalization => axis > 0,
            _ => self
                .descriptor
                .axes
                .iter()
                .any(|given| given.rem_euclid(self.shape().len() as i64) == axis as i64),
        }
    }

    /// The slot, the type and the shape of each output.
    fn outputs(&self) -> Result<Vec<(Slot, Type, Vec<i64>)>> {
        // The CPU takes any size, and needs no pipeline.
        let mut options = ContextOptions::default();
        options.device = Some("cpu".into());
        let operation = self.context.plugin().create_context(options)?.prepare(self.descriptor)?;
        let form = |slot| Some((slot, operation.dtype(slot).ok()?, operation.shape(slot).ok()?));
        Ok([Slot::Output, Slot::InvStdDev].into_iter().filter_map(form).collect())
    }

    /// The outputs, or `None` if the work fits in `budget` whole. With `may_exceed`, also if it cannot be cut.
    pub fn run(&self, budget: u64, may_exceed: bool) -> Result<Option<Vec<Array>>> {
        let (shape, outputs, normalizes) =
            (self.shape(), self.outputs()?, self.descriptor.operator.normalizes());
        let (results, elements) =
            (outputs[0].2.iter().product::<i64>() as u64, self.arrays[0].1.elements() as u64);
        let read: u64 = self.arrays.iter().map(|(_, array)| array.bytes().len() as u64).sum();
        if elements == 0
            || shape.is_empty()
            || read + results * outputs.iter().map(|(_, dtype, _)| dtype.size() as u64).sum::<u64>() <= budget
        {
            return Ok(None);
        }
        // A piece is in memory twice: as pages of its file, and on the device.
        let bytes = read + results * if normalizes { outputs[0].1.size() as u64 } else { STATE_BYTES };
        let fitting = ((budget / 4).min(LARGEST_PIECE) / bytes.div_ceil(elements)).max(1) as i64;
        let inner = |axis: usize| shape[axis + 1..].iter().product::<i64>();
        let axis = (0..shape.len()).find(|&axis| inner(axis) <= fitting).unwrap_or(0);
        let apart = (0..=axis).all(|axis| !self.reduces(axis) || shape[axis] == 1) && !self.descriptor.update;
        if normalizes && !apart {
            if may_exceed {
                return Ok(None);
            }
            bail!(
                "{} of {shape:?} cannot be cut into pieces that fit in {budget} bytes: only the kept axes that lead its shape can be cut, so raise --memory",
                self.descriptor.operator
            );
        }

        let length = (fitting / inner(axis)).min(shape[axis]);
        let pieces = (0..shape[..axis].iter().product::<i64>()).flat_map(|outer| {
            let digits = (0..axis)
                .map(move |before| outer / (inner(before) / inner(axis) / shape[axis]) % shape[before]);
            let piece = move |start| Piece {
                start: digits.clone().chain([start]).collect(),
                length: length.min(shape[axis] - start),
            };
            (0..shape[axis]).step_by(length as usize).map(piece)
        });
        let bar = ProgressBar::new(self.arrays[0].1.bytes().len() as u64).with_style(
            ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left")?,
        );
        let data = match apart {
            true => self.concatenate(pieces, &bar, &outputs),
            false => self.merge(pieces, &bar, &outputs),
        };
        bar.finish_and_clear();
        outputs
            .into_iter()
            .zip(data?)
            .map(|((_, dtype, shape), data)| Ok(Array::new(dtype, shape, data)?))
            .collect::<Result<_>>()
            .map(Some)
    }

    /// A piece's descriptor and its outputs, which are partial states with `partial`.
    fn run_piece(&self, piece: &Piece, partial: bool, bar: &ProgressBar) -> Result<(Descriptor, Vec<Array>)> {
        let (mut descriptor, mut arrays) = (self.descriptor.clone(), Vec::new());
        let by_channel = descriptor.operator.is_by_channel();
        for (slot, array) in self.arrays {
            let part = match slot {
                Slot::Output => {
                    descriptor.views.insert(*slot, View::inferred(array.dtype()));
                    continue;
                }
                Slot::Scale if partial => continue,
                Slot::Scale | Slot::Bias if by_channel => array.clone(),
                _ => piece.of(array, self.shape().len())?,
            };
            descriptor.views.insert(*slot, View::dense(part.dtype(), part.shape()));
            arrays.push((*slot, part));
        }
        descriptor.partial = partial;
        let job = Job::new(self.context, &descriptor, &arrays)?;
        self.pages.iter().for_each(Pages::release);
        job.run(self.context)?;
        bar.inc(arrays[0].1.bytes().len() as u64);
        Ok((descriptor, job.outputs()?))
    }

    fn room_for(outputs: &[(Slot, Type, Vec<i64>)]) -> Result<Vec<Vec<u8>>> {
        outputs.iter().map(|(_, dtype, shape)| zeros(Array::bytes_for(*dtype, shape)?)).collect()
    }

    /// Where no two pieces share a result.
    fn concatenate(
        &self,
        pieces: impl Iterator<Item = Piece>,
        bar: &ProgressBar,
        outputs: &[(Slot, Type, Vec<i64>)],
    ) -> Result<Vec<Vec<u8>>> {
        let (mut data, mut filled) = (Self::room_for(outputs)?, [0; 2]);
        for piece in pieces {
            for ((whole, filled), part) in
                data.iter_mut().zip(&mut filled).zip(self.run_piece(&piece, false, bar)?.1)
            {
                whole[*filled..][..part.bytes().len()].copy_from_slice(part.bytes());
                *filled += part.bytes().len();
            }
        }
        Ok(data)
    }

    fn merge(
        &self,
        pieces: impl Iterator<Item = Piece>,
        bar: &ProgressBar,
        outputs: &[(Slot, Type, Vec<i64>)],
    ) -> Result<Vec<Vec<u8>>> {
        let (plugin, results, mut states) =
            (self.context.plugin(), outputs[0].2.iter().product::<i64>() as usize, Vec::new());
        for piece in pieces {
            let (descriptor, own) = self.run_piece(&piece, true, bar)?;
            let size = 4 * own[0].shape()[1] as usize;
            if states.is_empty() {
                states = zeros(results * size)?;
            }
            let first = piece.first_among(self.shape(), |axis| !self.reduces(axis)) as usize;
            let place = &mut states[first * size..][..own[0].bytes().len()];
            match piece.first_among(self.shape(), |axis| self.reduces(axis)) {
                0 => place.copy_from_slice(own[0].bytes()),
                offset => plugin.merge_states(&descriptor, place, own[0].bytes(), offset)?,
            }
        }
        let (mut data, given) =
            (Self::room_for(outputs)?, |wanted| self.arrays.iter().find(|(slot, _)| *slot == wanted));
        given(Slot::Output).inspect(|(_, old)| data[0].copy_from_slice(old.bytes()));
        let scale = given(Slot::Scale).map(|(slot, scale)| (*slot, scale.bytes()));
        let mut places: Vec<_> =
            outputs.iter().zip(&mut data).map(|((slot, ..), data)| (*slot, &mut data[..])).collect();
        plugin.finish_states(self.descriptor, &states, scale.as_slice(), &mut places)?;
        Ok(data)
    }
}
