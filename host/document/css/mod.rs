//! Implements CSS selectors, with parsel's `::text`, `::attr()` and `:contains()`.

mod cssselect;
mod element;
mod syntax;
#[cfg(test)]
mod tests;

use selectors::Element as _;
use selectors::context::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
};
use selectors::matching::matches_selector;
use selectors::parser::Selector;

use self::element::{Element, Search};
use self::syntax::CssDialect;
use super::tree::{NO_NODE, NodeId};
use super::{Bindings, Budget, Error, Hit, Spent, Tree};
use crate::model::HtmlTree;

/// A compiled query: selectors that were separated by commas.
#[derive(Debug)]
pub struct Css {
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Part {
    selector: Selector<CssDialect>,
    /// The name that every match has, for HTML and for XML. It spares most elements the full test.
    subject: Option<[String; 2]>,
    take: Take,
    /// The selector yields from the match and from all its descendants, as `div ::text` does.
    deep: bool,
    /// The selector may match in the siblings that follow its scope, as `* + p` does in parsel.
    reaches_siblings: bool,
}

/// The result that a selector yields for each element that it matches.
#[derive(Debug)]
enum Take {
    Element,
    Text,
    Attribute(String),
}

impl Css {
    pub fn compile(query: &str, html_tree: HtmlTree) -> Result<Self, Error> {
        syntax::parse(query, html_tree).map(|parts| Self { parts })
    }

    /// Returns the matches in `scope`, itself included, in document order.
    pub fn select(&self, tree: &Tree, scope: Hit, bindings: &Bindings, budget: &Budget) -> Result<Vec<Hit>, Spent> {
        let mut hits = Vec::new();
        if scope.attribute.is_none() {
            for part in &self.parts {
                part.select(&Search { tree, scope: tree.scope_of(scope).node, bindings, budget }, &mut hits)?;
                if !hits.is_sorted_by(|a, b| a < b) {
                    budget.work(hits.len())?;
                    hits.sort();
                    hits.dedup();
                }
            }
        }
        Ok(hits)
    }
}

impl Part {
    fn select(&self, search: &Search<'_>, hits: &mut Vec<Hit>) -> Result<(), Spent> {
        let Search { tree, scope, budget, .. } = *search;
        let subject = match self.subject.as_ref().map(|names| tree.names.find(&names[usize::from(tree.xml)])) {
            Some(None) => return Ok(()),
            found => found.flatten(),
        };
        let mut caches = SelectorCaches::default();
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut caches,
            QuirksMode::NoQuirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        context.scope_element = tree.node(scope).is_element().then(|| Element { search, id: scope }.opaque());

        let (mut range, parent) = (tree.subtree(scope), tree.node(scope).parent);
        if self.reaches_siblings && parent != NO_NODE {
            range.end = tree.node(parent).end;
        }
        budget.work(range.len())?;
        let mut taken_up_to = 0;
        let consider = |id: NodeId| {
            if id >= taken_up_to && matches_selector(&self.selector, 0, None, Element { search, id }, &mut context) {
                taken_up_to = if self.deep { tree.node(id).end } else { 0 };
                self.take(tree, id, hits, budget)?;
            }
            Ok(())
        };
        match subject {
            Some(name) => tree.named_among(range, name).try_for_each(consider)?,
            None => range.filter(|&id| tree.node(id).is_element()).try_for_each(consider)?,
        }
        // A match that ran out of time was cut short, so its answer must not be used.
        budget.work(0)
    }

    fn take(&self, tree: &Tree, id: NodeId, hits: &mut Vec<Hit>, budget: &Budget) -> Result<(), Spent> {
        let is_text = |id: &NodeId| tree.node(*id).is_text();
        match &self.take {
            Take::Element => hits.push(Hit::node(id)),
            Take::Text if self.deep => hits.extend(tree.subtree(id).filter(is_text).map(Hit::node)),
            Take::Text => hits.extend(tree.children(id).filter(is_text).map(Hit::node)),
            // In lxml's HTML every name is in lower case, and parsel looks for this one as it is written.
            Take::Attribute(name)
                if tree.is_lxml() && !tree.xml && name.bytes().any(|byte| byte.is_ascii_uppercase()) => {}
            Take::Attribute(name) => {
                let owners = if self.deep { tree.subtree(id) } else { id..id + 1 };
                for node in owners.filter(|&node| tree.node(node).is_element()) {
                    let attributes = tree.node(node).data;
                    budget.work(attributes.range().len())?;
                    hits.extend(
                        tree.find_attribute(attributes, name).map(|index| Hit { node, attribute: Some(index) }),
                    );
                }
            }
        }
        Ok(())
    }
}
