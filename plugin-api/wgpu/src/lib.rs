//! vkreduce's operators and ONNX models on wgpu's own device, buffers and textures. wgpu must be on its Vulkan back end.
//!
//! A [`Context`] prepares a descriptor or a model. Binding that to some [`Resource`]s gives a [`Binding`], which an
//! [`Encoder`] records among wgpu's own commands. wgpu orders the work and keeps its resources alive, as it does for a
//! compute pass of its own. All resources must come from one `wgpu::Instance`, as wgpu itself requires. Do not
//! call `destroy` on one while another thread binds or records it.

mod binding;
mod context;
mod declare;
mod device;
mod encoder;
mod errors;
mod model;
mod operation;
mod resource;

pub use binding::Binding;
pub use context::Context;
pub use encoder::Encoder;
pub use model::{Model, PreparedModel, output_image};
pub use operation::Operation;
pub use resource::Resource;
pub use vkreduce_api as api;
pub use wgpu;
