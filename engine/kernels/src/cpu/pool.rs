//! A context's own threads, started when first needed and joined when it is destroyed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;

use vkreduce_api::{Error, Result, Status};

pub struct Pool {
    pool: Option<rayon_core::ThreadPool>,
    threads: Vec<JoinHandle<()>>,
}

impl Pool {
    /// The caller is one of `threads`.
    pub fn new(threads: usize) -> Result<Self> {
        let mut this = Self { pool: None, threads: Vec::new() };
        let built = rayon_core::ThreadPoolBuilder::new()
            .num_threads(threads - 1)
            .spawn_handler(|thread| {
                this.threads
                    .push(std::thread::Builder::new().name("vkreduce".into()).spawn(|| thread.run())?);
                Ok(())
            })
            .build();
        this.pool = Some(built.map_err(|error| {
            Error::new(Status::OutOfMemory, format!("cannot start {threads} threads: {error}"))
        })?);
        Ok(this)
    }

    pub fn run(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let Some(pool) = &self.pool else { return };
        let share = || {
            pool.in_place_scope(|scope| {
                (1..count).for_each(|worker| scope.spawn(move |_| work(worker)));
                work(0)
            })
        };
        // A thread of a host's own rayon pool would take that pool's tasks while it waits. One that ran more of our work would
        // then wait for the turn that it holds itself.
        match rayon_core::current_thread_index() {
            Some(_) => std::thread::scope(|scope| drop(scope.spawn(share))),
            None => share(),
        }
    }
}

impl Drop for Pool {
    /// A thread that outlived the context could outlive the library's code too.
    fn drop(&mut self) {
        self.pool = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Runs work on the host's threads. No panic reaches them, and each number is run exactly once or it is an error.
///
/// # Safety
/// `host` keeps to the ABI.
pub unsafe fn on_host(
    host: &vkreduce_api::abi::Parallel,
    count: usize,
    work: &(dyn Fn(usize) + Sync),
) -> Result<()> {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::{AcqRel, Acquire};

    struct Shared<'a> {
        work: &'a (dyn Fn(usize) + Sync),
        count: usize,
        started: AtomicUsize,
        finished: AtomicUsize,
    }

    // The numbers are our own, so that a host that repeats one cannot make two threads share a room.
    unsafe extern "C" fn task(shared: *mut std::ffi::c_void, _: usize) {
        // SAFETY: it is the struct below, which outlives the host's call.
        let shared = unsafe { &*shared.cast::<Shared>() };
        let worker = shared.started.fetch_add(1, AcqRel);
        if worker < shared.count && catch_unwind(AssertUnwindSafe(|| (shared.work)(worker))).is_ok() {
            shared.finished.fetch_add(1, AcqRel);
        }
    }

    let run = host.run.ok_or_else(|| Error::invalid("`run` is null in the VkrParallel"))?;
    let shared = Shared { work, count, started: 0.into(), finished: 0.into() };
    // SAFETY: by the caller's promise.
    unsafe { run(host.user, count, task, (&raw const shared).cast_mut().cast()) };
    match shared.finished.load(Acquire) {
        finished if finished == count => Ok(()),
        finished => Err(Error::new(
            Status::Internal,
            format!("only {finished} of {count} tasks finished on the host's threads"),
        )),
    }
}
