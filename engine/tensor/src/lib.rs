//! Tensors in host memory, and the files that hold them.

#![deny(unsafe_code)]

mod array;
pub mod error;
pub mod files;
mod number;
pub mod proto;

pub use array::Array;
pub use number::Number;
