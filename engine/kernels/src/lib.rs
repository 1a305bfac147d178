//! The kernel families. Each has a folder with the same parts: a `problem`, which is a checked request; a `plan`, a
//! pure function from that and a device's limits to a program; its `tuning`, as data; and its twin for the `cpu`.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
pub mod cpu;
mod overlap;
pub mod probe;
pub mod reduce;
pub mod settings;
mod signature;
mod tensor;

pub use signature::{Memories, Signature, memory_of};
pub use tensor::Tensor;
