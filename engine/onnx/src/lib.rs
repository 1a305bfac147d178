//! ONNX graphs as vkreduce descriptors, and tensor files. The kernels are reached only through the plugin's ABI.

#![deny(unsafe_code)]

mod array;
mod execute;
pub mod files;
mod fuse;
mod graph;
mod lower;
pub mod proto;
mod step;

pub use array::{Array, Number};
pub use execute::execute;
pub use fuse::{Known, Outline};
pub use graph::{Graph, Input, NEWEST_OPSET};
pub use lower::Lowered;
pub use step::Step;

/// A failure, as a message that names its cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// The result of reading, writing or running.
pub type Result<T> = std::result::Result<T, Error>;

impl From<vkreduce_api::Error> for Error {
    fn from(error: vkreduce_api::Error) -> Self {
        Self(error.message)
    }
}

/// Says where an error arose.
pub(crate) trait Within<T> {
    fn within(self, place: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::fmt::Display> Within<T> for std::result::Result<T, E> {
    fn within(self, place: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| Error(format!("{place}: {error}")))
    }
}

macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::Error(format!($($message)*))) };
}
pub(crate) use fail;
