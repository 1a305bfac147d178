//! A context, on the host's device or the plugin's own, and the operations prepared on it.

use std::ffi::CString;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use gpu_allocator::MemoryLocation;
use vkreduce_api::{Error, LogLevel, Result, abi};
use vkreduce_shaders::interface::SPILL_WORDS;

use super::buffer::Buffer;
use super::device::{Device, Object};
use super::instance::Instance;
use super::physical::Physical;
use super::pipelines::{Pipeline, Pipelines};
use super::queue::Queue;
use super::{Checked, Log, cache};
use crate::plan::{Limits, Plan, Tuning};
use crate::{Description, OwnDevice, settings};

/// The bytes of one dispatch's uniform buffer: a multiple of any alignment that a device may ask.
pub(super) const SPILL_BYTES: u64 = 4 * SPILL_WORDS as u64;

/// A device, and the pipelines created on it.
pub struct Context {
    /// The device as hosts see it.
    pub description: Description,
    /// The device as the planner sees it.
    pub limits: Limits,
    /// What the offset of a bound range must be a multiple of.
    pub alignment: u32,
    pub(super) device: Arc<Device>,
    /// Stands in for the read-only bindings that a dispatch does not use.
    pub(super) placeholder: Buffer,
    /// Only on the plugin's own device.
    pub(super) queue: Option<Mutex<Queue>>,
    pipelines: Pipelines,
    own_cache: Option<Object<vk::PipelineCache>>,
    properties: vk::PhysicalDeviceProperties,
}

/// A plan with its pipelines.
pub struct Operation {
    /// Where it was prepared.
    pub context: Arc<Context>,
    /// What it runs.
    pub plan: Plan,
    /// One for each dispatch.
    pub(super) pipelines: Vec<Arc<Pipeline>>,
    /// The spilled tables in the order of their dispatches, if any has one.
    pub(super) spills: Option<Buffer>,
    pub(super) label: CString,
}

impl Context {
    /// Creates a device.
    ///
    /// # Safety
    /// As for [`crate::Context::create`].
    pub unsafe fn create(options: &OwnDevice, log: Log) -> Result<Arc<Self>> {
        let (mut allowed, mut subgroups, mut least_limits, mut nvidia_tuning, mut checks) =
            (u32::MAX, 1, 0, 0, 0);
        settings::apply(
            options.restrict,
            &mut [
                ("features", &mut allowed),
                ("subgroups", &mut subgroups),
                ("least_limits", &mut least_limits),
                ("nvidia_tuning", &mut nvidia_tuning),
                ("validation", &mut checks),
            ],
        )?;
        // SAFETY: by the caller's promise.
        let mut instance =
            unsafe { Instance::create(options.loader, options.validate.then_some(&log), checks) }?;
        let physical = Physical::select(&instance, options.selector)?;
        if !physical.prefers_addresses() && nvidia_tuning == 0 {
            allowed &= !abi::VKR_FEATURE_BUFFER_ADDRESSES;
        }
        let (features, (family, timestamp_bits)) =
            (physical.features()? & allowed, physical.queue_family().unwrap_or_default());
        let (mut description, properties, (mut limits, pinned)) =
            (physical.describe(features)?, physical.properties, physical.limits(features)?);
        let (raw_physical, raw) = (physical.raw, Device::create(&instance, &physical, family, features)?);
        instance.debug_utils = features & abi::VKR_FEATURE_DEBUG_UTILS != 0;
        let device = Device::new(instance, raw_physical, raw, true, limits.addresses, log)?;

        if least_limits != 0 {
            let Limits { threads, shared_bytes, window, groups, .. } = Limits::LEAST;
            limits = Limits { threads, shared_bytes, window, groups, ..limits };
        }
        if nvidia_tuning != 0 {
            limits.tuning = Tuning::NVIDIA;
        }
        limits.subgroup *= subgroups.min(1);
        description.subgroup_size = limits.subgroup;

        let data = cache::unseal(&properties, options.cache);
        if data.is_none() && !options.cache.is_empty() {
            (device.log)(LogLevel::Info, "the pipeline cache is stale or damaged, and is ignored");
        }
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data.unwrap_or_default());
        // SAFETY: the data, if any, came from this driver and is whole.
        let own_cache =
            device.own(unsafe { device.raw.create_pipeline_cache(&info, None) }, "pipeline cache")?;
        let queue = Queue::new(&device, family, timestamp_bits, properties.limits.timestamp_period)?;
        let pipelines = Pipelines::new(device.clone(), own_cache.raw, pinned);
        let context = Self::new(device, description, limits, properties, pipelines)?;
        Ok(Arc::new(Self { queue: Some(Mutex::new(queue)), own_cache: Some(own_cache), ..context }))
    }

    /// Uses the host's device.
    ///
    /// # Safety
    /// The handles that are not null are valid, have `features` enabled, and outlive all that is made from the result.
    pub unsafe fn borrow(host: &abi::VulkanDevice, log: Log) -> Result<Arc<Self>> {
        // SAFETY: by the caller's promise.
        let (instance, raw_physical) = unsafe { Instance::borrow(host) }?;
        if host.device.is_null() {
            return Err(Error::invalid("`device` is null in the VkrVulkanDevice"));
        }
        let physical = Physical::new(&instance, raw_physical)?;
        let (description, properties, (limits, pinned)) =
            (physical.describe(host.features)?, physical.properties, physical.limits(host.features)?);
        // SAFETY: by the caller's promise.
        let raw =
            unsafe { ash::Device::load(instance.raw.fp_v1_0(), vk::Device::from_raw(host.device as u64)) };
        let device = Device::new(instance, raw_physical, raw, false, limits.addresses, log)?;
        let pipelines =
            Pipelines::new(device.clone(), vk::PipelineCache::from_raw(host.pipeline_cache), pinned);
        Self::new(device, description, limits, properties, pipelines).map(Arc::new)
    }

    fn new(
        device: Arc<Device>,
        description: Description,
        limits: Limits,
        properties: vk::PhysicalDeviceProperties,
        pipelines: Pipelines,
    ) -> Result<Self> {
        (device.log)(
            LogLevel::Info,
            &format!("using {}, with subgroups of {}", description.name, limits.subgroup),
        );
        Ok(Self {
            placeholder: Buffer::new(&device, SPILL_BYTES, MemoryLocation::CpuToGpu, "placeholder")?,
            // Wide loads count on 16.
            alignment: properties.limits.min_storage_buffer_offset_alignment.max(16) as u32,
            description,
            limits,
            device,
            queue: None,
            pipelines,
            own_cache: None,
            properties,
        })
    }

    /// The pipelines of a plan, created if they are new.
    pub fn warm(&self, plan: &Plan) -> Result<()> {
        plan.dispatches.iter().try_for_each(|dispatch| self.pipelines.get(&dispatch.pipeline).map(drop))
    }

    /// Makes a plan ready to be bound.
    pub fn prepare(self: &Arc<Self>, plan: Plan) -> Result<Arc<Operation>> {
        let pipelines = plan
            .dispatches
            .iter()
            .map(|dispatch| self.pipelines.get(&dispatch.pipeline))
            .collect::<Result<_>>()?;
        let tables: Vec<_> = plan
            .dispatches
            .iter()
            .map(|dispatch| &dispatch.spill)
            .filter(|spill| !spill.is_empty())
            .collect();
        let mut spills = None;
        if !tables.is_empty() {
            let buffer = Buffer::new(
                &self.device,
                tables.len() as u64 * SPILL_BYTES,
                MemoryLocation::CpuToGpu,
                "table",
            )?;
            for (room, table) in spills.insert(buffer).mapped()?.chunks_mut(SPILL_BYTES as usize).zip(tables)
            {
                room[..4 * table.len()].copy_from_slice(bytemuck::cast_slice(table));
            }
        }
        let (operator, input) = (plan.problem.operator, plan.problem.input());
        let label = CString::new(format!("vkreduce {operator} {} {:?}", input.dtype, input.shape))
            .unwrap_or_default();
        Ok(Arc::new(Operation { context: self.clone(), plan, pipelines, spills, label }))
    }

    /// The pipeline cache of the plugin's own device.
    pub fn save_cache(&self) -> Result<Vec<u8>> {
        let own = self
            .own_cache
            .as_ref()
            .ok_or_else(|| Error::unsupported("on the host's device, the pipeline cache is the host's"))?;
        // SAFETY: the cache is the device's.
        let data =
            unsafe { self.device.raw.get_pipeline_cache_data(own.raw) }.or_name("vkGetPipelineCacheData")?;
        Ok(cache::seal(&self.properties, &data))
    }
}
