//! The attention family: scores, their softmax and the weighted values in one pass, with no score in memory. On the CPU, the
//! graph runs those three on the twins of the other families.

mod choose;
mod plan;
mod problem;
mod tuning;

pub use plan::{Plan, plan};
pub use problem::{Attention, KeyWindow, Lengths, MOST_POSITIONS, MOST_WIDTH, Options};
pub use tuning::Forced;
pub use vkreduce_shaders::attention::EmptyRows;
