//! descriptor -> [`Problem`] -> [`plan::Plan`] -> [`vulkan`]. Everything before the last step is pure.

#![deny(unsafe_code)]

pub mod plan;
mod problem;
pub mod registry;
mod settings;
#[allow(unsafe_code)]
pub mod vulkan;

pub use problem::{Problem, Tensor};
