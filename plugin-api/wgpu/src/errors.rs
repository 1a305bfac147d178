//! What wgpu refuses, as errors. Left to itself it would panic.

use vkreduce_api::{Error, Result, Status};
use wgpu::ErrorFilter;

/// Runs calls of wgpu, and fails with the first that it refuses. `what` is what they do, as in "bind Input".
pub fn caught<T>(device: &wgpu::Device, what: &str, calls: impl FnOnce() -> T) -> Result<T> {
    let invalid = device.push_error_scope(ErrorFilter::Validation);
    let out_of_memory = device.push_error_scope(ErrorFilter::OutOfMemory);
    let value = calls();
    let out_of_memory = pollster::block_on(out_of_memory.pop()).map(|error| (Status::OutOfMemory, error));
    let invalid = pollster::block_on(invalid.pop()).map(|error| (Status::InvalidArgument, error));
    match out_of_memory.or(invalid) {
        None => Ok(value),
        Some((status, error)) => {
            let reason = Vec::from_iter(error.to_string().split_whitespace().map(String::from)).join(" ");
            Err(Error::new(status, format!("wgpu cannot {what}: {reason}")))
        }
    }
}

pub fn not_on_vulkan(backend: wgpu::Backend) -> Error {
    Error::unsupported(format!(
        "wgpu is on its {backend} back end: create its instance with `Backends::VULKAN`"
    ))
}
