//! Whether this process is the child of one that had a device of the plugin's own.
//!
//! Such a child has a driver's state, but not its threads. Mesa's drivers start afresh with each instance. NVIDIA's refuses
//! another device, and SwiftShader would wait for ever.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use vkreduce_api::{Error, Status};

// Not behind a lock, which a thread might hold at the fork.
static LIVING_DEVICES: AtomicU32 = AtomicU32::new(0);
static THEIR_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Counts one device for as long as it lives. An inherited one is never dropped.
pub struct Living(());

impl Living {
    pub fn new() -> Self {
        if LIVING_DEVICES.load(SeqCst) == 0 {
            THEIR_PROCESS.store(std::process::id(), SeqCst);
        }
        LIVING_DEVICES.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Living {
    fn drop(&mut self) {
        LIVING_DEVICES.fetch_sub(1, SeqCst);
    }
}

pub fn has_inherited_a_device() -> bool {
    LIVING_DEVICES.load(SeqCst) > 0 && THEIR_PROCESS.load(SeqCst) != std::process::id()
}

pub fn refusal() -> Error {
    Error::new(
        Status::NoDevice,
        "this Vulkan driver cannot start again after a fork: fork before the first context, spawn the process, or use the CPU",
    )
}
