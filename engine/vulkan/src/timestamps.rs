//! The device's own clock, for the start and the end of a run.

use std::sync::Arc;

use ash::vk::{self, PipelineStageFlags as Stage};
use vkreduce_api::Result;

use crate::device::{Device, Object};
use crate::support::Checked;

const START: u32 = 0;
const END: u32 = 1;

pub struct Timestamps {
    queries: Object<vk::QueryPool>,
    valid_bits: u64,
    tick_seconds: f64,
}

impl Timestamps {
    /// For a clock of so many bits, which are not 0, and so long a tick.
    pub fn new(device: &Arc<Device>, bits: u32, nanoseconds: f32) -> Result<Self> {
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        Ok(Self {
            // SAFETY: it has no conditions.
            queries: device.own(unsafe { device.raw.create_query_pool(&info, None) }, "timestamps")?,
            valid_bits: u64::MAX >> (64 - bits.min(64)),
            tick_seconds: f64::from(nanoseconds) * 1e-9,
        })
    }

    /// # Safety
    /// The command buffer is recording on the device, and no other run is under way.
    pub unsafe fn record_start(&self, commands: vk::CommandBuffer) {
        let device = &self.queries.device.raw;
        // SAFETY: by the caller's promise.
        unsafe {
            device.cmd_reset_query_pool(commands, self.queries.raw, START, 2);
            device.cmd_write_timestamp(commands, Stage::BOTTOM_OF_PIPE, self.queries.raw, START);
        }
    }

    /// # Safety
    /// The command buffer is recording on the device, after the start.
    pub unsafe fn record_end(&self, commands: vk::CommandBuffer) {
        // SAFETY: by the caller's promise.
        unsafe {
            self.queries.device.raw.cmd_write_timestamp(
                commands,
                Stage::BOTTOM_OF_PIPE,
                self.queries.raw,
                END,
            )
        }
    }

    /// From the start to the end.
    ///
    /// # Safety
    /// Both were recorded in work that has completed.
    pub unsafe fn seconds(&self) -> Result<f64> {
        let (mut ticks, flags) = ([0u64; 2], vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
        // SAFETY: by the caller's promise.
        unsafe { self.queries.device.raw.get_query_pool_results(self.queries.raw, START, &mut ticks, flags) }
            .or_name("vkGetQueryPoolResults")?;
        let [start, end] = ticks;
        Ok((end.wrapping_sub(start) & self.valid_bits) as f64 * self.tick_seconds)
    }
}
