//! A device of either kind.

use std::sync::Arc;

use vkreduce_api::{LogLevel, Result, Status, abi};
use vkreduce_kernels::{cpu, settings};
use vkreduce_program::Description;
use vkreduce_vulkan::{self as vulkan, Checks, Log, OwnDevice, Restrictions};

/// How to create a device of the plugin's own. The fields are those of [`abi::ContextInfo`].
pub struct Request<'a> {
    pub selector: &'a str,
    pub validate: bool,
    pub threads: u32,
    pub cache: &'a [u8],
    pub loader: abi::VoidFn,
    /// The draft extension's settings. For Vulkan: `features` (a mask); `subgroups`, `least_limits`,
    /// `nvidia_tuning` and `contraction` (0 or 1); `allocation_bytes`, `buffer_bytes`, `binding_bytes`, `storage_buffers`
    /// and `leg_effort`; and `validation` (1 for GPU-assisted, 2 for best practices). For "cpu": `vector_bits`.
    pub restrict: &'a str,
}

impl Request<'_> {
    fn for_vulkan(&self) -> Result<OwnDevice<'_>> {
        let (mut features, mut subgroups) = (u64::MAX, 1);
        let (mut least_limits, mut nvidia_tuning, mut contraction, mut validation) = (0, 0, 0, 0);
        let [mut allocation_bytes, mut buffer_bytes, mut binding_bytes, mut storage_buffers] = [u64::MAX; 4];
        let mut leg_effort = u64::MAX;
        settings::apply(
            self.restrict,
            &mut [
                ("features", &mut features),
                ("subgroups", &mut subgroups),
                ("least_limits", &mut least_limits),
                ("nvidia_tuning", &mut nvidia_tuning),
                ("contraction", &mut contraction),
                ("allocation_bytes", &mut allocation_bytes),
                ("buffer_bytes", &mut buffer_bytes),
                ("binding_bytes", &mut binding_bytes),
                ("storage_buffers", &mut storage_buffers),
                ("leg_effort", &mut leg_effort),
                ("validation", &mut validation),
            ],
        )?;
        let checks = match validation {
            0 => Checks::Synchronization,
            1 => Checks::GpuAssisted,
            _ => Checks::BestPractices,
        };
        let restrictions = Restrictions {
            missing_features: !features as u32,
            no_subgroups: subgroups == 0,
            least_limits: least_limits != 0,
            nvidia_tuning: nvidia_tuning != 0,
            contraction: contraction != 0,
            allocation_bytes: Some(allocation_bytes),
            buffer_bytes: Some(buffer_bytes),
            binding_bytes: Some(binding_bytes),
            storage_buffers: Some(storage_buffers),
            leg_effort: Some(leg_effort),
        };
        let Self { selector, cache, loader, .. } = *self;
        Ok(OwnDevice { selector, validation: self.validate.then_some(checks), cache, loader, restrictions })
    }
}

/// The devices that the plugin could take for its own: those of Vulkan, if it is there, and then the CPU.
pub fn devices() -> Result<Vec<Description>> {
    let mut devices = match vulkan::devices() {
        Err(error) if error.status == Status::NoDevice => Vec::new(),
        listed => listed?,
    };
    devices.push(cpu::Context::new(0, "")?.description.clone());
    Ok(devices)
}

/// A device.
#[derive(Clone)]
pub enum Context {
    Vulkan(Arc<vulkan::Context>),
    Cpu(Arc<cpu::Context>),
}

impl Context {
    /// Creates a device.
    ///
    /// # Safety
    /// `loader`, if there is one, is a vkGetInstanceProcAddr that outlives all that is made from the result.
    pub unsafe fn create(options: &Request, log: Log) -> Result<Self> {
        if options.selector == "cpu" {
            return cpu::Context::new(options.threads, options.restrict).map(Self::Cpu);
        }
        // SAFETY: by the caller's promise.
        match unsafe { vulkan::Context::create(&options.for_vulkan()?, log.clone()) } {
            Err(error) if error.status == Status::NoDevice && options.selector == "auto" => {
                log(LogLevel::Info, &format!("using the CPU: {error}"));
                cpu::Context::new(options.threads, "").map(Self::Cpu)
            }
            created => created.map(Self::Vulkan),
        }
    }

    /// Uses the host's Vulkan device.
    ///
    /// # Safety
    /// The handles that are not null are valid, have `features` enabled, and outlive all that is made from the result.
    pub unsafe fn borrow(host: &abi::VulkanDevice, log: Log) -> Result<Self> {
        // SAFETY: by the caller's promise.
        unsafe { vulkan::Context::borrow(host, log) }.map(Self::Vulkan)
    }

    /// The device as hosts see it.
    pub fn description(&self) -> &Description {
        match self {
            Self::Vulkan(context) => &context.description,
            Self::Cpu(context) => &context.description,
        }
    }

    /// What the offset of a bound range must be a multiple of.
    pub fn alignment(&self) -> u32 {
        if let Self::Vulkan(context) = self { context.alignment } else { 1 }
    }

    /// The pipeline cache. The CPU's is empty.
    pub fn save_cache(&self) -> Result<Vec<u8>> {
        if let Self::Vulkan(context) = self { context.save_cache() } else { Ok(Vec::new()) }
    }
}
