//! An operation with its memory, and its recording.

use std::sync::Arc;

use ash::vk::{self, Handle};
use gpu_allocator::MemoryLocation;
use vkreduce_api::{Result, abi};
use vkreduce_shaders::interface::Constants;

use super::Buffer;
use super::context::Operation;
use super::descriptors::{Resources, Sets};
use crate::memory::Memories;
use crate::plan::Dispatch;

/// An operation and its memory. Any number of threads may record it, but its runs must not overlap: they write the
/// same outputs, scratch and counters.
pub struct Binding {
    pub(crate) operation: Arc<Operation>,
    sets: Sets,
    /// For each dispatch.
    constants: Vec<Constants>,
    /// The counters of the dispatches whose last workgroups merge. Scratch cannot hold them: they must start at zero.
    arrivals: Option<Buffer>,
}

impl Binding {
    /// Checks the memory and writes the descriptor sets.
    ///
    /// # Safety
    /// The handles belong to the operation's device and are as described.
    pub unsafe fn new(operation: &Arc<Operation>, memories: &[abi::Memory]) -> Result<Self> {
        let (context, dispatches) = (&operation.context, &operation.plan.dispatches);
        let memories = Memories::new(
            &operation.plan.problem,
            operation.plan.scratch_bytes,
            abi::MemoryKind::Buffer,
            context.alignment,
            memories,
        )?;
        let mut arrivals = None;
        if let Some(words @ 1..) = dispatches.iter().map(|dispatch| dispatch.arrivals).max() {
            let buffer = Buffer::new(&context.device, 4 * words, MemoryLocation::CpuToGpu, "counter")?;
            arrivals.insert(buffer).mapped()?.fill(0);
        }
        let resources = Resources { operation, memories, arrivals: arrivals.as_ref() };
        // SAFETY: by the caller's promise.
        let (sets, constants) = unsafe {
            let constants = |(dispatch, pipeline): (&Dispatch, &Arc<super::pipelines::Pipeline>)| {
                Constants(dispatch.push, resources.addresses(dispatch, &pipeline.pushed))
            };
            (resources.sets()?, dispatches.iter().zip(&operation.pipelines).map(constants).collect())
        };
        Ok(Self { operation: operation.clone(), sets, constants, arrivals })
    }

    /// How many dispatches it records.
    pub fn dispatches(&self) -> usize {
        self.constants.len()
    }

    /// Records the work. It allocates nothing and takes no lock.
    ///
    /// # Safety
    /// The command buffer is recording on the operation's device, and `self` outlives its execution.
    pub unsafe fn record(&self, commands: u64) {
        let (operation, commands) = (&*self.operation, vk::CommandBuffer::from_raw(commands));
        let (device, debug) = (&operation.context.device.raw, &operation.context.device.debug);
        let (point, stage) = (vk::PipelineBindPoint::COMPUTE, vk::PipelineStageFlags::COMPUTE_SHADER);
        let barrier = [vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE)];
        let work = operation.plan.dispatches.iter().zip(&operation.pipelines).zip(&self.sets.each);
        // SAFETY: by the caller's promise; each set and each push matches its pipeline's layout.
        unsafe {
            if let Some(debug) = debug {
                debug.cmd_begin_debug_utils_label(
                    commands,
                    &vk::DebugUtilsLabelEXT::default().label_name(&operation.label),
                );
            }
            for (index, ((dispatch, pipeline), &set)) in work.enumerate() {
                // The counters were last written by this binding's previous run, which the host's barriers need not cover.
                if index > 0 || self.arrivals.is_some() {
                    device.cmd_pipeline_barrier(
                        commands,
                        stage,
                        stage,
                        vk::DependencyFlags::empty(),
                        &barrier,
                        &[],
                        &[],
                    );
                }
                let layout = pipeline.layout.pipeline.raw;
                device.cmd_bind_pipeline(commands, point, pipeline.object.raw);
                if let Some(set) = set {
                    device.cmd_bind_descriptor_sets(commands, point, layout, 0, &[set], &[]);
                }
                device.cmd_push_constants(
                    commands,
                    layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    &bytemuck::bytes_of(&self.constants[index])[..operation.context.device.push_bytes()],
                );
                device.cmd_dispatch(commands, dispatch.groups[0], dispatch.groups[1], 1);
            }
            if let Some(debug) = debug {
                debug.cmd_end_debug_utils_label(commands);
            }
        }
    }
}
