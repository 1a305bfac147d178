//! The Vulkan planner: a pure function from a problem and a device's limits to dispatches.
//!
//! 1. `vectors` says how wide vectors may be, and `space` cuts one axis into them.
//! 2. `item` looks at one batch item, `strategy` lays a workgroup over it, and `tiles` sizes its tiles and chunks, unless
//!    they are `resident`. That gives the `order` of operations, which never depends on the batch or on an address.
//! 3. `schedule` picks each `pass`. It may look at the batch, since all its choices give the same bits. `region` cuts
//!    work that is too large for one binding or one grid. Offsets have a schedule of their own, in `sequences`.
//! 4. `encode` turns a pass into a dispatch, with a `table` of strides and the constants of its `pipeline`.

mod device;
mod encode;
mod exchange;
mod explain;
mod item;
mod order;
mod pass;
mod pipeline;
mod region;
mod resident;
mod runs;
mod schedule;
mod sequences;
mod space;
mod stores;
mod strategy;
mod table;
#[cfg(test)]
mod tests;
mod through_scratch;
mod tiles;
mod vectors;
mod work;

use device::Device;
use encode::Encoded;
use explain::Outline;
use item::Item;
use schedule::Scheduler;
use space::Space;
use vectors::Widths;
use vkreduce_api::{Error, Result, Slot};
use vkreduce_program::{BINDING_ALIGNMENT, Dispatch, Limits, Program};
use vkreduce_shaders::reduce::Accumulator;

use super::problem::Problem;
use super::tuning::Tuning;
use crate::signature::{Signature, memory_of};

/// How a problem runs on a device.
#[derive(Clone, Debug)]
pub struct Plan {
    problem: Problem,
    scratch_bytes: u64,
    dispatches: Vec<Encoded>,
    /// What follows those, to bring results from scratch to an image.
    copies: Vec<Dispatch>,
    /// What the dispatches came from. `None` where there is nothing to do.
    outline: Option<Outline>,
}

fn check_support(problem: &Problem, limits: &Limits) -> Result<()> {
    if problem.accumulator() == Accumulator::Float64 && !limits.float64 {
        return Err(Error::unsupported(format!(
            "{} of float64 needs shaderFloat64, which this device lacks or has not enabled",
            problem.operator
        )));
    }
    match problem.input().shape[..] {
        [_, channels, ..] if problem.has_packs() && channels > 1 << 31 => Err(Error::unsupported(format!(
            "NC4HW4 with {channels} channels is too large for Vulkan: the most is 2^31"
        ))),
        _ => Ok(()),
    }
}

impl Plan {
    /// Plans a problem, or says why the device cannot run it.
    pub fn new(problem: Problem, limits: &Limits, tuning: &Tuning) -> Result<Self> {
        check_support(&problem, limits)?;
        let writes_nothing =
            problem.tensors.iter().all(|tensor| !tensor.slot.is_written() || tensor.elements() == 0);
        if writes_nothing || problem.sequences.is_some_and(|sequences| sequences.extent == 0) {
            return Ok(Self {
                problem,
                scratch_bytes: 0,
                dispatches: Vec::new(),
                copies: Vec::new(),
                outline: None,
            });
        }
        let device = Device { limits, tuning };
        let (mut dispatches, mut scratch_bytes, mut outline) = (Vec::new(), 0, None);
        for part in &problem.parts() {
            let widths = Widths::new(part, tuning);
            let space = Space::new(part, &widths, device.binding_bytes());
            if through_scratch::is_needed(part, &space) {
                return Self::through_scratch(problem, device);
            }
            let item = Item::new(part, &space, device, &widths);
            let scheduler = Scheduler { problem: part, space: &space, device, order: item.order() };
            let (order, has_sequences) = (scheduler.order, part.sequences.is_some());
            let own = if has_sequences { scheduler.run_sequences(item) } else { scheduler.run() }?;
            dispatches.extend(own.dispatches);
            scratch_bytes = own.scratch_bytes.max(scratch_bytes);
            outline.get_or_insert(Outline { space, order });
        }
        let needed = dispatches.iter().map(Encoded::storage_buffers).max().unwrap_or(0);
        if needed > limits.storage_buffers as usize {
            return Err(Error::unsupported(format!(
                "this {} needs {needed} storage buffers in a shader, and the device has {}",
                problem.operator, limits.storage_buffers
            )));
        }
        Ok(Self { problem, scratch_bytes, dispatches, copies: Vec::new(), outline })
    }

    fn through_scratch(problem: Problem, Device { limits, tuning }: Device) -> Result<Self> {
        let mut plan = Self::new(through_scratch::into_a_buffer(&problem)?, limits, tuning)?;
        let (start, between) =
            (plan.scratch_bytes.next_multiple_of(BINDING_ALIGNMENT), plan.problem.output());
        for dispatch in &mut plan.dispatches {
            through_scratch::move_to_scratch(&mut dispatch.bindings, memory_of(Slot::Output), start);
        }
        let copies = through_scratch::copy(&problem, between.dtype, start, limits)?;
        Ok(Self { scratch_bytes: start + between.bytes(), problem, copies, ..plan })
    }

    /// What it needs in each slot.
    pub fn signature(&self) -> Signature<'_> {
        self.problem.signature(self.scratch_bytes)
    }

    /// Its dispatches, with each slot's memory numbered by [`crate::memory_of`].
    pub fn program(&self) -> Program {
        let input = self.problem.input();
        Program {
            label: format!("{} {} {:?}", self.problem.operator, input.dtype, input.shape),
            dispatches: self
                .dispatches
                .iter()
                .map(Encoded::dispatch)
                .chain(self.copies.iter().cloned())
                .collect(),
            ..Program::default()
        }
    }

    /// The shapes, the strategy and the dispatches, a line each, for people.
    pub fn explain(&self) -> String {
        explain::text(
            &self.problem,
            self.outline.as_ref(),
            &self.dispatches,
            self.copies.len(),
            self.scratch_bytes,
        )
    }

    /// The main choices as data, for tests.
    pub fn choices(&self) -> serde_json::Value {
        explain::choices(self.outline.as_ref(), &self.dispatches)
    }
}
