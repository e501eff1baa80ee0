//! The handles by which other modules hold what a query selected. Nothing here draws on a budget.

use std::borrow::Cow;

use super::{Hit, HitKind, Tree, lxml};

/// A selector is one result of a query: a node, or a string, number or boolean that XPath computed.
#[derive(Clone, Copy)]
pub enum Selector<'a> {
    Node(NodeRef<'a>),
    Value(&'a str),
}

impl<'a> From<NodeRef<'a>> for Selector<'a> {
    #[inline]
    fn from(node: NodeRef<'a>) -> Self {
        Self::Node(node)
    }
}

/// Passes over each node that is inside the last one that was taken.
pub(super) fn outermost<'a>(selection: impl Iterator<Item = Selector<'a>>) -> impl Iterator<Item = Selector<'a>> {
    let mut last: Option<NodeRef<'a>> = None;
    selection.filter(move |selector| {
        let Selector::Node(node) = *selector else { return true };
        let is_inside = last.is_some_and(|last| {
            std::ptr::eq(last.tree, node.tree) && last.tree.subtree(last.hit.node).contains(&node.hit.node)
        });
        if !is_inside && node.hit.attribute.is_none() {
            last = Some(node);
        }
        !is_inside
    })
}

/// A node reference is a node or an attribute, together with its tree.
#[derive(Clone, Copy)]
pub struct NodeRef<'a> {
    pub(super) tree: &'a Tree,
    pub(super) hit: Hit,
}

impl<'a> NodeRef<'a> {
    #[inline]
    pub fn root_of(tree: &'a Tree) -> Self {
        Self { tree, hit: Hit::DOCUMENT }
    }

    /// Returns the node that a query of the same tree found at `hit`.
    #[inline]
    pub fn at(self, hit: Hit) -> Self {
        Self { hit, ..self }
    }

    /// Returns the node's place in its tree.
    pub fn hit(self) -> Hit {
        self.hit
    }

    pub fn kind(self) -> HitKind {
        lxml::element::kind(self.tree, self.hit)
    }

    /// Returns the name of an element or an attribute, with its prefix.
    pub fn name(self) -> Cow<'a, str> {
        self.tree.qualified_name(self.hit)
    }

    /// Returns the value of one of an element's attributes. Other nodes have none.
    #[inline]
    pub fn attribute(self, name: &str) -> Option<Cow<'a, str>> {
        if self.hit.attribute.is_some() || name.is_empty() { None } else { self.tree.attribute(self.hit.node, name) }
    }

    /// Returns the link that following this node leads to, as it is written.
    pub fn link(self) -> Option<Cow<'a, str>> {
        self.tree.link(self.hit)
    }

    /// Returns the referrer policy of the link that this node is or belongs to, if it has its own.
    pub fn referrer_policy(self) -> Option<Cow<'a, str>> {
        let attribute = |name| self.tree.attribute(self.hit.node, name);
        let hides = |rel: &str| rel.split_ascii_whitespace().any(|word| word.eq_ignore_ascii_case("noreferrer"));
        attribute("rel").filter(|rel| hides(rel)).map(|_| "no-referrer".into()).or_else(|| attribute("referrerpolicy"))
    }

    /// Returns the tags, classes and IDs of the whole tree as CSS writes them, with repeats.
    pub fn css_names(self) -> impl Iterator<Item = String> {
        let tree = self.tree;
        let of_node = move |id| {
            let marked = |mark, name| {
                let words = tree.attribute(id, name).unwrap_or_default();
                words.split_ascii_whitespace().map(|word| format!("{mark}{word}")).collect::<Vec<_>>()
            };
            [vec![tree.name(id).to_owned()], marked('.', "class"), marked('#', "id")].concat()
        };
        (0..tree.node_count()).flat_map(of_node).filter(|word| !word.is_empty())
    }
}
