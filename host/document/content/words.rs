//! Finds the words that the model has weights for: those in an element's markup, in a block's text, and in a page's head.

use super::blocks::{Block, Layout};
use crate::document::names::tag;
use crate::document::tree::{NodeId, NodeKind};
use crate::document::{Budget, Spent, Tree, steps_for};

const ATTRIBUTE_BYTES: usize = 96;
const ATTRIBUTES: usize = 12;
const DATA_BYTES: usize = 40;
const TEXT_BYTES: usize = 64;

/// A word is its last 16 bytes, in lower case. A tag's name starts with `<`, a word of text with `"`, one of a heading
/// with `#`, one of a link's path with `/`, and one that describes the whole page with `@`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PackedWord(u128);

impl PackedWord {
    pub fn new(text: &str) -> Self {
        text.bytes().fold(Self(0), Self::with)
    }

    fn with(self, byte: u8) -> Self {
        Self(self.0 << 8 | u128::from(byte))
    }

    pub fn is_tag(self) -> bool {
        self.0.to_be_bytes().get(self.0.leading_zeros() as usize / 8) == Some(&b'<')
    }

    pub fn spelling(self) -> String {
        self.0.to_be_bytes().into_iter().filter(|&byte| byte != 0).map(char::from).collect()
    }
}

/// Returns an attribute's value, as the page writes it.
pub fn whole_value<'a>(tree: &'a Tree, id: NodeId, name: &str) -> &'a [u8] {
    let span = tree.find_attribute(tree.node(id).data, name).map(|index| tree.attributes[index as usize].value);
    &tree.source.as_bytes()[span.unwrap_or_default().range()]
}

fn start_of(value: &[u8]) -> &[u8] {
    &value[..value.len().min(ATTRIBUTE_BYTES)]
}

/// Returns the start of an attribute's value.
pub fn written<'a>(tree: &'a Tree, id: NodeId, name: &str) -> &'a [u8] {
    start_of(whole_value(tree, id, name))
}

/// Returns the text that an element starts with, as the page writes it.
pub fn first_text(tree: &Tree, id: NodeId) -> &[u8] {
    let first = tree.children(id).next().map(|child| tree.node(child));
    let text = first.filter(|child| matches!(child.kind, NodeKind::Text | NodeKind::RawText));
    text.map_or(&[], |text| &tree.source.as_bytes()[text.data.range()])
}

/// Returns a script's text if it is JSON-LD, and otherwise nothing.
pub fn json_ld(tree: &Tree, script: NodeId) -> &[u8] {
    if written(tree, script, "type").ends_with(b"ld+json") { first_text(tree, script) } else { &[] }
}

pub fn is_description(tree: &Tree, meta: NodeId) -> bool {
    written(tree, meta, "name") == b"description" || written(tree, meta, "property") == b"og:description"
}

/// Gives each run of three or more ASCII letters, and splits `camelCase`.
fn split(bytes: &[u8], prefix: PackedWord, each: &mut impl FnMut(PackedWord)) {
    let (mut word, mut letters, mut previous) = (prefix, 0, 0u8);
    for &byte in bytes.iter().chain(b" ") {
        if !byte.is_ascii_alphabetic() || byte.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            if letters >= 3 {
                each(word);
            }
            (word, letters) = (prefix, 0);
        }
        if byte.is_ascii_alphabetic() {
            (word, letters) = (word.with(byte.to_ascii_lowercase()), letters + 1);
        }
        previous = byte;
    }
}

pub fn in_markup(tree: &Tree, id: NodeId, mut each: impl FnMut(PackedWord)) {
    // The classes of these two describe the whole site.
    if !tree.node(id).is_element() || matches!(tree.node(id).name, tag::HTML | tag::BODY) {
        return;
    }
    each(tree.names.text(tree.node(id).name).bytes().take(15).fold(PackedWord::new("<"), PackedWord::with));
    let source = tree.source.as_bytes();
    for attribute in tree.attributes[tree.node(id).data.range()].iter().take(ATTRIBUTES) {
        let (name, value) = (&source[attribute.name.range()], start_of(&source[attribute.value.range()]));
        match name {
            b"class" | b"id" | b"role" | b"itemprop" | b"itemtype" | b"aria-label" => {
                split(value, PackedWord(0), &mut each)
            }
            // A link's host says nothing of what the link is for.
            b"href" => {
                let path = value.splitn(if value.starts_with(b"http") { 4 } else { 1 }, |&byte| byte == b'/').last();
                split(path.filter(|path| !path.contains(&b'.')).unwrap_or_default(), PackedWord::new("/"), &mut each);
            }
            b"aria-hidden" if value == b"true" => each(PackedWord::new("aria-hidden")),
            // Where classes only give the style, what an element is for is often in its data.
            [b'd', b'a', b't', b'a', b'-', rest @ ..] => {
                split(start_of(rest), PackedWord(0), &mut each);
                split(if value.len() < DATA_BYTES { value } else { &[] }, PackedWord(0), &mut each);
            }
            _ => {}
        }
    }
}

/// Gives the words that say what kind of page it is: its schema.org types, its OpenGraph type and its body's classes.
pub fn of_page(tree: &Tree, budget: &Budget, mut each: impl FnMut(PackedWord)) -> Result<(), Spent> {
    const TYPE: &[u8] = b"\"@type\"";
    let prefix = PackedWord::new("@");
    budget.work(tree.nodes.len())?;
    for id in tree.subtree(0).filter(|&id| matches!(tree.node(id).name, tag::BODY | tag::META | tag::SCRIPT)) {
        tree.charge(id, budget)?;
        if tree.node(id).name == tag::BODY {
            split(written(tree, id, "class"), prefix, &mut each);
        } else if written(tree, id, "property") == b"og:type" {
            split(written(tree, id, "content"), PackedWord::new("@og:"), &mut each);
        }
        let data = json_ld(tree, id);
        budget.work(steps_for(data.len()))?;
        for at in memchr::memmem::find_iter(data, TYPE) {
            let name = start_of(&data[at + TYPE.len()..]).split(|&byte| byte == b'"').nth(1);
            split(name.unwrap_or_default(), PackedWord::new("@ld:"), &mut each);
        }
    }
    Ok(())
}

pub fn in_text(layout: &Layout<'_>, block: &Block, each: impl FnMut(PackedWord)) {
    first_words(layout, block, PackedWord::new("\""), each);
}

/// Gives the words of a block if it is a heading.
pub fn in_heading(layout: &Layout<'_>, block: usize, each: impl FnMut(PackedWord)) {
    if layout.heading_level(block).is_some() {
        first_words(layout, &layout.blocks[block], PackedWord::new("#"), each);
    }
}

fn first_words(layout: &Layout<'_>, block: &Block, prefix: PackedWord, mut each: impl FnMut(PackedWord)) {
    let mut left = TEXT_BYTES;
    for text in layout.texts(block).take(4) {
        let text = text.trim_start().as_bytes();
        let start = &text[..text.len().min(left)];
        split(start, prefix, &mut each);
        left -= start.len();
        if left == 0 {
            break;
        }
    }
}
