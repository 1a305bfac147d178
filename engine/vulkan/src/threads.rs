//! Work on several cores, by threads that end with the call. None is left to outlive the library, or to be missed after
//! a `fork`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use vkreduce_api::Result;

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
        // As much stack as a main thread has, since a driver's compiler runs on it.
        let builder = || thread::Builder::new().name("vkreduce".into()).stack_size(8 << 20);
        // A thread that cannot be started leaves its share to the others.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| builder().spawn_scoped(scope, take_items).ok()).collect();
        let own = take_items();
        let joined = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.fold(own, Result::and)
    })
}
