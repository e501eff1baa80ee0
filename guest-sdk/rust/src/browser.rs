//! This module has the steps that a request takes in the browser, and what a rendered page has beside its document.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::imports::browser;
use crate::{Error, Response, Result};

/// A request's own choice in place of the setting `RENDER`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Render {
    Off,
    Always,
    /// The page is rendered if its server sends an empty shell for scripts to fill.
    Auto,
}

impl Render {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Always => "always",
            Self::Auto => "auto",
        }
    }
}

/// A step is one thing to do in the browser before a page is read.
///
/// A selector is CSS, an XPath that begins with `//`, or `text=` and an element's text.
#[derive(Clone, Debug)]
#[must_use]
pub struct Step {
    name: &'static str,
    fields: Value,
}

impl Step {
    fn on(name: &'static str, selector: &str) -> Self {
        Self { name, fields: json!({ "selector": selector }) }
    }

    fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields[field] = value.into();
        self
    }

    /// Waits until the document has a matching element.
    pub fn wait_for(selector: &str) -> Self {
        Self::on("wait_for", selector)
    }

    pub fn wait(time: Duration) -> Self {
        Self { name: "wait", fields: json!({ "seconds": time.as_secs_f64() }) }
    }

    pub fn click(selector: &str) -> Self {
        Self::on("click", selector)
    }

    pub fn hover(selector: &str) -> Self {
        Self::on("hover", selector)
    }

    /// Replaces a field's text, chooses a `select`'s option, or sets a checkbox to `"true"` or `"false"`.
    pub fn fill(selector: &str, value: impl Into<String>) -> Self {
        Self::on("fill", selector).with("value", value.into())
    }

    /// Presses a key, such as `Enter` or `Control+A`, wherever the focus is.
    pub fn press(key: &str) -> Self {
        Self { name: "press", fields: json!({ "key": key }) }
    }

    /// Scrolls until no more comes.
    pub fn scroll_to_end() -> Self {
        Self { name: "scroll_to_end", fields: json!({}) }
    }

    /// Clicks an element until it is gone, hidden or disabled.
    pub fn click_until_gone(selector: &str) -> Self {
        Self::on("click_until_gone", selector)
    }

    /// Runs an expression or a function in the page. The spider must declare
    /// [`MAY_LEAVE_DOMAINS`](crate::Spider::MAY_LEAVE_DOMAINS).
    pub fn run(script: impl Into<String>) -> Self {
        Self { name: "run", fields: json!({ "script": script.into() }) }
    }

    /// Takes a picture of the window.
    pub fn screenshot() -> Self {
        Self { name: "screenshot", fields: json!({}) }
    }

    /// Has `wait_for` wait until the element is `"visible"`, `"hidden"` or `"detached"`.
    pub fn state(self, state: &str) -> Self {
        self.with("state", state)
    }

    /// Has `press` put the focus in this element first.
    pub fn selector(self, selector: &str) -> Self {
        self.with("selector", selector)
    }

    /// Sets how long the step waits for its element, in place of `RENDER_MAX_WAIT`.
    pub fn timeout(self, time: Duration) -> Self {
        self.with("timeout", time.as_secs_f64())
    }

    /// Stops `scroll_to_end` or `click_until_gone` after this many rounds.
    pub fn limit(self, rounds: u32) -> Self {
        self.with("limit", rounds)
    }

    /// Has `screenshot` take the whole page.
    pub fn full_page(self) -> Self {
        self.with("full_page", true)
    }

    pub(crate) fn into_json(self) -> Value {
        json!({ self.name: self.fields })
    }
}

/// A JSON reply is the answer to a request that a rendered page's script has made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JsonReply {
    pub url: String,
    pub method: String,
    pub status: u16,
    /// The text is valid JSON.
    pub text: String,
}

impl JsonReply {
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.text)?)
    }
}

impl Response {
    /// Returns the JSON that a rendered page has fetched, in the order in which it asked.
    pub fn json_replies(&self) -> Vec<JsonReply> {
        let replies = browser::json_replies().into_iter();
        replies.map(|it| JsonReply { url: it.url, method: it.method, status: it.status, text: it.body }).collect()
    }

    /// Returns the value of each [`Step::run`].
    #[track_caller]
    pub fn script_results(&self) -> Result<Vec<Value>> {
        Ok(browser::script_results()
            .iter()
            .map(|json| serde_json::from_str(json))
            .collect::<std::result::Result<_, _>>()?)
    }

    /// Returns the PNG file of each [`Step::screenshot`].
    pub fn screenshots(&self) -> Vec<Vec<u8>> {
        browser::screenshots()
    }

    /// Saves one of the screenshots, counted from 0, and returns its path within `FILES_STORE`.
    #[track_caller]
    pub fn save_screenshot(&self, index: u32) -> Result<String> {
        Error::from_host(browser::save_screenshot(index))
    }
}
