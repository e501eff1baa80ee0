//! Writes a node and its descendants as lxml's `tostring` does, without the text that follows the node.

use std::borrow::Cow;
use std::fmt::Write;

use foldhash::HashSet;

use super::rules::{boolean_attribute, is_void};
use crate::document::names::tag;
use crate::document::tree::{NO_NODE, NodeId, NodeKind};
use crate::document::xml::declared_prefix;
use crate::document::{Budget, Hit, Spent, Tree};

/// The syntax that markup is read or written in, which lxml calls its method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkupMethod {
    Html,
    Xml,
}

/// Returns a node's markup. That of the document is its root element's.
pub fn markup(tree: &Tree, root: NodeId, method: MarkupMethod, budget: &Budget) -> Result<String, Spent> {
    let root = tree.scope_of(Hit::node(root)).node;
    let mut writer = MarkupWriter { tree, method, out: String::new() };
    let mut open: Vec<NodeId> = Vec::new();
    for id in tree.subtree(root) {
        let node = tree.node(id);
        match node.kind {
            NodeKind::Html | NodeKind::Svg | NodeKind::MathMl | NodeKind::Xml => {
                let mut attributes = tree.distinct_attributes(node.kind, node.data);
                if tree.xml {
                    if id == root {
                        attributes.extend(inherited_declarations(tree, id, &attributes, budget)?);
                    }
                    attributes.sort_by_key(|(_, name)| declared_prefix(name).is_none());
                }
                writer.start_tag(id, &attributes);
                open.extend(writer.has_end_tag(id).then_some(id));
            }
            NodeKind::Text | NodeKind::RawText | NodeKind::JoinedText => writer.text(id),
            NodeKind::Comment => writer.out.extend(["<!--", &tree.text(id), "-->"]),
            NodeKind::Instruction => writer.instruction(id),
            NodeKind::Doctype | NodeKind::Document | NodeKind::Dropped => {}
        }
        while let Some(ended) = open.pop_if(|open| tree.node(*open).end == id + 1) {
            writer.out.extend(["</", tree.name(ended), ">"]);
        }
        tree.charge(id, budget)?;
        budget.fits(writer.out.len())?;
    }
    Ok(writer.out)
}

/// Returns the namespace declarations that an element has from its ancestors. Those that its tag uses come first.
fn inherited_declarations<'a>(
    tree: &'a Tree,
    id: NodeId,
    own: &[(u32, Cow<'a, str>)],
    budget: &Budget,
) -> Result<Vec<(u32, Cow<'a, str>)>, Spent> {
    let mut inherited = tree.declarations_in_scope(id, budget)?;
    let declared_here: HashSet<u32> = own.iter().map(|(index, _)| *index).collect();
    inherited.retain(|(index, _)| !declared_here.contains(index));
    let element_prefix = tree.name(id).split_once(':').map_or("", |(prefix, _)| prefix);
    let attribute_prefixes = own.iter().filter_map(|(_, name)| Some(name.split_once(':')?.0));
    let mut first_uses = foldhash::HashMap::default();
    for (order, prefix) in std::iter::once(element_prefix).chain(attribute_prefixes).enumerate() {
        first_uses.entry(prefix).or_insert(order);
    }
    inherited.sort_by_key(|(_, name)| {
        declared_prefix(name).and_then(|prefix| first_uses.get(prefix).copied()).unwrap_or(usize::MAX)
    });
    Ok(inherited)
}

struct MarkupWriter<'a> {
    tree: &'a Tree,
    method: MarkupMethod,
    out: String,
}

impl MarkupWriter<'_> {
    fn has_end_tag(&self, id: NodeId) -> bool {
        let node = self.tree.node(id);
        node.last_child != NO_NODE
            || match self.method {
                MarkupMethod::Html => !is_void(node.name) && node.name != tag::LI,
                MarkupMethod::Xml => false,
            }
    }

    fn start_tag(&mut self, id: NodeId, attributes: &[(u32, Cow<'_, str>)]) {
        self.out.extend(["<", self.tree.name(id)]);
        for (index, name) in attributes {
            self.out.extend([" ", name]);
            match self.method {
                MarkupMethod::Html => self.html_value(id, *index, name),
                MarkupMethod::Xml => {
                    self.out.push_str("=\"");
                    escape(&self.tree.attribute_value(*index), b"&<>\"\t\n\r", &mut self.out);
                    self.out.push('"');
                }
            }
        }
        self.out.push_str(if self.method == MarkupMethod::Xml && !self.has_end_tag(id) { "/>" } else { ">" });
    }

    /// Writes what follows an attribute's name in HTML.
    fn html_value(&mut self, element: NodeId, index: u32, name: &str) {
        if self.tree.attributes[index as usize].has_no_value() || boolean_attribute(name).is_some() {
            return;
        }
        let mut value = escaped_but_for_macros(&self.tree.attribute_value(index));
        if matches!(name, "href" | "src" | "action") || name == "name" && self.tree.node(element).name == tag::A {
            value = percent_encoded(value.trim_start_matches([' ', '\t', '\n', '\r']));
        }
        match (value.contains('"'), value.contains('\'')) {
            (false, _) => self.out.extend(["=\"", &value, "\""]),
            (true, false) => self.out.extend(["='", &value, "'"]),
            (true, true) => self.out.extend(["=\"", &value.replace('"', "&quot;"), "\""]),
        }
    }

    fn instruction(&mut self, id: NodeId) {
        let text = self.tree.text(id);
        match text.split_once([' ', '\t', '\n']) {
            Some((target, data)) => self.out.extend(["<?", target, " ", data.trim_ascii_start(), "?>"]),
            None => self.out.extend(["<?", &text, "?>"]),
        }
    }

    fn text(&mut self, id: NodeId) {
        let (text, parent) = (self.tree.text(id), self.tree.node(self.tree.node(id).parent).name);
        match self.method {
            MarkupMethod::Html if matches!(parent, tag::SCRIPT | tag::STYLE) => self.out.push_str(&text),
            MarkupMethod::Html => escape(&text, b"&<>", &mut self.out),
            MarkupMethod::Xml => escape(&text, b"&<>\r", &mut self.out),
        }
    }
}

/// Writes a text, with a reference for each of the `special` ASCII characters.
#[inline]
fn escape<const N: usize>(text: &str, special: &[u8; N], out: &mut String) {
    let mut written = 0;
    for (at, byte) in text.bytes().enumerate().filter(|(_, byte)| special.iter().any(|special| special == byte)) {
        out.push_str(&text[written..at]);
        match byte {
            b'&' => out.push_str("&amp;"),
            b'<' => out.push_str("&lt;"),
            b'>' => out.push_str("&gt;"),
            b'"' => out.push_str("&quot;"),
            _ => _ = write!(out, "&#{byte};"),
        }
        written = at + 1;
    }
    out.push_str(&text[written..]);
}

/// Escapes an attribute's value, and leaves HTML 4's `&{script macros}` and server-side `<!--includes-->` as they are.
fn escaped_but_for_macros(mut value: &str) -> String {
    let mut out = String::with_capacity(value.len());
    let mut kinds = [Some(("&{", "}")), Some(("<!--", "-->"))];
    while let Some(at) = memchr::memchr2(b'&', b'<', value.as_bytes()) {
        let rest = &value[at..];
        let mut length = None;
        for kind in &mut kinds {
            if let Some((_, close)) = kind.filter(|(open, _)| rest.starts_with(open)) {
                length = rest.find(close).map(|end| end + close.len());
                // No later one of this kind is closed either, and looking again would be quadratic.
                *kind = kind.filter(|_| length.is_some());
            }
        }
        let escaped = at + usize::from(length.is_none());
        escape(&value[..escaped], b"&<>", &mut out);
        out.push_str(&rest[..length.unwrap_or(0)]);
        value = &rest[length.unwrap_or(1)..];
    }
    escape(value, b"&<>", &mut out);
    out
}

fn percent_encoded(url: &str) -> String {
    const NOT_GRAPHIC: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b' ');
    percent_encoding::utf8_percent_encode(url, NOT_GRAPHIC).collect()
}
