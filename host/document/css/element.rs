//! Adapts the arena to the `selectors` crate.

use std::borrow::Cow;

use selectors::attr::{AttrSelectorOperation, AttrSelectorOperator, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::context::MatchingContext;
use selectors::matching::ElementSelectorFlags;
use selectors::{Element as _, OpaqueElement};

use super::syntax::{CssDialect, NoPseudoElement, PseudoClass, Word};
use crate::document::names::tag;
use crate::document::tree::{NO_NODE, Node, NodeId};
use crate::document::{Bindings, Budget, Hit, Tree};

#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    pub tree: &'a Tree,
    /// The node that the query was asked of. As in parsel, a selector cannot start at one of its ancestors.
    pub scope: NodeId,
    pub bindings: &'a Bindings,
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
            // In cssselect a fieldset is disabled only by its own attribute.
            FIELDSET if self.search.tree.is_lxml() => return Some(self.attribute("disabled").is_some()),
            BUTTON | INPUT | SELECT | TEXTAREA | FIELDSET => FIELDSET,
            OPTION | OPTGROUP => OPTGROUP,
            _ => return None,
        };
        let is_disabled_by = |(child, parent): (Self, Self)| {
            parent.node().name == group && parent.attribute("disabled").is_some() && !child.is_first_legend()
        };
        let mut generations = self.self_and_ancestors().zip(self.self_and_ancestors().skip(1));
        Some(self.attribute("disabled").is_some() || generations.any(is_disabled_by))
    }

    /// Returns whether the element is the `legend` that a disabled `fieldset` leaves enabled.
    fn is_first_legend(&self) -> bool {
        let mut earlier = std::iter::successors(self.prev_sibling_element(), Self::prev_sibling_element);
        self.node().name == tag::LEGEND && !earlier.any(|element| element.node().name == tag::LEGEND)
    }

    fn is_checked(&self) -> bool {
        let can_be_checked = || {
            !self.search.tree.is_lxml()
                || self.attribute("type").is_some_and(|kind| kind == "checkbox" || kind == "radio")
        };
        match self.node().name {
            tag::INPUT => self.attribute("checked").is_some() && can_be_checked(),
            tag::OPTION => self.attribute("selected").is_some(),
            _ => false,
        }
    }

    /// Returns whether the element has a name by cssselect's rules, where one without a prefix has no namespace.
    fn has_lxml_name(&self, name: &Word) -> bool {
        let Search { tree, budget, .. } = self.search;
        if name.has_prefix {
            self.has_prefixed_name(Hit::node(self.id), &name.text)
        } else if tree.xml {
            tree.name(self.id) == &*name.text
                && (name.text.contains(':') || tree.is_unqualified(Hit::node(self.id), budget))
        } else {
            let is_spelled_so = || tree.name(self.id).eq_ignore_ascii_case(&name.text);
            name.known.map_or_else(is_spelled_so, |known| self.node().name == known)
        }
    }

    /// Returns whether the element or one of its attributes has a `prefix|name`. Either part may be `*`.
    fn has_prefixed_name(&self, hit: Hit, name: &str) -> bool {
        let Search { tree, bindings, budget, .. } = self.search;
        let (prefix, wanted) = name.split_once('|').unwrap_or_default();
        if hit.attribute.is_none() && tree.charge(hit.node, budget).is_err() {
            return false;
        }
        let (namespace, local) = tree.expanded_name(hit, budget);
        (wanted == "*" || local == wanted)
            && (prefix == "*" || namespace.is_some_and(|namespace| bindings.namespace(prefix) == Some(&namespace)))
    }

    fn prefixed_attribute(&self, name: &str) -> Option<Cow<'a, str>> {
        let Search { tree, budget, .. } = self.search;
        tree.charge(self.id, budget).ok()?;
        let found = tree.attribute_hits(self.id).find(|&hit| self.has_prefixed_name(hit, name))?;
        found.attribute.map(|index| tree.attribute_value(index))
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
        // In lxml's tree `:not(a b)` sees every ancestor, and the selector itself says where it must start.
        let is_out_of_sight = self.id == self.search.scope && !self.search.tree.is_lxml();
        if is_out_of_sight { None } else { self.seek(self.node().parent, |_| NO_NODE) }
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

    /// Returns true for SVG too, since the tree keeps every name in lower case. Returns false for lxml's tree, where
    /// the case of a value such as `[type=text]` counts.
    fn is_html_element_in_html_document(&self) -> bool {
        !self.search.tree.xml && !self.search.tree.is_lxml()
    }

    #[inline]
    fn has_local_name(&self, name: &Word) -> bool {
        match name.known {
            _ if self.search.tree.is_lxml() => self.has_lxml_name(name),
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
        let is_prefixed = name.has_prefix && self.search.tree.is_lxml();
        let value = if is_prefixed { self.prefixed_attribute(&name.text) } else { self.attribute(&name.text) };
        value.is_some_and(|value| match operation {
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
            PseudoClass::Checked => self.is_checked(),
            PseudoClass::Disabled => self.is_disabled() == Some(true),
            PseudoClass::Enabled => self.is_disabled() == Some(false),
            PseudoClass::Link => self.is_link(),
            PseudoClass::Contains(needle) => self.contains(needle),
            PseudoClass::Lang(wanted) => {
                self.search.tree.is_in_language(self.id, wanted, self.search.budget) == Ok(true)
            }
            PseudoClass::InScope => self.search.tree.subtree(self.search.scope).contains(&self.id),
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
