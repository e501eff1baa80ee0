//! Finds the words that the model has weights for: those in an element's markup, and the first of a block's text.

use super::blocks::{Block, Layout};
use crate::document::Tree;
use crate::document::names::tag;
use crate::document::tree::NodeId;

const ATTRIBUTE_BYTES: usize = 96;
const TEXT_BYTES: usize = 64;

/// A word is its last 16 bytes, in lower case. A tag's name starts with `<`, and a word of text with `"`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PackedWord(u128);

impl PackedWord {
    pub fn new(text: &str) -> Self {
        text.bytes().fold(Self(0), Self::with)
    }

    fn with(self, byte: u8) -> Self {
        Self(self.0 << 8 | u128::from(byte))
    }

    pub fn spelling(self) -> String {
        self.0.to_be_bytes().into_iter().filter(|&byte| byte != 0).map(char::from).collect()
    }
}

/// Returns the start of an attribute's value, as the page writes it.
pub fn written<'a>(tree: &'a Tree, id: NodeId, name: &str) -> &'a [u8] {
    let span = tree.find_attribute(tree.node(id).data, name).map(|index| tree.attributes[index as usize].value);
    let value = &tree.source.as_bytes()[span.unwrap_or_default().range()];
    &value[..value.len().min(ATTRIBUTE_BYTES)]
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
    for name in ["class", "id", "role", "itemprop"] {
        split(written(tree, id, name), PackedWord(0), &mut each);
    }
    if written(tree, id, "aria-hidden") == b"true" {
        each(PackedWord::new("aria-hidden"));
    }
}

pub fn in_text(layout: &Layout<'_>, block: &Block, mut each: impl FnMut(PackedWord)) {
    let mut left = TEXT_BYTES;
    for text in layout.texts(block).take(4) {
        let text = text.trim_start().as_bytes();
        let start = &text[..text.len().min(left)];
        split(start, PackedWord::new("\""), &mut each);
        left -= start.len();
        if left == 0 {
            break;
        }
    }
}
