//! A problem that is prepared for the CPU, and then bound to the host's memory.

use std::sync::Arc;

use vkreduce_api::abi;
use vkreduce_api::{Result, Slot};
use vkreduce_shaders::reduce::Accumulator;

use super::accessor::Accessor;
use super::plan::{Plan, SCRATCH_ALIGNMENT};
use super::reducer::Reducer;
use super::schedule::{ParallelFor, Scratch};
use super::select::{AnyReducer, with_reducer};
use super::task::Job;
use crate::cpu::convert::Converter;
use crate::cpu::simd::{Level, Scalar};
use crate::cpu::{Context, pool};
use crate::reduce::problem::Problem;
use crate::signature::{Addresses, Signature};

/// A plan and a reducer for each part of a problem.
pub struct Operation {
    /// Where it was prepared.
    pub context: Arc<Context>,
    parts: Vec<(Plan, AnyReducer)>,
}

/// An operation and its memory.
pub struct Binding {
    /// What it runs.
    pub operation: Arc<Operation>,
    pointers: Pointers,
}

/// The address of each slot's memory.
pub(super) struct Pointers(Addresses);

impl Operation {
    /// Plans a problem and picks its reducer.
    pub fn new(context: &Arc<Context>, problem: Problem) -> Result<Arc<Self>> {
        let prepare = |part: Problem| {
            let reducer = AnyReducer::new(&part, context.level);
            Ok((Plan::new(part, context.threads)?, reducer))
        };
        let parts = problem.parts().into_iter().map(prepare).collect::<Result<_>>()?;
        Ok(Arc::new(Self { context: context.clone(), parts }))
    }

    /// That of its first part.
    pub fn plan(&self) -> &Plan {
        &self.parts[0].0
    }

    /// What it needs in each slot.
    pub fn signature(&self) -> Signature<'_> {
        self.plan()
            .problem
            .signature(self.parts.iter().map(|(plan, _)| plan.scratch_bytes).max().unwrap_or(0))
    }
}

impl Pointers {
    pub fn new(signature: Signature, offered: &[abi::Memory]) -> Result<Self> {
        signature.addresses(offered).map(Self)
    }

    /// # Safety
    /// The memory is as it was described, and nothing else writes to it while the job lives.
    pub unsafe fn job<'a, T: Scalar>(
        &self,
        plan: &'a Plan,
        reducer: &'a dyn Reducer<T>,
        level: Level,
    ) -> Job<'a, T> {
        let converter = Converter { level, integer: plan.problem.accumulator() == Accumulator::Integer };
        let operands = std::array::from_fn(|slot| {
            // SAFETY: by the caller's promise, and each memory was checked against its tensor.
            plan.problem
                .tensor(Slot::ALL[slot])
                .map(|tensor| unsafe { Accessor::new(tensor, self.0[slot] as *mut u8, converter) })
        });
        Job { plan, reducer, converter, operands }
    }
}

impl Binding {
    /// Checks the memory.
    pub fn new(operation: &Arc<Operation>, memories: &[abi::Memory]) -> Result<Self> {
        Ok(Self { pointers: Pointers::new(operation.signature(), memories)?, operation: operation.clone() })
    }

    /// Does the work, on the host's threads or else the context's. On one thread it allocates nothing.
    ///
    /// # Safety
    /// The memory is still there, and nothing else uses what is written. `host` keeps to the ABI.
    pub unsafe fn execute(&self, host: Option<&abi::Parallel>) -> Result<()> {
        let Operation { context, parts } = &*self.operation;
        let parallel: ParallelFor = &|count, work| match host {
            // SAFETY: by the caller's promise.
            Some(host) => unsafe { pool::on_host(host, count, work) },
            None => context.on_own_threads(count, work),
        };
        let scratch = self.pointers.0[Slot::Scratch as usize].next_multiple_of(SCRATCH_ALIGNMENT);
        parts.iter().filter(|(plan, _)| plan.bands > 0).try_for_each(|(plan, reducer)| {
            // SAFETY: by the caller's promise; the scratch has room for its alignment.
            with_reducer!(reducer, reducer => unsafe {
                self.pointers.job(plan, &**reducer, context.level).run(Scratch(scratch as *mut _), parallel)
            })
        })
    }
}
