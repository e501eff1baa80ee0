//! Markdown, from each item's `markdown` field: as one text for all items, or as a file for one page.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::feeds::output::FeedOutput;
use crate::feeds::{Delivery, Quality, Sink};
use crate::model::{Item, terminal_safe_json};

/// An item that has a `markdown` field.
pub struct MarkdownPage {
    /// The Markdown, with nothing in it that could drive a terminal.
    markdown: String,
    other_fields: Map<String, Value>,
}

impl MarkdownPage {
    pub fn of(item: &Item) -> Result<Self> {
        let mut other_fields = item.fields();
        let field = other_fields.shift_remove("markdown");
        let text = field.as_ref().and_then(Value::as_str).context("an item has no text in a field named `markdown`")?;
        let is_risky = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
        let markdown = text.trim_end().replace("\r\n", "\n").replace('\r', "\n").replace(is_risky, "\u{FFFD}");
        Ok(Self { markdown, other_fields })
    }

    pub fn url(&self) -> Option<url::Url> {
        self.other_fields.get("url")?.as_str()?.parse().ok()
    }

    /// Returns the page as a file, with its other fields as YAML front matter. `text` would only repeat the page.
    pub fn with_front_matter(&self) -> String {
        let mut file = String::from("---\n");
        for (name, value) in self.other_fields.iter().filter(|(name, value)| *name != "text" && !value.is_null()) {
            let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
            let name = if is_plain { name.clone() } else { Value::from(name.as_str()).to_string() };
            // JSON is YAML too.
            _ = writeln!(file, "{}", terminal_safe_json(format!("{name}: {value}")));
        }
        format!("{file}---\n\n{}\n", self.markdown)
    }
}

/// A feed with the Markdown of all items, each after a comment with its URL if it has one.
pub struct MarkdownText {
    output: FeedOutput,
    has_text: bool,
}

impl MarkdownText {
    pub fn open(output: FeedOutput) -> Result<Self> {
        Ok(Self { has_text: output.len()? > 0, output })
    }
}

impl Sink for MarkdownText {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let mut text = String::new();
        for item in items {
            let page = MarkdownPage::of(item)?;
            if std::mem::replace(&mut self.has_text, true) {
                text.push('\n');
            }
            if let Some(url) = page.url() {
                _ = writeln!(text, "<!-- {} -->\n", url.as_str().replace('>', "%3E"));
            }
            text.extend([&page.markdown, "\n"]);
        }
        Ok(self.output.append(text.as_bytes(), b"")?)
    }

    fn close(self: Box<Self>, _: Quality) -> Result<Delivery> {
        self.output.sync()?;
        Ok(Delivery::Delivered)
    }
}
