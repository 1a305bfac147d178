//! The order in which threads start and end drivers, which are shared by the whole process.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// Taken to create or destroy an instance, so that no driver is unloaded while another thread is loading it.
pub static INSTANCES: ProcessLock = ProcessLock::new();

/// Taken for a whole listing of devices, and waited for before a device is created. The provider starts both at once. The
/// loader creates a device under a lock, so a listing with a few milliseconds left would wait some 70 for it.
pub static LISTINGS: ProcessLock = ProcessLock::new();

const NOBODY: u32 = 0;

/// Short beside the milliseconds for which a lock is held.
const PAUSE: Duration = Duration::from_micros(100);

/// A lock that knows the process of its holder. A mutex would stay locked for ever in a child that is forked while it is held.
pub struct ProcessLock {
    holder: AtomicU32,
}

/// It unlocks when it is dropped.
pub struct Guard<'a>(&'a ProcessLock);

impl ProcessLock {
    const fn new() -> Self {
        Self { holder: AtomicU32::new(NOBODY) }
    }

    /// Waits until no other thread of this process holds it.
    pub fn lock(&self) -> Guard<'_> {
        let process = std::process::id();
        // If it was free, or held in a parent, the swap takes it. If this process holds it, the swap changes nothing.
        while self.holder.swap(process, SeqCst) == process {
            std::thread::sleep(PAUSE);
        }
        Guard(self)
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.holder.store(NOBODY, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    /// Whether another thread gets the lock within `patience`, while one of `process` holds it.
    fn is_taken_from(process: u32, patience: Duration) -> bool {
        let (lock, (taken, has_taken)) = (ProcessLock::new(), channel());
        std::thread::scope(|scope| {
            let _first = lock.lock();
            lock.holder.store(process, SeqCst);
            scope.spawn(|| {
                let _second = lock.lock();
                taken.send(()).unwrap();
            });
            has_taken.recv_timeout(patience).is_ok()
        })
    }

    #[test]
    fn only_a_holder_in_the_same_process_is_waited_for() {
        assert!(!is_taken_from(std::process::id(), Duration::from_millis(100)));
        assert!(is_taken_from(std::process::id() + 1, Duration::from_secs(60)));
    }
}
