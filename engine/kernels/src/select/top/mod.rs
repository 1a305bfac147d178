//! Top-k: the best k elements of each segment, in order, and their indices.

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;

pub use cpu::Twin;
pub use plan::plan;
pub use problem::TopK;
