//! Ways to make a [`vkreduce_api::Error`] and to say where it arose. Every crate uses that one type, so that an
//! error reaches the host with the status that it began with.

use std::fmt::Display;

use vkreduce_api::{Error, Result, Type};

/// Returns an error of the status `InvalidArgument`, with a formatted message.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { return Err(vkreduce_api::Error::invalid(format!($($message)*))) };
}

/// Returns an error of the status `Unsupported`, with a formatted message.
#[macro_export]
macro_rules! unsupported {
    ($($message:tt)*) => { return Err(vkreduce_api::Error::unsupported(format!($($message)*))) };
}

/// For our own errors.
pub trait Within<T> {
    /// Puts `place` before the message, and keeps the status.
    fn within(self, place: impl Display) -> Result<T>;
}

impl<T> Within<T> for Result<T> {
    fn within(self, place: impl Display) -> Result<T> {
        self.map_err(|error| Error::new(error.status, format!("{place}: {error}")))
    }
}

/// For the errors of other libraries, which have no status.
pub trait OrInvalid<T> {
    /// Makes it an `InvalidArgument`, with `fault` before the library's message.
    fn or_invalid(self, fault: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error> OrInvalid<T> for std::result::Result<T, E> {
    fn or_invalid(self, fault: impl Display) -> Result<T> {
        self.map_err(|error| Error::invalid(format!("{fault}: {error}")))
    }
}

/// The error for a type that a file names and vkreduce lacks.
pub(crate) fn unsupported_type(name: impl Display) -> Error {
    let choices: Vec<_> = Type::ALL.iter().map(Type::to_string).collect();
    Error::unsupported(format!("the type {name} is not supported: use {}", choices.join(", ")))
}

#[cfg(test)]
mod tests {
    use vkreduce_api::Status;

    use super::*;

    #[test]
    fn a_place_leaves_the_status_alone() {
        let error = Err::<(), _>(Error::new(Status::DeviceLost, "it hung")).within("node `a`").unwrap_err();
        assert_eq!((error.status, error.message.as_str()), (Status::DeviceLost, "node `a`: it hung"));
    }
}
