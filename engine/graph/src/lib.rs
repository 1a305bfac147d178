//! A typed graph whose shapes are all known, and its way to the kernels.
//!
//! A [`Builder`] makes the graph, and folds what is constant as it goes. [`passes`] rewrite it. A [`Schedule`] is its
//! steps with a place for every value, which [`vulkan`] makes into a program and [`cpu`] runs.

#![deny(unsafe_code)]

mod body;
mod build;
#[allow(unsafe_code)]
pub mod cpu;
mod graph;
pub mod link;
pub mod outline;
pub mod passes;
mod print;
mod problem;
mod schedule;
mod scores;
mod step;
mod target;
#[allow(unsafe_code)]
mod twin;
pub mod vulkan;
mod windows;

pub use build::{Builder, MOST_HOST_WORK, Resampling, Visible, broadcast_shapes};
pub use graph::{Constant, Graph, Op, Origin, Reduction, Tensor};
pub use schedule::{Carried, PLACE_ALIGNMENT, Schedule};
pub use target::Target;
pub use vkreduce_kernels::Strided;
pub use vkreduce_kernels::attention::{KeyWindow, Lengths};
pub use vkreduce_kernels::expression::{Encoding, Function, Texel, TexelFormat};
pub use vkreduce_kernels::matrix::Packing;
pub use vkreduce_kernels::scan::{Kind as ScanKind, Options as ScanOptions};
pub use vkreduce_kernels::window::Combination;
pub use windows::{Sweep, Sweeps};
