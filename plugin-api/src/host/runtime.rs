//! Runs on the plugin's own device or on a lent queue, and the pipeline cache.

use std::time::Duration;

use super::context::Context;
use super::operation::Binding;
use super::owned::collect;
use crate::Result;
use crate::abi::{self, Versioned};

/// What a run cost.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// How many dispatches were recorded.
    pub dispatches: u32,
    /// The time on the device.
    pub device: Duration,
    /// The host's time in recording.
    pub record: Duration,
}

impl Context {
    /// Runs bindings in order, with a barrier between them, and waits for them.
    pub fn run(&self, bindings: &[&Binding]) -> Result<Timing> {
        let raw: Vec<_> = bindings.iter().map(|binding| binding.object.raw.cast_const()).collect();
        let (runtime, mut timing) = (self.plugin().runtime()?, abi::Timing::blank());
        self.plugin()
            // SAFETY: the context and the bindings are alive, and the plugin checks that they belong together.
            .check(unsafe { (runtime.run)(self.raw(), raw.as_ptr(), raw.len() as u32, &mut timing) })?;
        let duration = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        Ok(Timing {
            dispatches: timing.dispatches,
            device: duration(timing.device_seconds),
            record: duration(timing.record_seconds),
        })
    }

    fn submissions(&self) -> Result<abi::Submissions> {
        // SAFETY: that name stands for that table.
        unsafe { self.plugin().extension(abi::VKR_EXTENSION_SUBMISSIONS) }
    }

    /// On Vulkan: as [`Self::run`], but it does not wait. Gives the number that [`Self::wait`] takes.
    ///
    /// # Safety
    /// The bindings and their memory are kept until the submission has completed.
    pub unsafe fn submit(&self, bindings: &[&Binding]) -> Result<u64> {
        let raw: Vec<_> = bindings.iter().map(|binding| binding.object.raw.cast_const()).collect();
        let (submit, mut number) = (self.submissions()?.submit, 0);
        // SAFETY: as in `run`, and by the caller's promise.
        self.plugin().check(unsafe { submit(self.raw(), raw.as_ptr(), raw.len() as u32, &mut number) })?;
        Ok(number)
    }

    /// Waits at most `timeout` for a submission and those before it, and says whether they have completed.
    pub fn wait(&self, number: u64, timeout: Duration) -> Result<bool> {
        let (wait, mut has_completed) = (self.submissions()?.wait, 0);
        let nanoseconds = u64::try_from(timeout.as_nanos()).unwrap_or(u64::MAX);
        // SAFETY: the context is alive.
        self.plugin().check(unsafe { wait(self.raw(), number, nanoseconds, &mut has_completed) })?;
        Ok(has_completed != 0)
    }

    /// The pipeline cache, for [`ContextOptions::cache`](crate::ContextOptions::cache) in a later process.
    pub fn save_cache(&self) -> Result<Vec<u8>> {
        let runtime = self.plugin().runtime()?;
        // SAFETY: the context is alive.
        collect(self.plugin(), |sink, user| unsafe { (runtime.save_cache)(self.raw(), sink, user) })
    }
}
