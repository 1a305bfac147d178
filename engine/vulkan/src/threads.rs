//! Work on other threads, which end with the call. None is left to outlive the library, or to be missed after
//! a `fork`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use vkreduce_api::{Error, Result, Status};

/// With as much stack as a main thread has, since a driver and its compiler run on it.
fn builder() -> thread::Builder {
    thread::Builder::new().name("vkreduce".into()).stack_size(8 << 20)
}

/// Waits until the thread has ended, and so has freed what libraries keep for it.
fn join<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Calls `work` on a new thread.
pub fn apart<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let failed = |error| Error::new(Status::OutOfMemory, format!("cannot start a thread: {error}"));
    thread::scope(|scope| join(builder().spawn_scoped(scope, work).map_err(failed)?))
}

/// Calls `work` for each item, on the caller's thread too. After an error no further item is begun.
pub fn try_each<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    if items.len() <= 1 {
        return items.iter().try_for_each(work);
    }
    let next = AtomicUsize::new(0);
    let take_items = || {
        let mut own = std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed)));
        own.try_for_each(&work).inspect_err(|_| next.store(items.len(), Relaxed))
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| builder().spawn_scoped(scope, take_items).ok()).collect();
        let own = take_items();
        helpers.into_iter().map(join).fold(own, Result::and)
    })
}
