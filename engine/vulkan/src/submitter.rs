//! The VkQueue that the plugin submits to, its own or the host's, and the command buffers that it submits there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk::{self, AccessFlags as Access, Handle, PipelineStageFlags as Stage};
use vkreduce_api::{Error, Result, abi};

use crate::device::{Device, Object, Scope};
use crate::support::Checked;

/// The command buffers of a submission, one for each leg, and its fence.
pub struct Batch {
    pool: Object<vk::CommandPool>,
    /// As many as any of its submissions has needed.
    legs: Vec<vk::CommandBuffer>,
    /// Made on first use. The device with which RADV compiles without a card has none.
    fence: Option<Object<vk::Fence>>,
}

impl Batch {
    /// The fence, unsignalled. The batch is not running.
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
        // SAFETY: `&mut self` stands for the external synchronisation.
        unsafe { device.raw.reset_fences(&[fence]) }.or_name("vkResetFences")?;
        Ok(fence)
    }

    /// So many empty command buffers. The batch is not running.
    fn fresh_legs(&mut self, count: usize) -> Result<&[vk::CommandBuffer]> {
        let (device, missing) = (&self.pool.device.raw, count.saturating_sub(self.legs.len()) as u32);
        // SAFETY: `&mut self` stands for the external synchronisation.
        unsafe {
            let flags = vk::CommandPoolResetFlags::empty();
            device.reset_command_pool(self.pool.raw, flags).or_name("vkResetCommandPool")?;
            if missing > 0 {
                let info = vk::CommandBufferAllocateInfo::default()
                    .command_pool(self.pool.raw)
                    .command_buffer_count(missing);
                self.legs.extend(device.allocate_command_buffers(&info).or_name("vkAllocateCommandBuffers")?);
            }
        }
        Ok(&self.legs[..count])
    }

    /// Keeps the thread awake until the submission is over or so much time has passed. [`Self::wait`] has any error.
    pub fn poll(&self, most: Duration) {
        let (Some(fence), started) = (&self.fence, Instant::now()) else { return };
        // SAFETY: the fence is the device's.
        while started.elapsed() < most && unsafe { fence.device.raw.get_fence_status(fence.raw) } == Ok(false)
        {
            std::thread::yield_now();
        }
    }

    /// Whether its submission has completed within this time.
    pub fn wait(&self, nanoseconds: u64) -> Result<bool> {
        let Some(fence) = &self.fence else { return Ok(true) };
        // SAFETY: the fence is the device's.
        match unsafe { fence.device.raw.wait_for_fences(&[fence.raw], true, nanoseconds) } {
            Err(vk::Result::TIMEOUT) => Ok(false),
            waited => waited.map(|()| true).or_name("vkWaitForFences"),
        }
    }
}

pub struct Submitter {
    pub device: Arc<Device>,
    raw: vk::Queue,
    pub family: u32,
    /// For the host's queue: its lock.
    lent: Option<abi::Queue>,
}

// SAFETY: the ABI has the host make its lock safe to call from any thread.
unsafe impl Send for Submitter {}

impl Submitter {
    /// For a device of the plugin's own, which was created with one queue of this family.
    pub fn own(device: &Arc<Device>, family: u32) -> Self {
        // SAFETY: as said above.
        let raw = unsafe { device.raw.get_device_queue(family, 0) };
        Self { device: device.clone(), raw, family, lent: None }
    }

    /// # Safety
    /// The queue, if it is not null, is the device's and keeps to the ABI for as long as the result lives.
    pub unsafe fn borrow(device: &Arc<Device>, lent: abi::Queue) -> Result<Self> {
        if lent.queue.is_null() {
            return Err(Error::invalid("`queue` is null in the VkrQueue"));
        }
        if lent.lock.is_some() != lent.unlock.is_some() {
            return Err(Error::invalid("a VkrQueue needs both `lock` and `unlock`, or neither"));
        }
        let raw = vk::Queue::from_raw(lent.queue as u64);
        Ok(Self { device: device.clone(), raw, family: lent.family, lent: Some(lent) })
    }

    /// Whether the host submits there too.
    pub fn is_lent(&self) -> bool {
        self.lent.is_some()
    }

    /// `&mut self` keeps the plugin's other threads off the queue, and the host's lock keeps the host's.
    fn with_queue<T>(&mut self, call: impl FnOnce(&ash::Device, vk::Queue) -> T) -> T {
        let Some(abi::Queue { lock: Some(lock), unlock: Some(unlock), user, .. }) = self.lent else {
            return call(&self.device.raw, self.raw);
        };
        // SAFETY: by the promise of `borrow`.
        unsafe { lock(user) };
        let outcome = call(&self.device.raw, self.raw);
        // SAFETY: as above.
        unsafe { unlock(user) };
        outcome
    }

    pub fn new_batch(&self) -> Result<Batch> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.family);
        // SAFETY: the device has a queue of this family.
        let pool =
            self.device.own(unsafe { self.device.raw.create_command_pool(&info, None) }, "command pool")?;
        Ok(Batch { pool, legs: Vec::new(), fence: None })
    }

    /// Submits what `record` records for each of so many legs, by its number. That comes after all earlier work, and before
    /// all later work and the host's reads. The batch is not running, and there is at least one leg.
    pub fn submit(
        &mut self,
        batch: &mut Batch,
        legs: usize,
        mut record: impl FnMut(usize, vk::CommandBuffer),
    ) -> Result<()> {
        let (fence, last, device) = (batch.fresh_fence()?, legs - 1, &self.device);
        let legs = batch.fresh_legs(legs)?;
        let own_stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let own_writes = Scope { stages: own_stages, access: Access::SHADER_WRITE | Access::TRANSFER_WRITE };
        let own_work = Scope {
            stages: own_stages,
            access: own_writes.access | Access::SHADER_READ | Access::TRANSFER_READ,
        };
        // The plugin cannot know what a host does before and after.
        let any_work =
            Scope { stages: Stage::ALL_COMMANDS, access: Access::MEMORY_READ | Access::MEMORY_WRITE };
        let later = if self.is_lent() { any_work } else { own_work };
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let later_and_host =
            Scope { stages: later.stages | Stage::HOST, access: later.access | Access::HOST_READ };
        for (leg, &commands) in legs.iter().enumerate() {
            // SAFETY: `&mut` stands for the external synchronisation of the batch.
            unsafe {
                device.raw.begin_command_buffer(commands, &begin).or_name("vkBeginCommandBuffer")?;
                if leg == 0 && self.is_lent() {
                    device.record_barrier(commands, any_work, own_work);
                }
                record(leg, commands);
                if leg == last {
                    device.record_barrier(commands, own_writes, later_and_host);
                }
                device.raw.end_command_buffer(commands).or_name("vkEndCommandBuffer")?;
            }
        }
        // SAFETY: the commands are recorded, and the queue is ours for the call.
        self.with_queue(|device, queue| unsafe { send(device, queue, legs, fence) }).or_name("vkQueueSubmit")
    }

    /// Starts to give a sparse buffer its memory. The batch, which is not running, lends its fence.
    pub fn bind_sparse(
        &mut self,
        batch: &mut Batch,
        buffer: vk::Buffer,
        binds: &[vk::SparseMemoryBind],
    ) -> Result<()> {
        let fence = batch.fresh_fence()?;
        let buffers = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer).binds(binds)];
        let info = vk::BindSparseInfo::default().buffer_binds(&buffers);
        // SAFETY: the queue is ours for the call.
        self.with_queue(|device, queue| unsafe { device.queue_bind_sparse(queue, &[info], fence) })
            .or_name("vkQueueBindSparse")
    }

    pub fn wait_until_idle(&mut self) -> Result<()> {
        // SAFETY: the queue is ours for the call.
        self.with_queue(|device, queue| unsafe { device.queue_wait_idle(queue) }).or_name("vkQueueWaitIdle")
    }
}

/// Gives each leg a call of its own, since a driver may join what one call submits. After an error none is running.
///
/// # Safety
/// The legs are recorded, the fence is unsignalled, and nobody else uses the queue.
unsafe fn send(
    device: &ash::Device,
    queue: vk::Queue,
    legs: &[vk::CommandBuffer],
    fence: vk::Fence,
) -> VkResult<()> {
    for (leg, commands) in legs.iter().enumerate() {
        let submit = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(commands));
        let fence = if leg + 1 == legs.len() { fence } else { vk::Fence::null() };
        // SAFETY: by the caller's promise.
        let sent = unsafe { device.queue_submit(queue, &[submit], fence) };
        if sent.is_err() && leg > 0 {
            // SAFETY: as above. It fails only where the device is past helping.
            _ = unsafe { device.queue_wait_idle(queue) };
        }
        sent?;
    }
    Ok(())
}
