//! Finds a JavaScript literal in a page's scripts, to read it as JSON. No code is run.
//!
//! Beyond JSON it takes comments, any quotes, bare keys, trailing commas, hex numbers, `undefined`,
//! a minifier's `!0`, joined strings and `JSON.parse("…")`. Other code becomes a string of its text.

#[cfg(test)]
mod node;
mod reader;
mod scalars;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::cell::Cell;

pub use self::reader::{LiteralDialect, LiteralReader};
use self::tokens::{TokenKind, Tokens, is_word};
use crate::document::names::tag;
use crate::document::{Budget, Error, Hit, Page, Tree, steps_for};
use crate::model::{Media, json};

/// A literal as JSON text, if there is one.
type LiteralResult = Result<Option<String>, Error>;

/// Each occurrence of the marker may be read to the script's end and give nothing. The search
/// ends once it has read the script this many times.
const MAX_READINGS: usize = 16;

/// The part of a script that a marker is in. A marker in a comment never counts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MarkerContext {
    Code,
    /// A script may hold another in a string. That counts only where no code has the marker.
    String,
}

/// Looks in a page's scripts, or in the whole body if it is not HTML.
pub fn in_page(page: &Page, marker: &str, budget: &Budget) -> LiteralResult {
    if page.media == Media::Html && !page.starts_as_json() {
        find(page.tree(budget)?, Hit::DOCUMENT, marker, budget)
    } else {
        after(&page.charged_text(budget)?, marker, budget)
    }
}

/// Returns the literal that follows `marker` in one of the scripts in or under `scope`.
pub fn find(tree: &Tree, scope: Hit, marker: &str, budget: &Budget) -> LiteralResult {
    if !tree.node(scope.node).is_element() && scope != Hit::DOCUMENT || scope.attribute.is_some() {
        return after(&tree.value(scope, budget)?, marker, budget);
    }
    budget.work(tree.subtree(scope.node).len())?;
    let scripts: Vec<_> = tree.named_among(tree.subtree(scope.node), tag::SCRIPT).collect();
    among(scripts.iter().map(|&id| Ok(tree.text_within(id, budget)?)), marker, budget)
}

/// Returns the literal that follows `marker` in a script. With an empty marker, that is the script's first object
/// or array.
pub fn after(script: &str, marker: &str, budget: &Budget) -> LiteralResult {
    among(std::iter::once(Ok(script.into())), marker, budget)
}

fn among<'a>(
    scripts: impl Iterator<Item = Result<Cow<'a, str>, Error>> + Clone,
    marker: &str,
    budget: &Budget,
) -> LiteralResult {
    let at = |context| best(scripts.clone().map(|script| in_script(&script?, marker, context, budget)));
    let found = at(MarkerContext::Code).transpose().or_else(|| at(MarkerContext::String).transpose()).transpose();
    // A reader that ran out of time may have stopped short.
    budget.work(0)?;
    found
}

/// Returns the first value with something in it. Scripts often say `data = data || {}` before they fill it.
fn best(candidates: impl Iterator<Item = LiteralResult>) -> LiteralResult {
    let mut fallback = Ok(None);
    for candidate in candidates {
        match candidate {
            Ok(None) => {}
            Err(Error::Spent(_)) => return candidate,
            Ok(Some(ref json)) if !matches!(json.as_str(), "null" | "{}" | "[]") => return candidate,
            _ if fallback.is_ok() => fallback = candidate,
            _ => {}
        }
    }
    fallback
}

fn in_script(script: &str, marker: &str, context: MarkerContext, budget: &Budget) -> LiteralResult {
    budget.work(1 + steps_for(script.len()))?;
    if marker.is_empty() {
        let start = first_bracket(script, context, budget)?;
        let read =
            |text| LiteralReader::new(text, LiteralDialect::Script, budget).value(0).map(|value| value.to_string());
        return start.map(|at| as_written(&script[at..]).map_or_else(|| read(&script[at..]), Ok)).transpose();
    }
    // The search for a long marker takes as long to set up.
    if marker.len() > script.len() {
        return Ok(None);
    }
    let whole_word = |at: usize| !(marker.starts_with(is_word) && script[..at].ends_with(is_word));
    let (mut tokens, mut kind) = (Tokens::of_any(script), TokenKind::Blank);
    // A try at JSON may read all of the script, so only one is made.
    let (read, mut may_be_json) = (Cell::new(0), true);
    let occurrences = script.match_indices(marker).take_while(|_| read.get() <= MAX_READINGS * script.len());
    best(occurrences.filter(|(at, _)| whole_word(*at)).map(|(at, _)| {
        // A marker may start with white space, and its first other character tells its context.
        let first = at + marker.len() - marker.trim_start().len().max(1);
        while tokens.at <= first {
            kind = tokens.next().map_or(TokenKind::Blank, |(kind, _)| kind);
            budget.work(1)?;
        }
        let end = at + marker.len();
        let found_in = match kind {
            TokenKind::Blank if marker.trim_start().starts_with(['/', '<']) && end >= tokens.at => MarkerContext::Code,
            TokenKind::Blank => return Ok(None),
            // A string that ends with the marker is a key.
            TokenKind::Quoted if end + 1 >= tokens.at => MarkerContext::Code,
            TokenKind::Quoted | TokenKind::Unclosed => MarkerContext::String,
            TokenKind::Word | TokenKind::Sign => MarkerContext::Code,
        };
        if found_in != context {
            return Ok(None);
        }
        let is_complete = marker.trim_end().ends_with(['=', ':', '(', ',']);
        let text = script[end..].strip_prefix(['"', '\'', '`']).filter(|_| !is_complete).unwrap_or(&script[end..]);
        let mut reader = LiteralReader::new(text, LiteralDialect::Script, budget);
        let has_value = is_complete || gives_value(&mut reader);
        if let Some(json) = (has_value && std::mem::take(&mut may_be_json)).then(|| as_written(reader.rest())).flatten()
        {
            return Ok(Some(json));
        }
        let found = if has_value { reader.operand() } else { Ok(None) };
        read.set(read.get() + reader.read);
        Ok(found?.map(|value| value.to_string()))
    }))
}

/// Returns the object or array that starts a text if it is JSON already, as most are, and has something in it.
fn as_written(text: &str) -> Option<String> {
    let inside = text.trim_ascii_start().strip_prefix(['{', '['])?;
    (!inside.trim_ascii_start().starts_with(['}', ']'])).then_some(())?;
    json::plain_value(text.trim_ascii_start()).map(String::from)
}

/// Reads the sign that assigns or passes a value to a name or a key.
fn gives_value(reader: &mut LiteralReader<'_>) -> bool {
    reader.eat("]");
    ["=", ":", "("].iter().any(|sign| reader.eat(sign))
}

/// Returns where the first object or array starts. The brackets of an index or a function's body are neither.
fn first_bracket(script: &str, context: MarkerContext, budget: &Budget) -> Result<Option<usize>, Error> {
    let (mut tokens, mut last) = (Tokens::of_any(script), "");
    loop {
        let (at, is_index) =
            (tokens.at, tokens.follows_operand() && !script[..tokens.at].ends_with(char::is_whitespace));
        let Some((kind, token)) = tokens.next() else { return Ok(None) };
        budget.work(1)?;
        let found = match (context, kind) {
            (_, TokenKind::Blank) => continue,
            (MarkerContext::Code, _) if token == "JSON" && script[at..].starts_with("JSON.parse(") => {
                script[at + "JSON.parse(".len()..].trim_start().starts_with(['"', '\'', '`']).then_some(0)
            }
            (MarkerContext::Code, _) => (token == "{" && last != ")" || token == "[" && !is_index).then_some(0),
            (MarkerContext::String, TokenKind::Quoted | TokenKind::Unclosed) => token.find(['{', '[']),
            (MarkerContext::String, TokenKind::Word | TokenKind::Sign) => None,
        };
        if let Some(offset) = found {
            return Ok(Some(at + offset));
        }
        last = token;
    }
}
