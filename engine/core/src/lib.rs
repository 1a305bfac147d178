//! descriptor -> [`Problem`] -> a plan -> a back end, `vulkan` or `cpu`. Everything before the last step is pure.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod backend;
#[allow(unsafe_code)]
mod cpu;
mod memory;
mod plan;
mod problem;
pub mod registry;
#[allow(unsafe_code)]
mod runtime;
mod settings;
#[allow(unsafe_code)]
mod vulkan;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use backend::{Binding, Context, Description, Operation, OwnDevice, devices};
pub use cpu::{finish_states, merge_states};
pub use problem::{Problem, Tensor};
pub use runtime::Buffer;
pub use vulkan::wanted_features;

/// Where messages go.
pub type Log = Arc<dyn Fn(vkreduce_api::LogLevel, &str) + Send + Sync>;

/// Locks a mutex whose data a caught panic cannot have left half-made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
