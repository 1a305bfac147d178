//! The rules that every descriptor keeps, whichever family runs it.

mod frame;
mod options;
mod registry;

pub(crate) use frame::Frame;
pub use frame::resized;
pub(crate) use options::{check_options, check_type, is_an_index_type};
pub use registry::Entry;
