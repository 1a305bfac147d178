//! The index family's own kernel, which writes elements at offsets that are looked up. Reading at such offsets needs no
//! kernel: it is an instruction of any expression.

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;

pub use cpu::Twin;
pub use plan::plan;
pub use problem::Scatter;
