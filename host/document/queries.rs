//! This module runs queries of every kind, and compiles each only once.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use foldhash::HashMap;

use super::css::Css;
use super::names::tag;
use super::pattern::Pattern;
use super::xpath::{Bindings, XPath};
use super::{Budget, Error, Hit, Spent, Tree, steps_for};
use crate::model::HtmlTree;

/// Past about this much memory, the compiled queries of one kind are forgotten.
const KEPT_BYTES: usize = 16 << 20;
/// A byte of a query costs about this much memory once it is compiled.
const BYTES_A_BYTE: usize = 64;

pub const TBODY_ADVICE: &str = "found nothing. As in a browser, a table's rows are inside a tbody even if the page has none: \
    write `table tr` or `//table//tr`";

/// A query finds either places in a tree or one value.
#[derive(Debug, PartialEq)]
pub enum Found {
    Hits(Vec<Hit>),
    /// XPath's strings, numbers and booleans are spelled as parsel spells them.
    Value(ValueKind, String),
}

/// The type of a value that XPath computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    String,
    Number,
    Boolean,
}

struct Compiled<T>(RefCell<(HashMap<String, Arc<T>>, usize)>);

impl<T> Default for Compiled<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> Compiled<T> {
    fn get(
        &self,
        query: &str,
        budget: &Budget,
        compile: impl FnOnce(&str) -> Result<T, Error>,
        extra: impl FnOnce(&T) -> usize,
    ) -> Result<Arc<T>, Error> {
        budget.work(1 + steps_for(query.len()))?;
        let (all, bytes) = &mut *self.0.borrow_mut();
        if let Some(compiled) = all.get(query) {
            return Ok(compiled.clone());
        }
        budget.work(query.len())?;
        let compiled = Arc::new(compile(query)?);
        if *bytes > KEPT_BYTES {
            (*all, *bytes) = Default::default();
        }
        *bytes += (query.len() + 4) * BYTES_A_BYTE + extra(&compiled);
        all.insert(query.to_owned(), compiled.clone());
        Ok(compiled)
    }
}

#[derive(Default)]
pub struct Queries {
    browser_css: Compiled<Css>,
    lxml_css: Compiled<Css>,
    xpaths: Compiled<XPath>,
    patterns: Compiled<Pattern>,
    /// This is the last query that found nothing because it left out a `tbody`.
    pub missed_tbody: Cell<Option<String>>,
}

impl Queries {
    pub fn css(
        &self,
        query: &str,
        bindings: &Bindings,
        tree: &Tree,
        scope: Hit,
        budget: &Budget,
    ) -> Result<Vec<Hit>, Error> {
        let compiled = match tree.html_tree {
            HtmlTree::Browser => &self.browser_css,
            HtmlTree::Lxml => &self.lxml_css,
        };
        let css = compiled.get(query, budget, |query| Css::compile(query, tree.html_tree), |_| 0)?;
        let hits = css.select(tree, scope, bindings, budget)?;
        if hits.is_empty() {
            self.look_for_tbody(query, tree, scope, budget)?;
        }
        Ok(hits)
    }

    pub fn xpath(
        &self,
        query: &str,
        bindings: &Bindings,
        tree: &Tree,
        scope: Hit,
        budget: &Budget,
    ) -> Result<Found, Error> {
        let found =
            self.xpaths.get(query, budget, XPath::compile, |_| 0)?.evaluate(tree, scope, bindings, self, budget)?;
        if matches!(&found, Found::Hits(hits) if hits.is_empty()) {
            self.look_for_tbody(query, tree, scope, budget)?;
        }
        Ok(found)
    }

    pub fn pattern(&self, source: &str, budget: &Budget) -> Result<Arc<Pattern>, Error> {
        let compile = |source: &str| budget.work(1 << 16).map_err(Error::from).and_then(|()| Pattern::compile(source));
        // A pattern's caches grow as it is used.
        self.patterns.get(source, budget, compile, |pattern| pattern.bytes() + (128 << 10))
    }

    fn look_for_tbody(&self, query: &str, tree: &Tree, scope: Hit, budget: &Budget) -> Result<(), Spent> {
        if !tree.xml && !tree.is_lxml() && names_row_as_child(query) {
            budget.work(tree.subtree(scope.node).len())?;
            if tree.named_among(tree.subtree(scope.node), tag::TBODY).next().is_some() {
                self.missed_tbody.set(Some(query.to_owned()));
            }
        }
        Ok(())
    }
}

/// Returns whether a query has `> tr` or `/tr` after something other than a table's section.
fn names_row_as_child(query: &str) -> bool {
    query.as_bytes().windows(2).zip(0..).filter(|(pair, _)| *pair == b"tr").any(|(_, at)| {
        let parent = query[..at].trim_end().strip_suffix(['>', '/']).filter(|parent| !parent.ends_with('/'));
        let parent = parent.and_then(|parent| parent.trim_end().rsplit(['/', '>']).next());
        !query[at + 2..].starts_with(|c: char| c.is_alphanumeric() || c == '-')
            && parent
                .is_some_and(|parent| !["tbody", "thead", "tfoot", "*"].iter().any(|section| parent.contains(section)))
    })
}
