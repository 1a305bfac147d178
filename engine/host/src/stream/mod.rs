//! One operator on files, a piece at a time where they do not fit on the device.
//!
//! A piece is a box of the input. The pieces that share results are taken together, so that only their states are held.

mod cut;
mod task;

use anyhow::Result;
use cut::{Budget, piece_shape, pieces};
use indicatif::{ProgressBar, ProgressStyle};
pub use task::{Input, Task};
use vkreduce_api::{Context, DeviceKind, Operator, Slot};
use vkreduce_tensor::files::zeros;
use vkreduce_tensor::{Array, Number, Region};

use crate::job::Job;

fn budget(context: &Context, memory: Option<u64>) -> Result<Budget> {
    let device = context.device()?;
    let default = if device.kind == DeviceKind::Gpu { (device.memory / 2).min(2 << 30) } else { 1 << 30 };
    Ok(Budget {
        bytes: memory.unwrap_or(default),
        is_default: memory.is_none(),
        largest_buffer: if device.largest_buffer == 0 { u64::MAX } else { device.largest_buffer },
    })
}

/// The outputs, within `memory` or a default. Work that fits whole gives `tell` a line on its rate.
pub fn run(
    context: &Context,
    task: &Task,
    memory: Option<u64>,
    tell: impl FnOnce(String),
) -> Result<Vec<Array>> {
    let (whole, shape) = (Region::whole(task.shape()), piece_shape(task, budget(context, memory)?)?);
    let mut stream = Stream { context, task, bar: ProgressBar::hidden() };
    if shape == whole.shape {
        let job = stream.load(&whole, false)?;
        tell(job.run(context)?);
        return job.into_outputs();
    }
    let style =
        ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left")?;
    stream.bar = ProgressBar::new(stream.input_bytes(&whole)?).with_style(style);
    let outputs = stream.in_pieces(&shape);
    stream.bar.finish_and_clear();
    outputs
}

struct Stream<'a> {
    context: &'a Context,
    task: &'a Task,
    bar: ProgressBar,
}

impl Stream<'_> {
    fn input_bytes(&self, piece: &Region) -> Result<u64> {
        Ok(Array::bytes_for(self.task.inputs[0].file.dtype(), &piece.shape)? as u64)
    }

    /// Puts a piece on the device. With `partial` it gives states, and the scale and the update wait for their finish.
    fn load(&self, piece: &Region, partial: bool) -> Result<Job> {
        let (mut descriptor, mut buffers) = (self.task.descriptor_of(piece), Vec::new());
        descriptor.partial = partial;
        let operation = self.context.prepare(&descriptor)?;
        for input @ Input { slot, file } in &self.task.inputs {
            let part = self.task.part_of(input, piece);
            let buffer = match slot {
                Slot::Scale | Slot::Output if partial => continue,
                Slot::Output => self.context.upload(file.to_array(&part)?.bytes())?,
                _ => {
                    let buffer = self.context.allocate(Array::bytes_for(file.dtype(), &part.shape)? as u64)?;
                    file.read(&part, |offset, bytes| buffer.write(offset, bytes))?;
                    buffer
                }
            };
            buffers.push((*slot, buffer));
        }
        Job::new(self.context, operation, buffers)
    }

    fn run_piece(&self, piece: &Region, partial: bool) -> Result<Vec<Array>> {
        let job = self.load(piece, partial)?;
        job.run(self.context)?;
        self.bar.inc(self.input_bytes(piece)?);
        job.into_outputs()
    }

    /// Zeros for each output of a region of the input.
    fn room_for(&self, region: &Region) -> Result<Vec<Vec<u8>>> {
        let shape = |output| self.task.results_of(output, region).shape;
        self.task
            .outputs
            .iter()
            .map(|output| Ok(zeros(Array::bytes_for(output.dtype, &shape(output))? as u64)?))
            .collect()
    }

    fn in_pieces(&self, shape: &[i64]) -> Result<Vec<Array>> {
        let (task, whole) = (self.task, Region::whole(self.task.shape()));
        let mut data = self.room_for(&whole)?;
        let with_whole_reductions: Vec<_> = (0..shape.len())
            .map(|axis| if task.reduces(axis) { whole.shape[axis] } else { shape[axis] })
            .collect();
        for region in pieces(&whole, &with_whole_reductions) {
            let parts = match task.needs_states(shape) {
                true if task.descriptor.operator == Operator::Histogram => {
                    vec![self.counts_of(&region, shape)?]
                }
                true => self.finish(&region, &self.states_of(&region, shape)?)?,
                false => self.run_piece(&region, false)?,
            };
            for ((data, part), output) in data.iter_mut().zip(parts).zip(&task.outputs) {
                let (size, mut rest) = (part.dtype().size(), part.bytes());
                for run in task.results_of(output, &region).runs_in(&task.results_of(output, &whole).shape) {
                    let place = &mut data[run.start as usize * size..run.end as usize * size];
                    place.copy_from_slice(&rest[..place.len()]);
                    rest = &rest[place.len()..];
                }
            }
        }
        let outputs = task.outputs.iter().zip(data);
        outputs.map(|(output, data)| Ok(Array::new(output.dtype, output.shape.clone(), data)?)).collect()
    }

    /// A histogram has no states: the counts of a region's pieces are added.
    fn counts_of(&self, region: &Region, shape: &[i64]) -> Result<Array> {
        let output = &self.task.outputs[0];
        let own_shape = self.task.results_of(output, region).shape;
        let mut counts = vec![0; own_shape.iter().product::<i64>() as usize];
        for piece in pieces(region, shape) {
            let own = self.run_piece(&piece, false)?.remove(0);
            counts.iter_mut().zip(own.numbers()).for_each(|(count, more)| *count += more.integer());
        }
        Ok(Array::from_numbers(output.dtype, own_shape, counts.into_iter().map(Number::Integer))?)
    }

    /// The merged states of a region that has whole reductions, from its pieces of `shape`.
    fn states_of(&self, region: &Region, shape: &[i64]) -> Result<Vec<u8>> {
        let (descriptor, mut merged) = (self.task.descriptor_of(region), Vec::new());
        for piece in pieces(region, shape) {
            let own = self.run_piece(&piece, true)?.remove(0);
            let mut states = own.bytes().to_vec();
            if descriptor.operator.is_arg() {
                self.renumber(&piece, &mut states, 4 * own.shape()[1] as usize);
            }
            match merged.is_empty() {
                true => merged = states,
                false => self.context.plugin().merge_states(&descriptor, &mut merged, &states, 0)?,
            }
        }
        Ok(merged)
    }

    /// Makes the index that ends each state count in the whole reduction. No one offset does that, since a piece need
    /// not be a run of it. docs/partials.md has the format.
    fn renumber(&self, piece: &Region, states: &mut [u8], state_bytes: usize) {
        let along_reduced = |region: &Region| Task::without(region, |axis| !self.task.reduces(axis));
        let (own, whole) = (along_reduced(piece), along_reduced(&Region::whole(self.task.shape())));
        let inversion = if self.task.descriptor.select_last_index { u64::MAX } else { 0 };
        for index in states.chunks_exact_mut(state_bytes).filter_map(|state| state.last_chunk_mut()) {
            *index = (own.index_in(&whole.shape, u64::from_le_bytes(*index) ^ inversion) ^ inversion)
                .to_le_bytes();
        }
    }

    /// The results of a region's states.
    fn finish(&self, region: &Region, states: &[u8]) -> Result<Vec<Array>> {
        let (task, mut data) = (self.task, self.room_for(region)?);
        let read = |slot| {
            let input = task.inputs.iter().find(|input| input.slot == slot);
            input.map(|input| input.file.to_array(&task.part_of(input, region))).transpose()
        };
        read(Slot::Output)?.inspect(|old| data[0].copy_from_slice(old.bytes()));
        let scale = read(Slot::Scale)?;
        let scale = scale.as_ref().map(|scale| (Slot::Scale, scale.bytes()));
        let mut places: Vec<_> =
            task.outputs.iter().zip(&mut data).map(|(output, data)| (output.slot, &mut data[..])).collect();
        self.context.plugin().finish_states(
            &task.descriptor_of(region),
            states,
            scale.as_slice(),
            &mut places,
        )?;
        let outputs = task.outputs.iter().zip(data);
        outputs
            .map(|(output, data)| Ok(Array::new(output.dtype, task.results_of(output, region).shape, data)?))
            .collect()
    }
}
