//! The matrix family: products over broadcast batches of strided matrices, with an expression on their results.

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;
mod tuning;

pub use cpu::Twin;
pub use plan::plan;
pub use problem::{MOST_DEPTH, Product};
