//! Finding single tags in undecoded bytes, for what must be known before a tree is built.

use std::borrow::Cow;

use crate::select::names::{Name, tag};
use crate::select::tokenizer::{Lexeme, Tokenizer};
use crate::select::tree::Attribute;

const RAW_TEXT: [&str; 9] =
    ["script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes", "plaintext"];

pub struct Meta<'a> {
    page: &'a [u8],
    attributes: &'a [Attribute],
    /// It is inside `noscript` or `template`, where a browser that runs scripts does not act on it.
    pub inert: bool,
}

impl<'a> Meta<'a> {
    pub fn attribute(&self, name: &str) -> Option<Cow<'a, [u8]>> {
        let found = self
            .attributes
            .iter()
            .find(|attribute| self.page[attribute.name.range()].eq_ignore_ascii_case(name.as_bytes()))?;
        Some(htmlize::unescape_bytes_in(&self.page[found.value.range()], htmlize::Context::Attribute))
    }

    /// The `content` of a pragma such as `<meta http-equiv="refresh">`.
    pub fn pragma(&self, name: &str) -> Option<Cow<'a, [u8]>> {
        self.attribute("http-equiv").filter(|value| value.eq_ignore_ascii_case(name.as_bytes()))?;
        self.attribute("content")
    }
}

/// The first answer that `look` gives for a `<meta>` of the page. `in_raw_text` also finds those
/// that are only the text of a script, as the standard's "prescan" does.
pub fn find_meta<T>(page: &[u8], in_raw_text: bool, mut look: impl FnMut(&Meta<'_>) -> Option<T>) -> Option<T> {
    let mut tokenizer = Tokenizer::default();
    let mut attributes = Vec::new();
    let mut inert_depth = 0_usize;
    loop {
        attributes.clear();
        match tokenizer.next(page, &mut attributes, false) {
            Lexeme::Start { name, .. } => match Name::known(&page[name.range()]) {
                Some(tag::META) => {
                    if let Some(found) = look(&Meta { page, attributes: &attributes, inert: inert_depth > 0 }) {
                        return Some(found);
                    }
                }
                Some(tag::NOSCRIPT | tag::TEMPLATE) => inert_depth += 1,
                _ if in_raw_text => {}
                _ => {
                    if let Some(raw) =
                        RAW_TEXT.iter().find(|raw| page[name.range()].eq_ignore_ascii_case(raw.as_bytes()))
                    {
                        tokenizer.raw_text(page, raw, &mut attributes);
                    }
                }
            },
            Lexeme::End { name } if matches!(Name::known(&page[name.range()]), Some(tag::NOSCRIPT | tag::TEMPLATE)) => {
                inert_depth = inert_depth.saturating_sub(1);
            }
            Lexeme::Eof => return None,
            _ => {}
        }
    }
}
