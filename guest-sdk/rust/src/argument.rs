//! This module holds a spider's arguments, `-a name=value`, and a component's settings.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;

use crate::imports::host;
use crate::{Argument, Context, Error, Result};

impl Argument {
    /// Declares an argument without which the crawl does not start.
    pub const fn required(name: &'static str) -> Self {
        Self { name, required: true, secret: false, default: None }
    }

    /// Declares a required argument that is kept out of recordings. One with a name such as `password` or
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

/// Returns the value of an argument that is required or has a default.
#[track_caller]
pub fn argument<T: FromStr<Err: Display>>(name: &str) -> Result<T> {
    optional_argument(name)?.context(format_args!("no -a {name}=… was given"))
}

#[track_caller]
pub fn optional_argument<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let value = Error::from_host(host::argument(name))?;
    value.map(|value| value.parse()).transpose().context(format_args!("-a {name}"))
}

/// Returns a component's setting, from its table in `wasmcrawl.toml` or `-s NAME.key=value`. Read one that
/// may be absent as an `Option`.
#[track_caller]
pub fn setting<T: DeserializeOwned>(name: &str) -> Result<T> {
    let text = Error::from_host(host::argument(name))?.unwrap_or_else(|| "null".into());
    // A default, or a value from the command line, is text that may stand for a number or a list.
    let text = match serde_json::from_str(&text) {
        Ok(value) => return Ok(value),
        Err(_) => serde_json::from_str::<String>(&text).unwrap_or(text),
    };
    let as_list = || serde_json::from_value(text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect());
    let as_text = || serde_json::from_value(text.as_str().into());
    serde_json::from_str(&text)
        .or_else(|error| as_text().or_else(|_| as_list()).or(Err(error)))
        .context(format_args!("the setting {name}"))
}
