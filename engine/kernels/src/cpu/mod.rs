//! What the CPU twins of all families share: the device with its threads, SIMD vectors, and conversions.

pub(crate) mod convert;
pub(crate) mod machine;
pub(crate) mod pool;
pub(crate) mod simd;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pool::Pool;
use simd::Level;
use vkreduce_api::{DeviceKind, Result, abi};
use vkreduce_program::Description;

use crate::settings;

/// Enough to be worth waking a thread for.
pub(crate) const TASK_ELEMENTS: u64 = 1 << 14;

/// Locks a mutex whose data a caught panic cannot have left half-made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The CPU.
pub struct Context {
    /// It as hosts see it.
    pub description: Description,
    turn: Mutex<()>,
    pub(crate) level: Level,
    pub(crate) threads: usize,
    pool: Mutex<Option<Arc<Pool>>>,
}

impl Context {
    /// With 0 threads, one a core. `restrict` has the draft extension's setting `vector_bits`.
    pub fn new(threads: u32, restrict: &str) -> Result<Arc<Self>> {
        let mut bits = u64::MAX;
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
            largest_buffer: 0,
            is_discrete: false,
        };
        Ok(Arc::new(Self { description, turn: Mutex::new(()), level, threads, pool: Mutex::new(None) }))
    }

    /// Waits until no transfer or run of the runtime extension is under way, and keeps others waiting meanwhile.
    pub fn take_turn(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }

    /// Runs `work` with each number below `count`, on its own threads and the caller's.
    pub(crate) fn on_own_threads(&self, count: usize, work: &(dyn Fn(usize) + Sync)) -> Result<()> {
        let pool = match &mut *lock(&self.pool) {
            Some(pool) => pool.clone(),
            empty => empty.insert(Arc::new(Pool::new(self.threads)?)).clone(),
        };
        pool.run(count, work);
        Ok(())
    }
}

/// The threads that one `execute` may use: the host's, or else the context's own.
#[derive(Clone, Copy)]
pub struct Threads<'a> {
    context: &'a Context,
    host: Option<&'a abi::Parallel>,
}

impl<'a> Threads<'a> {
    /// # Safety
    /// `host` keeps to the ABI.
    pub unsafe fn new(context: &'a Context, host: Option<&'a abi::Parallel>) -> Self {
        Self { context, host }
    }

    pub(crate) fn level(self) -> Level {
        self.context.level
    }

    /// Runs `visit` with each number below `count`, where each has so many elements. A task takes enough of them to be worth it.
    pub(crate) fn share_each<R>(
        self,
        count: u64,
        elements_of_each: u64,
        room: impl Fn() -> R + Sync,
        visit: impl Fn(u64, &mut R) + Sync,
    ) -> Result<()> {
        let in_a_task = TASK_ELEMENTS.div_ceil(elements_of_each.max(1));
        self.share(count.div_ceil(in_a_task), room, |task, room| {
            (task * in_a_task..count.min((task + 1) * in_a_task)).for_each(|number| visit(number, room));
        })
    }

    /// Runs `task` with each number below `tasks`. A thread has one `room` for all that it takes.
    pub(crate) fn share<R>(
        self,
        tasks: u64,
        room: impl Fn() -> R + Sync,
        task: impl Fn(u64, &mut R) + Sync,
    ) -> Result<()> {
        let next = AtomicU64::new(0);
        let work = |_| {
            let mut room = room();
            let own = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            own.take_while(|&number| number < tasks).for_each(|number| task(number, &mut room));
        };
        match (tasks.min(self.context.threads as u64) as usize, self.host) {
            (..=1, _) => {
                work(0);
                Ok(())
            }
            // SAFETY: by the promise of `new`.
            (workers, Some(host)) => unsafe { pool::on_host(host, workers, &work) },
            (workers, None) => self.context.on_own_threads(workers, &work),
        }
    }
}
