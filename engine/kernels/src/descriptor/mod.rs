//! The rules that every descriptor keeps, whichever family runs it.

mod frame;
mod options;
mod registry;
mod tiling;

pub use frame::resized;
pub(crate) use frame::{Frame, is_a_softmax};
pub(crate) use options::{check_options, check_type, is_an_index_type};
pub use registry::Entry;
pub(crate) use tiling::Tiling;
