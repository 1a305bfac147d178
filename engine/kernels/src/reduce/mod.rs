//! The reduce family: reductions, softmax and normalisations. docs/architecture.md has its vocabulary.

mod axes;
#[allow(unsafe_code)]
pub mod cpu;
mod plan;
mod problem;
mod tuning;

pub use plan::Plan;
pub use problem::{Formulas, LOAD_OPERAND, Problem, RESULT_OPERAND};
pub use tuning::Tuning;
