//! Makes a graph. Each call checks its types and shapes, and computes its result at once if its inputs are known.

mod builder;
mod elementwise;
#[allow(unsafe_code)]
mod fold;
mod indexing;
mod sums;
mod views;

pub use builder::{Builder, Target};
pub use views::broadcast_shapes;
