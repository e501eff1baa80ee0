//! Adding a page's items to its content, less what they say only of the page's URL and of the time of the crawl.

use std::fmt::Write;

use jiff::Timestamp;
use serde_json::Value;

use super::tokens::without_session_ids;
use crate::document::Article;
use crate::model::{Item, PageContent, Request};

/// A time that is this many seconds from now, or fewer, is the time at which its item was scraped.
const JUST_NOW: f64 = 60.0;

/// An item reader adds the items of one page to that page's content.
pub struct ItemReader<'a> {
    pub request: &'a Request,
    /// The main content, which `content` has already.
    pub main: &'a Article,
    pub content: &'a mut PageContent,
}

impl ItemReader<'_> {
    pub fn add_item(&mut self, item: &Item) {
        self.add_value(&Value::Object(item.fields()));
    }

    /// Adds a text. Only one that may be the page's whole text can gain a line, such as "Redirected from", in a copy.
    pub fn add_text(&mut self, text: &str) {
        if *text == self.main.text || *text == self.main.markdown || self.is_own_url(text) || is_now(text) {
            return;
        }
        let text = without_session_ids(text, &self.request.url);
        if !text.trim().contains('\n') || 2 * text.len() < self.main.text.len() {
            _ = write!(self.content.values, "{text:?}");
        }
        self.content.item_text.extend(["\n", &text]);
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add_text(text),
            Value::Number(number) => self.add_text(number.as_str()),
            Value::Null | Value::Bool(_) => _ = write!(self.content.values, "{value}"),
            Value::Array(values) => values.iter().for_each(|value| self.add_value(value)),
            Value::Object(members) => {
                // A map of the spider's may give its keys in any order.
                let mut members: Vec<_> = members.iter().collect();
                members.sort_unstable_by_key(|(name, _)| *name);
                for (name, value) in members {
                    _ = write!(self.content.values, "{name:?}:");
                    self.add_value(value);
                }
            }
        }
        self.content.values.push(',');
    }

    /// Returns whether a text is the page's URL, its canonical one, or one that redirected to it.
    fn is_own_url(&self, text: &str) -> bool {
        let Request { url, redirects, .. } = self.request;
        let is_link = (text.starts_with('/') || text.contains("://")) && !text.contains('\n');
        is_link.then(|| url.join(text).ok()).flatten().is_some_and(|mut named| {
            named.set_fragment(None);
            let mut own = [url].into_iter().chain(redirects).chain(&self.content.canonical);
            own.any(|own| *own == named || own.path() == text)
        })
    }
}

/// Returns whether a text is the present time: in ISO 8601, or in seconds or milliseconds since 1970.
fn is_now(text: &str) -> bool {
    let seconds = |time: Timestamp| time.as_duration().as_secs_f64();
    let is_near = |time: f64| (time - seconds(Timestamp::now())).abs() <= JUST_NOW;
    if !(10..40).contains(&text.len()) || !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    match text.parse::<f64>() {
        Ok(number) => is_near(number) || is_near(number / 1000.0),
        Err(_) => text.parse().or_else(|_| format!("{text}Z").parse()).map(seconds).is_ok_and(is_near),
    }
}
