//! Transfers and runs on the plugin's own device, one submission at a time.

use std::sync::{Arc, MutexGuard};
use std::time::Instant;

use ash::vk::{self, Handle};
use gpu_allocator::MemoryLocation;
use vkreduce_api::abi::{self, Versioned};
use vkreduce_api::{Error, Result, Status};

use super::device::{Device, Object};
use super::{Binding, Buffer, Checked, Context, lock};

/// Transfers go through a staging buffer of at most this size.
const STAGING_BYTES: usize = 16 << 20;

pub struct Queue {
    raw: vk::Queue,
    pool: Object<vk::CommandPool>,
    commands: vk::CommandBuffer,
    fence: Object<vk::Fence>,
    /// The pool, the mask of valid bits, and the seconds in a tick.
    timestamps: Option<(Object<vk::QueryPool>, u64, f64)>,
    staging: Option<Buffer>,
    /// Whether the last submission could not be waited for, and so may still be running.
    pending: bool,
}

impl Queue {
    pub fn new(device: &Arc<Device>, family: u32, timestamp_bits: u32, nanoseconds: f32) -> Result<Self> {
        // SAFETY: the device was created with one queue of this family.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = device.own(device.raw.create_command_pool(&info, None), "command pool")?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool.raw).command_buffer_count(1);
            let commands = device.raw.allocate_command_buffers(&info).or_name("vkAllocateCommandBuffers")?[0];
            let fence =
                device.own(device.raw.create_fence(&vk::FenceCreateInfo::default(), None), "fence")?;
            let mut timestamps = None;
            if timestamp_bits > 0 {
                let info =
                    vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
                let queries = device.own(device.raw.create_query_pool(&info, None), "timestamps")?;
                timestamps =
                    Some((queries, u64::MAX >> (64 - timestamp_bits.min(64)), f64::from(nanoseconds) * 1e-9));
            }
            Ok(Self {
                raw: device.raw.get_device_queue(family, 0),
                pool,
                commands,
                fence,
                timestamps,
                staging: None,
                pending: false,
            })
        }
    }

    /// Runs what `record` records, after all earlier work and before the host's reads, and waits for it.
    fn submit(&mut self, record: impl FnOnce(&Self, &ash::Device)) -> Result<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let (device, commands) = (&self.pool.device.raw, [self.commands]);
        let work = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: `&mut self` stands for the external synchronisation, and the last submission has been waited for.
        unsafe {
            device
                .reset_command_pool(self.pool.raw, vk::CommandPoolResetFlags::empty())
                .or_name("vkResetCommandPool")?;
            device.begin_command_buffer(self.commands, &begin).or_name("vkBeginCommandBuffer")?;
            record(self, device);
            let later = Access::SHADER_READ
                | Access::SHADER_WRITE
                | Access::TRANSFER_READ
                | Access::TRANSFER_WRITE
                | Access::HOST_READ;
            self.barrier(work, Access::SHADER_WRITE | Access::TRANSFER_WRITE, work | Stage::HOST, later);
            device.end_command_buffer(self.commands).or_name("vkEndCommandBuffer")?;
            device.reset_fences(&[self.fence.raw]).or_name("vkResetFences")?;
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            device.queue_submit(self.raw, &[submit], self.fence.raw).or_name("vkQueueSubmit")?;
            let waited = device.wait_for_fences(&[self.fence.raw], true, u64::MAX).or_name("vkWaitForFences");
            self.pending = waited.is_err();
            // The host may free what the work uses as soon as it has the error.
            _ = self.settle();
            waited
        }
    }

    /// Waits for a submission whose fence failed.
    fn settle(&mut self) -> Result<()> {
        if self.pending {
            // SAFETY: `&mut self` stands for the external synchronisation.
            unsafe { self.pool.device.raw.queue_wait_idle(self.raw) }.or_name("vkQueueWaitIdle")?;
            self.pending = false;
        }
        Ok(())
    }

    /// # Safety
    /// The command buffer is recording.
    unsafe fn barrier(
        &self,
        before: vk::PipelineStageFlags,
        written: vk::AccessFlags,
        after: vk::PipelineStageFlags,
        used: vk::AccessFlags,
    ) {
        let barrier = [vk::MemoryBarrier::default().src_access_mask(written).dst_access_mask(used)];
        // SAFETY: by the caller's promise.
        unsafe {
            self.pool.device.raw.cmd_pipeline_barrier(
                self.commands,
                before,
                after,
                vk::DependencyFlags::empty(),
                &barrier,
                &[],
                &[],
            )
        }
    }

    /// A staging buffer for a transfer of `bytes`.
    fn staging(&mut self, bytes: usize) -> Result<&mut Buffer> {
        let bytes = bytes.min(STAGING_BYTES).next_power_of_two() as u64;
        self.staging.take_if(|staging| staging.bytes() < bytes);
        match &mut self.staging {
            Some(staging) => Ok(staging),
            empty => Ok(empty.insert(Buffer::new(
                &self.pool.device,
                bytes,
                MemoryLocation::GpuToCpu,
                "staging buffer",
            )?)),
        }
    }

    fn copy(&mut self, from: vk::Buffer, to: vk::Buffer, region: vk::BufferCopy) -> Result<()> {
        // SAFETY: the callers have checked the region against both buffers.
        self.submit(|queue, device| unsafe { device.cmd_copy_buffer(queue.commands, from, to, &[region]) })
    }
}

impl Context {
    fn queue(&self) -> Result<MutexGuard<'_, Queue>> {
        let reason = "the runtime extension needs a device of the plugin's own: on the host's, allocate and submit there";
        let mut queue = self.queue.as_ref().map(lock).ok_or_else(|| Error::unsupported(reason))?;
        queue.settle()?;
        Ok(queue)
    }

    /// Allocates device memory.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        drop(self.queue()?);
        let Self { description, .. } = self;
        if bytes > description.memory {
            let message = format!(
                "{bytes} bytes are more than the {} that {} has",
                description.memory, description.name
            );
            return Err(Error::new(Status::OutOfMemory, message));
        }
        Buffer::new(&self.device, bytes, MemoryLocation::GpuOnly, "buffer")
    }

    /// Copies from the host into a range that is inside one of this context's buffers.
    pub fn upload(&self, buffer: &Buffer, offset: u64, data: &[u8]) -> Result<()> {
        let mut queue = self.queue()?;
        for (dst_offset, piece) in (offset..).step_by(STAGING_BYTES).zip(data.chunks(STAGING_BYTES)) {
            let staging = queue.staging(piece.len())?;
            staging.mapped()?[..piece.len()].copy_from_slice(piece);
            let staging = staging.raw();
            queue.copy(
                staging,
                buffer.raw(),
                vk::BufferCopy { src_offset: 0, dst_offset, size: piece.len() as u64 },
            )?;
        }
        Ok(())
    }

    /// The reverse of `upload`.
    pub fn download(&self, buffer: &Buffer, offset: u64, data: &mut [u8]) -> Result<()> {
        let mut queue = self.queue()?;
        for (src_offset, piece) in (offset..).step_by(STAGING_BYTES).zip(data.chunks_mut(STAGING_BYTES)) {
            let staging = queue.staging(piece.len())?.raw();
            queue.copy(
                buffer.raw(),
                staging,
                vk::BufferCopy { src_offset, dst_offset: 0, size: piece.len() as u64 },
            )?;
            piece.copy_from_slice(&queue.staging(piece.len())?.mapped()?[..piece.len()]);
        }
        Ok(())
    }

    /// Runs bindings in order, with a barrier between them.
    ///
    /// # Safety
    /// They are this context's, and their memory is still there.
    pub unsafe fn run(&self, bindings: &[&Binding]) -> Result<abi::Timing> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let dispatches = bindings.iter().map(|binding| binding.dispatches() as u32).sum();
        let (mut queue, mut timing) = (self.queue()?, abi::Timing { dispatches, ..abi::Timing::blank() });
        let started = Instant::now();
        // SAFETY: the bindings are this device's, and outlive the wait.
        queue.submit(|queue, device| unsafe {
            let queries = queue.timestamps.as_ref().map(|(queries, ..)| queries.raw);
            queries.inspect(|&queries| device.cmd_reset_query_pool(queue.commands, queries, 0, 2));
            queries.inspect(|&queries| {
                device.cmd_write_timestamp(queue.commands, Stage::BOTTOM_OF_PIPE, queries, 0)
            });
            for (index, binding) in bindings.iter().enumerate() {
                if index > 0 {
                    let stage = Stage::COMPUTE_SHADER;
                    queue.barrier(
                        stage,
                        Access::SHADER_WRITE,
                        stage,
                        Access::SHADER_READ | Access::SHADER_WRITE,
                    );
                }
                let recording = Instant::now();
                binding.record(queue.commands.as_raw());
                timing.record_seconds += recording.elapsed().as_secs_f64();
            }
            queries.inspect(|&queries| {
                device.cmd_write_timestamp(queue.commands, Stage::BOTTOM_OF_PIPE, queries, 1)
            });
        })?;
        timing.device_seconds = started.elapsed().as_secs_f64();
        if let Some((queries, mask, tick)) = &queue.timestamps {
            let mut ticks = [0u64; 2];
            // SAFETY: both queries were written by work that has completed.
            unsafe {
                self.device.raw.get_query_pool_results(
                    queries.raw,
                    0,
                    &mut ticks,
                    vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
                )
            }
            .or_name("vkGetQueryPoolResults")?;
            timing.device_seconds = (ticks[1].wrapping_sub(ticks[0]) & mask) as f64 * tick;
        }
        Ok(timing)
    }
}
