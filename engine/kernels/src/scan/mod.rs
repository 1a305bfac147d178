//! The scan family: running sums and products along one axis.

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;
mod tuning;

pub use cpu::Twin;
pub use plan::{Plan, plan};
pub use problem::{Options, Scan};
pub use tuning::Tuning;
