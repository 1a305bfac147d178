//! A schedule as one program.

use std::ops::Range;

use vkreduce_api::Result;
use vkreduce_kernels::{attention, index, map, matrix, reduce, scan, select, settings, window};
use vkreduce_program::{Limits, MemoryId, Profile, Program, Resource};
use vkreduce_tensor::error::Within;
use vkreduce_tensor::unsupported;

use crate::outline::{FIRST_TENSOR, Outline, SCRATCH, WEIGHTS};
use crate::problem::Problem;
use crate::schedule::{Memory, Place, PlacedStep, Schedule};

/// A huge shape has many steps, and each has many dispatches. This many take the host seconds, and over 1 GiB.
const MOST_DISPATCHES_OF_A_GRAPH: usize = 1 << 20;

/// What the planners are told.
#[derive(Clone, Copy)]
pub struct Settings {
    /// Whether the terms of float32 products may be rounded to float16.
    pub may_round: bool,
    /// Whether the model is a decoder, whose lengths grow with each token and should then need no new pipeline.
    pub may_grow: bool,
    map: map::Tuning,
    matrix: matrix::Forced,
    window: window::Tuning,
    scan: scan::Tuning,
    select: select::Tuning,
    attention: attention::Forced,
}

impl Settings {
    /// From the draft extension's text, which has those of every family but reduce, and the caller's own `others`.
    pub fn new(text: &str, profile: Profile, others: Vec<(&'static str, &mut u64)>) -> Result<Self> {
        let mut own = Self {
            may_round: false,
            may_grow: false,
            map: map::Tuning::STANDARD,
            matrix: matrix::Forced::NONE,
            window: window::Tuning::STANDARD,
            scan: scan::Tuning::of(profile),
            select: select::Tuning::STANDARD,
            attention: attention::Forced::NONE,
        };
        let Self { map, matrix, window, scan, select, attention, .. } = &mut own;
        let all = [
            map.settings(),
            matrix.settings(),
            window.settings(),
            scan.settings(),
            select.settings(),
            attention.settings(),
            others,
        ];
        settings::apply(text, &mut Vec::from_iter(all.into_iter().flatten()))?;
        Ok(own)
    }
}

/// A graph's program. Its memories have the numbers of [`crate::outline`].
#[derive(Default)]
pub struct Plan {
    /// All the dispatches.
    pub program: Program,
    /// Those of each step.
    pub steps: Vec<Range<usize>>,
    /// The rest.
    pub outline: Outline,
}

impl Plan {
    /// `inputs` is how many the graph has.
    pub fn new(schedule: Schedule, inputs: usize, limits: &Limits, settings: &Settings) -> Result<Self> {
        let outline = Outline::of(&schedule);
        let program = Program { label: "model".into(), data: schedule.data, ..Program::default() };
        let mut plan = Self { program, steps: Vec::new(), outline };
        let id_of = |memory| match memory {
            Memory::Weights => MemoryId(WEIGHTS as u32),
            Memory::Scratch => MemoryId(SCRATCH as u32),
            Memory::Input(number) => MemoryId((FIRST_TENSOR + number) as u32),
            Memory::Output(number) => MemoryId((FIRST_TENSOR + inputs + number) as u32),
            Memory::Data => MemoryId::DATA,
        };
        let working_memory = Place { memory: Memory::Scratch, offset: schedule.scratch_bytes };
        for PlacedStep { problem, places, caption } in schedule.steps {
            let first = plan.program.dispatches.len();
            let own_bytes = plan.add(problem, limits, settings).within(&caption.label)?;
            let place_of = |memory: MemoryId| {
                places
                    .iter()
                    .find(|(number, _)| *number == memory.0)
                    .map_or(working_memory, |&(_, place)| place)
            };
            for binding in
                plan.program.dispatches[first..].iter_mut().flat_map(|dispatch| &mut dispatch.bindings)
            {
                match &mut binding.resource {
                    Resource::Buffer { memory, bytes, .. } => {
                        let place = place_of(*memory);
                        (*memory, *bytes) =
                            (id_of(place.memory), place.offset + bytes.start..place.offset + bytes.end);
                    }
                    Resource::Report(message) => *message = format!("{}: {message}", caption.suspects),
                    Resource::Image { memory, .. } => *memory = id_of(place_of(*memory).memory),
                    Resource::Table(_) | Resource::Counters { .. } => {}
                }
            }
            plan.steps.push(first..plan.program.dispatches.len());
            plan.outline.scratch_bytes = plan.outline.scratch_bytes.max(working_memory.offset + own_bytes);
        }
        Ok(plan)
    }

    /// Appends a problem's dispatches, and gives the length of its own working memory.
    fn add(&mut self, problem: Problem, limits: &Limits, settings: &Settings) -> Result<u64> {
        let (dispatches, working_bytes) = match problem {
            Problem::Map(work) => {
                if settings.may_grow && work.expression.computes_nothing() {
                    self.program.foreseen.extend(map::plan(&work, limits, &settings.map.as_for_much_work())?);
                }
                (map::plan(&work, limits, &settings.map)?, 0)
            }
            Problem::Scatter(scatter) => (index::plan(&scatter, limits)?, 0),
            Problem::Product(product) => {
                (matrix::plan(&product, limits, &settings.matrix, settings.may_round)?, 0)
            }
            Problem::Window(problem) => (window::plan(&problem, limits, &settings.window)?, 0),
            Problem::Scan(problem) => {
                let plan = scan::plan(&problem, limits, &settings.scan)?;
                (plan.dispatches, plan.working_bytes)
            }
            Problem::TopK(problem) => {
                let plan = select::top::plan(&problem, limits, &settings.select)?;
                (plan.dispatches, plan.working_bytes)
            }
            Problem::Reduce(problem) => {
                let usual = reduce::Tuning::of(limits.profile);
                let tuning = if settings.may_grow { usual.for_any_length(&problem) } else { usual };
                let plan = reduce::Plan::new(*problem, limits, &tuning)?;
                (plan.program().dispatches, plan.signature().scratch_bytes)
            }
            Problem::Attention(problem) => {
                let plan = attention::plan(
                    &problem,
                    limits,
                    &settings.attention,
                    settings.may_round,
                    settings.may_grow,
                )?;
                self.program.foreseen.extend(plan.alternatives);
                (plan.dispatches, plan.working_bytes)
            }
        };
        if self.program.dispatches.len() + dispatches.len() > MOST_DISPATCHES_OF_A_GRAPH {
            unsupported!("with it the model needs more than 2^20 dispatches on this device");
        }
        self.program.dispatches.extend(dispatches);
        Ok(working_bytes)
    }
}
