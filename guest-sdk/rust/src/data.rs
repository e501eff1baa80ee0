//! This module holds data that pages carry in formats of their own: JSON, schema.org, OpenGraph, sitemaps and CSV.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::imports::extract;
use crate::{Context, CsvLayout, Error, Response, Result, Rule, SitemapEntry};

/// Reads JSON into a type. An error names the path of the value that does not fit.
#[track_caller]
pub(crate) fn typed<T: DeserializeOwned>(json: &str, what: &str) -> Result<T> {
    Error::from_host(serde_json::from_str(json).or_else(|_| {
        let mut value = serde_json::from_str(&without_half_characters(json))
            .map_err(|error| format!("{what} is not JSON: {error}"))?;
        plain_fractions(&mut value);
        serde_path_to_error::deserialize(value)
            .map_err(|error| format!("{what} does not fit at `{}`: {}", error.path(), error.inner()))
    }))
}

/// A server that cuts a text short may cut an emoji's two escapes apart. The half becomes U+FFFD.
fn without_half_characters(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut repaired, mut rest) = (String::with_capacity(json.len()), json);
    while let Some((plain, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
        let (length, is_whole) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => (12, true),
            (Some(0xD800..0xE000), _) => (6, false),
            _ => (escape.ceil_char_boundary(2), true),
        };
        repaired.extend([plain, if is_whole { &escape[..length] } else { "\u{FFFD}" }]);
        rest = &escape[length..];
    }
    repaired + rest
}

/// Numbers keep all their digits, but serde's `untagged` and `flatten` take a fraction only in the
/// spelling that `f64` gives it.
fn plain_fractions(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => *value = number.as_f64().into(),
        Value::Array(values) => values.iter_mut().for_each(plain_fractions),
        Value::Object(fields) => fields.values_mut().for_each(plain_fractions),
        _ => {}
    }
}

#[track_caller]
pub(crate) fn js_literal<T: DeserializeOwned>(nodes: &[u64], marker: &str) -> Result<T> {
    let json = Error::from_host(extract::js_literal(nodes, marker))?
        .context(format_args!("no script gives a literal to `{marker}`"))?;
    typed(&json, marker)
}

/// This type holds a page's OpenGraph tags, by their full names such as `og:title`.
#[derive(Clone, Debug)]
pub struct OpenGraph(Vec<(String, String)>);

impl OpenGraph {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.getall(name).first().copied()
    }

    pub fn getall(&self, name: &str) -> Vec<&str> {
        self.0.iter().filter(|(found, _)| found == name).map(|(_, content)| content.as_str()).collect()
    }
}

impl CsvLayout {
    pub fn separator(self, separator: char) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// Sets the header's line, counted from 1.
    pub fn header_line(self, line: u64) -> Self {
        Self { header_line: Some(line), ..self }
    }

    /// Sets the names for a file that has no header.
    pub fn columns(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }
}

/// A row is one record of a CSV file or a table. It can be an item as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row(Map<String, Value>);

impl Row {
    pub fn get(&self, column: &str) -> Option<&str> {
        self.0.get(column)?.as_str()
    }
}

/// This iterator yields the rows of a CSV file, which come from the host a batch at a time.
#[derive(Debug)]
pub struct Rows<'page> {
    reader: u32,
    batch: std::vec::IntoIter<String>,
    page: PhantomData<&'page Response>,
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    #[track_caller]
    fn next(&mut self) -> Option<Result<Row>> {
        if self.batch.len() == 0 {
            match Error::from_host(extract::csv_rows(self.reader)) {
                Ok(batch) => self.batch = batch.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(typed(&self.batch.next()?, "a row"))
    }
}

impl Response {
    /// Returns the body as JSON: a [`Value`], or any type that derives `Deserialize`.
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        typed(&self.text(), "the body")
    }

    /// Returns the JavaScript literal that a script assigns or passes to `marker`, such as `window.STATE`.
    #[track_caller]
    pub fn js<T: DeserializeOwned>(&self, marker: &str) -> Result<T> {
        js_literal(&[0], marker)
    }

    /// Returns the page's own schema.org objects of a type, such as `Product`, or of any if it is empty.
    /// They come from JSON-LD, or from microdata if that has none.
    pub fn schema_org(&self, kind: &str) -> Vec<Value> {
        serde_json::from_str(&extract::schema_org(kind, false)).unwrap_or_default()
    }

    /// Returns what [`schema_org`](Self::schema_org) does, with the objects inside other objects too.
    pub fn schema_org_nested(&self, kind: &str) -> Vec<Value> {
        serde_json::from_str(&extract::schema_org(kind, true)).unwrap_or_default()
    }

    pub fn open_graph(&self) -> OpenGraph {
        OpenGraph(extract::open_graph())
    }

    /// Returns the distinct absolute URLs of the links that a rule takes.
    #[track_caller]
    pub fn links(&self, rule: Rule) -> Result<Vec<String>> {
        Error::from_host(extract::links(&serde_json::to_string(&rule)?))
    }

    /// Returns the entries of a sitemap, an index, a plain list or a robots.txt, gzipped or not.
    #[track_caller]
    pub fn sitemap(&self) -> Result<Vec<SitemapEntry>> {
        typed(&Error::from_host(extract::sitemap())?, "the sitemap")
    }

    /// Returns the rows of a CSV file, by the names in its header. Cells stay text.
    #[track_caller]
    pub fn csv(&self) -> Result<Rows<'_>> {
        self.csv_with(CsvLayout::default())
    }

    #[track_caller]
    pub fn csv_with(&self, layout: CsvLayout) -> Result<Rows<'_>> {
        let reader = Error::from_host(extract::csv_open(&serde_json::to_string(&layout)?))?;
        Ok(Rows { reader, batch: Default::default(), page: PhantomData })
    }
}
