//! Refuses Vulkan to the child of a process whose driver cannot start again after a fork.
//!
//! A child has a driver's state, but not its threads. Mesa's drivers start afresh with each instance. NVIDIA's and
//! SwiftShader wait for ever for a thread that is gone. Making an instance starts every driver, so none can be made.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use vkreduce_api::{Error, Result, Status};

// Not behind a lock, which a thread might hold at the fork.
static FRAGILE_DEVICES: AtomicU32 = AtomicU32::new(0);
static THEIR_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Counts one device of such a driver for as long as it lives. An inherited one is never dropped.
pub struct Fragile(());

impl Fragile {
    pub fn new() -> Self {
        if FRAGILE_DEVICES.load(SeqCst) == 0 {
            THEIR_PROCESS.store(std::process::id(), SeqCst);
        }
        FRAGILE_DEVICES.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Fragile {
    fn drop(&mut self) {
        FRAGILE_DEVICES.fetch_sub(1, SeqCst);
    }
}

pub fn check_drivers_can_start() -> Result<()> {
    if FRAGILE_DEVICES.load(SeqCst) == 0 || THEIR_PROCESS.load(SeqCst) == std::process::id() {
        return Ok(());
    }
    Err(Error::new(
        Status::NoDevice,
        "this Vulkan driver cannot start again after a fork: fork before the first context, spawn the process, or use the CPU",
    ))
}
