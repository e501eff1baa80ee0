//! Repairs the mistakes in a feed that would swallow the entries after them, before it is parsed.

use std::borrow::Cow;

use super::FEED_ROOTS;
use crate::document::search;

/// Returns where a feed starts that has a script's warning ahead of it.
pub fn after_warning(text: &str) -> Option<usize> {
    let start = text[..text.floor_char_boundary(4096)].trim_start();
    let is_warning =
        !start.starts_with('<') || ["<br", "<b>", "<div", "<font", "<pre"].iter().any(|tag| start.starts_with(tag));
    let start = is_warning.then(|| &text[..text.floor_char_boundary(16_384)])?;
    let opens_root = |(at, _): &(usize, _)| {
        let name = start[at + 1..].split([' ', '\t', '\r', '\n', '>', '<']).next().unwrap_or_default();
        FEED_ROOTS.contains(&super::local_name(name))
    };
    let (root, _) = start.match_indices('<').find(opens_root)?;
    let at = start[..root].rfind("<?xml ").unwrap_or(root);
    let is_heading =
        |word| start[..at].split(word).skip(1).any(|after| after.trim_start_matches("</b>").starts_with(':'));
    ["Warning", "Notice", "Deprecated", "Strict Standards"].into_iter().any(is_heading).then_some(at)
}

/// Closes each comment, instruction, CDATA section and attribute value that was left open.
pub fn closed(text: &str) -> Cow<'_, str> {
    // The name of the last start tag is looked for only once a section needs it.
    let (mut additions, mut at, mut last_tag, mut name) = (Vec::new(), 0, "", None);
    while let Some(open) = search::find(text.as_bytes(), at, b'<') {
        at = open + 1;
        let rest = &text[at..];
        let mut element = || {
            *name.get_or_insert_with(|| {
                last_tag.split([' ', '\t', '\r', '\n', '/', '>', '<']).next().unwrap_or_default()
            })
        };
        let (length, addition) = if rest.starts_with("!--") {
            section(rest, ["<!--", "-->"], element())
        } else if rest.starts_with("![CDATA[") {
            section(rest, ["<![CDATA[", "]]>"], element())
        } else if rest.starts_with('?') {
            instruction(rest)
        } else if rest.starts_with("!DOCTYPE") {
            (super::doctype_end(rest.as_bytes(), 0), None)
        } else if rest.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            (last_tag, name) = (rest, None);
            tag(rest)
        } else {
            (0, None)
        };
        at += length;
        additions.extend(addition.map(|addition| (at, addition)));
    }
    if additions.is_empty() {
        return text.into();
    }
    let (mut repaired, mut copied) = (String::with_capacity(text.len() + 3 * additions.len()), 0);
    for (at, addition) in additions {
        repaired.extend([&text[std::mem::replace(&mut copied, at)..at], addition]);
    }
    (repaired + &text[copied..]).into()
}

/// A length, and what is missing after it.
type Piece = (usize, Option<&'static str>);

/// Measures a comment or a CDATA section. It was left open if its element ends, and the text does or another like
/// it starts, before it is closed.
fn section(rest: &str, [opener, closer]: [&'static str; 2], element: &str) -> Piece {
    let inside = rest.find(opener).map_or(rest, |next| &rest[..next]);
    let ends_element =
        |(at, _): &(usize, _)| inside[at + 2..].strip_prefix(element).is_some_and(|after| after.starts_with('>'));
    match (inside.find(closer), inside.match_indices("</").find(ends_element)) {
        (Some(end), _) => (end, None),
        (None, Some((end, _))) => (end, Some(closer)),
        (None, None) => (inside.len(), None),
    }
}

/// Measures a processing instruction. It was left open if another starts, or the text ends, before it is closed.
/// Word leaves such in HTML.
fn instruction(rest: &str) -> Piece {
    let inside = rest.find("<?").map_or(rest, |next| &rest[..next]);
    match (inside.find("?>"), inside.find(['<', '>'])) {
        (Some(end), _) => (end, None),
        (None, Some(end)) => (end, Some(if inside[end..].starts_with('>') { "?" } else { "?>" })),
        (None, None) => (inside.len(), None),
    }
}

/// Measures a tag. An attribute value was left open if it runs past a `>`, and what would be its closing quote
/// opens another value.
fn tag(rest: &str) -> Piece {
    let mut at = 0;
    loop {
        let Some(offset) = memchr::memchr3(b'"', b'\'', b'>', &rest.as_bytes()[at..]) else {
            return (rest.len(), None);
        };
        at += offset + 1;
        let quote = match rest.as_bytes()[at - 1] {
            b'>' => break,
            _ if !rest[..at - 1].trim_end().ends_with('=') => continue,
            b'"' => "\"",
            _ => "'",
        };
        let (value, after) = rest[at..].split_once(quote).unwrap_or((&rest[at..], ""));
        let is_closed = after.starts_with([' ', '\t', '\r', '\n', '>']) || after.starts_with("/>");
        if let Some((inside, _)) = value.split_once('>').filter(|(_, swallowed)| !is_closed && swallowed.contains('<'))
        {
            return (at + inside.strip_suffix('/').unwrap_or(inside).len(), Some(quote));
        }
        at = rest.len() - after.len();
    }
    (at, None)
}
