//! A long program's commands, recorded once for a binding that is run over and over.

use std::sync::Arc;

use ash::vk;
use vkreduce_api::Result;

use crate::device::{Device, Object};
use crate::support::Checked;

/// With fewer dispatches, recording them again costs less than a command pool does.
pub const LEAST_DISPATCHES: usize = 12;

/// How far a binding has come.
#[derive(Default)]
pub enum Replay {
    /// Many are run only once.
    #[default]
    NeverRun,
    RunOnce,
    Recorded {
        commands: vk::CommandBuffer,
        _pool: Object<vk::CommandPool>,
    },
}

impl Replay {
    /// Counts a run. From the second on, gives a secondary command buffer that holds what `record` records.
    pub fn next(
        &mut self,
        device: &Arc<Device>,
        family: u32,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<Option<vk::CommandBuffer>> {
        match *self {
            Self::NeverRun => {
                *self = Self::RunOnce;
                Ok(None)
            }
            // SAFETY: the device has a queue of this family, and the pool is ours alone.
            Self::RunOnce => unsafe {
                let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
                let pool = device.own(device.raw.create_command_pool(&info, None), "command pool")?;
                let info = vk::CommandBufferAllocateInfo::default()
                    .command_pool(pool.raw)
                    .level(vk::CommandBufferLevel::SECONDARY)
                    .command_buffer_count(1);
                let commands =
                    device.raw.allocate_command_buffers(&info).or_name("vkAllocateCommandBuffers")?[0];
                let inherited = vk::CommandBufferInheritanceInfo::default();
                let begin = vk::CommandBufferBeginInfo::default().inheritance_info(&inherited);
                device.raw.begin_command_buffer(commands, &begin).or_name("vkBeginCommandBuffer")?;
                record(commands);
                device.raw.end_command_buffer(commands).or_name("vkEndCommandBuffer")?;
                *self = Self::Recorded { commands, _pool: pool };
                Ok(Some(commands))
            },
            Self::Recorded { commands, .. } => Ok(Some(commands)),
        }
    }
}
