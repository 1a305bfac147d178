//! Operations and their bindings, on a device of either kind.

use std::sync::Arc;
use std::time::Instant;

use vkreduce_api::abi::{self, MemoryKind, Versioned};
use vkreduce_api::{Error, Result, Slot};
use vkreduce_kernels::probe::Probe;
use vkreduce_kernels::reduce::{self, Plan, Problem, Tuning};
use vkreduce_kernels::{Memories, Signature};
use vkreduce_program::Access;
use vkreduce_vulkan::{Bound, Memory, Prepared};

use super::context::Context;

/// A prepared descriptor, or a probe.
pub enum Operation {
    Vulkan(Box<Plan>, Arc<Prepared>),
    Probe(Box<Probe>, Arc<Prepared>),
    Cpu(Arc<reduce::cpu::Operation>),
}

/// An operation and its memory.
pub enum Binding {
    Vulkan(Bound),
    Cpu(reduce::cpu::Binding),
}

fn plan(context: &vkreduce_vulkan::Context, problem: Problem, forced: &str) -> Result<Plan> {
    Plan::new(problem, &context.limits, &Tuning::of(context.limits.profile).with(forced)?)
}

impl Context {
    /// Says why the device cannot run a problem, if it cannot.
    pub fn supports(&self, problem: Problem) -> Result<()> {
        match self {
            Self::Vulkan(context) => plan(context, problem, "").map(drop),
            Self::Cpu(context) => reduce::cpu::Operation::new(context, problem).map(drop),
        }
    }

    /// Creates the pipelines that some problems need.
    pub fn warm(&self, mut problems: impl Iterator<Item = Result<Problem>>) -> Result<()> {
        match self {
            Self::Vulkan(context) => {
                context.warm(problems.map(|problem| Ok(plan(context, problem?, "")?.program())))
            }
            Self::Cpu(_) => problems.try_for_each(|problem| self.supports(problem?)),
        }
    }

    /// Plans a problem, with the Vulkan planner's choices in `forced`, and makes it ready to be bound.
    pub fn prepare(&self, problem: Problem, forced: &str) -> Result<Operation> {
        match self {
            Self::Vulkan(context) => {
                let plan = plan(context, problem, forced)?;
                let prepared = Prepared::new(context, plan.program())?;
                Ok(Operation::Vulkan(Box::new(plan), prepared))
            }
            Self::Cpu(context) if forced.is_empty() => {
                reduce::cpu::Operation::new(context, problem).map(Operation::Cpu)
            }
            Self::Cpu(_) => Err(Error::unsupported(format!("cannot force `{forced}` on the CPU"))),
        }
    }

    /// Prepares a kernel that measures a Vulkan device.
    pub fn prepare_probe(&self, kind: &str, bytes: u64) -> Result<Operation> {
        let Self::Vulkan(context) = self else {
            return Err(Error::unsupported("only a Vulkan device has probes"));
        };
        let probe = Probe::new(kind, bytes, &context.limits)?;
        let prepared = Prepared::new(context, probe.program())?;
        Ok(Operation::Probe(Box::new(probe), prepared))
    }

    /// Runs bindings in order.
    ///
    /// # Safety
    /// Their memory is still there.
    pub unsafe fn run(&self, bindings: &[&Binding]) -> Result<abi::Timing> {
        let is_own = |binding: &&Binding| match (self, binding) {
            (Self::Vulkan(context), Binding::Vulkan(bound)) => Arc::ptr_eq(context, &bound.prepared.context),
            (Self::Cpu(context), Binding::Cpu(binding)) => Arc::ptr_eq(context, &binding.operation.context),
            _ => false,
        };
        if !bindings.iter().all(is_own) {
            return Err(Error::invalid("a binding belongs to another context"));
        }
        match self {
            Self::Vulkan(context) => {
                let own = bindings
                    .iter()
                    .filter_map(|binding| if let Binding::Vulkan(own) = binding { Some(own) } else { None });
                // SAFETY: by the caller's promise, and they are this context's.
                unsafe { context.run(&own.collect::<Vec<_>>()) }
            }
            Self::Cpu(context) => {
                let (_turn, started) = (context.take_turn(), Instant::now());
                // SAFETY: by the caller's promise, and nothing else has the turn.
                bindings.iter().try_for_each(|binding| unsafe { binding.execute(None) })?;
                Ok(abi::Timing { device_seconds: started.elapsed().as_secs_f64(), ..abi::Timing::blank() })
            }
        }
    }
}

/// The memories of a signature as the Vulkan layer takes them.
fn for_vulkan(memories: &Memories) -> Result<Vec<Memory>> {
    let convert = |(slot, memory): (&Slot, &Option<abi::Memory>)| match *memory {
        Some(memory) if memory.kind == MemoryKind::Image as u32 => {
            let access = if slot.is_written() { Access::Write } else { Access::Read };
            Memory::image(memory.handle, memory.image_layout, access)
                .map_err(|error| Error::invalid(format!("the memory of {slot}: {error}")))
        }
        Some(memory) => Ok(Memory::buffer(memory.handle, memory.offset)),
        None => Ok(Memory::default()),
    };
    Slot::ALL.iter().zip(memories).map(convert).collect()
}

impl Operation {
    /// What it needs in each slot.
    pub fn signature(&self) -> Signature<'_> {
        match self {
            Self::Vulkan(plan, _) => plan.signature(),
            Self::Probe(probe, _) => probe.signature(),
            Self::Cpu(operation) => operation.signature(),
        }
    }

    /// What its tensors must be in, unless they are images.
    pub fn memory_kind(&self) -> MemoryKind {
        if matches!(self, Self::Cpu(_)) { MemoryKind::Host } else { MemoryKind::Buffer }
    }

    /// What the offset of a bound range must be a multiple of.
    pub fn alignment(&self) -> u32 {
        match self {
            Self::Vulkan(_, prepared) | Self::Probe(_, prepared) => prepared.context.alignment,
            Self::Cpu(_) => 1,
        }
    }

    /// The plan, as text for people.
    pub fn explain(&self) -> String {
        match self {
            Self::Vulkan(plan, _) => plan.explain(),
            Self::Probe(..) => "a probe of the device\n".into(),
            Self::Cpu(operation) => operation.plan.explain(),
        }
    }

    /// The plan's main choices, as JSON.
    pub fn choices(&self) -> String {
        match self {
            Self::Vulkan(plan, _) => plan.choices().to_string(),
            Self::Probe(..) => "{}".into(),
            Self::Cpu(operation) => operation.plan.choices().to_string(),
        }
    }

    /// Gives each slot its memory.
    ///
    /// # Safety
    /// The memories belong to the operation's device and are as described.
    pub unsafe fn bind(&self, offered: &[abi::Memory]) -> Result<Binding> {
        match self {
            Self::Vulkan(_, prepared) | Self::Probe(_, prepared) => {
                let memories = self.signature().check(self.memory_kind(), self.alignment(), offered)?;
                // SAFETY: by the caller's promise, and each is large enough.
                unsafe { Bound::new(prepared, &for_vulkan(&memories)?) }.map(Binding::Vulkan)
            }
            Self::Cpu(operation) => reduce::cpu::Binding::new(operation, offered).map(Binding::Cpu),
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
            return Err(Error::invalid("the binding is for the CPU: use `execute`"));
        };
        // SAFETY: by the caller's promise.
        unsafe { binding.record(commands) };
        Ok(())
    }

    /// Does the work of the CPU.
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
