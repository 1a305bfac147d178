//! The dispatches of one submission, cut into legs that each end before a watchdog would step in.

use std::ops::Range;

use ash::vk::{self, Handle};
use vkreduce_api::Result;

use crate::bound::Bound;
use crate::context::Context;
use crate::replay::LEAST_DISPATCHES;
use crate::reports::Reports;
use crate::support::lock;

/// Some of a binding's own dispatches.
struct Part<'a> {
    bound: &'a Bound,
    dispatches: Range<usize>,
    leg: usize,
    /// A secondary command buffer that holds them.
    replay: Option<vk::CommandBuffer>,
}

impl Part<'_> {
    /// # Safety
    /// As for [`Bound::record`].
    unsafe fn record_dispatches(&self, commands: vk::CommandBuffer) {
        // SAFETY: by the caller's promise.
        unsafe { self.bound.record_part(commands.as_raw(), self.dispatches.clone()) }
    }
}

pub struct Legs<'a> {
    context: &'a Context,
    /// In order, with a barrier between each two.
    parts: Vec<Part<'a>>,
}

impl<'a> Legs<'a> {
    /// For some of the dispatches of each binding, counted with those of its rest.
    pub fn new(context: &'a Context, work: &[(&'a Bound, Range<usize>)]) -> Self {
        let (mut parts, mut leg, mut spent) = (Vec::new(), 0, 0);
        for (bound, own) in work.iter().flat_map(|(bound, all)| bound.parts(all.clone())) {
            let mut first = own.start;
            for dispatch in own.clone() {
                let effort = bound.effort_of(dispatch);
                let starts_a_leg = spent > 0 && effort > 0 && spent + effort > context.limits.leg_effort;
                if starts_a_leg {
                    parts.push(Part { bound, dispatches: first..dispatch, leg, replay: None });
                    (first, leg, spent) = (dispatch, leg + 1, 0);
                }
                spent += effort;
            }
            parts.push(Part { bound, dispatches: first..own.end, leg, replay: None });
        }
        parts.retain(|part| !part.dispatches.is_empty());
        Self { context, parts }
    }

    /// At least 1.
    pub fn count(&self) -> usize {
        self.parts.last().map_or(0, |part| part.leg) + 1
    }

    /// How many dispatches they record.
    pub fn dispatches(&self) -> usize {
        self.parts.iter().map(|part| part.bound.recorded_among(part.dispatches.clone())).sum()
    }

    /// Those of their bindings, some perhaps more than once.
    pub fn reports(&self) -> impl Iterator<Item = &Reports> {
        self.parts.iter().filter_map(|part| part.bound.reports())
    }

    /// Has long programs record their commands only once. Several legs take too long for that to matter.
    ///
    /// # Safety
    /// They are one whole binding of their context, for a queue of this family.
    pub unsafe fn use_replays(&mut self, family: u32) -> Result<()> {
        let has_one_leg = self.count() == 1;
        for part in
            self.parts.iter_mut().filter(|part| has_one_leg && part.dispatches.len() >= LEAST_DISPATCHES)
        {
            // SAFETY: the command buffer is recording, and goes with the binding.
            let record = |commands| unsafe { part.record_dispatches(commands) };
            part.replay = lock(&part.bound.replay).next(&self.context.device, family, record)?;
        }
        Ok(())
    }

    /// Records one. A barrier orders what follows it after the legs before, too.
    ///
    /// # Safety
    /// The command buffer is recording on their context's device, and the bindings outlive its execution.
    pub unsafe fn record(&self, leg: usize, commands: vk::CommandBuffer) {
        let (device, first) = (&self.context.device, self.parts.partition_point(|part| part.leg < leg));
        for (number, part) in (first..).zip(&self.parts[first..]).take_while(|(_, part)| part.leg == leg) {
            // SAFETY: by the caller's promise.
            unsafe {
                if number > 0 {
                    device.record_compute_barrier(commands);
                }
                match part.replay {
                    Some(replay) => device.raw.cmd_execute_commands(commands, &[replay]),
                    None => part.record_dispatches(commands),
                }
            }
        }
    }
}
