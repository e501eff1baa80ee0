//! Arguments from the command line: `-a name=value`.

use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;

use crate::imports::host;
use crate::{Context, Error, Result};

/// An argument that a spider takes. The host refuses any that is not declared.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Argument {
    name: &'static str,
    required: bool,
    secret: bool,
    default: Option<&'static str>,
}

impl Argument {
    /// The crawl does not start without it.
    pub const fn required(name: &'static str) -> Self {
        Self { name, required: true, secret: false, default: None }
    }

    /// A required argument that is kept out of recordings. One with a name such as `password` or
    /// `token` is kept out anyway.
    pub const fn secret(name: &'static str) -> Self {
        Self { secret: true, ..Self::required(name) }
    }

    pub const fn optional(name: &'static str) -> Self {
        Self { name, required: false, secret: false, default: None }
    }

    pub const fn with_default(name: &'static str, default: &'static str) -> Self {
        Self { name, required: false, secret: false, default: Some(default) }
    }
}

/// The value of an argument that is required or has a default.
#[track_caller]
pub fn argument<T: FromStr<Err: Display>>(name: &str) -> Result<T> {
    optional_argument(name)?.context(format_args!("no -a {name}=… was given"))
}

#[track_caller]
pub fn optional_argument<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let value = Error::from_host(host::argument(name))?;
    value.map(|value| value.parse()).transpose().context(format_args!("-a {name}"))
}
