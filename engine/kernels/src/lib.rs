//! The kernel families. Each has a folder with those it needs of the same parts: a `problem`, which is a checked request; a `plan`, a
//! pure function from that and a device's limits to a program; its `tuning`, as data; and its twin for the `cpu`.

#![deny(unsafe_code)]

pub mod attention;
#[allow(unsafe_code)]
pub mod cpu;
pub mod descriptor;
pub mod expression;
pub mod index;
pub mod lowered;
pub mod map;
pub mod matrix;
mod overlap;
pub mod probe;
pub mod reduce;
pub mod scan;
pub mod select;
pub mod settings;
mod signature;
mod slide;
mod strided;
mod tensor;
pub mod window;

pub use signature::{Memories, Signature, check_buffer, check_image, memory_of, origin};
pub use slide::{MOST_SLIDES, Slide};
pub use strided::Strided;
pub use tensor::{MAX_ELEMENTS, Tensor};
