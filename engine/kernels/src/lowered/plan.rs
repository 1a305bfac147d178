//! The steps as one program.

use vkreduce_api::{Result, Slot};
use vkreduce_program::{Dispatch, Limits, MemoryId, Program, Resource};
use vkreduce_shaders::Shader;

use super::problem::{Problem, Step, Task};
use crate::select::{self, histogram, top};
use crate::signature::{Signature, memory_of};
use crate::{expression, map, scan, settings};

/// How a problem runs on a device.
pub struct Plan {
    problem: Problem,
    /// Its memories are numbered by [`memory_of`].
    all: expression::Plan,
}

/// The pass of a dispatch, by name.
fn pass_of(dispatch: &Dispatch) -> String {
    let number = |fields: &[(&str, _)]| {
        let position = fields.iter().position(|&(name, _)| name == "pass");
        position.map_or(0, |position| dispatch.pipeline.constants[position] as usize)
    };
    use vkreduce_shaders::{scan, select};
    match dispatch.pipeline.shader {
        Shader::Scan(_) => format!("{:?}", scan::Pass::ALL[number(scan::Constants::FIELDS)]),
        Shader::TopK | Shader::Histogram => {
            format!("{:?}", select::Pass::ALL[number(select::Constants::FIELDS)])
        }
        _ => "Clear".into(),
    }
}

impl Plan {
    /// Plans a problem with the settings in `forced`, or says why the device cannot run it.
    pub fn new(problem: Problem, limits: &Limits, forced: &str) -> Result<Self> {
        let (mut for_scans, mut for_selects) = (scan::Tuning::of(limits.profile), select::Tuning::STANDARD);
        settings::apply(
            forced,
            &mut Vec::from_iter(for_scans.settings().into_iter().chain(for_selects.settings())),
        )?;
        let mut all = expression::Plan::default();
        for Step { task, slots } in &problem.steps {
            let mut own = match task {
                Task::Clear(work) => expression::Plan {
                    dispatches: map::plan(work, limits, &map::Tuning::STANDARD)?,
                    ..Default::default()
                },
                Task::Scan(task) => scan::plan(task, limits, &for_scans)?,
                Task::TopK(task) => top::plan(task, limits, &for_selects)?,
                Task::Histogram(task) => histogram::plan(task, limits, &for_selects)?,
            };
            for binding in own.dispatches.iter_mut().flat_map(|dispatch| &mut dispatch.bindings) {
                if let Resource::Buffer { memory, .. } | Resource::Image { memory, .. } =
                    &mut binding.resource
                    && *memory != MemoryId::DATA
                {
                    *memory = memory_of(slots.get(memory.0 as usize).copied().unwrap_or(Slot::Scratch));
                }
            }
            // Only the last step has working memory or data.
            all.dispatches.append(&mut own.dispatches);
            (all.working_bytes, all.data) = (own.working_bytes, own.data);
        }
        Ok(Self { problem, all })
    }

    /// What it needs in each slot.
    pub fn signature(&self) -> Signature<'_> {
        self.problem.signature(self.all.working_bytes)
    }

    /// Its dispatches.
    pub fn program(&self) -> Program {
        Program {
            label: format!("{} {}", self.problem.operator, self.problem.tensors[0]),
            dispatches: self.all.dispatches.clone(),
            data: self.all.data.clone(),
            ..Program::default()
        }
    }

    /// The shapes and the dispatches, a line each, for people.
    pub fn explain(&self) -> String {
        let line = |dispatch: &Dispatch| {
            let [x, y, _] = dispatch.grid;
            format!("  {}: {} workgroups of {}\n", pass_of(dispatch), x * y, dispatch.pipeline.constants[0])
        };
        let (problem, expression::Plan { dispatches, working_bytes, .. }) = (&self.problem, &self.all);
        format!(
            "{problem}\nscratch: {working_bytes} bytes\ndispatches: {}\n{}",
            dispatches.len(),
            String::from_iter(dispatches.iter().map(line))
        )
    }

    /// The passes as data, for tests.
    pub fn choices(&self) -> serde_json::Value {
        serde_json::json!({ "passes": Vec::from_iter(self.all.dispatches.iter().map(pass_of)) })
    }
}
