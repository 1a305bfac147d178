//! A schedule as one program.

use std::ops::Range;

use vkreduce_api::Result;
use vkreduce_kernels::{index, map, matrix, reduce, settings};
use vkreduce_program::{Dispatch, Limits, MemoryId, Program, Resource};
use vkreduce_tensor::error::Within;

use crate::schedule::{Memory, Place, PlacedStep, Schedule};
use crate::step::Problem;

/// What the planners are told.
#[derive(Clone, Copy)]
pub struct Settings {
    /// Whether the terms of float32 products may be rounded to float16.
    pub may_round: bool,
    map: map::Tuning,
    matrix: matrix::Forced,
}

impl Settings {
    /// From the draft extension's text, which has those of maps and of products, and the caller's own `others`.
    pub fn new(text: &str, others: Vec<(&'static str, &mut u64)>) -> Result<Self> {
        let (mut map, mut matrix) = (map::Tuning::STANDARD, matrix::Forced::NONE);
        settings::apply(
            text,
            &mut Vec::from_iter([map.settings(), matrix.settings(), others].into_iter().flatten()),
        )?;
        Ok(Self { may_round: false, map, matrix })
    }
}

/// A graph's program. Its memories are the weights, the scratch, each input and each output, in that order.
pub struct Plan {
    /// All the dispatches.
    pub program: Program,
    /// Those of each step.
    pub steps: Vec<Range<usize>>,
    /// How long the scratch must be.
    pub scratch_bytes: u64,
}

/// A problem's dispatches, and its own working memory.
fn plan_step(problem: Problem, limits: &Limits, settings: &Settings) -> Result<(Vec<Dispatch>, u64)> {
    Ok(match problem {
        Problem::Map(work) => (map::plan(&work, limits, &settings.map)?, 0),
        Problem::Scatter(scatter) => (index::plan(&scatter, limits)?, 0),
        Problem::Product(product) => {
            (matrix::plan(&product, limits, &settings.matrix, settings.may_round)?, 0)
        }
        Problem::Reduce(problem) => {
            let plan = reduce::Plan::new(*problem, limits, &reduce::Tuning::of(limits.profile))?;
            (plan.program().dispatches, plan.signature().scratch_bytes)
        }
    })
}

impl Plan {
    /// `inputs` is how many the model has.
    pub fn new(schedule: Schedule, inputs: usize, limits: &Limits, settings: &Settings) -> Result<Self> {
        let program = Program { label: "model".into(), dispatches: Vec::new(), data: schedule.data };
        let mut plan = Self { program, steps: Vec::new(), scratch_bytes: schedule.scratch_bytes };
        let id_of = |memory| match memory {
            Memory::Weights => MemoryId(0),
            Memory::Scratch => MemoryId(1),
            Memory::Input(number) => MemoryId(2 + number as u32),
            Memory::Output(number) => MemoryId((2 + inputs + number) as u32),
            Memory::Data => MemoryId::DATA,
        };
        let working_memory = Place { memory: Memory::Scratch, offset: schedule.scratch_bytes };
        for PlacedStep { problem, places, caption } in schedule.steps {
            let (mut dispatches, own_bytes) = plan_step(problem, limits, settings).within(&caption.label)?;
            for binding in dispatches.iter_mut().flat_map(|dispatch| &mut dispatch.bindings) {
                match &mut binding.resource {
                    Resource::Buffer { memory, bytes, .. } => {
                        let place = places
                            .iter()
                            .find(|(number, _)| *number == memory.0)
                            .map_or(working_memory, |&(_, place)| place);
                        (*memory, *bytes) =
                            (id_of(place.memory), place.offset + bytes.start..place.offset + bytes.end);
                    }
                    Resource::Report(message) => *message = format!("{}: {message}", caption.suspects),
                    Resource::Image { .. } | Resource::Table(_) | Resource::Counters { .. } => {}
                }
            }
            let first = plan.program.dispatches.len();
            plan.steps.push(first..first + dispatches.len());
            plan.program.dispatches.append(&mut dispatches);
            plan.scratch_bytes = plan.scratch_bytes.max(working_memory.offset + own_bytes);
        }
        Ok(plan)
    }
}
