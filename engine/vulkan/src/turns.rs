//! The order in which threads start and end drivers, which are shared by the whole process.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// Taken to create or destroy an instance, so that no driver is unloaded while another thread is loading it.
pub static INSTANCES: Turns = Turns::new();

/// Taken for a whole listing of devices, and waited for before a device is created. The provider starts both at once. The
/// loader creates a device under a lock, so a listing with a few milliseconds left would wait some 70 for it.
pub static LISTINGS: Turns = Turns::new();

const NOBODY: u32 = 0;

/// Short beside a turn, which takes milliseconds.
const PAUSE: Duration = Duration::from_micros(100);

/// A lock that knows the process of its holder. A mutex would stay locked for ever in a child that is forked during a turn.
pub struct Turns {
    holder: AtomicU32,
}

/// It ends when it is dropped.
pub struct Turn<'a>(&'a Turns);

impl Turns {
    const fn new() -> Self {
        Self { holder: AtomicU32::new(NOBODY) }
    }

    /// Waits until no other thread of this process has a turn.
    pub fn take(&self) -> Turn<'_> {
        let process = std::process::id();
        while self.holder.swap(process, SeqCst) == process {
            std::thread::sleep(PAUSE);
        }
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.holder.store(NOBODY, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    /// Whether another thread gets a turn within `patience`, while one of `process` has its own.
    fn is_taken_from(process: u32, patience: Duration) -> bool {
        let (turns, (taken, has_taken)) = (Turns::new(), channel());
        std::thread::scope(|scope| {
            let _first = turns.take();
            turns.holder.store(process, SeqCst);
            scope.spawn(|| {
                let _second = turns.take();
                taken.send(()).unwrap();
            });
            has_taken.recv_timeout(patience).is_ok()
        })
    }

    #[test]
    fn only_a_turn_of_the_same_process_is_waited_for() {
        assert!(!is_taken_from(std::process::id(), Duration::from_millis(100)));
        assert!(is_taken_from(std::process::id() + 1, Duration::from_secs(60)));
    }
}
