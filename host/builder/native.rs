//! What a spider in Rust gets from the library that a plugin gets from its SDK.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::Value;
use url::Url;

use crate::context::{Fault, Output, Spider};
use crate::document::{
    self, Article, Budget, CSV_ROW_SKIPPED, ContentScope, Error, Extractor, Found, Hit, NodeRef, Page, Rule,
};
use crate::model::{Failure, Request, Response, json};
use crate::settings::Settings;

/// A hostile page must not hold up a spider that has no sandbox either.
const TIME: Duration = Duration::from_secs(30);
const MEMORY: usize = 512 << 20;

/// A document answers queries about a response, which it parses once, on the first query.
///
/// Its queries share one limit on time and one on memory, and fail once either is reached.
pub struct Document {
    page: Page,
    extractor: Extractor,
    time: Duration,
    memory: usize,
}

/// A CSV table is what [`Document::csv`] read.
#[derive(Debug)]
#[non_exhaustive]
pub struct CsvTable {
    /// Each row is an object with the columns' names for keys.
    pub rows: Vec<Value>,
    /// Each of these messages names a line that was left out, and says why.
    pub skipped: Vec<String>,
}

fn fault(error: impl Into<Error>) -> Fault {
    Fault::new(error.into().to_string())
}

impl Document {
    /// Makes a document whose queries may take 30 seconds and 512 MiB in all.
    pub fn of(response: &Response) -> Self {
        Self::new(Page::new(response.clone(), MEMORY), TIME, MEMORY)
    }

    /// Makes a document with the tree of `HTML_TREE`, and with a plugin's limits: `PLUGIN_TIMEOUT`,
    /// `PLUGIN_MEMORY_LIMIT` and `DOWNLOAD_MAXSIZE`.
    pub fn with_settings(response: &Response, settings: &Settings) -> Self {
        let page = Page::new(response.clone(), settings.download_maxsize.0).with_html_tree(settings.html_tree);
        Self::new(page, settings.plugin_timeout.seconds(), settings.plugin_memory_limit.0)
    }

    fn new(page: Page, time: Duration, memory: usize) -> Self {
        Self { page, extractor: Extractor::new(Budget::new(Instant::now() + time, memory)), time, memory }
    }

    /// Binds prefixes to namespace URIs for every XPath query.
    #[must_use]
    pub fn with_namespaces(mut self, namespaces: BTreeMap<String, String>) -> Self {
        self.extractor.set_namespaces(namespaces);
        self
    }

    /// Gives the queries that follow the whole of the time and memory limits again.
    pub fn reset_limits(&mut self) {
        self.extractor.budget = Budget::new(Instant::now() + self.time, self.memory);
    }

    /// Returns the response that the document was made of.
    pub fn response(&self) -> &Response {
        &self.page.response
    }

    /// Decodes a response's body to text in the encoding that a browser would choose. It unpacks no compressed file.
    pub fn decode_body(response: &Response) -> Cow<'_, str> {
        document::decode_body(response)
    }

    /// Returns the characters of each text or attribute that a CSS query selects, and the markup of each element.
    pub fn css(&self, query: &str) -> Result<Vec<String>, Fault> {
        let root = self.root()?;
        self.values(root, self.extractor.css(root, query).map_err(fault)?)
    }

    /// Returns what an XPath query selects, as [`Self::css`] does, or the one value that it computes.
    pub fn xpath(&self, query: &str) -> Result<Vec<String>, Fault> {
        let root = self.root()?;
        match self.extractor.xpath(root, query, None).map_err(fault)? {
            Found::Hits(hits) => self.values(root, hits),
            Found::Value(_, text) => Ok(vec![text]),
        }
    }

    /// Returns the visible text of each node that a CSS query selects.
    pub fn visible_text(&self, query: &str) -> Result<Vec<String>, Fault> {
        let root = self.root()?;
        let hits = self.extractor.css(root, query).map_err(fault)?;
        self.within_budget(hits.into_iter().map(|hit| self.extractor.visible_text(root.at(hit))), String::len)
    }

    /// Returns a part of the page as Markdown and as text, with the page's title, author and other facts.
    pub fn article(&self, scope: &ContentScope) -> Result<Article, Fault> {
        self.extractor.article(&self.page, scope).map_err(fault)
    }

    /// Returns each node that a CSS query selects as Markdown, with absolute links.
    pub fn markdown(&self, query: &str) -> Result<Vec<String>, Fault> {
        let root = self.root()?;
        let hits = self.extractor.css(root, query).map_err(fault)?;
        let markdown = |hit| self.extractor.markdown(&[root.at(hit).into()], Some(&self.page), None);
        self.within_budget(hits.into_iter().map(markdown), String::len)
    }

    /// Returns the rows of each table that a CSS query selects, as objects with the table's headings for keys.
    pub fn table_rows(&self, query: &str) -> Result<Vec<Value>, Fault> {
        let (root, mut rows) = (self.root()?, Vec::new());
        for hit in self.extractor.css(root, query).map_err(fault)? {
            rows.extend(self.extractor.table_rows(root.at(hit)).map_err(fault)?);
        }
        Ok(rows)
    }

    /// Returns the matches of a regular expression in the body, as parsel's `re` does.
    pub fn re(&self, pattern: &str) -> Result<Vec<String>, Fault> {
        let (regex, mut found) = (self.extractor.regex(pattern).map_err(fault)?, Vec::new());
        regex.extract(&self.page.text().map_err(fault)?, &mut found).map_err(fault)?;
        Ok(found)
    }

    /// Returns the JavaScript literal that follows `marker` in one of the page's scripts.
    pub fn js_literal(&self, marker: &str) -> Result<Option<Value>, Fault> {
        let found = self.extractor.js_literal_in_page(&self.page, marker).map_err(fault)?;
        found.map(|text| json::value_of(&text)).transpose().map_err(|error| Fault::new(error.to_string()))
    }

    /// Returns the page's schema.org objects of a type, or of any type if `kind` is empty.
    pub fn schema_org(&self, kind: &str) -> Result<Vec<Value>, Fault> {
        self.extractor.schema_org(&self.page, kind).map_err(fault)
    }

    /// Returns the name and the content of each of the page's OpenGraph tags.
    pub fn open_graph(&self) -> Result<Vec<(String, String)>, Fault> {
        self.extractor.open_graph(&self.page).map_err(fault)
    }

    /// Returns the links that a rule would follow if it allowed this regular expression. An empty one allows all.
    pub fn links(&self, allow: &str) -> Result<Vec<Url>, Fault> {
        let rule = Rule { allow: vec![allow.into()], ..Rule::default() };
        Ok(self.extractor.links(&self.page, &rule).map_err(fault)?.into_iter().map(|(_, url)| url).collect())
    }

    /// Returns a sitemap's entries, each an object with `url`, `lastmod` and `is_sitemap`.
    pub fn sitemap(&self) -> Result<Vec<Value>, Fault> {
        let entries = self.extractor.sitemap(&self.page).map_err(fault)?;
        entries.iter().map(|entry| serde_json::to_value(entry).map_err(|error| Fault::new(error.to_string()))).collect()
    }

    /// Reads the body as a CSV file, whose separator and header it finds by itself.
    pub fn csv(&self) -> Result<CsvTable, Fault> {
        let mut reader = self.extractor.csv(&self.page, &Default::default()).map_err(fault)?;
        let size = |row: &Value| {
            row.as_object()
                .into_iter()
                .flatten()
                .map(|(name, cell)| name.len() + cell.as_str().map_or(0, str::len))
                .sum()
        };
        let rows = std::iter::from_fn(|| self.extractor.csv_row(&mut reader).transpose());
        let rows = self.within_budget(rows.map(|row| json::value_of(&row?).map_err(Error::invalid)), size)?;
        Ok(CsvTable {
            rows,
            skipped: reader.skipped.iter().map(|line| format!("line {line} {CSV_ROW_SKIPPED}")).collect(),
        })
    }

    /// Returns the page's tags, classes and IDs, as CSS writes them.
    pub fn css_names(&self) -> Result<BTreeSet<String>, Fault> {
        Ok(self.root()?.css_names().collect())
    }

    /// Resolves a link against the page's URL and `<base>`.
    pub fn urljoin(&self, link: &str) -> Result<Url, Fault> {
        self.extractor.urljoin(&self.page, link).map_err(fault)
    }

    /// Takes the advice, if there is any, on why the last such query found nothing, as when it left out a `tbody`.
    pub fn take_advice(&self) -> Option<String> {
        self.extractor.take_advice().map(|advice| format!("`{}` {}", advice.query, advice.text))
    }

    fn root(&self) -> Result<NodeRef<'_>, Fault> {
        self.extractor.root(&self.page).map_err(fault)
    }

    fn values(&self, root: NodeRef<'_>, hits: Vec<Hit>) -> Result<Vec<String>, Fault> {
        self.within_budget(
            hits.into_iter().map(|hit| self.extractor.value(root.at(hit)).map(Cow::into_owned)),
            String::len,
        )
    }

    /// Collects results for as long as they fit in memory together. Those of nested elements repeat the page's text.
    fn within_budget<T, E: Into<Error>>(
        &self,
        results: impl Iterator<Item = Result<T, E>>,
        size: impl Fn(&T) -> usize,
    ) -> Result<Vec<T>, Fault> {
        let mut total = 0;
        let counted = |result: Result<T, E>| {
            let value = result.map_err(fault)?;
            total += size(&value);
            self.extractor.budget.fits(total).map(|()| value).map_err(fault)
        };
        results.map(counted).collect()
    }
}

/// Returns a spider that starts from the URLs instead of its own start requests, if there are any URLs.
pub fn starting_from(urls: Vec<Url>, spider: Box<dyn Spider>) -> Box<dyn Spider> {
    if urls.is_empty() {
        spider
    } else {
        Box::new(StartingFrom { requests: urls.into_iter().map(Request::from).collect(), spider })
    }
}

struct StartingFrom {
    requests: Vec<Request>,
    spider: Box<dyn Spider>,
}

#[async_trait]
impl Spider for StartingFrom {
    async fn start(&self, skip: u64, limit: u32) -> Result<(u32, Output), Fault> {
        let mut output = Output::default();
        self.requests
            .iter()
            .skip(skip as usize)
            .take(limit as usize)
            .for_each(|request| output.request(request.clone()));
        Ok((output.requests.len() as u32, output))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        self.spider.callback(response).await
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        self.spider.errback(request, failure).await
    }

    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        self.spider.should_follow(url).await
    }
}
