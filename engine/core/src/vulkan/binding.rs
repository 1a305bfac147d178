//! An operation with its descriptor sets, and its recording.

use std::sync::Arc;

use ash::vk::{self, Handle};
use gpu_allocator::MemoryLocation;
use vkreduce_api::{Result, Slot, abi};
use vkreduce_shaders::interface::{ARRIVALS, BIAS, EXTRA, INPUT, SCALE, SPILL};

use super::context::{Operation, SPILL_BYTES};
use super::device::Object;
use super::{Buffer, Checked};
use crate::memory::Memories;
use crate::plan::{Dispatch, Window};

/// An operation and its memory. Any number of threads may record it, but its runs must not overlap: they write the
/// same outputs, scratch and counters.
pub struct Binding {
    pub(crate) operation: Arc<Operation>,
    /// One for each dispatch.
    sets: Vec<vk::DescriptorSet>,
    _pool: Option<Object<vk::DescriptorPool>>,
    /// The counters of the dispatches whose last workgroups merge. Scratch cannot hold them: they must start at zero.
    arrivals: Option<Buffer>,
}

impl Binding {
    /// Checks the memory and writes the descriptor sets.
    ///
    /// # Safety
    /// The handles belong to the operation's device and are as described.
    pub unsafe fn new(operation: &Arc<Operation>, memories: &[abi::Memory]) -> Result<Self> {
        let (context, pipelines) = (&operation.context, &operation.pipelines);
        let memories = Memories::new(
            &operation.plan.problem,
            operation.plan.scratch_bytes,
            abi::MemoryKind::Buffer,
            context.alignment,
            memories,
        )?;
        if pipelines.is_empty() {
            return Ok(Self { operation: operation.clone(), sets: Vec::new(), _pool: None, arrivals: None });
        }
        let device = &context.device;
        let mut sizes: Vec<vk::DescriptorPoolSize> = Vec::new();
        for &(_, ty) in pipelines.iter().flat_map(|pipeline| &pipeline.layout.bindings) {
            match sizes.iter_mut().find(|size| size.ty == ty) {
                Some(size) => size.descriptor_count += 1,
                None => sizes.push(vk::DescriptorPoolSize { ty, descriptor_count: 1 }),
            }
        }
        let info =
            vk::DescriptorPoolCreateInfo::default().max_sets(pipelines.len() as u32).pool_sizes(&sizes);
        // SAFETY: no count is 0.
        let pool = device.own(unsafe { device.raw.create_descriptor_pool(&info, None) }, "binding")?;
        let layouts: Vec<_> = pipelines.iter().map(|pipeline| pipeline.layout.set.raw).collect();
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw).set_layouts(&layouts);
        // SAFETY: the pool was sized for these layouts.
        let sets =
            unsafe { device.raw.allocate_descriptor_sets(&info) }.or_name("vkAllocateDescriptorSets")?;

        let mut arrivals = None;
        if let Some(words @ 1..) = operation.plan.dispatches.iter().map(|dispatch| dispatch.arrivals).max() {
            let buffer = Buffer::new(device, 4 * words, MemoryLocation::CpuToGpu, "counter")?;
            arrivals.insert(buffer).mapped()?.fill(0);
        }
        let counters = vk::DescriptorBufferInfo::default()
            .buffer(arrivals.as_ref().map(Buffer::raw).unwrap_or_default())
            .range(vk::WHOLE_SIZE);

        let mut spilled = 0;
        for ((dispatch, pipeline), &set) in operation.plan.dispatches.iter().zip(pipelines).zip(&sets) {
            let placeholder =
                vk::DescriptorBufferInfo { buffer: context.placeholder.raw(), offset: 0, range: SPILL_BYTES };
            let spill = match &operation.spills {
                Some(spills) if !dispatch.spill.is_empty() => {
                    spilled += 1;
                    placeholder.buffer(spills.raw()).offset((spilled - 1) * SPILL_BYTES)
                }
                _ => placeholder,
            };
            for &(binding, kind) in &pipeline.layout.bindings {
                let window = dispatch.windows.iter().find(|window| window.binding == binding);
                let buffers = [match (window, binding) {
                    (Some(window), _) => buffer_range(&memories, window),
                    (None, SPILL) => spill,
                    (None, ARRIVALS) => counters,
                    (None, INPUT | EXTRA | SCALE | BIAS) => placeholder,
                    (None, _) => buffer_range(&memories, &written_window(operation, dispatch)),
                }];
                let memory = memories.of(window.map_or(Slot::Input, |window| window.slot));
                let images = [vk::DescriptorImageInfo::default()
                    .image_view(vk::ImageView::from_raw(memory.handle))
                    .image_layout(vk::ImageLayout::from_raw(memory.image_layout as i32))];
                let write =
                    vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding).descriptor_type(kind);
                let is_image =
                    [vk::DescriptorType::SAMPLED_IMAGE, vk::DescriptorType::STORAGE_IMAGE].contains(&kind);
                let write = if is_image { write.image_info(&images) } else { write.buffer_info(&buffers) };
                // SAFETY: the set is new, the ranges have been checked, and the caller vouches for the handles.
                unsafe { device.raw.update_descriptor_sets(&[write], &[]) };
            }
        }
        Ok(Self { operation: operation.clone(), sets, _pool: Some(pool), arrivals })
    }

    /// How many dispatches it records.
    pub fn dispatches(&self) -> usize {
        self.sets.len()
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
        let work = operation.plan.dispatches.iter().zip(&operation.pipelines).zip(&self.sets);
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
                device.cmd_bind_descriptor_sets(commands, point, layout, 0, &[set], &[]);
                device.cmd_push_constants(
                    commands,
                    layout,
                    vk::ShaderStageFlags::COMPUTE,
                    0,
                    bytemuck::bytes_of(&dispatch.push),
                );
                device.cmd_dispatch(commands, dispatch.groups[0], dispatch.groups[1], 1);
            }
            if let Some(debug) = debug {
                debug.cmd_end_debug_utils_label(commands);
            }
        }
    }
}

fn buffer_range(memories: &Memories, window: &Window) -> vk::DescriptorBufferInfo {
    let memory = memories.of(window.slot);
    vk::DescriptorBufferInfo {
        buffer: vk::Buffer::from_raw(memory.handle),
        offset: memory.offset.wrapping_add(window.bytes.start),
        range: window.bytes.end - window.bytes.start,
    }
}

/// What a writable binding that is not in use points to. Synchronisation validation counts it as written, so it must
/// be memory that the host's barriers cover: something that the dispatch does write, or else the scratch.
fn written_window(operation: &Operation, dispatch: &Dispatch) -> Window {
    let written = dispatch.windows.iter().find(|window| window.slot.is_written() && !window.bytes.is_empty());
    written.cloned().unwrap_or(Window {
        binding: 0,
        slot: Slot::Scratch,
        bytes: 0..operation.plan.scratch_bytes.min(16),
    })
}
