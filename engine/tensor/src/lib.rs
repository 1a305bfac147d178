//! Tensors in host memory, and the files that hold them.

#![forbid(unsafe_code)]

mod array;
pub mod error;
pub mod files;
mod narrow;
mod number;
pub mod proto;
mod region;

pub use array::Array;
pub use narrow::Narrow;
pub use number::{Number, round_to_odd};
pub use region::Region;
