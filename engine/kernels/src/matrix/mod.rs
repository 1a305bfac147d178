//! The matrix family: products over broadcast batches of strided matrices, with an expression on their results. A
//! convolution is a product whose left factor is read through a window.

mod choose;
#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;
mod tile;
mod tuning;

pub use cpu::Twin;
pub use plan::plan;
pub use problem::{Loaders, MOST_DEPTH, Packing, Product};
pub use tuning::Forced;
