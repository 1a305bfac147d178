//! What every file here needs: errors that name a Vulkan call, the log, and locks.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ash::vk;
use vkreduce_api::{Error, LogLevel, Result, Status};

/// Where messages go.
pub type Log = Arc<dyn Fn(LogLevel, &str) + Send + Sync>;

/// Locks a mutex whose data a caught panic cannot have left half-made.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Turns a driver's refusal into an error that names the call.
pub trait Checked<T> {
    fn or_name(self, call: &str) -> Result<T>;
}

impl<T> Checked<T> for std::result::Result<T, vk::Result> {
    fn or_name(self, call: &str) -> Result<T> {
        self.map_err(|code| {
            let status = match code {
                vk::Result::ERROR_OUT_OF_HOST_MEMORY
                | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
                | vk::Result::ERROR_OUT_OF_POOL_MEMORY
                | vk::Result::ERROR_FRAGMENTED_POOL
                | vk::Result::ERROR_TOO_MANY_OBJECTS => Status::OutOfMemory,
                vk::Result::ERROR_DEVICE_LOST => Status::DeviceLost,
                vk::Result::ERROR_INCOMPATIBLE_DRIVER | vk::Result::ERROR_INITIALIZATION_FAILED => {
                    Status::NoDevice
                }
                _ => Status::Internal,
            };
            let hint = if status == Status::NoDevice { "; is a Vulkan driver installed?" } else { "" };
            Error::new(status, format!("{call} failed with {code:?}{hint}"))
        })
    }
}
