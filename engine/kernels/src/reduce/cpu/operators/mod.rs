//! The operators. Each public file is the twin of the shader of its name, with the same state, field for field.

pub mod arg;
pub mod ends;
pub mod exponentials;
pub mod extreme;
pub mod integer;
pub mod keys;
pub mod moments;
pub mod powers;
pub mod product;
pub mod squares;
pub mod sum;
mod sums;
pub mod twin;
mod whole_rows;
