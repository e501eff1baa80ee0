//! Builds and writes out the tree that parsel gets from lxml, which Scrapy's spiders were written against.
//!
//! The rules are those observed of lxml 6.2 with libxml2 2.14, whose tokenizer is the HTML standard's and whose
//! tree construction is its own. Queries ask [`Tree::is_lxml`] where parsel answers otherwise than a browser.

mod builder;
pub(super) mod element;
mod rules;
mod serialize;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use self::element::{HitKind, LxmlElement};
pub use self::rules::boolean_attribute;
pub use self::serialize::{MarkupMethod, markup};
use super::{Budget, Error, Spent, Tree, xml};
use crate::model::HtmlTree;

/// This is what parsel parses in place of a text that has no element.
const EMPTY_DOCUMENT: &str = "<html/>";

/// Parses HTML. The tree's memory is taken from the budget.
pub fn parse_html(text: &str, budget: &Budget) -> Result<Tree, Spent> {
    with_root(text, |text| builder::LxmlBuilder::new(Tree::start(text, budget)?).run(budget))
}

/// Parses XML, which differs from the usual tree only in how it is queried and written out.
pub fn parse_xml(text: &str, budget: &Budget) -> Result<Tree, Error> {
    with_root(text, |text| xml::parse_for(text, HtmlTree::Lxml, budget))
}

/// Parses what parsel would give to lxml, so that the tree always has a root element.
fn with_root<E>(text: &str, parse: impl Fn(&str) -> Result<Tree, E>) -> Result<Tree, E> {
    let text = trimmed_without_nul(text);
    let mut tree = parse(text.strip_prefix('\u{FEFF}').unwrap_or(&text))?;
    if !tree.children(0).any(|id| tree.node(id).is_element()) {
        tree = parse(EMPTY_DOCUMENT)?;
    }
    let root = tree.children(0).find(|&id| tree.node(id).is_element()).unwrap_or_default();
    Ok(Tree { html_tree: HtmlTree::Lxml, top: root, ..tree })
}

fn trimmed_without_nul(text: &str) -> Cow<'_, str> {
    // Python counts the four separator controls as white space too.
    let text = text.trim_matches(|c: char| c.is_whitespace() || ('\x1C'..='\x1F').contains(&c));
    if memchr::memchr(0, text.as_bytes()).is_some() { text.replace('\0', "").into() } else { text.into() }
}
