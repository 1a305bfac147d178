//! The Vulkan back end: runs plans on the host's device or on one of its own.

mod binding;
mod buffer;
mod cache;
mod context;
mod descriptors;
mod device;
mod instance;

mod physical;
mod pipelines;
mod queue;

use ash::vk;
use vkreduce_api::{Error, Result, Status};

pub use binding::Binding;
pub use buffer::Buffer;
pub use context::{Context, Operation};
pub use physical::{devices, wanted_features};

use crate::{Log, lock};

/// Turns a driver's refusal into an error that names the call.
trait Checked<T> {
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
