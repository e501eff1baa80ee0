//! Implements the thirteen axes, and the node tests of a step.

use std::borrow::Cow;

use super::LANGUAGE;
use super::evaluate::Evaluator;
use super::syntax::NodeTest;
use crate::document::names::Name;
use crate::document::tree::{NO_NODE, NodeId, NodeKind};
use crate::document::xml::{self, local_name};
use crate::document::{Error, Hit, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    /// The nodes on this axis are the `xmlns` attributes that are in scope.
    Namespace,
    Parent,
    Preceding,
    PrecedingSibling,
    Itself,
}

impl Axis {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "ancestor" => Self::Ancestor,
            "ancestor-or-self" => Self::AncestorOrSelf,
            "attribute" => Self::Attribute,
            "child" => Self::Child,
            "descendant" => Self::Descendant,
            "descendant-or-self" => Self::DescendantOrSelf,
            "following" => Self::Following,
            "following-sibling" => Self::FollowingSibling,
            "namespace" => Self::Namespace,
            "parent" => Self::Parent,
            "preceding" => Self::Preceding,
            "preceding-sibling" => Self::PrecedingSibling,
            "self" => Self::Itself,
            _ => return None,
        })
    }

    /// Returns the nodes on the axis, the nearest first.
    pub fn from<'a>(self, tree: &'a Tree, hit: Hit) -> Box<dyn Iterator<Item = Hit> + 'a> {
        fn nodes<'a>(ids: impl Iterator<Item = NodeId> + 'a) -> Box<dyn Iterator<Item = Hit> + 'a> {
            Box::new(ids.map(Hit::node))
        }
        let (id, node, is_attribute) = (hit.node, tree.node(hit.node), hit.attribute.is_some());
        let ancestors = move || tree.self_and_ancestors(id).skip(usize::from(!is_attribute));
        let siblings = move |step: fn(&Tree, NodeId) -> NodeId| {
            std::iter::successors(Some(id), move |&id| Some(step(tree, id)).filter(|&id| id != NO_NODE)).skip(1)
        };
        match self {
            Self::Itself => Box::new(std::iter::once(hit)),
            Self::Parent => nodes(ancestors().take(1)),
            Self::Ancestor => nodes(ancestors()),
            Self::AncestorOrSelf => Box::new(std::iter::once(hit).chain(nodes(ancestors()))),
            Self::Following => nodes(if is_attribute { id + 1 } else { node.end }..tree.node_count()),
            Self::Preceding => nodes((0..id).rev().filter(move |&earlier| tree.node(earlier).end <= id)),
            Self::DescendantOrSelf if is_attribute => Box::new(std::iter::once(hit)),
            _ if is_attribute => Box::new(std::iter::empty()),
            Self::Child => nodes(tree.children(id)),
            Self::Descendant => nodes(id + 1..node.end),
            Self::DescendantOrSelf => nodes(id..node.end),
            Self::FollowingSibling => nodes(siblings(|tree, id| tree.node(id).next)),
            Self::PrecedingSibling => nodes(siblings(|tree, id| tree.node(id).previous)),
            Self::Attribute => Box::new(tree.attribute_hits(id).filter(|&hit| declared_prefix(tree, hit).is_none())),
            Self::Namespace => {
                let mut seen = foldhash::HashSet::default();
                let all = tree.self_and_ancestors(id).flat_map(|id| tree.attribute_hits(id));
                Box::new(all.filter(move |&hit| declared_prefix(tree, hit).is_some_and(|prefix| seen.insert(prefix))))
            }
        }
    }
}

/// Returns the prefix that an `xmlns` attribute declares. It is empty for the default namespace.
fn declared_prefix(tree: &Tree, hit: Hit) -> Option<String> {
    let name = (tree.xml && hit.attribute.is_some()).then(|| tree.qualified_name(hit))?;
    xml::declared_prefix(&name).map(String::from)
}

/// Returns a node's name as XPath has it.
pub fn name_of(tree: &Tree, hit: Hit) -> Cow<'_, str> {
    declared_prefix(tree, hit).map_or_else(|| tree.qualified_name(hit), Cow::Owned)
}

/// A step's test, made ready for one tree.
pub struct Matcher<'a> {
    evaluator: &'a Evaluator<'a>,
    test: &'a NodeTest,
    takes_attributes: bool,
    /// The interned name of the elements that have exactly the test's name.
    name: Option<Name>,
    /// The test's prefix and local name, and the namespace if the prefix is bound.
    prefixed: Option<(&'a str, &'a str, Option<&'a str>)>,
    ignores_case: bool,
}

impl<'a> Matcher<'a> {
    pub fn new(evaluator: &'a Evaluator<'a>, axis: Axis, test: &'a NodeTest) -> Result<Self, Error> {
        let tree = evaluator.tree;
        let written = if let NodeTest::Name(name) = test { name.as_str() } else { "" };
        let prefixed =
            written.split_once(':').map(|(prefix, local)| (prefix, local, evaluator.bindings.namespace(prefix)));
        if let Some((prefix, _, None)) = prefixed.filter(|_| tree.is_lxml()) {
            let problem = format_args!(
                "no namespace is bound to the prefix `{prefix}`; bind one, or write *[name()='{written:.80}']"
            );
            return Err(Error::at(LANGUAGE, evaluator.source, evaluator.source.find(written).unwrap_or(0), problem));
        }
        let ignores_case = !tree.xml && !tree.is_lxml();
        Ok(Self {
            evaluator,
            test,
            takes_attributes: matches!(axis, Axis::Attribute | Axis::Namespace),
            name: tree
                .names
                .find(written)
                .or_else(|| ignores_case.then(|| tree.names.find(&written.to_ascii_lowercase())).flatten()),
            prefixed,
            ignores_case,
        })
    }

    #[inline]
    pub fn matches(&self, hit: Hit) -> bool {
        let tree = self.evaluator.tree;
        let node = tree.node(hit.node);
        match self.test {
            NodeTest::Node => !matches!(node.kind, NodeKind::Doctype | NodeKind::Dropped),
            NodeTest::Name(_) if hit.attribute.is_some() != self.takes_attributes || !node.is_element() => false,
            NodeTest::Name(name) if name == "*" => true,
            NodeTest::Name(_) if self.prefixed.is_some() => self.can_afford(hit) && self.matches_prefixed(hit),
            NodeTest::Name(_) if !self.takes_attributes => {
                Some(node.name) == self.name && (!tree.is_lxml() || tree.is_unqualified(hit, self.evaluator.budget))
            }
            NodeTest::Name(name) => {
                name_of(tree, hit) == *name || self.ignores_case && name_of(tree, hit).eq_ignore_ascii_case(name)
            }
            _ if hit.attribute.is_some() => false,
            NodeTest::Text => node.is_text(),
            NodeTest::Comment => node.kind == NodeKind::Comment,
            NodeTest::Instruction(target) => {
                node.kind == NodeKind::Instruction
                    && target.as_ref().is_none_or(|target| self.can_afford(hit) && name_of(tree, hit) == *target)
            }
        }
    }

    /// Charges for a look at a node's name. An attribute's has been charged with its axis.
    fn can_afford(&self, hit: Hit) -> bool {
        hit.attribute.is_some() || self.evaluator.tree.charge(hit.node, self.evaluator.budget).is_ok()
    }

    fn matches_prefixed(&self, hit: Hit) -> bool {
        let (Evaluator { tree, budget, .. }, Some((prefix, local, bound))) = (self.evaluator, self.prefixed) else {
            return false;
        };
        let name = name_of(tree, hit);
        (local == "*" || local_name(&name) == local)
            && match bound.and_then(|bound| Some((bound, tree.namespace(hit, budget)?))) {
                Some((bound, actual)) => bound == actual,
                None if tree.is_lxml() => false,
                None => name.split_once(':').is_some_and(|(written, _)| written == prefix),
            }
    }
}
