//! A document is a flat arena whose text and attributes point into the page's own text.
//!
//! In a finished tree a node's number is its position in document order, so a subtree is a range.
//! Character references are decoded only when a string is asked for.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashSet;
use htmlize::Context;

use super::html::spelling;
use super::names::{Name, Names, tag};
use super::{Budget, Spent, lxml, steps_for, xml};
use crate::model::HtmlTree;

pub type NodeId = u32;
pub const NO_NODE: NodeId = u32::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// The type of a node, which also says what its `data` points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// An HTML element. The data of this and the next three kinds is a range of attributes.
    Html,
    Svg,
    MathMl,
    Xml,
    /// Source text that may hold character references.
    Text,
    /// Source text that means what it says, as in a script.
    RawText,
    /// Text put together from several pieces. Its data starts with an index into `Tree::joined`.
    JoinedText,
    Comment,
    Instruction,
    Doctype,
    Document,
    /// The place of a node that was dropped, which no query finds. It keeps the other nodes' numbers as they were.
    Dropped,
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub name: Name,
    pub data: Span,
    pub parent: NodeId,
    pub previous: NodeId,
    pub next: NodeId,
    pub last_child: NodeId,
    /// The id that is one past the last descendant's.
    pub end: NodeId,
}

impl Node {
    #[inline]
    pub fn detached(kind: NodeKind, name: Name, data: Span) -> Self {
        Self { kind, name, data, parent: NO_NODE, previous: NO_NODE, next: NO_NODE, last_child: NO_NODE, end: 0 }
    }

    #[inline]
    pub fn is_element(&self) -> bool {
        matches!(self.kind, NodeKind::Html | NodeKind::Svg | NodeKind::MathMl | NodeKind::Xml)
    }

    #[inline]
    pub fn is_text(&self) -> bool {
        matches!(self.kind, NodeKind::Text | NodeKind::RawText | NodeKind::JoinedText)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    /// The name is empty once the attribute has been removed.
    pub name: Span,
    pub value: Span,
}

impl Attribute {
    /// Returns whether the page gives only the attribute's name. No value that is written starts the page.
    #[inline]
    pub fn has_no_value(self) -> bool {
        self.value == Span::default()
    }
}

/// Something that a query can select. The derived order is document order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    pub node: NodeId,
    /// The index in the tree's list of attributes, if the hit is one of the node's attributes.
    pub attribute: Option<u32>,
}

impl Hit {
    pub const DOCUMENT: Self = Self::node(0);

    #[inline]
    pub const fn node(node: NodeId) -> Self {
        Self { node, attribute: None }
    }
}

#[derive(Debug, Default)]
pub struct Tree {
    pub(super) source: String,
    pub(super) nodes: Vec<Node>,
    /// The digest of each node's name, which can be searched many at a time. That of a dropped node is out of date.
    pub(super) name_digests: Vec<u8>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) joined: Vec<String>,
    pub(super) joined_bytes: usize,
    pub(super) names: Names,
    /// Each form control, and the form that was open when it was parsed.
    pub(super) form_owners: Vec<(NodeId, NodeId)>,
    /// The document is XML, so names keep their case, and the references in attributes have been decoded already.
    pub(super) xml: bool,
    /// This says by whose rules the tree was built, and by whose it is queried and written out.
    pub(super) html_tree: HtmlTree,
    /// This node stands for the whole document: the document node, or in lxml's tree the first root element.
    pub(super) top: NodeId,
    /// In these elements and their descendants, the namespaces have been removed.
    pub(super) without_namespaces: HashSet<NodeId>,
}

impl Tree {
    /// Returns about how much memory the tree holds.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.source.len()
            + self.nodes.len() * (size_of::<Node>() + size_of::<u8>())
            + size_of_val(self.attributes.as_slice())
            + self.joined_bytes
            + self.names.bytes()
    }

    #[inline]
    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    #[inline]
    pub(super) fn is_lxml(&self) -> bool {
        self.html_tree == HtmlTree::Lxml
    }

    /// Returns the node that a query of `hit` is asked of.
    #[inline]
    pub(super) fn scope_of(&self, hit: Hit) -> Hit {
        if hit == Hit::DOCUMENT { Hit::node(self.top) } else { hit }
    }

    pub fn node_count(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Returns whether a hit from an untrusted caller names something in this tree.
    pub fn holds(&self, hit: Hit) -> bool {
        self.nodes.get(hit.node as usize).is_some_and(|node| match hit.attribute {
            Some(index) => node.is_element() && node.data.range().contains(&(index as usize)),
            None => true,
        })
    }

    /// Returns the place of a hit's node if that has been dropped, which is also where its attributes went.
    #[inline]
    pub(super) fn dropped_place(&self, hit: Hit) -> Option<Hit> {
        self.nodes.get(hit.node as usize).filter(|node| node.kind == NodeKind::Dropped).map(|_| Hit::node(hit.node))
    }

    /// Returns the node and all its descendants.
    #[inline]
    pub(super) fn subtree(&self, id: NodeId) -> Range<NodeId> {
        id..self.node(id).end
    }

    pub(super) fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        // The place of a first child that was dropped leads on to the child that is now the first.
        let first = (self.node(id).last_child != NO_NODE)
            .then(|| if self.node(id + 1).kind == NodeKind::Dropped { self.node(id + 1).next } else { id + 1 });
        std::iter::successors(first, |&child| Some(self.node(child).next).filter(|&next| next != NO_NODE))
    }

    pub(super) fn self_and_ancestors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| Some(self.node(id).parent).filter(|&parent| parent != NO_NODE))
    }

    /// Returns whether the nearest `lang` is this language or a variety of it.
    pub(super) fn is_in_language(&self, id: NodeId, wanted: &str, budget: &Budget) -> Result<bool, Spent> {
        for id in self.self_and_ancestors(id) {
            self.charge(id, budget)?;
            let names: &[&str] = match self.html_tree {
                HtmlTree::Browser => &["xml:lang", "lang"],
                HtmlTree::Lxml if self.xml => &["xml:lang"],
                HtmlTree::Lxml => &["lang"],
            };
            if let Some(found) = names.iter().find_map(|name| self.attribute(id, name)) {
                return Ok(found.split_at_checked(wanted.len()).is_some_and(|(language, variety)| {
                    language.eq_ignore_ascii_case(wanted) && (variety.is_empty() || variety.starts_with('-'))
                }));
            }
        }
        Ok(false)
    }

    /// Charges for reading all of one node: its text, or its name and its attributes.
    ///
    /// A page chooses how large those are, so whatever may read one node many times calls this first.
    #[inline]
    pub fn charge(&self, id: NodeId, budget: &Budget) -> Result<(), Spent> {
        let node = self.node(id);
        budget.work(
            1 + match node.kind {
                NodeKind::Html | NodeKind::Svg | NodeKind::MathMl | NodeKind::Xml => {
                    node.data.range().len()
                        + steps_for(self.names.text(node.name).len() + self.written_bytes(node.data))
                }
                NodeKind::JoinedText => steps_for(self.joined[node.data.start as usize].len()),
                NodeKind::Text
                | NodeKind::RawText
                | NodeKind::Comment
                | NodeKind::Instruction
                | NodeKind::Doctype
                | NodeKind::Document
                | NodeKind::Dropped => steps_for(node.data.range().len()),
            },
        )
    }

    /// Returns the length of the names and the values of a range of attributes, as the page writes them.
    #[inline]
    pub(super) fn written_bytes(&self, attributes: Span) -> usize {
        let bytes = |attribute: &Attribute| attribute.name.range().len() + attribute.value.range().len();
        self.attributes[attributes.range()].iter().map(bytes).sum()
    }

    pub fn attribute_hits(&self, id: NodeId) -> impl Iterator<Item = Hit> {
        let node = self.node(id);
        let distinct = self.distinct_attributes(node.kind, if node.is_element() { node.data } else { Span::default() });
        distinct.into_iter().map(move |(index, _)| Hit { node: id, attribute: Some(index) })
    }

    /// Returns the name of an element or an attribute, or the target of an instruction. It is empty for other nodes.
    pub fn qualified_name(&self, hit: Hit) -> Cow<'_, str> {
        let node = self.node(hit.node);
        match hit.attribute {
            Some(index) => spelling::attribute(node.kind, &self.source[self.attributes[index as usize].name.range()]),
            None if node.kind == NodeKind::Instruction => {
                self.source[node.data.range()].split_ascii_whitespace().next().unwrap_or_default().into()
            }
            None => self.name(hit.node).into(),
        }
    }

    /// Returns an element's name as a browser spells it. It is empty for other nodes.
    pub fn name(&self, id: NodeId) -> &str {
        let node = self.node(id);
        spelling::element(node.kind, self.names.text(node.name))
    }

    /// Returns the characters of a text node, a comment or a doctype.
    pub(super) fn text(&self, id: NodeId) -> Cow<'_, str> {
        let node = self.node(id);
        match node.kind {
            NodeKind::Text if self.xml => without_nul(xml::decode(&self.source[node.data.range()], self.html_tree)),
            NodeKind::Text => decode(&self.source[node.data.range()], Context::General),
            NodeKind::JoinedText => Cow::Borrowed(&self.joined[node.data.start as usize]),
            NodeKind::Html
            | NodeKind::Svg
            | NodeKind::MathMl
            | NodeKind::Xml
            | NodeKind::RawText
            | NodeKind::Comment
            | NodeKind::Instruction
            | NodeKind::Doctype
            | NodeKind::Document
            | NodeKind::Dropped => without_nul(Cow::Borrowed(&self.source[node.data.range()])),
        }
    }

    /// Returns all the text in and under a node.
    pub(super) fn text_within(&self, id: NodeId, budget: &Budget) -> Result<Cow<'_, str>, Spent> {
        budget.work(self.subtree(id).len())?;
        let mut whole = Cow::Borrowed("");
        for id in self.subtree(id).filter(|&id| self.node(id).is_text()) {
            self.charge(id, budget)?;
            if whole.is_empty() { whole = self.text(id) } else { whole.to_mut().push_str(&self.text(id)) }
        }
        Ok(whole)
    }

    /// Returns the index of the first attribute in `attributes` with this name. In HTML its case is ignored.
    #[inline(always)]
    pub(super) fn find_attribute(&self, attributes: Span, name: &str) -> Option<u32> {
        let source = self.source.as_bytes();
        let found = self.attributes[attributes.range()].iter().position(|attribute| {
            attribute.name.range().len() == name.len()
                && source[attribute.name.range()].eq_ignore_ascii_case(name.as_bytes())
                && (!self.xml || source[attribute.name.range()] == *name.as_bytes())
        });
        found.map(|offset| attributes.start + offset as u32)
    }

    #[inline]
    pub fn attribute(&self, id: NodeId, name: &str) -> Option<Cow<'_, str>> {
        let node = Some(self.node(id)).filter(|node| node.is_element())?;
        self.find_attribute(node.data, name).map(|index| self.attribute_value(index))
    }

    /// Returns an attribute's value, and charges only for finding and decoding it.
    #[inline]
    pub(super) fn charged_attribute(
        &self,
        id: NodeId,
        name: &str,
        budget: &Budget,
    ) -> Result<Option<Cow<'_, str>>, Spent> {
        let Some(node) = Some(self.node(id)).filter(|node| node.is_element()) else { return Ok(None) };
        let index = self.find_attribute(node.data, name);
        let written = index.map_or(0, |index| self.attributes[index as usize].value.range().len());
        budget.work(1 + node.data.range().len() + steps_for(written))?;
        Ok(index.map(|index| self.attribute_value(index)))
    }

    #[inline(always)]
    pub(super) fn attribute_value(&self, index: u32) -> Cow<'_, str> {
        let attribute = self.attributes[index as usize];
        let written = &self.source[attribute.value.range()];
        if self.xml {
            Cow::Borrowed(written)
        } else if attribute.has_no_value() && self.is_lxml() {
            lxml::boolean_attribute(&self.source[attribute.name.range()]).unwrap_or_default().into()
        } else {
            decode(written, Context::Attribute)
        }
    }

    /// Returns the indices and names of the attributes of an element of this kind. Of several with one
    /// name, only the first counts.
    pub(super) fn distinct_attributes(&self, kind: NodeKind, attributes: Span) -> Vec<(u32, Cow<'_, str>)> {
        let mut all: Vec<_> = (attributes.start..attributes.end)
            .map(|index| (index, spelling::attribute(kind, &self.source[self.attributes[index as usize].name.range()])))
            .collect();
        if !self.without_namespaces.is_empty() {
            all.retain(|(_, name)| !name.is_empty());
        }
        // A few names are compared sooner than they are hashed.
        let may_repeat = all.len() > 8 || (1..all.len()).any(|at| all[..at].iter().any(|(_, name)| *name == all[at].1));
        if may_repeat {
            let mut seen = HashSet::default();
            all.retain(|(_, name)| seen.insert(name.clone()));
        }
        all
    }

    /// Returns a hit as a string: the characters of a text or an attribute, the markup of anything else.
    pub fn value(&self, hit: Hit, budget: &Budget) -> Result<Cow<'_, str>, Spent> {
        let markup = || match self.html_tree {
            HtmlTree::Browser => super::serialize::markup(self, hit.node, budget),
            HtmlTree::Lxml if self.xml => lxml::markup(self, hit.node, lxml::MarkupMethod::Xml, budget),
            HtmlTree::Lxml => lxml::markup(self, hit.node, lxml::MarkupMethod::Html, budget),
        };
        self.characters(hit).map_or_else(|| markup().map(Cow::Owned), Ok)
    }

    fn characters(&self, hit: Hit) -> Option<Cow<'_, str>> {
        match hit.attribute {
            Some(index) => Some(self.attribute_value(index)),
            None => self.node(hit.node).is_text().then(|| self.text(hit.node)),
        }
    }

    /// Returns where a hit leads: an element's `href`, or the text or attribute itself.
    pub fn link(&self, hit: Hit) -> Option<Cow<'_, str>> {
        self.characters(hit).or_else(|| self.attribute(hit.node, "href"))
    }

    /// Returns the nodes in a range that have this name.
    #[inline]
    pub(super) fn named_among(&self, range: Range<NodeId>, name: Name) -> impl DoubleEndedIterator<Item = NodeId> {
        memchr::memchr_iter(name.digest(), &self.name_digests[range.start as usize..range.end as usize])
            .map(move |offset| range.start + offset as NodeId)
            .filter(move |&id| self.node(id).name == name)
    }

    pub(super) fn elements_named(&self, name: Name) -> impl DoubleEndedIterator<Item = NodeId> {
        self.named_among(0..self.node_count(), name).filter(|&id| self.node(id).kind == NodeKind::Html)
    }

    /// Returns the `content` of the last `<meta>` with this name.
    pub fn meta(&self, name: &str) -> Option<Cow<'_, str>> {
        let named = |id: &NodeId| self.attribute(*id, "name").is_some_and(|found| found.eq_ignore_ascii_case(name));
        self.attribute(self.elements_named(tag::META).rfind(named)?, "content")
    }

    /// Returns the `href` of the first `<base>` that has one.
    pub fn base(&self) -> Option<Cow<'_, str>> {
        self.elements_named(tag::BASE).find_map(|id| self.attribute(id, "href"))
    }
}

#[inline]
pub(super) fn decode(text: &str, context: Context) -> Cow<'_, str> {
    match memchr::memchr2(b'&', 0, text.as_bytes()) {
        None => Cow::Borrowed(text),
        Some(_) => without_nul(htmlize::unescape_in(text, context)),
    }
}

pub(super) fn without_nul(text: Cow<'_, str>) -> Cow<'_, str> {
    if memchr::memchr(0, text.as_bytes()).is_some() { Cow::Owned(text.replace('\0', "\u{FFFD}")) } else { text }
}
