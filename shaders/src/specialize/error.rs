//! What the specializer could not handle.

/// A shader that is outside the accepted GLSL, or constants that do not suit it. Either is a fault in vkreduce.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    /// With the name of a GLSL function that it arose in. Callers add theirs in front.
    pub(super) fn in_function(self, name: &str) -> Self {
        Self(format!("in `{name}`: {self}"))
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns an [`Error`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::specialize::error::Error(format!($($message)*))) };
}
pub(super) use refuse;
