//! The C ABI, as `include/vkreduce.h` declares it. Rust hosts want the safe types at the crate's root.
//!
//! A field that holds an enumeration is a `u32`, so that a wrong value from C is an error and not undefined.
//! Structs grow at their ends: make one with `..Versioned::blank()`, and it will compile in later releases too.

mod descriptor;
mod device;
mod extensions;
mod models;
mod read;
mod services;
mod table;

pub use descriptor::*;
pub use device::*;
pub use extensions::*;
pub use models::*;
pub(crate) use read::known_fields;
pub use read::{Versioned, read_slice};
pub use services::*;
pub use table::*;
