//! The plugin's commands among wgpu's.
//!
//! wgpu panics if raw commands and its own share an encoder. So each binding that is recorded ends the encoder at hand, gets
//! a command buffer to itself, and starts the next encoder.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, Handle};
use vkreduce_api::{Error, Result, Status};
use wgpu::hal::api::Vulkan;

use crate::binding::Binding;
use crate::device::Device;

/// A `wgpu::CommandEncoder` that can record a [`Binding`] too.
#[must_use = "nothing runs until it is submitted"]
pub struct Encoder {
    finished: Vec<wgpu::CommandBuffer>,
    current: wgpu::CommandEncoder,
    /// What `finished` uses, and wgpu knows nothing of.
    recorded: Vec<Binding>,
    /// The labels of the debug groups that are open. wgpu wants each closed in the encoder that opened it.
    groups: Vec<String>,
    device: Arc<Device>,
}

/// A command buffer of what `record` records into the VkCommandBuffer that it is given.
pub fn raw_commands(device: &Device, record: impl FnOnce(u64) -> Result<()>) -> Result<wgpu::CommandBuffer> {
    let mut encoder =
        device.wgpu.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some("vkreduce") });
    // SAFETY: the command buffer is neither ended nor destroyed, and wgpu records nothing else into it.
    unsafe {
        encoder.as_hal_mut::<Vulkan, _, _>(|hal| {
            let lost = || Error::new(Status::DeviceLost, "wgpu cannot start a command buffer");
            record(hal.ok_or_else(lost)?.raw_handle().as_raw())
        })
    }?;
    Ok(encoder.finish())
}

/// Keeps `used` until a command buffer has completed, and then gives it to `release`.
pub fn when_done<T: Send + 'static>(commands: &wgpu::CommandBuffer, used: T, release: fn(T)) {
    // A panic in `Queue::submit` drops the callback while the work runs. A leak is then the safe way out.
    let used = ManuallyDrop::new(used);
    commands.on_submitted_work_done(move || release(ManuallyDrop::into_inner(used)));
}

impl Encoder {
    pub(crate) fn new(device: &Arc<Device>, current: wgpu::CommandEncoder) -> Self {
        Self {
            finished: Vec::new(),
            current,
            recorded: Vec::new(),
            groups: Vec::new(),
            device: device.clone(),
        }
    }

    /// Records the work after the commands so far, outside any pass. After an error the encoder is as it was.
    pub fn record(&mut self, binding: &Binding) -> Result<()> {
        let (Binding(bound), device) = (binding, &self.device);
        if bound.device.raw.handle() != device.raw.handle() {
            return Err(Error::invalid("the binding is for another device than the encoder is"));
        }
        bound.resources.iter().try_for_each(|resource| resource.check_alive())?;
        // SAFETY: the command buffer is recording on the binding's device, and `finish` has it keep the binding.
        let work = raw_commands(device, |commands| unsafe {
            // wgpu's barriers are for its own resources. This one is for the small buffers that a binding has to itself.
            let (stage, barrier) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::MemoryBarrier::default());
            let barrier = [barrier
                .src_access_mask(Access::SHADER_WRITE)
                .dst_access_mask(Access::SHADER_READ | Access::SHADER_WRITE)];
            let raw = vk::CommandBuffer::from_raw(commands);
            device.raw.cmd_pipeline_barrier(
                raw,
                stage,
                stage,
                vk::DependencyFlags::empty(),
                &barrier,
                &[],
                &[],
            );
            bound.work.record(commands)
        })?;
        self.recorded.push(binding.clone());

        let descriptor = wgpu::ComputePassDescriptor { label: Some("vkreduce"), timestamp_writes: None };
        let mut pass = self.current.begin_compute_pass(&descriptor);
        for declaration in bound.resources.iter().flat_map(|resource| &resource.declarations) {
            declaration.record(&mut pass);
        }
        drop(pass);
        let mut next = device.wgpu.create_command_encoder(&Default::default());
        for label in &self.groups {
            self.current.pop_debug_group();
            next.push_debug_group(label);
        }
        self.finished.extend([std::mem::replace(&mut self.current, next).finish(), work]);
        Ok(())
    }

    /// As wgpu's. Unlike one that is opened on wgpu's own encoder, the group may stay open over [`Self::record`].
    pub fn push_debug_group(&mut self, label: &str) {
        self.groups.push(label.into());
        self.current.push_debug_group(label);
    }

    /// As wgpu's.
    pub fn pop_debug_group(&mut self) {
        self.groups.pop();
        self.current.pop_debug_group();
    }

    /// Submits all that it holds.
    pub fn submit(self, queue: &wgpu::Queue) -> wgpu::SubmissionIndex {
        // SAFETY: they are submitted together.
        queue.submit(unsafe { self.finish() })
    }

    /// Its command buffers, for an engine that submits them itself, as Bevy does.
    ///
    /// # Safety
    /// All of them go to one `Queue::submit`, next to each other and in this order. If none does, their bindings leak.
    pub unsafe fn finish(mut self) -> Vec<wgpu::CommandBuffer> {
        let last = self.current.finish();
        when_done(&last, self.recorded, drop);
        self.finished.push(last);
        self.finished
    }
}

impl Deref for Encoder {
    type Target = wgpu::CommandEncoder;

    fn deref(&self) -> &Self::Target {
        &self.current
    }
}

impl DerefMut for Encoder {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.current
    }
}
