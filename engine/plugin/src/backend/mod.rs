//! The objects of the ABI, each on Vulkan or on the CPU. The files beside this folder only carry them across it.

mod buffer;
mod context;
mod operation;

pub use buffer::Buffer;
pub use context::{Context, Request, devices};
pub use operation::{Binding, Operation};
