//! ONNX graphs as vkreduce descriptors. The kernels are reached only through the plugin's ABI.

#![deny(unsafe_code)]

mod execute;
mod fuse;
mod graph;
mod lower;
pub mod proto;
mod step;

pub use execute::execute;
pub use fuse::{Known, Outline};
pub use graph::{Graph, Input, NEWEST_OPSET};
pub use lower::Lowered;
pub use step::Step;
