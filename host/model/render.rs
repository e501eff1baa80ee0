//! Holds what a request asks of the browser, and what the browser adds to a response.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::KeyStroke;
use super::options::is_default;

/// The choice of the pages that are read in a browser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Render {
    #[default]
    Off,
    Always,
    /// A page is rendered if its server sends an empty shell for scripts to fill.
    Auto,
}

/// A length of time, which JSON has as a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        let time = (0.0..=86_400.0).contains(&seconds).then(|| Self(Duration::from_secs_f64(seconds)));
        time.ok_or_else(|| format!("{seconds} is not a number of seconds from 0 to 86400"))
    }
}

impl From<Seconds> for f64 {
    fn from(Seconds(time): Seconds) -> Self {
        time.as_secs_f64()
    }
}

/// The states of an element that a step can wait for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ElementState {
    /// The element is in the document, whether or not it can be seen.
    #[default]
    Attached,
    Visible,
    Hidden,
    Detached,
}

/// One thing to do in a rendered page before it is read. Its JSON form is part of the plugin interface.
///
/// A selector is CSS, an XPath that begins with `//`, or `text=` and an element's text. A `timeout` replaces
/// `RENDER_MAX_WAIT` for its step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Step {
    WaitFor {
        selector: String,
        #[serde(default, skip_serializing_if = "is_default")]
        state: ElementState,
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout: Option<Seconds>,
    },
    Wait {
        seconds: Seconds,
    },
    Click {
        selector: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout: Option<Seconds>,
    },
    Hover {
        selector: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout: Option<Seconds>,
    },
    /// Replaces a field's text, chooses a `select`'s option, or sets a checkbox to `true` or `false`.
    Fill {
        selector: String,
        value: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout: Option<Seconds>,
    },
    /// Presses a key in an element, or else wherever the focus is.
    Press {
        key: KeyStroke,
        #[serde(skip_serializing_if = "Option::is_none")]
        selector: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        timeout: Option<Seconds>,
    },
    /// Scrolls until no more comes, or until more has come `limit` times.
    ScrollToEnd {
        #[serde(skip_serializing_if = "Option::is_none")]
        limit: Option<u32>,
    },
    /// Clicks an element until it is gone, hidden or disabled, or `limit` times.
    ClickUntilGone {
        selector: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        limit: Option<u32>,
    },
    /// Runs an expression or a function in the page, and keeps its value.
    Run {
        script: String,
    },
    /// Takes a PNG picture of the window, or of the whole page.
    Screenshot {
        #[serde(default, skip_serializing_if = "is_default")]
        full_page: bool,
    },
}

impl Step {
    /// Returns the step's name, its selector, and a text that may be long or secret.
    fn parts(&self) -> (&'static str, Option<&str>, &str) {
        match self {
            Self::WaitFor { selector, .. } => ("wait_for", Some(selector), ""),
            Self::Wait { .. } => ("wait", None, ""),
            Self::Click { selector, .. } => ("click", Some(selector), ""),
            Self::Hover { selector, .. } => ("hover", Some(selector), ""),
            Self::Fill { selector, value, .. } => ("fill", Some(selector), value),
            Self::Press { selector, .. } => ("press", selector.as_deref(), ""),
            Self::ScrollToEnd { .. } => ("scroll_to_end", None, ""),
            Self::ClickUntilGone { selector, .. } => ("click_until_gone", Some(selector), ""),
            Self::Run { script } => ("run", None, script),
            Self::Screenshot { .. } => ("screenshot", None, ""),
        }
    }

    /// Returns about how many bytes the step takes.
    pub(super) fn bytes(&self) -> usize {
        let (_, selector, text) = self.parts();
        size_of::<Self>() + selector.map_or(0, str::len) + text.len()
    }
}

/// A step is displayed without what it types, which may be a password.
impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            (name, Some(selector), _) => write!(out, "{name} {:?}", &selector[..selector.floor_char_boundary(200)]),
            (name, None, _) => out.write_str(name),
        }
    }
}

/// What the browser adds to a response, whose body is the final document.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rendering {
    /// The JSON that the page's scripts fetched, in the order in which they asked for it.
    pub replies: Vec<JsonReply>,
    /// The value of each [`Step::Run`], as JSON.
    pub results: Vec<Box<RawValue>>,
    /// The picture of each [`Step::Screenshot`].
    #[serde(skip)]
    pub screenshots: Vec<Bytes>,
}

/// A reply to one of a page's own requests, whose body is JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JsonReply {
    pub url: Url,
    pub method: String,
    pub status: u16,
    pub body: String,
}
