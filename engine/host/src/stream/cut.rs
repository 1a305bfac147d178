//! The shape of the pieces that a job is cut into.

use anyhow::{Result, bail};
use vkreduce_tensor::Region;

use super::task::Task;

/// Larger pieces are no faster.
const LARGEST_PIECE: u64 = 256 << 20;

/// The most that a result's partial state takes.
const STATE_BYTES: u64 = 40;

/// A file is read slowly in runs below the first, and no faster in runs above the second.
const SHORT_RUN_BYTES: u64 = 4 << 10;
const LONG_RUN_BYTES: u64 = 1 << 20;

/// The memory that a job may take beside its results.
#[derive(Clone, Copy)]
pub struct Budget {
    pub bytes: u64,
    /// Nobody asked for it, so it gives way where keeping to it would be slow or impossible.
    pub is_default: bool,
    /// The most that the device has in one buffer.
    pub largest_buffer: u64,
}

/// The innermost axis of a file that a piece does not cover, and the bytes that adjoin there.
struct Run {
    axis: usize,
    bytes: u64,
}

struct Cutter<'a> {
    task: &'a Task,
    budget: Budget,
}

fn elements(shape: &[i64]) -> u64 {
    shape.iter().product::<i64>() as u64
}

impl Cutter<'_> {
    /// The bytes of each tensor that a piece of this shape reads, and of each that it writes.
    fn tensor_bytes(&self, shape: &[i64]) -> (Vec<u64>, Vec<u64>) {
        let (task, piece) = (self.task, Region::whole(shape));
        let read = task
            .inputs
            .iter()
            .map(|input| elements(&task.part_of(input, &piece).shape) * input.file.dtype().size() as u64);
        let results = |output| elements(&task.results_of(output, &piece).shape);
        let mut written: Vec<_> =
            task.outputs.iter().map(|output| results(output) * output.dtype.size() as u64).collect();
        written.extend(task.needs_states(shape).then(|| results(&task.outputs[0]) * STATE_BYTES));
        (read.collect(), written)
    }

    fn fits_buffers(&self, shape: &[i64]) -> bool {
        let (read, written) = self.tensor_bytes(shape);
        read.into_iter().chain(written).all(|bytes| bytes <= self.budget.largest_buffer)
    }

    /// With each tensor that is written held so many times.
    fn bytes(&self, shape: &[i64], copies: u64) -> u64 {
        let (read, written) = self.tensor_bytes(shape);
        read.into_iter().sum::<u64>() + copies * written.into_iter().sum::<u64>()
    }

    /// The run of each file that is as large as the input, shortest first.
    fn runs(&self, shape: &[i64]) -> Vec<Run> {
        let whole = self.task.shape();
        let files = self.task.inputs.iter().map(|input| &input.file).filter(|file| file.shape() == whole);
        let mut runs: Vec<_> = files
            .filter_map(|file| {
                let axes = file.axes_from_innermost();
                let cut = axes.iter().position(|&axis| shape[axis] < whole[axis])?;
                let length: i64 = axes[..=cut].iter().map(|&axis| shape[axis]).product();
                Some(Run { axis: axes[cut], bytes: length as u64 * file.dtype().size() as u64 })
            })
            .collect();
        runs.sort_by_key(|run| run.bytes);
        runs
    }

    /// The same with one axis doubled, if that fits. Long runs come first, then whole reductions, which need no states.
    fn grown(&self, shape: &[i64]) -> Option<Vec<i64>> {
        let (whole, runs) = (self.task.shape(), self.runs(shape));
        let axes = self.task.inputs[0].file.axes_from_innermost();
        let for_runs = runs.iter().filter(|run| run.bytes < LONG_RUN_BYTES).map(|run| run.axis);
        let reduced = axes.iter().copied().filter(|&axis| self.task.reduces(axis));
        let must_grow = self.budget.is_default && runs.first().is_some_and(|run| run.bytes < SHORT_RUN_BYTES);
        // What is written is on the device, on the host, and for states in a running total too.
        let fits = |shape: &Vec<i64>| {
            self.fits_buffers(shape)
                && (must_grow || self.bytes(shape, 3) <= (self.budget.bytes / 2).min(LARGEST_PIECE))
        };
        let doubled = |axis: usize| {
            let mut grown = shape.to_vec();
            grown[axis] = (2 * shape[axis]).min(whole[axis]);
            grown
        };
        for_runs
            .chain(reduced)
            .chain(axes.iter().copied())
            .filter(|&axis| shape[axis] < whole[axis])
            .map(doubled)
            .find(fits)
    }
}

/// The input's own shape, if the job fits whole.
pub fn piece_shape(task: &Task, budget: Budget) -> Result<Vec<i64>> {
    let (cutter, whole) = (Cutter { task, budget }, task.shape());
    if elements(whole) == 0 || cutter.bytes(whole, 1) <= budget.bytes && cutter.fits_buffers(whole) {
        return Ok(whole.to_vec());
    }
    let operator = task.descriptor.operator;
    let least_extent =
        |axis| if task.needs_whole_reductions() && task.reduces(axis) { whole[axis] } else { 1 };
    let least: Vec<_> = (0..whole.len()).map(least_extent).collect();
    if !budget.is_default && cutter.bytes(&least, 2) > budget.bytes {
        bail!(
            "{operator} of {whole:?} cannot be cut into pieces that fit in {} bytes: it needs a whole {least:?} at once, so raise --memory",
            budget.bytes
        );
    }
    Ok(std::iter::successors(Some(least), |shape| cutter.grown(shape)).last().unwrap_or_default())
}

/// The pieces of at most `shape` that make up `region`, in row-major order.
pub fn pieces<'a>(region: &'a Region, shape: &'a [i64]) -> impl Iterator<Item = Region> + 'a {
    let counts: Vec<_> =
        region.shape.iter().zip(shape).map(|(&all, &one)| (all as u64).div_ceil(one as u64)).collect();
    (0..counts.iter().product()).map(move |mut number: u64| {
        let mut piece = region.clone();
        for axis in (0..shape.len()).rev() {
            let skipped = (number % counts[axis]) as i64 * shape[axis];
            number /= counts[axis];
            piece.start[axis] += skipped;
            piece.shape[axis] = shape[axis].min(region.shape[axis] - skipped);
        }
        piece
    })
}
