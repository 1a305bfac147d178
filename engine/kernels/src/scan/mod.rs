//! The scan family: running sums and products along one axis, and compaction.

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;
mod tuning;

pub use cpu::Twin;
pub use plan::plan;
pub use problem::{Options, Scan};
pub use tuning::Tuning;
pub use vkreduce_shaders::scan::Kind;
