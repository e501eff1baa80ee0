//! The shell's commands, each answered as a spider's own call would be.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::Value;
use wasmcrawl::text::did_you_mean;
use wasmcrawl::{ContentScope, Document, Log, Price, Response, Settings};

pub const COMMANDS: [(&str, &str, &str); 17] = [
    ("css", "QUERY", "what a CSS query selects; ::text and ::attr(name) work"),
    ("xpath", "QUERY", "what an XPath query selects"),
    ("text", "QUERY", "the visible text of what a CSS query selects"),
    ("markdown", "QUERY", "what a CSS query selects, as Markdown"),
    ("article", "", "the page's main content and facts"),
    ("table", "QUERY", "the rows of the tables that a CSS query selects"),
    ("price", "QUERY", "the price or the number in each match of a CSS query"),
    ("re", "PATTERN", "the matches of a regular expression in the body"),
    ("js", "NAME", "the JavaScript literal that a script gives to NAME"),
    ("schema", "[TYPE]", "the page's schema.org objects"),
    ("opengraph", "", "the page's OpenGraph tags"),
    ("links", "[PATTERN]", "the links that a rule would follow"),
    ("sitemap", "", "the entries of a sitemap"),
    ("csv", "", "the rows of a CSV file"),
    ("headers", "", "the response's headers"),
    ("fetch", "URL", "go to another page"),
    ("help", "", "this list"),
];

pub struct ShellSession {
    document: Document,
    advised: bool,
}

fn to_json(strings: impl IntoIterator<Item = impl Into<String>>) -> Vec<Value> {
    strings.into_iter().map(|string| Value::String(string.into())).collect()
}

impl ShellSession {
    pub fn new(response: Response, settings: Settings, namespaces: BTreeMap<String, String>) -> Self {
        Self { document: Document::with_settings(&response, &settings).with_namespaces(namespaces), advised: false }
    }

    pub fn response(&self) -> &Response {
        self.document.response()
    }

    /// Returns the page's tags, classes and IDs, as CSS writes them.
    pub fn vocabulary(&mut self) -> BTreeSet<String> {
        self.document.reset_limits();
        let mut words = self.document.css_names().unwrap_or_default();
        words.retain(|word| !word.contains(char::is_control));
        words
    }

    pub fn answer(&mut self, command: &str, argument: &str) -> Result<Vec<Value>> {
        self.document.reset_limits();
        let document = &self.document;
        let answer = match command {
            "css" => to_json(document.css(argument)?),
            "xpath" => to_json(document.xpath(argument)?),
            "text" => to_json(document.visible_text(argument)?),
            "markdown" => to_json(document.markdown(argument)?),
            "article" => vec![serde_json::to_value(document.article(&ContentScope::Main)?)?],
            "table" => document.table_rows(argument)?,
            "price" => {
                document.visible_text(argument)?.iter().map(|text| serde_json::json!(Price::find(text))).collect()
            }
            "re" => to_json(document.re(argument)?),
            "js" => document.js_literal(argument)?.into_iter().collect(),
            "schema" => document.schema_org(argument)?,
            "opengraph" => to_json(document.open_graph()?.iter().map(|(name, content)| format!("{name}={content}"))),
            "links" => to_json(document.links(argument)?),
            "sitemap" => document.sitemap()?,
            "csv" => {
                let table = document.csv()?;
                table.skipped.iter().for_each(|message| Log::general().error(format_args!("{message}")));
                table.rows
            }
            "headers" => document
                .response()
                .headers
                .iter()
                .map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())).into())
                .collect(),
            "help" => COMMANDS
                .iter()
                .map(|(name, argument, meaning)| format!("{:16}{meaning}", format!("{name} {argument}")).into())
                .collect(),
            _ => bail!(
                "there is no command {command:?}, and `help` lists those that exist{}",
                did_you_mean(command, COMMANDS.map(|(name, ..)| name))
            ),
        };
        if let Some(advice) = document.take_advice().filter(|_| !std::mem::replace(&mut self.advised, true)) {
            Log::general().warn(format_args!("{advice}"));
        }
        Ok(answer)
    }
}
