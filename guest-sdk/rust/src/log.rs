//! This module writes to the crawl's log. `println!` goes nowhere in WebAssembly.

use std::fmt::Arguments;

use crate::imports::host;
pub use crate::imports::host::Level;

pub fn write(level: Level, message: Arguments<'_>) {
    host::log(level, &message.to_string());
}

/// Logs a formatted message at the level DEBUG.
#[macro_export]
macro_rules! debug {
    ($($message:tt)+) => { $crate::log::write($crate::log::Level::Debug, ::core::format_args!($($message)+)) };
}

/// Logs a formatted message at the level INFO.
#[macro_export]
macro_rules! info {
    ($($message:tt)+) => { $crate::log::write($crate::log::Level::Info, ::core::format_args!($($message)+)) };
}

/// Logs a formatted message at the level WARNING.
#[macro_export]
macro_rules! warn {
    ($($message:tt)+) => { $crate::log::write($crate::log::Level::Warning, ::core::format_args!($($message)+)) };
}

/// Logs a formatted message at the level ERROR.
#[macro_export]
macro_rules! error {
    ($($message:tt)+) => { $crate::log::write($crate::log::Level::Error, ::core::format_args!($($message)+)) };
}
