//! Reading a setting's value. Every type also reads the text that `-s NAME=text` gives.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::HeaderValue;
use log::LevelFilter;
use serde_json::{Map, Value};
use url::Url;

use crate::model::{Domain, Grant, Headers, HtmlTree, ProxyUrl, Render};
use crate::secrets::{HIDDEN, Redacted, redact_table, redacted_location};

/// This limit is large enough for any real delay, and small enough to add to any instant.
const MAX_NUMBER: f64 = 1e9;

pub trait FromValue: Sized {
    /// Parses a value. The error says what was expected.
    fn from_value(value: &Value) -> Result<Self, String>;

    /// Returns a checked value as `-s` would take it, less its secrets.
    fn show(value: &Value) -> String {
        text(value)
    }

    /// Returns a checked value, with the paths in it read as relative to a folder.
    fn anchored(value: &Value, _folder: &Path) -> Value {
        value.clone()
    }
}

impl FromValue for PathBuf {
    fn from_value(value: &Value) -> Result<Self, String> {
        Ok(text(value).trim().into())
    }

    fn anchored(value: &Value, folder: &Path) -> Value {
        if text(value).contains("://") {
            value.clone()
        } else {
            folder.join(text(value).trim()).to_string_lossy().into()
        }
    }

    /// A store may be a URL, and a mistaken one may hold keys.
    fn show(value: &Value) -> String {
        redacted_location(&text(value))
    }
}

/// Returns a value as `-s` would take it.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        Value::Array(entries) if !entries.iter().any(|entry| entry.is_object()) => {
            entries.iter().map(text).collect::<Vec<_>>().join(",")
        }
        _ => value.to_string(),
    }
}

/// Returns a number or a switch as a number, to compare two values of one setting.
pub fn magnitude(value: &Value) -> Option<f64> {
    text(value).trim().parse().ok().or_else(|| bool::from_value(value).ok().map(f64::from))
}

pub fn table(value: &Value) -> Option<Map<String, Value>> {
    serde_json::from_str(Some(text(value).as_str()).filter(|text| !text.is_empty()).unwrap_or("{}")).ok()
}

fn expected(what: &str, value: &Value) -> String {
    format!("expected {what}, not {:?}", text(value))
}

macro_rules! parsed_from_text {
    ($($kind:ty: $what:literal,)*) => {$(
        impl FromValue for $kind {
            fn from_value(value: &Value) -> Result<Self, String> {
                text(value).trim().parse().map_err(|_| expected($what, value))
            }
        }
    )*};
}

parsed_from_text! {
    u16: "a status such as 404",
    u32: "a whole number of 0 or more",
    usize: "a whole number of 0 or more",
    i32: "a whole number",
    NonZeroUsize: "a whole number of 1 or more",
    HeaderValue: "one line of ASCII text",
    String: "text",
}

impl FromValue for Domain {
    fn from_value(value: &Value) -> Result<Self, String> {
        text(value).parse()
    }
}

impl FromValue for Grant {
    fn from_value(value: &Value) -> Result<Self, String> {
        text(value).parse()
    }
}

impl FromValue for ProxyUrl {
    fn from_value(value: &Value) -> Result<Self, String> {
        text(value).parse()
    }

    fn show(value: &Value) -> String {
        Self::from_value(value).map(|proxy| proxy.to_string()).unwrap_or_default()
    }
}

/// The URL of a Redis server, which may hold a password and so is never shown whole.
#[derive(Clone)]
pub struct RedisUrl(pub Url);

impl fmt::Debug for RedisUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", Redacted(&self.0))
    }
}

impl FromValue for RedisUrl {
    fn from_value(value: &Value) -> Result<Self, String> {
        // A password with a bare `/` in it would make the rest of it the path.
        let usable = |url: &Url| {
            ["redis", "rediss"].contains(&url.scheme())
                && url.has_host()
                && url.fragment().is_none()
                && url.query().is_none()
                && url.path().bytes().skip(1).all(|byte| byte.is_ascii_digit())
        };
        let url = Url::parse(text(value).trim()).ok().filter(usable);
        url.map(Self).ok_or_else(|| {
            "expected a URL such as redis://:password@host:6379/0, with any symbols in the password percent-encoded"
                .into()
        })
    }

    fn show(value: &Value) -> String {
        Self::from_value(value).map(|url| format!("{url:?}")).unwrap_or_default()
    }
}

/// Text that is never shown.
#[derive(Clone)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(HIDDEN)
    }
}

impl FromValue for Secret {
    fn from_value(value: &Value) -> Result<Self, String> {
        Ok(Self(text(value)))
    }

    fn show(value: &Value) -> String {
        if text(value).is_empty() { "" } else { HIDDEN }.into()
    }
}

impl FromValue for bool {
    fn from_value(value: &Value) -> Result<Self, String> {
        match text(value).trim().to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(expected("true or false", value)),
        }
    }
}

impl FromValue for Duration {
    fn from_value(value: &Value) -> Result<Self, String> {
        let seconds = text(value).trim().parse().ok().filter(|seconds| (0.0..=MAX_NUMBER).contains(seconds));
        seconds.map(Self::from_secs_f64).ok_or_else(|| expected("a number of seconds, such as 0.5", value))
    }
}

/// A number above zero.
#[derive(Clone, Copy, Debug)]
pub struct Positive(pub f64);

impl Positive {
    pub fn seconds(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }
}

impl FromValue for Positive {
    fn from_value(value: &Value) -> Result<Self, String> {
        let number = text(value).trim().parse().ok().filter(|number| (1.0 / MAX_NUMBER..=MAX_NUMBER).contains(number));
        number.map(Self).ok_or_else(|| expected("a number above 0", value))
    }
}

/// A number of bytes, above zero.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub usize);

const UNITS: [(&str, usize); 8] = [
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("bytes", 1),
    ("", 1),
    ("kB", 1000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
];

impl FromValue for Size {
    fn from_value(value: &Value) -> Result<Self, String> {
        let text = text(value);
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()));
        let bytes = unit.and_then(|(_, unit)| number.trim().parse::<NonZeroUsize>().ok()?.get().checked_mul(*unit));
        bytes.map(Self).ok_or_else(|| expected("a size above 0, such as 65536 or \"64 MiB\"", value))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, unit) = UNITS.iter().find(|(_, unit)| self.0.is_multiple_of(*unit)).unwrap_or(&("bytes", 1));
        write!(out, "{} {name}", self.0 / unit)
    }
}

/// The encoding of a feed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithBom,
}

impl FromValue for Encoding {
    fn from_value(value: &Value) -> Result<Self, String> {
        match text(value).trim().to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Ok(Self::Utf8),
            "utf8sig" => Ok(Self::Utf8WithBom),
            _ => Err(expected("utf-8 or utf-8-sig", value)),
        }
    }
}

impl FromValue for HtmlTree {
    fn from_value(value: &Value) -> Result<Self, String> {
        match text(value).trim().to_ascii_lowercase().as_str() {
            "browser" => Ok(Self::Browser),
            "lxml" => Ok(Self::Lxml),
            _ => Err(expected("browser or lxml", value)),
        }
    }
}

impl FromValue for Render {
    fn from_value(value: &Value) -> Result<Self, String> {
        serde_json::from_value(text(value).trim().to_ascii_lowercase().into())
            .map_err(|_| expected("off, always or auto", value))
    }
}

impl FromValue for LevelFilter {
    fn from_value(value: &Value) -> Result<Self, String> {
        match text(value).trim().to_ascii_uppercase().as_str() {
            "DEBUG" => Ok(Self::Debug),
            "INFO" => Ok(Self::Info),
            "WARNING" | "WARN" => Ok(Self::Warn),
            "ERROR" | "CRITICAL" => Ok(Self::Error),
            "OFF" => Ok(Self::Off),
            _ => Err(expected("DEBUG, INFO, WARNING or ERROR", value)),
        }
    }
}

impl FromValue for Headers {
    fn from_value(value: &Value) -> Result<Self, String> {
        // The value is not echoed: it may hold a token.
        let table = table(value).ok_or(r#"expected a table of headers, such as {"Accept-Language": "de"}"#)?;
        let pairs: Vec<_> = table.iter().map(|(name, value)| (name.as_str(), text(value))).collect();
        Self::parse(pairs.iter().map(|(name, value)| (*name, value.as_str())))
    }

    fn show(value: &Value) -> String {
        let mut table = table(value).unwrap_or_default();
        redact_table(&mut table);
        Value::Object(table).to_string()
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Result<Self, String> {
        if text(value).is_empty() { Ok(None) } else { T::from_value(value).map(Some) }
    }

    fn show(value: &Value) -> String {
        T::show(value)
    }

    fn anchored(value: &Value, folder: &Path) -> Value {
        if text(value).is_empty() { value.clone() } else { T::anchored(value, folder) }
    }
}

pub fn entries(value: &Value) -> Vec<Value> {
    if let Value::Array(entries) = value {
        return entries.clone();
    }
    let text = text(value);
    serde_json::from_str(&text)
        .unwrap_or_else(|_| text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(Value::from).collect())
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Self, String> {
        entries(value).iter().map(T::from_value).collect()
    }

    fn show(value: &Value) -> String {
        entries(value).iter().map(T::show).collect::<Vec<_>>().join(",")
    }
}
