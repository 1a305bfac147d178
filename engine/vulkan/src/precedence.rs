//! Lets a listing of devices end before another thread creates a device. The provider starts both at once.
//!
//! The loader creates a device under a lock, so a listing with a few milliseconds left would wait some 70 for it. It would
//! then destroy its instance just as the other thread goes on. If that thread ends there, NVIDIA's driver can crash in libEGL.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard};

use crate::support::lock;

pub static LISTING: Precedence = Precedence::new();

/// Work that others wait for, and that itself waits for none.
pub struct Precedence {
    under_way: Mutex<()>,
    /// That of the last work. A child that was forked in the middle of it would wait for ever.
    process: AtomicU32,
}

impl Precedence {
    const fn new() -> Self {
        Self { under_way: Mutex::new(()), process: AtomicU32::new(0) }
    }

    /// The work goes first for as long as the guard lives. There is none while other such work is under way.
    pub fn take(&self) -> Option<MutexGuard<'_, ()>> {
        self.under_way.try_lock().ok().inspect(|_| self.process.store(std::process::id(), SeqCst))
    }

    /// Returns once the work that is under way, if any, has ended.
    pub fn give_way(&self) {
        if self.process.load(SeqCst) == std::process::id() {
            drop(lock(&self.under_way));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{RecvTimeoutError, channel};
    use std::time::Duration;

    use super::*;

    /// Whether another thread gets past `give_way` within `patience`, while the work of `process` is under way.
    fn is_passed(process: u32, patience: Duration) -> bool {
        let (precedence, (passed, has_passed)) = (Precedence::new(), channel());
        std::thread::scope(|scope| {
            let _work = precedence.take().unwrap();
            assert!(precedence.take().is_none());
            precedence.process.store(process, SeqCst);
            scope.spawn(|| {
                precedence.give_way();
                passed.send(()).unwrap();
            });
            has_passed.recv_timeout(patience) != Err(RecvTimeoutError::Timeout)
        })
    }

    #[test]
    fn only_work_of_the_same_process_is_waited_for() {
        assert!(!is_passed(std::process::id(), Duration::from_millis(100)));
        assert!(is_passed(std::process::id() + 1, Duration::from_secs(60)));
    }
}
