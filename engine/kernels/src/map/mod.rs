//! The map family: an expression for each element of some strided and broadcast views. Its problem is a plain
//! [`Work`](crate::expression::Work).

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod tuning;

pub use cpu::Twin;
pub use plan::plan;
pub use tuning::Tuning;
