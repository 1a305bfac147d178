//! The queue of the plugin's own device, which takes one submission at a time.

use std::sync::Arc;

use ash::vk;
use vkreduce_api::Result;

use crate::buffer::Buffer;
use crate::device::{Device, Object, Scope};
use crate::read_ahead::ReadAhead;
use crate::staging::{Staging, Uploads};
use crate::support::Checked;

/// Two timestamp queries, for the start and the end of a run.
pub struct Timestamps {
    pub queries: Object<vk::QueryPool>,
    pub valid_bits: u64,
    pub tick_seconds: f64,
}

pub struct Queue {
    raw: vk::Queue,
    pub family: u32,
    pool: Object<vk::CommandPool>,
    pub commands: vk::CommandBuffer,
    /// Made on first use. The device with which RADV compiles without a card has none.
    fence: Option<Object<vk::Fence>>,
    pub timestamps: Option<Timestamps>,
    pub uploads: Uploads,
    pub downloads: Staging,
    pub read_ahead: ReadAhead,
    /// Whether the last submission could not be waited for, and so may still be running.
    pending: bool,
    /// Whether `uploads` went with it.
    has_sent_uploads: bool,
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
            let mut timestamps = None;
            if timestamp_bits > 0 {
                let info =
                    vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
                let queries = device.own(device.raw.create_query_pool(&info, None), "timestamps")?;
                timestamps = Some(Timestamps {
                    queries,
                    valid_bits: u64::MAX >> (64 - timestamp_bits.min(64)),
                    tick_seconds: f64::from(nanoseconds) * 1e-9,
                });
            }
            Ok(Self {
                raw: device.raw.get_device_queue(family, 0),
                family,
                pool,
                commands,
                fence: None,
                timestamps,
                uploads: Uploads::default(),
                downloads: Staging::default(),
                read_ahead: ReadAhead::default(),
                pending: false,
                has_sent_uploads: false,
            })
        }
    }

    /// The fence, ready for a submission.
    fn fresh_fence(&mut self) -> Result<vk::Fence> {
        let device = &self.pool.device;
        let fence = match &mut self.fence {
            Some(fence) => fence.raw,
            empty => {
                // SAFETY: it has no conditions.
                let created = unsafe { device.raw.create_fence(&vk::FenceCreateInfo::default(), None) };
                empty.insert(device.own(created, "fence")?).raw
            }
        };
        // SAFETY: `&mut self` stands for the external synchronisation, and the last submission has been waited for.
        unsafe { device.raw.reset_fences(&[fence]) }.or_name("vkResetFences")?;
        Ok(fence)
    }

    /// Runs what `record` records, after all earlier work and uploads and before the host's reads, and waits for it.
    pub fn submit(&mut self, record: impl FnOnce(&Self, &ash::Device)) -> Result<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        self.read_ahead.forget_staged();
        let fence = self.fresh_fence()?;
        let (device, commands) = (&self.pool.device.raw, [self.commands]);
        let work = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: `&mut self` stands for the external synchronisation, and the last submission has been waited for.
        unsafe {
            device
                .reset_command_pool(self.pool.raw, vk::CommandPoolResetFlags::empty())
                .or_name("vkResetCommandPool")?;
            device.begin_command_buffer(self.commands, &begin).or_name("vkBeginCommandBuffer")?;
            self.uploads.record(&self.pool.device, self.commands);
            record(self, device);
            let later = Access::SHADER_READ
                | Access::SHADER_WRITE
                | Access::TRANSFER_READ
                | Access::TRANSFER_WRITE
                | Access::HOST_READ;
            let written = Scope { stages: work, access: Access::SHADER_WRITE | Access::TRANSFER_WRITE };
            self.pool.device.record_barrier(
                self.commands,
                written,
                Scope { stages: work | Stage::HOST, access: later },
            );
            device.end_command_buffer(self.commands).or_name("vkEndCommandBuffer")?;
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            device.queue_submit(self.raw, &[submit], fence).or_name("vkQueueSubmit")?;
        }
        self.has_sent_uploads = true;
        self.wait(fence)
    }

    /// Gives a sparse buffer its memory, and waits for that.
    pub fn bind_sparse(&mut self, buffer: &Buffer, binds: &[vk::SparseMemoryBind]) -> Result<()> {
        let fence = self.fresh_fence()?;
        let device = &self.pool.device.raw;
        let buffers = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer.raw()).binds(binds)];
        let info = vk::BindSparseInfo::default().buffer_binds(&buffers);
        // SAFETY: `&mut self` stands for the external synchronisation, and the last submission has been waited for.
        unsafe { device.queue_bind_sparse(self.raw, &[info], fence) }.or_name("vkQueueBindSparse")?;
        self.wait(fence)
    }

    fn wait(&mut self, fence: vk::Fence) -> Result<()> {
        // SAFETY: the fence has been submitted.
        let waited = unsafe { self.pool.device.raw.wait_for_fences(&[fence], true, u64::MAX) };
        self.pending = waited.is_err();
        // The host may free what the work uses as soon as it has the error.
        _ = self.settle();
        waited.or_name("vkWaitForFences")
    }

    /// Waits for a submission whose fence failed, and lets go of what the last one held.
    pub fn settle(&mut self) -> Result<()> {
        if self.pending {
            // SAFETY: `&mut self` stands for the external synchronisation.
            unsafe { self.pool.device.raw.queue_wait_idle(self.raw) }.or_name("vkQueueWaitIdle")?;
            self.pending = false;
        }
        if std::mem::take(&mut self.has_sent_uploads) {
            self.uploads.clear();
        }
        Ok(())
    }

    pub fn copy(&mut self, from: vk::Buffer, to: vk::Buffer, region: vk::BufferCopy) -> Result<()> {
        // SAFETY: the callers have checked the region against both buffers.
        self.submit(|queue, device| unsafe { device.cmd_copy_buffer(queue.commands, from, to, &[region]) })
    }
}
