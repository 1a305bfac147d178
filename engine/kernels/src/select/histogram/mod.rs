//! Histograms with even bins.

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;

pub use cpu::Twin;
pub use plan::plan;
pub use problem::{Bins, Histogram};
