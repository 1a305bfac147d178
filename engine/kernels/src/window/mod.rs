//! The window family: pooling, depthwise convolution and resampling. Each result combines some neighbouring elements of one
//! channel, and an expression finishes it.

#[allow(unsafe_code)]
mod cpu;
mod plan;
mod problem;
mod tuning;

pub use cpu::Twin;
pub use plan::plan;
pub use problem::{MOST_LISTS, MOST_TAPS, Pattern, Window};
pub use tuning::Tuning;
pub use vkreduce_shaders::window::Combination;
