//! The shaders of the reduce family, in `glsl/reduce`: their interface, and the variants that are compiled.

mod format;
mod interface;
mod variants;

pub use format::{Format, VectorForm};
pub use interface::*;
pub use variants::{Accumulator, Kernel, State, Variant};
