//! Cuts a page into tags, text and comments. It copies and decodes nothing: tokens are spans.

use memchr::{memchr, memchr2};

use super::search::{find, past_name_bytes};
use super::tree::{Attribute, Span};

#[derive(Clone, Copy, Debug)]
pub enum Lexeme {
    /// A start tag. Its attributes are a range of the list that the caller passed.
    Start {
        name: Span,
        attributes: Span,
        self_closing: bool,
    },
    End {
        name: Span,
    },
    Text(Span),
    Cdata(Span),
    Comment(Span),
    /// A processing instruction, which only XML has. HTML reads one as a comment.
    Instruction(Span),
    Doctype(Span),
    Eof,
}

/// The meaning of `<![CDATA[` at the tokenizer's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CdataMode {
    /// The markup opens a CDATA section, as in XML, SVG and MathML.
    Section,
    /// The markup opens a comment, as in HTML.
    BogusComment,
}

/// A tag's attributes beyond this many are dropped. Each takes up to eight times its length in memory,
/// and no budget is asked until the tag has ended.
const MAX_ATTRIBUTES: usize = 1 << 16;

const SPACE: u8 = 1;
const ENDS_TAG_NAME: u8 = 2;
const ENDS_ATTRIBUTE_NAME: u8 = 4;
const ENDS_BARE_VALUE: u8 = 8;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'\t' | b'\n' | b'\x0C' | b'\r' | b' ' => u8::MAX,
            b'>' => ENDS_TAG_NAME | ENDS_ATTRIBUTE_NAME | ENDS_BARE_VALUE,
            b'/' => ENDS_TAG_NAME | ENDS_ATTRIBUTE_NAME,
            b'=' => ENDS_ATTRIBUTE_NAME,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// Returns the first position at or after `at` with a byte of the class, or the end.
#[inline(always)]
fn until(page: &[u8], at: usize, class: u8) -> usize {
    let mut at = past_name_bytes(page, at);
    while page.get(at).is_some_and(|&byte| CLASSES[usize::from(byte)] & class == 0) {
        at += 1;
    }
    at
}

#[inline]
fn skip_space(page: &[u8], mut at: usize) -> usize {
    while page.get(at).is_some_and(|&byte| CLASSES[usize::from(byte)] & SPACE != 0) {
        at += 1;
    }
    at
}

fn starts_with(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

/// Returns whether `text` starts with `opener`, then `name`, then something that ends a tag's name.
fn starts_with_tag(text: &[u8], opener: &str, name: &str) -> bool {
    text.strip_prefix(opener.as_bytes()).is_some_and(|rest| {
        starts_with(rest, name)
            && rest.get(name.len()).is_some_and(|&byte| CLASSES[usize::from(byte)] & ENDS_TAG_NAME != 0)
    })
}

/// A cursor in a page. Every call must be given the same page.
#[derive(Debug, Default)]
pub struct Tokenizer {
    at: usize,
    xml: bool,
}

impl Tokenizer {
    pub fn for_xml() -> Self {
        Self { at: 0, xml: true }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    #[inline]
    fn starts_name(&self, byte: u8) -> bool {
        byte.is_ascii_alphabetic() || self.xml && (byte == b'_' || !byte.is_ascii())
    }

    /// Reads the next token.
    #[inline(always)]
    pub fn next(&mut self, page: &[u8], attributes: &mut Vec<Attribute>, cdata: CdataMode) -> Lexeme {
        loop {
            let at = self.at;
            return match page[at..] {
                [] => Lexeme::Eof,
                [b'<', letter, ..] if self.starts_name(letter) => self.tag(page, at + 1, attributes),
                [b'<', b'/', letter, ..] if self.starts_name(letter) => self.end_tag(page, attributes),
                [b'<', b'/', b'>', ..] => {
                    self.at += 3;
                    continue;
                }
                [b'<', b'/', _, ..] => Lexeme::Comment(self.up_to(page, at + 2, b">")),
                [b'<', b'?', ..] if self.xml => Lexeme::Instruction(self.up_to(page, at + 2, b"?>")),
                [b'<', b'?', ..] => Lexeme::Comment(self.up_to(page, at + 1, b">")),
                [b'<', b'!', ..] => self.declaration(page, at + 2, cdata),
                _ => self.text(page),
            };
        }
    }

    #[inline(always)]
    fn text(&mut self, page: &[u8]) -> Lexeme {
        let start = self.at;
        self.at = loop {
            let Some(open) = find(page, self.at + 1, b'<') else { break page.len() };
            match page[open + 1..] {
                [b'/', _, ..] | [b'!' | b'?', ..] => break open,
                [letter, ..] if self.starts_name(letter) => break open,
                _ => self.at = open,
            }
        };
        Lexeme::Text(Span::new(start, self.at))
    }

    #[inline(always)]
    fn end_tag(&mut self, page: &[u8], attributes: &mut Vec<Attribute>) -> Lexeme {
        let (start, end) = (self.at + 2, past_name_bytes(page, self.at + 3));
        if page.get(end) == Some(&b'>') {
            self.at = end + 1;
            return Lexeme::End { name: Span::new(start, end) };
        }
        let lexeme = self.tag(page, start, attributes);
        let Lexeme::Start { name, attributes: ignored, .. } = lexeme else { return lexeme };
        attributes.truncate(ignored.start as usize);
        Lexeme::End { name }
    }

    /// Reads a tag from its name on. A tag that the page's end cuts off is dropped.
    #[inline]
    fn tag(&mut self, page: &[u8], name_start: usize, attributes: &mut Vec<Attribute>) -> Lexeme {
        let mut at = until(page, name_start + 1, ENDS_TAG_NAME);
        let name = Span::new(name_start, at);
        let first = attributes.len();
        loop {
            at = skip_space(page, at);
            match page[at..] {
                [] => {
                    self.at = at;
                    return Lexeme::Eof;
                }
                [b'>', ..] | [b'/', b'>', ..] => {
                    let self_closing = page[at] == b'/';
                    self.at = at + 1 + usize::from(self_closing);
                    return Lexeme::Start { name, attributes: Span::new(first, attributes.len()), self_closing };
                }
                [b'/', ..] => at += 1,
                _ => {
                    at = attribute(page, at, attributes);
                    attributes.truncate(first + MAX_ATTRIBUTES);
                }
            }
        }
    }

    fn declaration(&mut self, page: &[u8], at: usize, cdata: CdataMode) -> Lexeme {
        let rest = &page[at..];
        if rest.starts_with(b"--") {
            self.comment(page, at + 2)
        } else if starts_with(rest, "doctype") {
            let end = if self.xml { super::xml::doctype_end(page, at) } else { at + 7 };
            Lexeme::Doctype(Span { start: at as u32 + 7, ..self.up_to(page, end, b">") })
        } else if cdata == CdataMode::Section && rest.starts_with(b"[CDATA[") {
            Lexeme::Cdata(self.up_to(page, at + 7, b"]]>"))
        } else {
            Lexeme::Comment(self.up_to(page, at, b">"))
        }
    }

    /// Returns the text from `start` to `close`, which is consumed, or to the end.
    fn up_to(&mut self, page: &[u8], start: usize, close: &[u8]) -> Span {
        let end = memchr::memmem::find(&page[start..], close).map_or(page.len(), |offset| start + offset);
        self.at = page.len().min(end + close.len());
        Span::new(start, end)
    }

    fn comment(&mut self, page: &[u8], start: usize) -> Lexeme {
        let mut from = start;
        while let Some(close) = find(page, from, b'>') {
            from = close + 1;
            let text = match &page[start..close] {
                [] | [b'-'] => &[],
                [text @ .., b'-', b'-'] | [text @ .., b'-', b'-', b'!'] => text,
                _ => continue,
            };
            self.at = from;
            return Lexeme::Comment(Span::new(start, start + text.len()));
        }
        self.at = page.len();
        let rest = &page[start..];
        let text = [&b"--!"[..], b"--", b"-"].iter().find_map(|half_closed| rest.strip_suffix(*half_closed));
        Lexeme::Comment(Span::new(start, start + text.unwrap_or(rest).len()))
    }

    /// Returns the content of an element that holds no markup, such as `style`, and consumes its end tag.
    pub fn raw_text(&mut self, page: &[u8], name: &str, attributes: &mut Vec<Attribute>) -> Span {
        let start = self.at;
        let end = match name {
            "plaintext" => None,
            "script" => script_end(page, start),
            _ => memchr::memchr_iter(b'<', &page[start..])
                .map(|offset| start + offset)
                .find(|&at| starts_with_tag(&page[at..], "</", name)),
        };
        self.at = end.unwrap_or(page.len());
        let text = Span::new(start, self.at);
        if end.is_some() {
            self.end_tag(page, attributes);
        }
        text
    }
}

/// Reads the attribute at `start`, and returns the position after it.
#[inline(always)]
fn attribute(page: &[u8], start: usize, attributes: &mut Vec<Attribute>) -> usize {
    let name_end = until(page, start + 1, ENDS_ATTRIBUTE_NAME);
    let mut at = skip_space(page, name_end);
    let mut value = Span::default();
    if page.get(at) == Some(&b'=') {
        at = skip_space(page, at + 1);
        if let Some(&quote @ (b'"' | b'\'')) = page.get(at) {
            let Some(end) = find(page, at + 1, quote) else { return page.len() };
            value = Span::new(at + 1, end);
            at = end + 1;
        } else {
            value = Span::new(at, until(page, at, ENDS_BARE_VALUE));
            at = value.end as usize;
        }
    }
    attributes.push(Attribute { name: Span::new(start, name_end), value });
    at
}

/// Finds a script's end tag. Within `<!-- -->` in a script, a `<script>` hides the next `</script>`.
fn script_end(page: &[u8], mut at: usize) -> Option<usize> {
    let (mut commented, mut hidden) = (false, false);
    loop {
        at += if commented { memchr2(b'<', b'>', &page[at..]) } else { memchr(b'<', &page[at..]) }?;
        let rest = &page[at..];
        if rest[0] == b'>' {
            if page[..at].ends_with(b"--") {
                (commented, hidden) = (false, false);
            }
        } else if starts_with_tag(rest, "</", "script") {
            if !std::mem::take(&mut hidden) {
                return Some(at);
            }
        } else if commented {
            hidden |= starts_with_tag(rest, "<", "script");
        } else {
            commented = rest.starts_with(b"<!--");
        }
        at += 1;
    }
}
