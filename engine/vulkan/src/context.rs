//! A context, on the host's device or the plugin's own.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use vkreduce_api::abi::{self, VKR_FEATURE_BUFFER_ADDRESSES, VKR_FEATURE_DEBUG_UTILS, Versioned};
use vkreduce_api::{Error, LogLevel, Result};
use vkreduce_program::{Description, Limits, Program};

use crate::allocator::HostsAllocator;
use crate::cache;
use crate::capacity::Capacity;
use crate::device::{Device, Object, Owner};
use crate::driver_locks::LISTINGS;
use crate::flights::Flights;
use crate::fork::Fragile;
use crate::instance::{Checks, Instance};
use crate::physical::Physical;
use crate::pipelines::Pipelines;
use crate::queue::Queue;
use crate::restrictions::Restrictions;
use crate::submitter::Submitter;
use crate::support::{Checked, Log};

/// How to create a device of the plugin's own.
pub struct OwnDevice<'a> {
    /// "auto", "vulkan" or "vulkan:N".
    pub selector: &'a str,
    /// What the validation layer is to check, if it is to be on.
    pub validation: Option<Checks>,
    /// What [`Context::save_cache`] gave.
    pub cache: &'a [u8],
    /// The vkGetInstanceProcAddr to use in place of the system's.
    pub loader: abi::VoidFn,
    /// For tests.
    pub restrictions: Restrictions,
}

/// A device, and the pipelines created on it.
pub struct Context {
    /// The device as hosts see it.
    pub description: Description,
    /// The device as planners see it.
    pub limits: Limits,
    /// What the offset of a bound range must be a multiple of.
    pub alignment: u32,
    pub(crate) capacity: Capacity,
    pub(crate) device: Arc<Device>,
    /// On the plugin's own device, or if the host has lent one.
    pub(crate) queue: Option<Mutex<Queue>>,
    pub(crate) flights: Flights,
    pub(crate) pipelines: Pipelines,
    /// How many buffers it has allocated that a host can bind.
    pub(crate) allocations: AtomicU64,
    own_cache: Option<Object<vk::PipelineCache>>,
    properties: vk::PhysicalDeviceProperties,
}

impl Context {
    /// Creates a device.
    ///
    /// # Safety
    /// `loader`, if there is one, is a vkGetInstanceProcAddr that outlives all that is made from the result.
    pub unsafe fn create(options: &OwnDevice, log: Log) -> Result<Arc<Self>> {
        let (restrictions, validation) = (options.restrictions, options.validation);
        // SAFETY: by the caller's promise.
        let mut instance = unsafe {
            Instance::create(options.loader, validation.map(|_| &log), validation.unwrap_or_default())
        }?;
        let physical = Physical::select(&instance, options.selector)?;
        let mut features = physical.usable(physical.features() & !restrictions.missing_features);
        if !physical.quirks().is_measured_nvidia && !restrictions.nvidia_tuning {
            features &= !VKR_FEATURE_BUFFER_ADDRESSES;
        }
        let limits = restrictions.apply(physical.limits(features));
        let mut rules = physical.rules(features);
        rules.allows_contraction |= restrictions.contraction;
        let capacity = restrictions.apply_to_capacity(physical.capacity());
        let description = Description {
            subgroup_size: limits.subgroup_size,
            largest_buffer: capacity.largest_buffer(),
            ..physical.describe(features)
        };
        let (family, vk::QueueFamilyProperties { timestamp_valid_bits, .. }) =
            physical.queue_family().unwrap_or_default();
        let (properties, raw_physical) = (physical.properties, physical.raw);
        let fragile = physical.quirks().hangs_after_fork.then(Fragile::new);
        // A listing on another thread ends first.
        drop(LISTINGS.lock());
        let raw = Device::create(&instance, &physical, family, features, capacity)?;
        instance.debug_utils = features & VKR_FEATURE_DEBUG_UTILS != 0;
        let device = Device::new(
            instance,
            raw_physical,
            raw,
            Owner::Plugin { _fragile: fragile },
            features & VKR_FEATURE_BUFFER_ADDRESSES != 0,
            None,
            log,
        )?;

        let data = cache::unseal(&properties, options.cache);
        if data.is_none() && !options.cache.is_empty() {
            (device.log)(LogLevel::Info, "the pipeline cache is stale or damaged, and is ignored");
        }
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data.unwrap_or_default());
        // SAFETY: the data, if any, came from this driver and is whole.
        let own_cache =
            device.own(unsafe { device.raw.create_pipeline_cache(&info, None) }, "pipeline cache")?;
        let queue = Queue::new(Submitter::own(&device, family), timestamp_valid_bits, &properties)?;
        let pipelines = Pipelines::new(device.clone(), own_cache.raw, rules);
        let context = Self::new(device, description, limits, capacity, properties, pipelines);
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
        let (capacity, properties) =
            (Capacity { can_join: false, ..physical.capacity() }, physical.properties);
        let description =
            Description { largest_buffer: capacity.largest_buffer(), ..physical.describe(host.features) };
        let (limits, rules) = (physical.limits(host.features), physical.rules(host.features));
        // SAFETY: by the caller's promise.
        let raw =
            unsafe { ash::Device::load(instance.raw.fp_v1_0(), vk::Device::from_raw(host.device as u64)) };
        let addresses = description.features & VKR_FEATURE_BUFFER_ADDRESSES != 0;
        // SAFETY: by the caller's promise.
        let allocator = (!host.allocator.is_null())
            .then(|| unsafe { HostsAllocator::new(abi::Allocator::read(host.allocator)?) })
            .transpose()?;
        // SAFETY: by the caller's promise.
        let lent = (!host.queue.is_null()).then(|| unsafe { abi::Queue::read(host.queue) }).transpose()?;
        let family = lent.map(|lent| physical.compute_family(lent.family)).transpose()?;
        let device = Device::new(instance, raw_physical, raw, Owner::Host, addresses, allocator, log)?;
        let queue = lent.zip(family).map(|(lent, family)| {
            // SAFETY: by the caller's promise.
            let submitter = unsafe { Submitter::borrow(&device, lent) }?;
            Queue::new(submitter, family.timestamp_valid_bits, &properties)
        });
        let queue = queue.transpose()?.map(Mutex::new);
        let pipelines =
            Pipelines::new(device.clone(), vk::PipelineCache::from_raw(host.pipeline_cache), rules);
        Ok(Arc::new(Self {
            queue,
            ..Self::new(device, description, limits, capacity, properties, pipelines)
        }))
    }

    fn new(
        device: Arc<Device>,
        description: Description,
        limits: Limits,
        capacity: Capacity,
        properties: vk::PhysicalDeviceProperties,
        pipelines: Pipelines,
    ) -> Self {
        (device.log)(
            LogLevel::Info,
            &format!("using {}, with subgroups of {}", description.name, limits.subgroup_size),
        );
        Self {
            // Wide loads count on 16.
            alignment: properties.limits.min_storage_buffer_offset_alignment.max(16) as u32,
            description,
            limits,
            capacity,
            device,
            queue: None,
            flights: Flights::default(),
            pipelines,
            allocations: AtomicU64::new(0),
            own_cache: None,
            properties,
        }
    }

    /// Creates the pipelines of these programs that are new.
    pub fn warm(&self, programs: impl Iterator<Item = Result<Program>>) -> Result<()> {
        let mut by_pipeline = HashMap::new();
        for program in programs {
            by_pipeline.extend(
                program?.dispatches.into_iter().map(|dispatch| (dispatch.pipeline.clone(), dispatch)),
            );
        }
        self.pipelines.of(&Vec::from_iter(by_pipeline.into_values()), &[]).map(drop)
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
