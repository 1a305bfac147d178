//! Operations, on a device of either kind.

use std::fmt::Display;
use std::sync::Arc;

use vkreduce_api::abi::{self, MemoryKind};
use vkreduce_api::{Error, Result, Slot, Type};
use vkreduce_kernels::probe::Probe;
use vkreduce_kernels::{Memories, Signature, lowered, reduce};
use vkreduce_program::Access;
use vkreduce_vulkan::{Bound, Memory, Prepared};

use super::binding::{Binding, Kept};
use super::buffer::StageBuffers;
use super::context::Context;
use super::prepared_model::{self, PreparedModel, SlotNeeds};
use super::problem::{Plan, Problem};

/// A prepared descriptor or model, or a probe.
pub enum Operation {
    Vulkan(Plan, Arc<Prepared>),
    Probe(Box<Probe>, Arc<Prepared>),
    Cpu(Arc<reduce::cpu::Operation>),
    CpuLowered(Arc<lowered::Operation>),
    /// A whole model, or the last stage of one with what the earlier ones gave.
    Model(Arc<PreparedModel>, StageBuffers),
}

impl Context {
    /// Says why the device cannot run a problem, if it cannot.
    pub fn supports(&self, problem: Problem) -> Result<()> {
        match self {
            Self::Vulkan(context) => problem.plan(&context.limits, "").map(drop),
            Self::Cpu(_) => self.prepare(problem, "").map(drop),
        }
    }

    /// Creates the pipelines that some problems need.
    pub fn warm(&self, mut problems: impl Iterator<Item = Result<Problem>>) -> Result<()> {
        match self {
            Self::Vulkan(context) => {
                context.warm(problems.map(|problem| Ok(problem?.plan(&context.limits, "")?.program())))
            }
            Self::Cpu(_) => problems.try_for_each(|problem| self.supports(problem?)),
        }
    }

    /// Plans a problem, with the Vulkan planner's choices in `forced`, and makes it ready to be bound.
    pub fn prepare(&self, problem: Problem, forced: &str) -> Result<Operation> {
        match self {
            Self::Vulkan(context) => {
                let plan = problem.plan(&context.limits, forced)?;
                let prepared = Prepared::new(context, plan.program())?;
                Ok(Operation::Vulkan(plan, prepared))
            }
            Self::Cpu(context) if forced.is_empty() => match problem {
                Problem::Reduce(problem) => {
                    reduce::cpu::Operation::new(context, *problem).map(Operation::Cpu)
                }
                Problem::Lowered(problem) => {
                    lowered::Operation::new(context, problem).map(Operation::CpuLowered)
                }
            },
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
}

/// Memory that has been checked, as the Vulkan layer takes it. `owner` is what messages call its slot.
fn on_device(memory: &abi::Memory, is_written: bool, owner: impl Display) -> Result<Memory> {
    if memory.kind != MemoryKind::Image as u32 {
        return Ok(Memory::buffer(memory.handle, memory.offset));
    }
    Memory::image(memory.handle, memory.image_layout, if is_written { Access::Write } else { Access::Read })
        .map_err(|error| Error::invalid(format!("the memory of {owner}: {error}")))
}

/// The same for all the memories of a signature.
fn for_vulkan(memories: &Memories) -> Result<Vec<Memory>> {
    let convert = |(slot, memory): (&Slot, &Option<abi::Memory>)| {
        memory.map_or(Ok(Memory::default()), |memory| on_device(&memory, slot.is_written(), slot))
    };
    Slot::ALL.iter().zip(memories).map(convert).collect()
}

impl Operation {
    pub fn slot(&self, slot: u32) -> Result<SlotNeeds> {
        let (signature, kind) = match self {
            Self::Vulkan(plan, _) => (plan.signature(), MemoryKind::Buffer),
            Self::Probe(probe, _) => (probe.signature(), MemoryKind::Buffer),
            Self::Cpu(operation) => (operation.signature(), MemoryKind::Host),
            Self::CpuLowered(operation) => (operation.signature(), MemoryKind::Host),
            Self::Model(model, _) => return model.slot(slot),
        };
        let slot = Slot::from_repr(slot)
            .ok_or_else(|| Error::invalid(format!("{slot} is not a value of VkrSlot")))?;
        let bytes = signature.bytes(slot, kind);
        match signature.tensor(slot) {
            Some(tensor) => Ok(SlotNeeds { dtype: tensor.dtype, shape: tensor.shape.clone(), bytes }),
            None if slot == Slot::Scratch => Ok(SlotNeeds { dtype: Type::Uint8, shape: vec![bytes], bytes }),
            None => Err(Error::invalid(format!("this operation has no {slot}"))),
        }
    }

    /// How many slots it can have.
    pub fn most_slots(&self) -> usize {
        if let Self::Model(model, _) = self { model.tensors.len() + 1 } else { Slot::ALL.len() }
    }

    /// What the offset of a bound range must be a multiple of.
    pub fn alignment(&self) -> u32 {
        match self {
            Self::Vulkan(_, prepared) | Self::Probe(_, prepared) => prepared.context.alignment,
            Self::Cpu(_) | Self::CpuLowered(_) => 1,
            Self::Model(model, _) => model.alignment,
        }
    }

    /// The plan, as text for people.
    pub fn explain(&self) -> String {
        match self {
            Self::Vulkan(plan, _) => plan.explain(),
            Self::Probe(..) => "a probe of the device\n".into(),
            Self::Cpu(operation) => operation.plan().explain(),
            Self::CpuLowered(operation) => operation.explain(),
            Self::Model(model, _) => model.explain(),
        }
    }

    /// The plan's main choices, as JSON.
    pub fn choices(&self) -> String {
        match self {
            Self::Vulkan(plan, _) => plan.choices(),
            Self::Probe(..) | Self::CpuLowered(_) | Self::Model(..) => "{}".into(),
            Self::Cpu(operation) => operation.plan().choices().to_string(),
        }
    }

    /// Gives each slot its memory.
    ///
    /// # Safety
    /// The memories belong to the operation's device and are as described.
    pub unsafe fn bind(&self, offered: &[abi::Memory]) -> Result<Binding> {
        let on_vulkan = |signature: Signature, prepared| {
            let memories = signature.check(MemoryKind::Buffer, self.alignment(), offered)?;
            // SAFETY: by the caller's promise, and each is large enough.
            Ok(Binding::Vulkan(unsafe { Bound::new(prepared, &for_vulkan(&memories)?, &[]) }?, None))
        };
        match self {
            Self::Vulkan(plan, prepared) => on_vulkan(plan.signature(), prepared),
            Self::Probe(probe, prepared) => on_vulkan(probe.signature(), prepared),
            Self::Cpu(operation) => reduce::cpu::Binding::new(operation, offered).map(Binding::Cpu),
            Self::CpuLowered(operation) => lowered::Binding::new(operation, offered).map(Binding::CpuLowered),
            // SAFETY: by the caller's promise.
            Self::Model(model, held) => unsafe { bind_model(model, &held.with(offered), held.clone()) },
        }
    }
}

/// # Safety
/// As for [`Operation::bind`].
pub unsafe fn bind_model(
    model: &Arc<PreparedModel>,
    offered: &[abi::Memory],
    held: StageBuffers,
) -> Result<Binding> {
    let prepared_model::Checked { memories, left_out } = model.check(offered)?;
    let (memories, kept) = (memories.into_iter(), Kept { model: model.clone(), _held: held });
    match &model.plan {
        prepared_model::Plan::Vulkan { prepared, rest, steps } => {
            let left_out: Vec<_> = left_out.into_iter().map(|step| steps[step].clone()).collect();
            let convert =
                |(number, memory)| on_device(&memory, model.is_written(number), model.label(number));
            let buffers = memories.enumerate().map(convert).collect::<Result<Vec<_>>>()?;
            // SAFETY: by the caller's promise, and each is large enough.
            let bound = unsafe {
                match rest {
                    Some(rest) => rest.bind_after(prepared, &buffers, &left_out),
                    None => Bound::new(prepared, &buffers, &left_out),
                }
            };
            Ok(Binding::Vulkan(bound?, Some(kept)))
        }
        prepared_model::Plan::Cpu(plan) => {
            let addresses: Vec<_> = memories.map(|memory| (memory.handle + memory.offset) as usize).collect();
            Ok(Binding::CpuModel(
                vkreduce_graph::cpu::Binding::new(plan, &addresses, model.inputs, &left_out)?,
                kept,
            ))
        }
    }
}
