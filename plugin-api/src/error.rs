//! The error that crosses the ABI as a status and a message.

use crate::Status;

/// A failure, with a message that names its cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The kind of failure; never [`Status::Ok`].
    pub status: Status,
    /// What was wrong, and the way out where there is one.
    pub message: String,
}

/// The result of a call into the plugin.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error of any kind.
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// The caller passed something that cannot be right.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Status::InvalidArgument, message)
    }

    /// The request makes sense, but this plugin or this device cannot serve it.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(Status::Unsupported, message)
    }
}
