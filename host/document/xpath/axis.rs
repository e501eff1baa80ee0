//! Implements the thirteen axes, and the node tests of a step.

use std::borrow::Cow;

use super::LANGUAGE;
use super::evaluate::Evaluator;
use super::syntax::{NameTest, NodeTest};
use crate::document::names::Name;
use crate::document::tree::{NO_NODE, Node, NodeId, NodeKind};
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

    /// Calls `take` with the nodes on the axis, the nearest first, until it returns false.
    #[inline]
    fn walk(self, tree: &Tree, hit: Hit, mut take: impl FnMut(Hit) -> bool) {
        let (id, node, is_attribute) = (hit.node, tree.node(hit.node), hit.attribute.is_some());
        let ancestors = || tree.self_and_ancestors(id).skip(usize::from(!is_attribute)).map(Hit::node);
        let siblings = |step: fn(&Node) -> NodeId| {
            let after = move |id: &NodeId| Some(step(tree.node(*id))).filter(|&id| id != NO_NODE);
            std::iter::successors(after(&id), after).map(Hit::node)
        };
        _ = match self {
            Self::Itself => take(hit),
            Self::Parent => ancestors().take(1).all(take),
            Self::Ancestor => ancestors().all(take),
            Self::AncestorOrSelf => take(hit) && ancestors().all(take),
            Self::Following => {
                (if is_attribute { id + 1 } else { node.end }..tree.node_count()).map(Hit::node).all(take)
            }
            Self::Preceding => (0..id).rev().filter(|&earlier| tree.node(earlier).end <= id).map(Hit::node).all(take),
            Self::DescendantOrSelf if is_attribute => take(hit),
            _ if is_attribute => true,
            Self::Child => tree.children(id).map(Hit::node).all(take),
            Self::Descendant => (id + 1..node.end).map(Hit::node).all(take),
            Self::DescendantOrSelf => (id..node.end).map(Hit::node).all(take),
            Self::FollowingSibling => siblings(|node| node.next).all(take),
            Self::PrecedingSibling => siblings(|node| node.previous).all(take),
            Self::Attribute => tree.attribute_hits(id).filter(|&hit| declared_prefix(tree, hit).is_none()).all(take),
            Self::Namespace => {
                let mut seen = foldhash::HashSet::default();
                let all = tree.self_and_ancestors(id).flat_map(|id| tree.attribute_hits(id));
                all.filter(|&hit| declared_prefix(tree, hit).is_some_and(|prefix| seen.insert(prefix))).all(take)
            }
        };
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

/// A step's axis and test, made ready for one tree.
pub struct Matcher<'a> {
    evaluator: &'a Evaluator<'a>,
    axis: Axis,
    test: &'a NodeTest,
    takes_attributes: bool,
    /// The test's name, if it is one with no prefix.
    plain: Option<&'a str>,
    /// The interned name of the elements that have that name.
    name: Option<Name>,
    /// The test's prefix and local name, and the namespace if the prefix is bound.
    prefixed: Option<(&'a str, &'a str, Option<&'a str>)>,
    ignores_case: bool,
}

impl<'a> Matcher<'a> {
    #[inline]
    pub fn new(evaluator: &'a Evaluator<'a>, axis: Axis, test: &'a NodeTest) -> Result<Self, Error> {
        let tree = evaluator.tree;
        let (takes_attributes, ignores_case) =
            (matches!(axis, Axis::Attribute | Axis::Namespace), !tree.xml && !tree.is_lxml());
        let mut matcher =
            Self { evaluator, axis, test, takes_attributes, plain: None, name: None, prefixed: None, ignores_case };
        let NodeTest::Name(NameTest { written, colon, known }) = test else { return Ok(matcher) };
        if let Some((prefix, local)) = colon.map(|at| (&written[..at], &written[at + 1..])) {
            let bound = evaluator.bindings.namespace(prefix);
            if bound.is_none() && tree.is_lxml() {
                let problem = format_args!(
                    "no namespace is bound to the prefix `{prefix}`; bind one, or write *[name()='{written:.80}']"
                );
                return Err(Error::at(
                    LANGUAGE,
                    evaluator.source,
                    evaluator.source.find(written).unwrap_or(0),
                    problem,
                ));
            }
            matcher.prefixed = Some((prefix, local, bound));
        } else if written != "*" {
            matcher.plain = Some(written);
            if !takes_attributes {
                matcher.name = (known.or_else(|| tree.names.find(written)))
                    .or_else(|| ignores_case.then(|| tree.names.find(&written.to_ascii_lowercase())).flatten());
            }
        }
        Ok(matcher)
    }

    /// Adds the first `wanted` matches on the axis of a node to `found`. Returns the steps that it took.
    #[inline]
    pub fn collect(&self, from: Hit, wanted: usize, found: &mut Vec<Hit>) -> usize {
        let (tree, start, mut steps) = (self.evaluator.tree, found.len(), 1);
        let node = tree.node(from.node);
        let mut take = |hit| {
            steps += 1;
            if self.matches(hit) {
                found.push(hit);
            }
            found.len() - start < wanted
        };
        match (self.axis, self.plain.filter(|_| from.attribute.is_none())) {
            (Axis::Descendant, Some(_)) => {
                if let Some(name) = self.name {
                    let last = tree.named_among(from.node + 1..node.end, name).find(|&id| !take(Hit::node(id)));
                    steps += (last.unwrap_or(node.end) - from.node) as usize;
                }
            }
            (Axis::Attribute, Some(name)) if name.is_ascii() && name != "xmlns" => {
                let index = node.is_element().then(|| tree.find_attribute(node.data, name)).flatten();
                // In lxml's HTML every name is in lower case.
                let can_match = self.ignores_case || tree.xml || !name.bytes().any(|byte| byte.is_ascii_uppercase());
                found.extend(index.filter(|_| can_match).map(|index| Hit { attribute: Some(index), ..from }));
            }
            (axis, _) => axis.walk(tree, from, take),
        }
        steps
    }

    #[inline(always)]
    fn matches(&self, hit: Hit) -> bool {
        let tree = self.evaluator.tree;
        let node = tree.node(hit.node);
        match self.test {
            NodeTest::Node => !matches!(node.kind, NodeKind::Doctype | NodeKind::Dropped),
            NodeTest::Name(_) if hit.attribute.is_some() != self.takes_attributes || !node.is_element() => false,
            NodeTest::Name(_) => match self.plain {
                Some(_) if !self.takes_attributes => {
                    Some(node.name) == self.name && (!tree.is_lxml() || tree.is_unqualified(hit, self.evaluator.budget))
                }
                Some(name) => self.is_named(hit, name),
                None => self.prefixed.is_none() || self.can_afford(hit) && self.matches_prefixed(hit),
            },
            _ if hit.attribute.is_some() => false,
            NodeTest::Text => node.is_text(),
            NodeTest::Comment => node.kind == NodeKind::Comment,
            NodeTest::Instruction(target) => {
                node.kind == NodeKind::Instruction
                    && target.as_ref().is_none_or(|target| self.can_afford(hit) && name_of(tree, hit) == *target)
            }
        }
    }

    fn is_named(&self, attribute: Hit, wanted: &str) -> bool {
        let name = name_of(self.evaluator.tree, attribute);
        name == wanted || self.ignores_case && name.eq_ignore_ascii_case(wanted)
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
        (local == "*" || name.ends_with(local) && local_name(&name) == local)
            && match bound.and_then(|bound| Some((bound, tree.namespace(hit, budget)?))) {
                Some((bound, actual)) => bound == actual,
                None if tree.is_lxml() => false,
                None => name.split_once(':').is_some_and(|(written, _)| written == prefix),
            }
    }
}
