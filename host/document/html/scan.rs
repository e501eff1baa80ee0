//! Finds single tags in undecoded bytes, for what must be known before a tree is built.

use std::borrow::Cow;

use crate::document::names::{Name, tag};
use crate::document::tokenizer::{CdataMode, Lexeme, Tokenizer};
use crate::document::tree::Attribute;

const RAW_TEXT: [&str; 9] =
    ["script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes", "plaintext"];

pub struct ScannedTag<'a> {
    page: &'a [u8],
    attributes: &'a [Attribute],
    /// The part of the page that comes before the tag.
    pub ahead: &'a [u8],
    /// The tag is inside `noscript` or `template`, where a browser that runs scripts does not act on it.
    pub inert: bool,
}

impl<'a> ScannedTag<'a> {
    pub fn attribute(&self, name: &str) -> Option<Cow<'a, [u8]>> {
        let found = self
            .attributes
            .iter()
            .find(|attribute| self.page[attribute.name.range()].eq_ignore_ascii_case(name.as_bytes()))?;
        Some(htmlize::unescape_bytes_in(&self.page[found.value.range()], htmlize::Context::Attribute))
    }

    /// Returns the `content` of a pragma such as `<meta http-equiv="refresh">`.
    pub fn pragma(&self, name: &str) -> Option<Cow<'a, [u8]>> {
        self.attribute("http-equiv").filter(|value| value.eq_ignore_ascii_case(name.as_bytes()))?;
        self.attribute("content")
    }
}

/// The rules by which a page is cut into tags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scan {
    Html,
    /// An element such as `<script/>` may close itself.
    Xhtml,
    /// The standard's "prescan" also finds tags that are only the text of a script.
    Prescan,
}

/// Returns the first answer that `look` gives for a `<meta>` of the page.
pub fn find_meta<T>(page: &[u8], scan: Scan, look: impl FnMut(&ScannedTag<'_>) -> Option<T>) -> Option<T> {
    find(page, scan, tag::META, look)
}

/// Returns the `href` of the first `<base>` that has one.
pub fn base(page: &[u8], scan: Scan) -> Option<Vec<u8>> {
    find(page, scan, tag::BASE, |base| base.attribute("href").map(Cow::into_owned))
}

fn find<T>(page: &[u8], scan: Scan, wanted: Name, mut look: impl FnMut(&ScannedTag<'_>) -> Option<T>) -> Option<T> {
    let mut tokenizer = Tokenizer::default();
    let mut attributes = Vec::new();
    let (mut inert_depth, mut foreign_depth) = (0_usize, 0_usize);
    loop {
        attributes.clear();
        let is_like_xml = scan == Scan::Xhtml || foreign_depth > 0;
        let cdata = if is_like_xml { CdataMode::Section } else { CdataMode::BogusComment };
        match tokenizer.next(page, &mut attributes, cdata) {
            Lexeme::Start { name, self_closing, .. } => match Name::known(&page[name.range()]) {
                Some(known) if known == wanted => {
                    let ahead = &page[..name.start as usize];
                    if let Some(found) =
                        look(&ScannedTag { page, ahead, attributes: &attributes, inert: inert_depth > 0 })
                    {
                        return Some(found);
                    }
                }
                Some(tag::SVG) => foreign_depth += usize::from(!self_closing),
                _ if self_closing && is_like_xml => {}
                Some(tag::NOSCRIPT | tag::TEMPLATE) => inert_depth += 1,
                _ if scan == Scan::Prescan => {}
                _ => {
                    if let Some(raw) =
                        RAW_TEXT.iter().find(|raw| page[name.range()].eq_ignore_ascii_case(raw.as_bytes()))
                    {
                        tokenizer.raw_text(page, raw, &mut attributes);
                    }
                }
            },
            Lexeme::End { name } => match Name::known(&page[name.range()]) {
                Some(tag::NOSCRIPT | tag::TEMPLATE) => inert_depth = inert_depth.saturating_sub(1),
                Some(tag::SVG) => foreign_depth = foreign_depth.saturating_sub(1),
                _ => {}
            },
            Lexeme::Eof => return None,
            Lexeme::Text(_) | Lexeme::Cdata(_) | Lexeme::Comment(_) | Lexeme::Instruction(_) | Lexeme::Doctype(_) => {}
        }
    }
}
