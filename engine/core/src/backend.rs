//! The objects of the ABI, each on one back end or the other.

use std::sync::Arc;

use vkreduce_api::{DeviceKind, Error, LogLevel, Result, Slot, Status, abi};

use crate::plan::{Limits, Plan};
use crate::{Log, Problem, Tensor, cpu, vulkan};

/// A device as hosts see it. The fields are those of [`abi::DeviceInfo`].
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Description {
    pub kind: DeviceKind,
    pub features: u32,
    pub subgroup_size: u32,
    pub memory: u64,
    pub name: String,
    pub selector: String,
}

/// How to create a device of the plugin's own. The fields are those of [`abi::ContextInfo`].
#[allow(missing_docs)]
pub struct OwnDevice<'a> {
    pub selector: &'a str,
    pub validate: bool,
    pub threads: u32,
    pub cache: &'a [u8],
    pub loader: abi::VoidFn,
    /// The draft extension's settings. For Vulkan: `features` (a mask); `subgroups`, `least_limits` and
    /// `nvidia_tuning` (0 or 1); and `validation` (1 for GPU-assisted, 2 for best practices). For "cpu": `vector_bits`.
    pub restrict: &'a str,
}

/// The devices that the plugin could take for its own: those of Vulkan, if it is there, and then the processor.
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
#[allow(missing_docs)]
pub enum Context {
    Vulkan(Arc<vulkan::Context>),
    Cpu(Arc<cpu::Context>),
}

/// A prepared problem.
#[allow(missing_docs)]
pub enum Operation {
    Vulkan(Arc<vulkan::Operation>),
    Cpu(Arc<cpu::Operation>),
}

/// An operation and its memory.
#[allow(missing_docs)]
pub enum Binding {
    Vulkan(vulkan::Binding),
    Cpu(cpu::Binding),
}

impl Context {
    /// Creates a device.
    ///
    /// # Safety
    /// `loader`, if there is one, is a vkGetInstanceProcAddr that outlives all that is made from the result.
    pub unsafe fn create(options: &OwnDevice, log: Log) -> Result<Self> {
        if options.selector == "cpu" {
            return cpu::Context::new(options.threads, options.restrict).map(Self::Cpu);
        }
        // SAFETY: by the caller's promise.
        match unsafe { vulkan::Context::create(options, log.clone()) } {
            Err(error) if error.status == Status::NoDevice && options.selector == "auto" => {
                log(LogLevel::Info, &format!("using the processor: {error}"));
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

    /// Says why the device cannot run a problem, if it cannot.
    pub fn supports(&self, problem: Problem) -> Result<()> {
        match self {
            Self::Vulkan(context) => Plan::new(problem, &context.limits).map(drop),
            Self::Cpu(context) => context.prepare(problem).map(drop),
        }
    }

    /// Creates the pipelines that a problem needs.
    pub fn warm(&self, problem: Problem) -> Result<()> {
        match self {
            Self::Vulkan(context) => context.warm(&Plan::new(problem, &context.limits)?),
            Self::Cpu(_) => self.supports(problem),
        }
    }

    /// Plans a problem, with the Vulkan planner's choices in `forced`, and makes it ready to be bound.
    pub fn prepare(&self, problem: Problem, forced: &str) -> Result<Operation> {
        match self {
            Self::Vulkan(context) => {
                let limits = Limits { tuning: context.limits.tuning.with(forced)?, ..context.limits };
                context.prepare(Plan::new(problem, &limits)?).map(Operation::Vulkan)
            }
            Self::Cpu(context) if forced.is_empty() => context.prepare(problem).map(Operation::Cpu),
            Self::Cpu(_) => Err(Error::unsupported(format!("cannot force `{forced}` on the processor"))),
        }
    }

    /// Prepares a kernel that measures a Vulkan device.
    pub fn prepare_probe(&self, kind: &str, bytes: u64) -> Result<Operation> {
        let Self::Vulkan(context) = self else {
            return Err(Error::unsupported("only a Vulkan device has probes"));
        };
        context.prepare(Plan::probe(kind, bytes, &context.limits)?).map(Operation::Vulkan)
    }
}

impl Operation {
    /// The tensor in a slot, and the least length of its memory.
    pub fn tensor(&self, slot: Slot) -> Option<(&Tensor, u64)> {
        match self {
            Self::Vulkan(operation) => {
                operation.plan.problem.tensor(slot).map(|tensor| (tensor, tensor.bytes()))
            }
            Self::Cpu(operation) => {
                operation.plan.problem.tensor(slot).map(|tensor| (tensor, tensor.exact_bytes()))
            }
        }
    }

    /// The working memory that the host provides.
    pub fn scratch_bytes(&self) -> u64 {
        match self {
            Self::Vulkan(operation) => operation.plan.scratch_bytes,
            Self::Cpu(operation) => operation.plan.scratch_bytes,
        }
    }

    /// What the offset of a bound range must be a multiple of.
    pub fn alignment(&self) -> u32 {
        if let Self::Vulkan(operation) = self { operation.context.alignment } else { 1 }
    }

    /// The plan, as text for people.
    pub fn explain(&self) -> String {
        match self {
            Self::Vulkan(operation) => operation.plan.explain(),
            Self::Cpu(operation) => operation.plan.explain(),
        }
    }

    /// Gives each slot its memory.
    ///
    /// # Safety
    /// The memories belong to the operation's device and are as described.
    pub unsafe fn bind(&self, memories: &[abi::Memory]) -> Result<Binding> {
        match self {
            Self::Vulkan(operation) => {
                // SAFETY: by the caller's promise.
                unsafe { vulkan::Binding::new(operation, memories) }.map(Binding::Vulkan)
            }
            Self::Cpu(operation) => cpu::Binding::new(operation, memories).map(Binding::Cpu),
        }
    }
}

impl Binding {
    /// Records the work of a Vulkan device.
    ///
    /// # Safety
    /// The command buffer is recording on the operation's device, and `self` outlives its execution.
    pub unsafe fn record(&self, commands: u64) -> Result<()> {
        let Self::Vulkan(binding) = self else {
            return Err(Error::invalid("the binding is for the processor: use `execute`"));
        };
        // SAFETY: by the caller's promise.
        unsafe { binding.record(commands) };
        Ok(())
    }

    /// Does the work of the processor.
    ///
    /// # Safety
    /// The memory is still there, and nothing else uses what is written. `host` keeps to the ABI.
    pub unsafe fn execute(&self, host: Option<&abi::Parallel>) -> Result<()> {
        let Self::Cpu(binding) = self else {
            return Err(Error::invalid("the binding is for a Vulkan device: use `record`"));
        };
        // SAFETY: by the caller's promise.
        unsafe { binding.execute(host) }
    }
}
