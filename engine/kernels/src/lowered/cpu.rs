//! The steps on the CPU.

use std::sync::Arc;

use vkreduce_api::abi::{self, MemoryKind};
use vkreduce_api::{Result, Slot};

use super::problem::{Problem, Task};
use crate::cpu::{Context, Threads};
use crate::expression::MOST_OPERANDS;
use crate::select::{histogram, top};
use crate::signature::{Addresses, Signature, refuse_images};
use crate::{map, scan};

enum Twin {
    Clear(map::Twin),
    Scan(scan::Twin),
    TopK(top::Twin),
    Histogram(histogram::Twin),
}

/// A problem that is prepared for the CPU.
pub struct Operation {
    /// Where it was prepared.
    pub context: Arc<Context>,
    problem: Problem,
    /// One for each step.
    twins: Vec<Twin>,
}

/// An operation and its memory.
pub struct Binding {
    /// What it runs.
    pub operation: Arc<Operation>,
    addresses: Addresses,
}

impl Operation {
    /// Plans a problem.
    pub fn new(context: &Arc<Context>, problem: Problem) -> Result<Arc<Self>> {
        refuse_images(&problem.tensors)?;
        let twins = problem.steps.iter().map(|step| match step.task.clone() {
            Task::Clear(work) => Twin::Clear(map::Twin::new(work)),
            Task::Scan(task) => Twin::Scan(scan::Twin::new(task)),
            Task::TopK(task) => Twin::TopK(top::Twin::new(context, task)),
            Task::Histogram(task) => Twin::Histogram(histogram::Twin::new(task)),
        });
        Ok(Arc::new(Self { context: context.clone(), twins: twins.collect(), problem }))
    }

    /// What it needs in each slot.
    pub fn signature(&self) -> Signature<'_> {
        self.problem.signature(if let [Twin::TopK(twin)] = &self.twins[..] {
            twin.scratch_bytes()
        } else {
            0
        })
    }

    /// The shapes and the scratch, for people.
    pub fn explain(&self) -> String {
        format!(
            "{}\nstrategy: a thread for each row\nscratch: {} bytes\n",
            self.problem,
            self.signature().bytes(Slot::Scratch, MemoryKind::Host)
        )
    }
}

impl Binding {
    /// Checks the memory.
    pub fn new(operation: &Arc<Operation>, memories: &[abi::Memory]) -> Result<Self> {
        Ok(Self { addresses: operation.signature().addresses(memories)?, operation: operation.clone() })
    }

    /// Does the work, on the host's threads or else the context's. On one thread it allocates nothing.
    ///
    /// # Safety
    /// The memory is still there, and nothing else uses what is written. `host` keeps to the ABI.
    pub unsafe fn execute(&self, host: Option<&abi::Parallel>) -> Result<()> {
        let Operation { context, problem, twins } = &*self.operation;
        for (step, twin) in problem.steps.iter().zip(twins) {
            let address =
                |operand: usize| step.slots.get(operand).map_or(0, |&slot| self.addresses[slot as usize]);
            let addresses: &[usize; MOST_OPERANDS as usize] = &std::array::from_fn(address);
            // SAFETY: by the caller's promise, and each memory was checked against its tensor.
            unsafe {
                let threads = Threads::new(context, host);
                match twin {
                    Twin::Clear(twin) => twin.execute(addresses, threads),
                    Twin::Scan(twin) => twin.execute(addresses, threads),
                    Twin::TopK(twin) => {
                        twin.execute(addresses, self.addresses[Slot::Scratch as usize], threads)
                    }
                    Twin::Histogram(twin) => twin.execute(addresses, threads),
                }
            }?;
        }
        Ok(())
    }
}
