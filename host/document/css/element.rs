//! Adapts the arena to the `selectors` crate.

use std::borrow::Cow;

use selectors::OpaqueElement;
use selectors::attr::{AttrSelectorOperation, AttrSelectorOperator, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::context::MatchingContext;
use selectors::matching::ElementSelectorFlags;

use super::syntax::{CssDialect, NoPseudoElement, PseudoClass, Word};
use crate::document::names::tag;
use crate::document::tree::{NO_NODE, Node, NodeId};
use crate::document::{Budget, Tree};

#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    pub tree: &'a Tree,
    /// The node that the query was asked of. As in parsel, its ancestors are out of sight.
    pub scope: NodeId,
    pub budget: &'a Budget,
}

#[derive(Clone, Copy, Debug)]
pub struct Element<'a> {
    pub search: &'a Search<'a>,
    pub id: NodeId,
}

impl<'a> Element<'a> {
    #[inline]
    fn node(&self) -> &'a Node {
        self.search.tree.node(self.id)
    }

    #[inline]
    fn attribute(&self, name: &str) -> Option<Cow<'a, str>> {
        self.search.tree.charged_attribute(self.id, name, self.search.budget).ok()?
    }

    /// Returns the first element from `id` on. When time is up there are none, which ends the match.
    #[inline]
    fn seek(&self, mut id: NodeId, step: impl Fn(&Node) -> NodeId) -> Option<Self> {
        while id != NO_NODE && self.search.budget.work(1).is_ok() {
            let node = self.search.tree.node(id);
            if node.is_element() {
                return Some(Self { id, ..*self });
            }
            id = step(node);
        }
        None
    }

    fn self_and_ancestors(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(*self), |element| element.seek(element.node().parent, |_| NO_NODE))
    }

    fn is_disabled(&self) -> Option<bool> {
        use tag::{BUTTON, FIELDSET, INPUT, OPTGROUP, OPTION, SELECT, TEXTAREA};
        let group = match self.node().name {
            BUTTON | INPUT | SELECT | TEXTAREA | FIELDSET => FIELDSET,
            OPTION | OPTGROUP => OPTGROUP,
            _ => return None,
        };
        let mut deciders =
            self.self_and_ancestors().filter(|element| element.id == self.id || element.node().name == group);
        Some(deciders.any(|element| element.attribute("disabled").is_some()))
    }

    fn contains(&self, needle: &str) -> bool {
        let Search { tree, budget, .. } = self.search;
        tree.text_within(self.id, budget).is_ok_and(|text| text.contains(needle))
    }
}

impl selectors::Element for Element<'_> {
    type Impl = CssDialect;

    fn opaque(&self) -> OpaqueElement {
        OpaqueElement::new(self.node())
    }

    #[inline]
    fn parent_element(&self) -> Option<Self> {
        if self.id == self.search.scope { None } else { self.seek(self.node().parent, |_| NO_NODE) }
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.seek(self.node().previous, |node| node.previous)
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.seek(self.node().next, |node| node.next)
    }

    fn first_element_child(&self) -> Option<Self> {
        self.seek(self.search.tree.children(self.id).next()?, |node| node.next)
    }

    /// Returns true for SVG too, since the tree keeps every name in lower case.
    fn is_html_element_in_html_document(&self) -> bool {
        !self.search.tree.xml
    }

    #[inline]
    fn has_local_name(&self, name: &Word) -> bool {
        match name.known {
            Some(known) => self.node().name == known,
            None => self.search.tree.names.text(self.node().name) == &*name.text,
        }
    }

    fn has_namespace(&self, namespace: &Word) -> bool {
        namespace.text.is_empty()
    }

    fn is_same_type(&self, other: &Self) -> bool {
        self.node().name == other.node().name
    }

    fn attr_matches(
        &self,
        _: &NamespaceConstraint<&Word>,
        name: &Word,
        operation: &AttrSelectorOperation<&Word>,
    ) -> bool {
        self.attribute(&name.text).is_some_and(|value| match operation {
            // The crate's own search takes the value's length times the word's.
            AttrSelectorOperation::WithValue {
                operator: AttrSelectorOperator::Substring,
                case_sensitivity: CaseSensitivity::AsciiCaseInsensitive,
                value: word,
            } if (1..=value.len()).contains(&word.text.len()) => {
                value.to_ascii_lowercase().contains(&word.text.to_ascii_lowercase())
            }
            _ => operation.eval_str(&value),
        })
    }

    fn has_id(&self, id: &Word, _: CaseSensitivity) -> bool {
        self.attribute("id").is_some_and(|value| *value == *id.text)
    }

    #[inline]
    fn has_class(&self, name: &Word, _: CaseSensitivity) -> bool {
        self.attribute("class").is_some_and(|value| value.split_ascii_whitespace().any(|class| class == &*name.text))
    }

    fn match_non_ts_pseudo_class(&self, class: &PseudoClass, _: &mut MatchingContext<CssDialect>) -> bool {
        match class {
            PseudoClass::Checked => match self.node().name {
                tag::INPUT => self.attribute("checked").is_some(),
                tag::OPTION => self.attribute("selected").is_some(),
                _ => false,
            },
            PseudoClass::Disabled => self.is_disabled() == Some(true),
            PseudoClass::Enabled => self.is_disabled() == Some(false),
            PseudoClass::Link => self.is_link(),
            PseudoClass::Contains(needle) => self.contains(needle),
            PseudoClass::Lang(wanted) => {
                self.search.tree.is_in_language(self.id, wanted, self.search.budget) == Ok(true)
            }
            PseudoClass::Never => false,
        }
    }

    fn is_link(&self) -> bool {
        matches!(self.node().name, tag::A | tag::AREA | tag::LINK) && self.attribute("href").is_some()
    }

    fn is_empty(&self) -> bool {
        let Search { tree, budget, .. } = self.search;
        let mut children = tree.children(self.id).take_while(|_| budget.work(1).is_ok()).map(|child| tree.node(child));
        !children.any(|child| child.is_element() || child.is_text())
    }

    fn is_root(&self) -> bool {
        self.node().parent == 0
    }

    // The rest concerns shadow trees and restyling, which a crawler has neither of.

    fn match_pseudo_element(&self, element: &NoPseudoElement, _: &mut MatchingContext<CssDialect>) -> bool {
        match *element {}
    }

    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }

    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }

    fn is_pseudo_element(&self) -> bool {
        false
    }

    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}

    fn is_html_slot_element(&self) -> bool {
        false
    }

    fn has_custom_state(&self, _: &Word) -> bool {
        false
    }

    fn imported_part(&self, _: &Word) -> Option<Word> {
        None
    }

    fn is_part(&self, _: &Word) -> bool {
        false
    }

    fn add_element_unique_hashes(&self, _: &mut BloomFilter) -> bool {
        false
    }
}
