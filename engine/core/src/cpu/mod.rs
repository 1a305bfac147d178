//! The CPU back end: runs a problem in place on the host's memory.
//!
//! From the bottom up: `operators` work on vectors, `kernel` runs one over tiles, `operand` loads and stores
//! tiles, `task` does one group of results, and `schedule` shares those among threads.

mod convert;
mod elementwise;
mod kernel;
mod machine;
mod operand;
mod operators;
mod plan;
mod pool;
mod schedule;
mod simd;
mod states;
mod task;
mod tile;
mod walk;

use std::sync::{Arc, Mutex};

use vkreduce_api::abi::{self, MemoryKind};
use vkreduce_api::{DeviceKind, Result, Slot};
use vkreduce_shaders::Accumulator;

use crate::memory::Memories;
use crate::{Description, Problem, lock, settings};
use convert::Converter;
use kernel::Kernel;
use operand::Operand;
use operators::AnyKernel;
use plan::{Plan, SCRATCH_ALIGNMENT};
use pool::Pool;
use schedule::{ParallelFor, Scratch};
use simd::{Level, Scalar};
pub use states::{finish_states, merge_states};
use task::Job;

macro_rules! with_kernel {
    ($any:expr, $kernel:ident => $body:expr) => {
        match $any {
            AnyKernel::Single($kernel) => $body,
            AnyKernel::Double($kernel) => $body,
        }
    };
}
use with_kernel;

/// The processor.
pub struct Context {
    /// It as hosts see it.
    pub description: Description,
    /// Held by the runtime's transfers and runs.
    pub(crate) turn: Mutex<()>,
    level: Level,
    threads: usize,
    pool: Mutex<Option<Arc<Pool>>>,
}

/// A plan with its kernel.
pub struct Operation {
    /// Where it was prepared.
    pub context: Arc<Context>,
    /// What it runs.
    pub plan: Plan,
    kernel: AnyKernel,
}

/// An operation and its memory.
pub struct Binding {
    /// What it runs.
    pub operation: Arc<Operation>,
    pointers: Pointers,
}

/// The address of each slot's memory.
struct Pointers([usize; Slot::ALL.len()]);

impl Context {
    /// With 0 threads, one a core. `restrict` has the draft extension's setting `vector_bits`.
    pub fn new(threads: u32, restrict: &str) -> Result<Arc<Self>> {
        let mut bits = u32::MAX;
        settings::apply(restrict, &mut [("vector_bits", &mut bits)])?;
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let (level, threads) =
            (Level::detect(bits), if threads == 0 { cores() } else { threads.min(1024) as usize });
        let description = Description {
            kind: DeviceKind::Cpu,
            features: abi::VKR_FEATURE_FLOAT64,
            subgroup_size: 0,
            memory: 0,
            name: format!(
                "CPU with {}, {threads} thread{}",
                level.name(),
                if threads == 1 { "" } else { "s" }
            ),
            selector: "cpu".into(),
        };
        Ok(Arc::new(Self { description, turn: Mutex::new(()), level, threads, pool: Mutex::new(None) }))
    }

    /// Plans a problem and picks its kernel.
    pub fn prepare(self: &Arc<Self>, problem: Problem) -> Result<Arc<Operation>> {
        let kernel = AnyKernel::new(&problem, self.level);
        Ok(Arc::new(Operation { context: self.clone(), plan: Plan::new(problem, self.threads)?, kernel }))
    }

    /// Runs `work` with each number below `count`, on its own threads and the caller's.
    fn on_own_threads(&self, count: usize, work: &(dyn Fn(usize) + Sync)) -> Result<()> {
        let pool = match &mut *lock(&self.pool) {
            Some(pool) => pool.clone(),
            empty => empty.insert(Arc::new(Pool::new(self.threads)?)).clone(),
        };
        pool.run(count, work);
        Ok(())
    }
}

impl Pointers {
    fn new(plan: &Plan, offered: &[abi::Memory]) -> Result<Self> {
        let memories = Memories::new(&plan.problem, plan.scratch_bytes, MemoryKind::Host, 1, offered)?;
        Ok(Self(std::array::from_fn(|slot| {
            let memory = memories.of(Slot::ALL[slot]);
            memory.handle.wrapping_add(memory.offset) as usize
        })))
    }

    /// # Safety
    /// The memory is as it was described, and nothing else writes to it while the job lives.
    unsafe fn job<'a, T: Scalar>(
        &self,
        plan: &'a Plan,
        kernel: &'a dyn Kernel<T>,
        level: Level,
    ) -> Job<'a, T> {
        let converter = Converter { level, integer: plan.problem.kernel.accumulator == Accumulator::Integer };
        let operands = std::array::from_fn(|slot| {
            // SAFETY: by the caller's promise, and each memory was checked against its tensor.
            plan.problem
                .tensor(Slot::ALL[slot])
                .map(|tensor| unsafe { Operand::new(tensor, self.0[slot] as *mut u8, converter) })
        });
        Job { plan, kernel, converter, operands }
    }
}

impl Binding {
    /// Checks the memory.
    pub fn new(operation: &Arc<Operation>, memories: &[abi::Memory]) -> Result<Self> {
        Ok(Self { pointers: Pointers::new(&operation.plan, memories)?, operation: operation.clone() })
    }

    /// Does the work, on the host's threads or else the context's. On one thread it allocates nothing.
    ///
    /// # Safety
    /// The memory is still there, and nothing else uses what is written. `host` keeps to the ABI.
    pub unsafe fn execute(&self, host: Option<&abi::Parallel>) -> Result<()> {
        let Operation { context, plan, kernel } = &*self.operation;
        if plan.groups == 0 {
            return Ok(());
        }
        let parallel: ParallelFor = &|count, work| match host {
            // SAFETY: by the caller's promise.
            Some(host) => unsafe { pool::on_host(host, count, work) },
            None => context.on_own_threads(count, work),
        };
        let scratch = self.pointers.0[Slot::Scratch as usize].next_multiple_of(SCRATCH_ALIGNMENT);
        // SAFETY: by the caller's promise; the scratch has room for its alignment.
        with_kernel!(kernel, kernel => unsafe {
            self.pointers.job(plan, &**kernel, context.level).run(Scratch(scratch as *mut _), parallel)
        })
    }
}
