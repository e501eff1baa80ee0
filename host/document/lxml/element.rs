//! Describes a node as lxml's `Element` does, where a text belongs to the element or the sibling before it.

use crate::document::tree::{NO_NODE, NodeId, NodeKind};
use crate::document::xml::declared_prefix;
use crate::document::{Budget, Hit, Spent, Tree};

/// The kind of thing that a hit is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HitKind {
    Element,
    Text,
    Attribute,
    Comment,
    Instruction,
    /// The hit is a browser's document node or doctype, or was dropped.
    Other,
}

/// The properties of an element, a comment or an instruction, under lxml's names for them.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct LxmlElement {
    /// The tag is `{namespace}name`, or only the name. An instruction's is its target, and a comment's is empty.
    pub tag: String,
    pub prefix: Option<String>,
    /// The names are written as the tag is, and declarations of namespaces are left out.
    pub attributes: Vec<(String, String)>,
    pub text: Option<String>,
    pub tail: Option<String>,
    pub parent: Option<Hit>,
    /// The children are all but the texts.
    pub children: Vec<Hit>,
}

impl LxmlElement {
    /// Returns about how much memory the description holds.
    pub fn bytes(&self) -> usize {
        let texts = [&self.prefix, &self.text, &self.tail].into_iter().flatten().chain([&self.tag]);
        let attributes = self.attributes.iter().flat_map(|(name, value)| [name, value]);
        size_of::<Self>()
            + size_of_val(self.children.as_slice())
            + texts.chain(attributes).map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }
}

pub fn kind(tree: &Tree, hit: Hit) -> HitKind {
    match tree.node(tree.scope_of(hit).node).kind {
        _ if hit.attribute.is_some() => HitKind::Attribute,
        NodeKind::Html | NodeKind::Svg | NodeKind::MathMl | NodeKind::Xml => HitKind::Element,
        NodeKind::Text | NodeKind::RawText | NodeKind::JoinedText => HitKind::Text,
        NodeKind::Comment => HitKind::Comment,
        NodeKind::Instruction => HitKind::Instruction,
        NodeKind::Doctype | NodeKind::Document | NodeKind::Dropped => HitKind::Other,
    }
}

/// Describes a hit. A text or an attribute has only its value as `text`, and the element that it is in as `parent`.
pub fn describe(tree: &Tree, hit: Hit, budget: &Budget) -> Result<LxmlElement, Spent> {
    let hit = tree.scope_of(hit);
    let (id, node) = (hit.node, tree.node(hit.node));
    tree.charge(id, budget)?;
    let parent = if hit.attribute.is_some() { id } else { node.parent };
    let mut element = LxmlElement {
        parent: (parent != NO_NODE && tree.node(parent).is_element()).then(|| Hit::node(parent)),
        ..LxmlElement::default()
    };
    match kind(tree, hit) {
        HitKind::Text | HitKind::Attribute => {
            return Ok(LxmlElement { text: Some(tree.value(hit, budget)?.into()), ..element });
        }
        HitKind::Other => return Ok(element),
        HitKind::Comment => element.text = Some(tree.text(id).into()),
        HitKind::Instruction => {
            let text = tree.text(id);
            let (target, data) = text.split_once([' ', '\t', '\n']).unwrap_or((&text, ""));
            (element.tag, element.text) = (target.into(), Some(data.trim_ascii_start().into()));
        }
        HitKind::Element => {
            element.tag = tag(tree, hit, budget)?;
            let prefix = tree.name(id).split_once(':').filter(|_| !tree.is_unqualified(hit, budget));
            element.prefix = prefix.map(|(prefix, _)| prefix.into());
            element.attributes = attributes(tree, id, budget)?;
            element.text = tree.children(id).next().map_or(Ok(None), |first| text_at(tree, first, budget))?;
            for child in tree.children(id) {
                budget.work(1)?;
                element.children.extend((!tree.node(child).is_text()).then(|| Hit::node(child)));
            }
        }
    }
    Ok(LxmlElement { tail: text_at(tree, node.next, budget)?, ..element })
}

/// Returns each prefix that is declared for an element, with its namespace. The default namespace's prefix is empty.
pub fn namespaces(tree: &Tree, hit: Hit, budget: &Budget) -> Result<Vec<(String, String)>, Spent> {
    let declarations = tree.declarations_in_scope(tree.scope_of(hit).node, budget)?.into_iter();
    Ok(declarations
        .filter_map(|(index, name)| Some((declared_prefix(&name)?.into(), tree.attribute_value(index).into())))
        .collect())
}

fn tag(tree: &Tree, hit: Hit, budget: &Budget) -> Result<String, Spent> {
    let (namespace, local) = tree.expanded_name(hit, budget);
    // A search for the namespace that ran out of time was cut short.
    budget.work(0)?;
    Ok(namespace.map_or_else(|| local.to_string(), |namespace| format!("{{{namespace}}}{local}")))
}

fn attributes(tree: &Tree, id: NodeId, budget: &Budget) -> Result<Vec<(String, String)>, Spent> {
    let (mut attributes, mut bytes) = (Vec::new(), 0);
    for hit in tree.attribute_hits(id).filter(|&hit| !tree.xml || declared_prefix(&tree.qualified_name(hit)).is_none())
    {
        let name = tag(tree, hit, budget)?;
        // Each name repeats its namespace, so together they can be far larger than the page.
        bytes += name.len();
        budget.fits(bytes)?;
        attributes.push((name, tree.value(hit, budget)?.into()));
    }
    Ok(attributes)
}

fn text_at(tree: &Tree, id: NodeId, budget: &Budget) -> Result<Option<String>, Spent> {
    let is_text = id != NO_NODE && tree.node(id).is_text();
    is_text.then(|| tree.charge(id, budget).map(|()| tree.text(id).into())).transpose()
}
