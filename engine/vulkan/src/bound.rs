//! A program with its memory, and its recording.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use vkreduce_api::{Error, Result, Status};
use vkreduce_program::{Binding, MemoryId, Resource, barriers, effort};
use vkreduce_shaders::Pushed;

use crate::buffer::Buffer;
use crate::descriptors::{self, Target};
use crate::fittings::{Fittings, Loan};
use crate::memory::Memory;
use crate::prepared::Prepared;
use crate::replay::Replay;
use crate::reports::Reports;

/// What one dispatch needs beside its pipeline and its grid.
struct Arguments {
    follows_barrier: bool,
    effort: u64,
    set: Option<vk::DescriptorSet>,
    /// The shader's own push constants, and then any addresses.
    push: Vec<u8>,
}

/// A program and its memory. Any number of threads may record it, but its runs must not overlap: they write the same
/// outputs, scratch and counters.
pub struct Bound {
    /// What it runs.
    pub prepared: Arc<Prepared>,
    /// For each dispatch that is not left out.
    arguments: Vec<Option<Arguments>>,
    pub(crate) replay: Mutex<Replay>,
    // After the replay, which refers to its sets.
    loan: Loan,
    /// What runs after it, and has no rest of its own.
    rest: Option<Arc<Bound>>,
}

impl Bound {
    /// `memories` has an entry for each [`MemoryId`] of the program. The dispatches that are `left_out` are never recorded.
    ///
    /// # Safety
    /// Those that the program uses belong to its device, and hold all that it reaches.
    pub unsafe fn new(
        prepared: &Arc<Prepared>,
        memories: &[Memory],
        left_out: &[Range<usize>],
    ) -> Result<Self> {
        let (device, loan) = (&prepared.context.device, prepared.lend_fittings()?);
        let Fittings { sets, counters, reports, .. } = &loan.fittings;
        let data = Memory::buffer(prepared.data.as_ref().map_or(0, Buffer::handle), 0);
        let memory = |id: MemoryId| if id == MemoryId::DATA { &data } else { &memories[id.0 as usize] };
        let mut sets = sets.iter().copied();

        let (mut tables_seen, mut reports_seen) = (0, 0);
        let mut target = |binding: &Binding| match &binding.resource {
            Resource::Buffer { memory: id, bytes, .. } => Target::Buffer(memory(*id).as_range(bytes)),
            Resource::Image { memory: id, .. } => Target::Image(memory(*id).as_image()),
            Resource::Table(_) => {
                tables_seen += 1;
                Target::Buffer(prepared.table(tables_seen - 1))
            }
            Resource::Report(_) => {
                reports_seen += 1;
                Target::Buffer(
                    reports.as_ref().map(|reports| reports.place(reports_seen - 1)).unwrap_or_default(),
                )
            }
            Resource::Counters { words } => {
                let handle = counters.as_ref().map_or(0, Buffer::handle);
                Target::Buffer(Memory::buffer(handle, 0).as_range(&(0..4 * words)))
            }
        };
        let mut is_run = vec![true; prepared.dispatches.len()];
        left_out.iter().for_each(|range| is_run[range.clone()].fill(false));
        let run = prepared
            .dispatches
            .iter()
            .zip(&is_run)
            .filter_map(|(dispatch, &is_run)| is_run.then_some(dispatch));
        let mut barriers = barriers(run, |id| memory(id).place()).into_iter();
        let mut arguments = Vec::with_capacity(is_run.len());
        for ((dispatch, pipeline), &is_run) in
            prepared.dispatches.iter().zip(&prepared.pipelines).zip(&is_run)
        {
            let targets: Vec<_> =
                dispatch.bindings.iter().map(|binding| (binding.number, target(binding))).collect();
            let target_of = |number: u32| {
                let found = targets.iter().find(|(own, _)| *own == number).map(|&(_, target)| target);
                found.ok_or_else(|| {
                    let shader = dispatch.pipeline.shader;
                    Error::new(
                        Status::Internal,
                        format!("{shader:?} uses binding {number}, which its dispatch lacks"),
                    )
                })
            };
            let set = if pipeline.layout.bindings.is_empty() { None } else { sets.next() };
            if let Some(set) = set {
                // SAFETY: nothing else uses the set, which has this layout, and the caller vouches for the memories.
                unsafe { descriptors::write(device, set, &pipeline.layout, target_of) }?;
            }
            let mut push = dispatch.push.clone();
            push.resize(pipeline.layout.push_bytes as usize - 8 * pipeline.pushed.len(), 0);
            for &pushed in &pipeline.pushed {
                let (Pushed::Address(number) | Pushed::Words(number)) = pushed;
                let value = match (pushed, target_of(number)?) {
                    (Pushed::Address(_), Target::Buffer(range)) => {
                        // SAFETY: by the caller's promise, and where addresses are in use every buffer has the usage for them.
                        let start = unsafe { device.address_of(range.buffer) };
                        start + range.offset
                    }
                    (Pushed::Words(_), Target::Buffer(range)) => range.range / 4,
                    (_, Target::Image(_)) => 0,
                };
                push.extend(value.to_le_bytes());
            }
            arguments.push(is_run.then(|| Arguments {
                follows_barrier: barriers.next() == Some(true),
                effort: effort::of(dispatch),
                set,
                push,
            }));
        }
        Ok(Self { prepared: prepared.clone(), arguments, loan, replay: Mutex::default(), rest: None })
    }

    /// The same, followed by another on its device. Bindings that share that must not run at once, as if they were one.
    pub fn followed_by(self, rest: Arc<Self>) -> Self {
        Self { rest: Some(rest), ..self }
    }

    pub(crate) fn reports(&self) -> Option<&Reports> {
        self.loan.fittings.reports.as_ref()
    }

    /// How many dispatches it has, with those of its rest.
    pub fn dispatches(&self) -> usize {
        self.arguments.len() + self.rest.as_ref().map_or(0, |rest| rest.dispatches())
    }

    /// Some of those, as its own and as its rest's. The methods below take such parts.
    pub(crate) fn parts(&self, all: Range<usize>) -> impl Iterator<Item = (&Self, Range<usize>)> {
        let own = self.arguments.len();
        let later = self
            .rest
            .as_deref()
            .map(|rest| (rest, all.start.saturating_sub(own)..all.end.saturating_sub(own)));
        [(self, all.start..all.end.min(own))].into_iter().chain(later).filter(|(_, part)| !part.is_empty())
    }

    /// How many of a part's dispatches it records.
    pub(crate) fn recorded_among(&self, part: Range<usize>) -> usize {
        self.arguments[part].iter().flatten().count()
    }

    /// That of one of its own dispatches.
    pub(crate) fn effort_of(&self, dispatch: usize) -> u64 {
        self.arguments[dispatch].as_ref().map_or(0, |arguments| arguments.effort)
    }

    /// Records the work. It allocates nothing and takes no lock.
    ///
    /// # Safety
    /// The command buffer is recording on the program's device, and `self` outlives its execution.
    pub unsafe fn record(&self, commands: u64) {
        for (index, (bound, part)) in self.parts(0..self.dispatches()).enumerate() {
            bound.reports().inspect(|reports| reports.note_unread());
            // SAFETY: by the caller's promise.
            unsafe {
                if index > 0 {
                    self.prepared
                        .context
                        .device
                        .record_compute_barrier(vk::CommandBuffer::from_raw(commands));
                }
                bound.record_part(commands, part);
            }
        }
    }

    /// Records some of the dispatches.
    ///
    /// # Safety
    /// As for [`Self::record`].
    pub(crate) unsafe fn record_part(&self, commands: u64, part: Range<usize>) {
        let (prepared, commands) = (&*self.prepared, vk::CommandBuffer::from_raw(commands));
        let device = &prepared.context.device;
        let point = vk::PipelineBindPoint::COMPUTE;
        let work = prepared.dispatches.iter().zip(&prepared.pipelines).zip(&self.arguments);
        let work = work.enumerate().take(part.end).skip(part.start);
        // SAFETY: by the caller's promise; each set and each push matches its pipeline's layout.
        unsafe {
            if let Some(debug) = &device.debug {
                let label = vk::DebugUtilsLabelEXT::default().label_name(&prepared.label);
                debug.cmd_begin_debug_utils_label(commands, &label);
            }
            for (index, ((dispatch, pipeline), arguments)) in work {
                let Some(arguments) = arguments else { continue };
                // A part that starts in the middle is ordered by whoever asked for it.
                if arguments.follows_barrier && (index == 0 || index > part.start) {
                    device.record_compute_barrier(commands);
                }
                let (layout, [x, y, z]) = (pipeline.layout.pipeline.raw, dispatch.grid);
                device.raw.cmd_bind_pipeline(commands, point, pipeline.object.raw);
                if let Some(set) = arguments.set {
                    device.raw.cmd_bind_descriptor_sets(commands, point, layout, 0, &[set], &[]);
                }
                device.raw.cmd_push_constants(
                    commands,
                    layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    &arguments.push,
                );
                device.raw.cmd_dispatch(commands, x, y, z);
            }
            if let Some(debug) = &device.debug {
                debug.cmd_end_debug_utils_label(commands);
            }
        }
    }
}
