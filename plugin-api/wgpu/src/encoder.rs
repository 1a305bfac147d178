//! The plugin's commands among wgpu's.
//!
//! wgpu panics if raw commands and its own share an encoder. So each binding that is recorded ends the encoder at hand, gets
//! a command buffer to itself, and starts the next encoder.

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

impl Encoder {
    pub(crate) fn new(device: &Arc<Device>, current: wgpu::CommandEncoder) -> Self {
        Self { finished: Vec::new(), current, device: device.clone() }
    }

    /// Records the work after the commands so far, outside any pass. After an error the encoder is as it was.
    pub fn record(&mut self, Binding(bound): &Binding) -> Result<()> {
        let device = &self.device;
        if bound.device.raw.handle() != device.raw.handle() {
            return Err(Error::invalid("the binding is for another device than the encoder is"));
        }
        bound.resources.iter().try_for_each(|resource| resource.check_alive())?;
        // SAFETY: the command buffer is recording on the binding's device, and the callback keeps the binding.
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
        let kept = bound.clone();
        work.on_submitted_work_done(move || drop(kept));

        let descriptor = wgpu::ComputePassDescriptor { label: Some("vkreduce"), timestamp_writes: None };
        let mut pass = self.current.begin_compute_pass(&descriptor);
        for declaration in bound.resources.iter().flat_map(|resource| &resource.declarations) {
            declaration.record(&mut pass);
        }
        drop(pass);
        let next = device.wgpu.create_command_encoder(&Default::default());
        self.finished.extend([std::mem::replace(&mut self.current, next).finish(), work]);
        Ok(())
    }

    /// Submits all that it holds.
    pub fn submit(self, queue: &wgpu::Queue) -> wgpu::SubmissionIndex {
        // SAFETY: they are submitted together.
        queue.submit(unsafe { self.finish() })
    }

    /// Its command buffers, for an engine that submits them itself, as Bevy does.
    ///
    /// # Safety
    /// All of them go to one `Queue::submit`, next to each other and in this order, or none does.
    pub unsafe fn finish(mut self) -> Vec<wgpu::CommandBuffer> {
        self.finished.push(self.current.finish());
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
