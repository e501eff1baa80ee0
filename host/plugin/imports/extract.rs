//! This module implements the `extract` interface: patterns, and the data that pages carry in formats of their own.

use serde_json::Value;
use wasmtime::Result;

use super::answer;
use super::wit::document::Node;
use super::wit::extract::Host;
use crate::document::{CSV_ROW_SKIPPED, Error, Extractor};
use crate::plugin::call::CallState;
use crate::secrets::Redacted;

/// Rows go to the plugin about this many bytes at a time.
const CSV_BATCH_BYTES: usize = 256 << 10;

impl Host for CallState {
    fn re(&mut self, nodes: Vec<Node>, pattern: String) -> Result<Result<Vec<String>, String>> {
        let regex = match self.extractor.regex(&pattern) {
            Ok(regex) => regex,
            Err(error) => return answer(Err(error)),
        };
        let mut found = Vec::new();
        for node in nodes {
            let text = if node == 0 {
                self.extractor.page_text(self.page()?)?
            } else {
                self.extractor.value(self.locate(node)?)?
            };
            regex.extract(&text, &mut found)?;
        }
        Ok(Ok(found))
    }

    fn js_literal(&mut self, nodes: Vec<Node>, marker: String) -> Result<Result<Option<String>, String>> {
        for node in nodes {
            let found = if node == 0 {
                self.extractor.js_literal_in_page(self.page()?, &marker)
            } else {
                self.extractor.js_literal(self.locate(node)?, &marker)
            };
            if found != Ok(None) {
                return answer(found);
            }
        }
        Ok(Ok(None))
    }

    fn schema_org(&mut self, kind: String, nested: bool) -> Result<String> {
        let find = if nested { Extractor::nested_schema_org } else { Extractor::schema_org };
        Ok(Value::from(find(&self.extractor, self.page()?, &kind)?).to_string())
    }

    fn open_graph(&mut self) -> Result<Vec<(String, String)>> {
        Ok(self.extractor.open_graph(self.page()?)?)
    }

    fn links(&mut self, rule: String) -> Result<Result<Vec<String>, String>> {
        let page = self.page()?;
        let links = self.parse_json(&rule).and_then(|rule| self.extractor.links(page, &rule));
        let mut seen = foldhash::HashSet::default();
        answer(links.map(|links| {
            links.into_iter().map(|(_, url)| String::from(url)).filter(|url| seen.insert(url.clone())).collect()
        }))
    }

    fn sitemap(&mut self) -> Result<Result<String, String>> {
        answer(
            self.extractor
                .sitemap(self.page()?)
                .and_then(|entries| serde_json::to_string(&entries).map_err(Error::invalid)),
        )
    }

    fn csv_open(&mut self, layout: String) -> Result<Result<u32, String>> {
        let page = self.page()?;
        let rows = self.parse_json(&layout).and_then(|layout| self.extractor.csv(page, &layout));
        answer(rows.map(|rows| self.csv_readers.push(rows)).map(|()| self.csv_readers.len() as u32 - 1))
    }

    fn csv_rows(&mut self, reader: u32) -> Result<Result<Vec<String>, String>> {
        let url = Redacted(self.page()?.response.url()).to_string();
        let Some(rows) = self.csv_readers.get_mut(reader as usize) else {
            return Ok(Err("this CSV reader is not from this call".into()));
        };
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < CSV_BATCH_BYTES {
            match self.extractor.csv_row(rows) {
                Ok(Some(row)) => batch.push(row),
                Ok(None) => break,
                Err(error) => return answer(Err(error)),
            }
            bytes += batch[batch.len() - 1].len();
        }
        for line in rows.skipped.drain(..) {
            self.log.write(log::Level::Error, format!("line {line} of {url} {CSV_ROW_SKIPPED}"))?;
        }
        Ok(Ok(batch))
    }
}
