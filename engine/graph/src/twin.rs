//! One step on the CPU.

use std::sync::Arc;

use vkreduce_api::abi::{self, MemoryKind, Versioned};
use vkreduce_api::{Error, Result, Slot, Status};
use vkreduce_kernels::cpu::{Context, Threads};
use vkreduce_kernels::expression::MOST_OPERANDS;
use vkreduce_kernels::select::top;
use vkreduce_kernels::{index, map, matrix, reduce, scan, window};

use crate::problem::Problem;

const SCRATCH: usize = MOST_OPERANDS as usize;

/// A step that is prepared for the CPU.
pub enum Twin {
    Map(map::Twin),
    Scatter(index::Twin),
    Product(Box<matrix::Twin>),
    Window(Box<window::Twin>),
    Scan(scan::Twin),
    TopK(top::Twin),
    Reduce(Arc<reduce::cpu::Operation>),
}

/// A twin's memory.
pub enum Memory {
    /// Those of the operands, and then that of the scratch.
    Addresses([usize; SCRATCH + 1]),
    Reduce(reduce::cpu::Binding),
}

impl Twin {
    pub fn new(context: &Arc<Context>, problem: Problem) -> Result<Self> {
        let for_vulkan =
            || Err(Error::new(Status::Internal, "a fault in vkreduce: the CPU was given a step of Vulkan's"));
        Ok(match problem {
            Problem::Attention(_) => return for_vulkan(),
            Problem::Product(product) if product.loaders != matrix::Loaders::default() => {
                return for_vulkan();
            }
            Problem::Reduce(problem) if problem.formulas != reduce::Formulas::default() => {
                return for_vulkan();
            }
            Problem::Window(window) if !window.on_loads.is_empty() => return for_vulkan(),
            Problem::Window(window) => Self::Window(Box::new(window::Twin::new(*window))),
            Problem::Scan(problem) => Self::Scan(scan::Twin::new(problem)),
            Problem::TopK(problem) => Self::TopK(top::Twin::new(context, problem)),
            Problem::Map(work) => Self::Map(map::Twin::new(work)),
            Problem::Scatter(scatter) => Self::Scatter(index::Twin::new(scatter)),
            Problem::Product(product) => Self::Product(Box::new(matrix::Twin::new(*product))),
            Problem::Reduce(problem) => Self::Reduce(reduce::cpu::Operation::new(context, *problem)?),
        })
    }

    pub fn scratch_bytes(&self) -> u64 {
        match self {
            Self::Reduce(operation) => operation.signature().scratch_bytes,
            Self::TopK(twin) => twin.scratch_bytes(),
            _ => 0,
        }
    }

    /// `addresses` are by the family's numbers for its memories.
    pub fn bind(&self, addresses: impl Iterator<Item = (u32, usize)>, scratch: usize) -> Result<Memory> {
        let Self::Reduce(operation) = self else {
            let mut all = [0; SCRATCH + 1];
            all[SCRATCH] = scratch;
            addresses.for_each(|(number, address)| all[number as usize] = address);
            return Ok(Memory::Addresses(all));
        };
        // The graph has been checked, so every view is inside its value.
        let memory = |(slot, address): (u32, usize)| abi::Memory {
            slot,
            handle: address as u64,
            bytes: u64::MAX,
            kind: MemoryKind::Host as u32,
            ..abi::Memory::blank()
        };
        let memories: Vec<_> = addresses.chain([(Slot::Scratch as u32, scratch)]).map(memory).collect();
        reduce::cpu::Binding::new(operation, &memories).map(Memory::Reduce)
    }

    /// # Safety
    /// `memory` came from this twin's `bind`, with addresses that hold the step's values. Nothing else uses what is written,
    /// and `host` keeps to the ABI.
    pub unsafe fn execute(
        &self,
        memory: &Memory,
        context: &Context,
        host: Option<&abi::Parallel>,
    ) -> Result<()> {
        // SAFETY: by the caller's promise.
        unsafe {
            let threads = Threads::new(context, host);
            match (self, memory) {
                (_, Memory::Reduce(binding)) => binding.execute(host)?,
                (Self::Map(twin), Memory::Addresses(addresses)) => twin.execute(addresses, threads)?,
                (Self::Product(twin), Memory::Addresses(addresses)) => twin.execute(addresses, threads)?,
                (Self::Window(twin), Memory::Addresses(addresses)) => twin.execute(addresses, threads)?,
                (Self::Scan(twin), Memory::Addresses(addresses)) => twin.execute(addresses, threads)?,
                (Self::TopK(twin), Memory::Addresses(addresses)) => {
                    twin.execute(addresses, addresses[SCRATCH], threads)?
                }
                (Self::Scatter(twin), Memory::Addresses(addresses)) => twin.execute(addresses, threads)?,
                (Self::Reduce(_), Memory::Addresses(_)) => {
                    unreachable!("`bind` gives a reduction its own binding")
                }
            }
        }
        Ok(())
    }
}
