//! This module holds the error of a callback, which remembers the spider's file and line.

use std::fmt::{self, Display};
use std::panic::Location;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error converts to this with `?`. A callback that returns one has its output dropped.
#[derive(Debug)]
pub struct Error {
    message: String,
    location: &'static Location<'static>,
}

impl Error {
    #[track_caller]
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), location: Location::caller() }
    }

    /// `map_err` would record its own line in place of the spider's.
    #[track_caller]
    pub(crate) fn from_host<T>(result: Result<T, String>) -> Result<T> {
        match result {
            Ok(value) => Ok(value),
            Err(message) => Err(Self::new(message)),
        }
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} (at {})", self.message, self.location)
    }
}

impl<E: std::error::Error> From<E> for Error {
    #[track_caller]
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// This trait says what was being done when an error came, or what a `None` means.
pub trait Context<T> {
    fn context(self, message: impl Display) -> Result<T>;
}

impl<T> Context<T> for Option<T> {
    #[track_caller]
    fn context(self, message: impl Display) -> Result<T> {
        match self {
            Some(value) => Ok(value),
            None => Err(Error::new(message)),
        }
    }
}

impl<T, E: Display> Context<T> for Result<T, E> {
    #[track_caller]
    fn context(self, message: impl Display) -> Result<T> {
        Error::from_host(self.map_err(|error| format!("{message}: {error}")))
    }
}

/// Returns an error with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return ::core::result::Result::Err($crate::Error::new(::core::format_args!($($message)+)))
    };
}
