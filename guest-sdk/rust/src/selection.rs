//! This module holds the results of queries. The document stays in the host, and a selection is a list of numbers.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::imports::{document, extract};
use crate::messages::{XPathBindings, to_json};
use crate::{Error, Response, Result, Value, data};

/// A selection holds elements, texts or attributes of a page, in document order. It cannot outlive its callback.
#[derive(Clone, Debug, Default)]
pub struct Selection<'page> {
    pub(crate) ids: Vec<u64>,
    page: PhantomData<&'page Response>,
}

/// A node is one element, text or attribute.
#[derive(Clone, Copy, Debug)]
pub struct Node<'page> {
    pub(crate) id: u64,
    page: PhantomData<&'page Response>,
}

/// Parses HTML that is not the page itself, such as a string from a JSON reply.
pub fn parse_html(html: &str) -> Node<'_> {
    Node::new(document::parse_html(html))
}

/// Parses XML that is not the page itself, or that is sent as something else.
pub fn parse_xml(xml: &str) -> Node<'_> {
    Node::new(document::parse_xml(xml))
}

impl<'page> Selection<'page> {
    #[track_caller]
    pub(crate) fn xpath_in(scope: &[u64], query: &str, variables: Option<Value>) -> Result<Self> {
        let bindings = variables.map(|variables| to_json(&XPathBindings { variables })).unwrap_or_default();
        Ok(Self { ids: Error::from_host(document::xpath(scope, query, &bindings))?, page: PhantomData })
    }

    #[track_caller]
    pub(crate) fn css_in(scope: &[u64], query: &str) -> Result<Self> {
        Ok(Self { ids: Error::from_host(document::css(scope, query))?, page: PhantomData })
    }

    /// Selects within each of these, itself included.
    #[track_caller]
    pub fn css(&self, query: &str) -> Result<Self> {
        Self::css_in(&self.ids, query)
    }

    /// Selects from each of these. Start a path with `.` to stay within them.
    #[track_caller]
    pub fn xpath(&self, query: &str) -> Result<Self> {
        Self::xpath_in(&self.ids, query, None)
    }

    #[track_caller]
    pub fn xpath_with(&self, query: &str, variables: Value) -> Result<Self> {
        Self::xpath_in(&self.ids, query, Some(variables))
    }

    /// Returns the matches of a regular expression in each one's string: each match's groups if it has any.
    #[track_caller]
    pub fn re(&self, pattern: &str) -> Result<Vec<String>> {
        Error::from_host(extract::re(&self.ids, pattern))
    }

    #[track_caller]
    pub fn re_first(&self, pattern: &str) -> Result<Option<String>> {
        Ok(self.re(pattern)?.into_iter().next())
    }

    /// Returns the JavaScript literal that follows `marker` in these scripts, texts or attributes. An empty
    /// marker takes the first object or array.
    #[track_caller]
    pub fn js<T: DeserializeOwned>(&self, marker: &str) -> Result<T> {
        data::js_literal(&self.ids, marker)
    }

    /// Returns the text that a reader would see in the first, tidied: a line for each block.
    pub fn text(&self) -> Option<String> {
        self.first().map(Node::text)
    }

    /// Returns the visible text of each.
    pub fn texts(&self) -> Vec<String> {
        document::texts(&self.ids)
    }

    /// Returns the first as a string: the characters of a text or an attribute, or the markup of an element.
    pub fn get(&self) -> Option<String> {
        self.first().map(Node::get)
    }

    /// Returns each as a string, in one call to the host.
    pub fn getall(&self) -> Vec<String> {
        if self.is_empty() { Vec::new() } else { document::values(&self.ids) }
    }

    /// Returns an attribute of the first.
    pub fn attr(&self, name: &str) -> Option<String> {
        self.first()?.attr(name)
    }

    pub fn first(&self) -> Option<Node<'page>> {
        self.iter().next()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Node<'page>> {
        self.ids.iter().copied().map(Node::new)
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }
}

impl<'page> IntoIterator for Selection<'page> {
    type Item = Node<'page>;
    type IntoIter = std::iter::Map<std::vec::IntoIter<u64>, fn(u64) -> Node<'page>>;

    fn into_iter(self) -> Self::IntoIter {
        self.ids.into_iter().map(Node::new)
    }
}

impl<'page> IntoIterator for &Selection<'page> {
    type Item = Node<'page>;
    type IntoIter = <Selection<'page> as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.clone().into_iter()
    }
}

impl<'page> Node<'page> {
    fn new(id: u64) -> Self {
        Self { id, page: PhantomData }
    }

    /// Selects within this element, itself included.
    #[track_caller]
    pub fn css(self, query: &str) -> Result<Selection<'page>> {
        Selection::css_in(&[self.id], query)
    }

    /// Selects from this node. Start a path with `.` to stay within it.
    #[track_caller]
    pub fn xpath(self, query: &str) -> Result<Selection<'page>> {
        Selection::xpath_in(&[self.id], query, None)
    }

    #[track_caller]
    pub fn xpath_with(self, query: &str, variables: Value) -> Result<Selection<'page>> {
        Selection::xpath_in(&[self.id], query, Some(variables))
    }

    #[track_caller]
    pub fn re(self, pattern: &str) -> Result<Vec<String>> {
        Error::from_host(extract::re(&[self.id], pattern))
    }

    /// Returns the text that a reader would see, tidied: a line for each block.
    pub fn text(self) -> String {
        document::texts(&[self.id]).pop().unwrap_or_default()
    }

    /// Returns the name of an element or an attribute.
    pub fn name(self) -> String {
        document::name(self.id)
    }

    pub fn attrs(self) -> Vec<(String, String)> {
        document::attributes(self.id)
    }

    /// Returns the characters of a text or an attribute, or the markup of an element.
    pub fn get(self) -> String {
        document::values(&[self.id]).pop().unwrap_or_default()
    }

    pub fn attr(self, name: &str) -> Option<String> {
        document::attribute(self.id, name)
    }
}
