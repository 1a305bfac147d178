//! A schedule on the CPU.

use std::ops::Range;
use std::sync::Arc;

use vkreduce_api::{Result, abi};
use vkreduce_kernels::cpu::Context;
use vkreduce_tensor::error::Within;

use crate::outline::{FIRST_TENSOR, Outline, SCRATCH, WEIGHTS};
use crate::schedule::{Caption, Memory, Place, PlacedStep, Schedule};
use crate::twin::{self, Twin};

/// The values start on a cache line, wherever the host's scratch does.
const SCRATCH_ALIGNMENT: usize = 64;

struct Step {
    twin: Twin,
    places: Vec<(u32, Place)>,
    caption: Caption,
}

/// A graph that is prepared for the CPU.
pub struct Plan {
    /// Where it was prepared.
    pub context: Arc<Context>,
    /// What it is like from outside.
    pub outline: Outline,
    steps: Vec<Step>,
    data: Vec<u8>,
    /// Where a step's own working memory starts in the scratch.
    working_offset: u64,
}

/// A plan and its memory.
pub struct Binding {
    /// What it runs.
    pub plan: Arc<Plan>,
    /// For each step that is not left out.
    memories: Vec<Option<twin::Memory>>,
}

impl Plan {
    /// Plans each step.
    pub fn new(context: &Arc<Context>, schedule: Schedule) -> Result<Arc<Self>> {
        let outline = Outline::of(&schedule);
        let step = |PlacedStep { problem, places, caption }| {
            Ok(Step { twin: Twin::new(context, problem).within(&caption.label)?, places, caption })
        };
        let steps = schedule.steps.into_iter().map(step).collect::<Result<Vec<_>>>()?;
        let needed =
            schedule.scratch_bytes + steps.iter().map(|step| step.twin.scratch_bytes()).max().unwrap_or(0);
        let scratch_bytes = if needed == 0 { 0 } else { needed + SCRATCH_ALIGNMENT as u64 };
        Ok(Arc::new(Self {
            context: context.clone(),
            outline: Outline { scratch_bytes, ..outline },
            steps,
            data: schedule.data,
            working_offset: schedule.scratch_bytes,
        }))
    }
}

impl Binding {
    /// `addresses` have the numbers of [`crate::outline`], for a model with so many `inputs`. The steps that are `left_out`
    /// are in ascending order.
    pub fn new(plan: &Arc<Plan>, addresses: &[usize], inputs: usize, left_out: &[usize]) -> Result<Self> {
        let scratch = addresses[SCRATCH].next_multiple_of(SCRATCH_ALIGNMENT);
        let address_of = |Place { memory, offset }| {
            let start = match memory {
                Memory::Weights => addresses[WEIGHTS],
                Memory::Scratch => scratch,
                Memory::Input(number) => addresses[FIRST_TENSOR + number],
                Memory::Output(number) => addresses[FIRST_TENSOR + inputs + number],
                Memory::Data => plan.data.as_ptr() as usize,
            };
            start + offset as usize
        };
        let bind = |step: &Step| {
            let addresses = step.places.iter().map(|&(number, place)| (number, address_of(place)));
            step.twin.bind(addresses, scratch + plan.working_offset as usize).within(&step.caption.label)
        };
        let memories = (0..)
            .zip(&plan.steps)
            .map(|(number, step)| left_out.binary_search(&number).is_err().then(|| bind(step)).transpose());
        Ok(Self { plan: plan.clone(), memories: memories.collect::<Result<_>>()? })
    }

    /// The numbers of all the steps.
    pub fn all_steps(&self) -> Range<usize> {
        0..self.memories.len()
    }

    /// Runs some steps. After an index that is out of range it goes on, as a GPU does, and fails at the end.
    ///
    /// # Safety
    /// Each address has as many bytes as its tensor or the plan needs, nothing else uses what is written, and `host` keeps
    /// to the ABI.
    pub unsafe fn execute(&self, steps: Range<usize>, host: Option<&abi::Parallel>) -> Result<()> {
        let run = |number: usize| {
            let (Step { twin, caption, .. }, Some(memory)) =
                (&self.plan.steps[number], &self.memories[number])
            else {
                return Ok(());
            };
            // SAFETY: by the caller's promise, and the graph's views have been checked against their values.
            let outcome = unsafe { twin.execute(memory, &self.plan.context, host) };
            outcome.within(if caption.suspects.is_empty() { &caption.label } else { &caption.suspects })
        };
        steps.map(run).fold(Ok(()), Result::and)
    }
}
