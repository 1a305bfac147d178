//! The planner: a pure function from a problem and a device's limits to dispatches.

mod device;
mod encode;
mod explain;
mod order;
mod pass;
mod pipeline;
mod probe;
mod region;
mod schedule;
mod shape;
pub(crate) mod space;
mod staged;
mod strategy;
#[cfg(test)]
mod tests;
mod tuning;
mod vectors;

use std::ops::Range;

use vkreduce_api::{Error, Result, Slot};
use vkreduce_shaders::interface::{Push, Specialization};
use vkreduce_shaders::{Accumulator, TexelFormat, Variant};

use crate::problem::Problem;
pub use device::Limits;
use order::Order;
use schedule::Scheduler;
use space::Space;
pub use tuning::Tuning;
use vectors::Widths;

/// All that a pipeline is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PipelineKey {
    pub variant: Variant,
    pub texels: Option<TexelFormat>,
    pub specialization: Specialization,
}

/// The part of a slot's memory that a binding sees. An image is bound whole.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub binding: u32,
    pub slot: Slot,
    pub bytes: Range<u64>,
}

/// One vkCmdDispatch. A barrier separates each from the next.
#[derive(Clone, Debug)]
pub(crate) struct Dispatch {
    pub pipeline: PipelineKey,
    pub push: Push,
    /// The part of the table that the push constants have no room for.
    pub spill: Vec<u32>,
    pub groups: [u32; 2],
    /// The bindings in use.
    pub windows: Vec<Window>,
    /// With LAST_MERGES, the words of ARRIVALS; otherwise 0.
    pub arrivals: u64,
}

/// How a problem runs on a device.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What it computes.
    pub problem: Problem,
    /// The working memory that the host provides.
    pub scratch_bytes: u64,
    pub(crate) dispatches: Vec<Dispatch>,
    /// What the dispatches came from, for [`Plan::explain`].
    layout: Option<(Space, Order)>,
}

impl Plan {
    /// Plans a problem, or says why the device cannot run it.
    pub fn new(problem: Problem, limits: &Limits) -> Result<Self> {
        let operator = problem.operator;
        if problem.kernel.accumulator == Accumulator::Float64 && !limits.float64 {
            return Err(Error::unsupported(format!(
                "{operator} of float64 needs shaderFloat64, which this device lacks or has not enabled"
            )));
        }
        let (needed, present) = (problem.kernel.bindings().count_ones(), limits.storage_buffers);
        if needed > present {
            return Err(Error::unsupported(format!(
                "{operator} needs {needed} storage buffers in a shader, and this device has {present}"
            )));
        }
        if problem.has_packs() && problem.input().shape[1] > 1 << 31 {
            return Err(Error::unsupported(format!(
                "NC4HW4 with {} channels is too large for Vulkan: the most is 2^31",
                problem.input().shape[1]
            )));
        }
        if problem.tensors.iter().all(|tensor| !tensor.slot.is_written() || tensor.elements() == 0) {
            return Ok(Self { problem, scratch_bytes: 0, dispatches: Vec::new(), layout: None });
        }

        let window = tuning::forced_or(limits.tuning.window, u64::MAX).min(limits.window.into());
        let widths = Widths::new(&problem, &limits.tuning);
        let space = Space::new(&problem, widths, window);
        let output = problem.output();
        if output.is_image() && !output.lone && !space.vectors_are_packs() && output.elements() > 0 {
            return staged::plan(problem, limits);
        }
        let order = Order::new(&problem, &space, limits, widths);
        let (dispatches, scratch_bytes) =
            Scheduler { problem: &problem, space: &space, limits, order, window }.run()?;
        // A binding that a pass does not write still needs a buffer, and an output image cannot stand in.
        let scratch_bytes = scratch_bytes.max(if output.is_image() { 16 } else { 0 });
        Ok(Self { problem, scratch_bytes, dispatches, layout: Some((space, order)) })
    }
}
