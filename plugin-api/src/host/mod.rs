//! The safe loader: each object of the ABI with an owner that destroys it.

mod buffer;
mod context;
mod operation;
mod owned;
mod partials;
mod plugin;
mod prepare;
mod runtime;
mod tables;

pub use buffer::Buffer;
pub use context::{Context, ContextOptions, HostDevice, Logger};
pub use operation::{Binding, HostMemory, Operation};
pub use plugin::{Device, Features, OperatorInfo, Plugin};
pub use runtime::Timing;
