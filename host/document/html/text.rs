//! Inserts characters, and tells white space from the rest without decoding a whole run.

use std::borrow::Cow;

use htmlize::Context;

use super::builder::{StartTag, TextRun, TreeBuilder};
use crate::document::names::{Name, tag};
use crate::document::tree::{NO_NODE, NodeKind, Span, without_nul};

impl TextRun {
    fn split_at(self, length: usize) -> (Self, Self) {
        let middle = self.span.start + length as u32;
        (
            Self { span: Span { end: middle, ..self.span }, ..self },
            Self { span: Span { start: middle, ..self.span }, ..self },
        )
    }
}

/// Returns the white space that `bytes` starts with, written out or as a reference, and its length.
#[inline]
fn leading_space(bytes: &[u8], kind: NodeKind) -> Option<(u8, usize)> {
    match *bytes.first()? {
        byte if byte.is_ascii_whitespace() => Some((byte, 1)),
        b'&' if kind == NodeKind::Text => space_reference(bytes),
        _ => None,
    }
}

/// Returns the length of the white space that source text starts with, written out or as references.
#[inline]
pub fn leading_space_length(bytes: &[u8]) -> usize {
    space_length(bytes, NodeKind::Text)
}

#[inline]
fn space_length(bytes: &[u8], kind: NodeKind) -> usize {
    let mut at = 0;
    while let Some((_, length)) = leading_space(&bytes[at..], kind) {
        at += length;
    }
    at
}

fn space_reference(bytes: &[u8]) -> Option<(u8, usize)> {
    let (radix, start) = match bytes {
        [_, b'#', b'x' | b'X', ..] => (16, 3),
        [_, b'#', ..] => (10, 2),
        _ if bytes.starts_with(b"&Tab;") => return Some((b'\t', 5)),
        _ if bytes.starts_with(b"&NewLine;") => return Some((b'\n', 9)),
        _ => return None,
    };
    let end = start + bytes[start..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    let byte = u8::from_str_radix(str::from_utf8(&bytes[start..end]).ok()?, radix).ok()?;
    byte.is_ascii_whitespace().then_some((byte, end + usize::from(bytes.get(end) == Some(&b';'))))
}

impl TreeBuilder {
    #[inline]
    fn bytes(&self, text: TextRun) -> &[u8] {
        &self.tree.source.as_bytes()[text.span.range()]
    }

    /// Returns the white space at the start of a run, and the rest.
    pub fn split_space(&self, text: TextRun) -> (TextRun, TextRun) {
        text.split_at(space_length(self.bytes(text), text.kind))
    }

    /// Returns whether a run holds only white space and NULs.
    pub fn is_blank(&self, mut text: TextRun) -> bool {
        loop {
            text = self.split_space(text).1;
            match self.bytes(text).first() {
                Some(0) => text = text.split_at(1).1,
                other => return other.is_none(),
            }
        }
    }

    pub fn after_line_feed(&self, text: TextRun) -> TextRun {
        match leading_space(self.bytes(text), text.kind) {
            Some((b'\n', length)) => text.split_at(length).1,
            _ => text,
        }
    }

    /// Returns the characters of a run, NULs included.
    fn characters(&self, text: TextRun) -> Cow<'_, str> {
        let written = &self.tree.source[text.span.range()];
        if text.kind == NodeKind::Text {
            htmlize::unescape_in(written, Context::General)
        } else {
            Cow::Borrowed(written)
        }
    }

    #[inline(always)]
    pub fn insert_text(&mut self, text: TextRun) {
        if text.span.is_empty() {
            return;
        }
        let point = self.insertion_point_in(self.current());
        let previous = self.tree.node_before(point);
        if previous != NO_NODE && self.tree.node(previous).is_text() {
            self.insert_string(without_nul(self.characters(text)).into_owned());
        } else {
            self.tree.insert(text.kind, Name::NONE, text.span, point);
        }
    }

    /// Inserts characters that are not one span of the source, joining them to the text before.
    #[cold]
    pub fn insert_string(&mut self, string: String) {
        if string.is_empty() {
            return;
        }
        let mut id = self.tree.node_before(self.insertion_point_in(self.current()));
        if id == NO_NODE || !self.tree.node(id).is_text() {
            id = self.insert_node(NodeKind::RawText, Name::NONE, Span::default());
        }
        self.tree.join_text(id, &string);
    }

    /// Inserts a run less its NULs, which HTML elements drop.
    #[inline(always)]
    pub fn insert_text_without_nul(&mut self, text: TextRun) {
        if self.has_nul && self.bytes(text).contains(&0) {
            self.insert_string(self.characters(text).replace('\0', ""));
        } else {
            self.insert_text(text);
        }
    }

    #[inline]
    pub fn text_in_body(&mut self, text: TextRun) {
        if self.has_nul && self.bytes(text).iter().all(|&byte| byte == 0) {
            return;
        }
        self.reconstruct_formatting();
        self.insert_text_without_nul(text);
        self.frameset_ok = self.frameset_ok && self.is_blank(text);
    }

    /// Returns the white space of a run, which is all that is kept around a frameset.
    pub fn only_spaces(&self, text: TextRun) -> String {
        self.characters(text).chars().filter(char::is_ascii_whitespace).collect()
    }

    /// Inserts an element whose content is not markup, with that content.
    pub fn insert_with_raw_text(&mut self, element: StartTag) {
        if self.xhtml {
            return self.insert_with_xml_text(element);
        }
        self.insert(element);
        let tree = &mut self.tree;
        let span = self.tokenizer.raw_text(tree.source.as_bytes(), tree.names.text(element.name), &mut tree.attributes);
        let text = match element.name {
            tag::TEXTAREA => self.after_line_feed(TextRun { kind: NodeKind::Text, span }),
            tag::TITLE => TextRun { kind: NodeKind::Text, span },
            _ => TextRun { kind: NodeKind::RawText, span },
        };
        if element.name == tag::PLAINTEXT && !span.is_empty() {
            self.reconstruct_formatting();
        }
        self.insert_text(text);
        self.stack.pop();
    }
}
