//! The plain data between the kernel families and the Vulkan layer. A family plans a [`Program`] for a device's
//! [`Limits`]; the Vulkan layer runs it, and knows nothing of what it computes.

#![forbid(unsafe_code)]

mod barriers;
mod device;
mod dispatch;
pub mod effort;
mod words;

pub use barriers::{Place, barriers};
pub use device::{Description, Fragment, Limits, Profile};
pub use dispatch::{Access, BINDING_ALIGNMENT, Binding, Dispatch, MemoryId, PipelineKey, Program, Resource};
pub use words::Words;
