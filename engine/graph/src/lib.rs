//! A typed graph whose shapes are all known, and its way to the kernels.
//!
//! A [`Builder`] makes the graph, and folds what is constant as it goes. [`passes`] rewrite it. A [`Schedule`] is its
//! steps with a place for every value, which [`vulkan`] makes into a program and [`cpu`] runs.

#![deny(unsafe_code)]

mod build;
#[allow(unsafe_code)]
pub mod cpu;
mod graph;
pub mod passes;
mod schedule;
mod step;
#[allow(unsafe_code)]
mod twin;
pub mod vulkan;

pub use build::{Builder, Target, broadcast_shapes};
pub use graph::{Constant, Graph, Op, Origin, Reduction, Tensor};
pub use schedule::{PLACE_ALIGNMENT, Schedule};
pub use vkreduce_kernels::Strided;
pub use vkreduce_kernels::expression::Function;
