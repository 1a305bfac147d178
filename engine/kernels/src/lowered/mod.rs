//! Descriptors that the scan and the select family run. Each is lowered to a step or two over the operands of an expression.

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;
mod rules;

pub use cpu::{Binding, Operation};
pub use plan::Plan;
pub use problem::Problem;
