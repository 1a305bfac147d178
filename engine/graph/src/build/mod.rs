//! Makes a graph. Each call checks its types and shapes, and computes its result at once if its inputs are known.

mod attention;
mod builder;
mod elementwise;
#[allow(unsafe_code)]
mod fold;
mod images;
mod indexing;
mod rotation;
mod sums;
mod views;
mod windows;

pub use attention::Visible;
pub use builder::{Builder, MOST_HOST_WORK};
pub use views::broadcast_shapes;
pub use windows::Resampling;
