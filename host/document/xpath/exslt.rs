//! Implements the EXSLT functions that parsel offers, under the prefixes `re` and `set`.

use std::sync::Arc;

use super::evaluate::Evaluator;
use super::value::XPathValue;
use crate::document::pattern::Pattern;
use crate::document::{Error, Hit, Spent, steps_for};

impl Evaluator<'_> {
    /// Compiles a pattern with EXSLT's flags. Of those that change its meaning, lxml knows only `i`.
    fn flagged_pattern(&self, source: &str, flags: &str) -> Result<Arc<Pattern>, Error> {
        let known = if self.tree.is_lxml() { "i" } else { "ims" };
        let flags: String = known.chars().filter(|flag| flags.contains(*flag)).collect();
        self.queries.pattern(&if flags.is_empty() { source.into() } else { format!("(?{flags}){source}") }, self.budget)
    }

    pub fn regex_test(&self, text: &str, source: &str, flags: &str) -> Result<bool, Error> {
        let pattern = self.flagged_pattern(source, flags)?;
        // Python's `$` also matches ahead of a line break that ends the text.
        let line = text.strip_suffix('\n').filter(|_| self.tree.is_lxml() && source.contains('$'));
        Ok(pattern.is_match(text, self.budget)?
            || line.map_or(Ok(false), |line| pattern.is_match(line, self.budget))?)
    }

    /// Returns the string value of what `re:match` finds: the first match, or with `g` that match's groups.
    pub fn regex_match(&self, text: &str, source: &str, flags: &str) -> Result<String, Error> {
        let pattern = self.flagged_pattern(source, flags)?;
        let Some(found) = pattern.matches(text, self.budget).next().transpose()? else { return Ok(String::new()) };
        let groups = if flags.contains('g') && found.group_len() > 1 { 1..found.group_len() } else { 0..1 };
        groups.filter_map(|group| found.get_group(group)).try_fold(String::new(), |joined, span| {
            self.budget.fits(joined.len() + span.len())?;
            self.budget.work(steps_for(span.len()))?;
            Ok(joined + &text[span])
        })
    }

    /// Replaces the first match, or with `g` each. As in Python, `\1` and `\g<name>` stand for groups.
    pub fn regex_replace(&self, text: &str, source: &str, flags: &str, template: &str) -> Result<String, Error> {
        let pattern = self.flagged_pattern(source, flags)?;
        let (mut out, mut copied) = (String::new(), 0);
        for found in pattern.matches(text, self.budget).take(if flags.contains('g') { usize::MAX } else { 1 }) {
            let found = found?;
            let Some(whole) = found.get_match() else { break };
            out.push_str(&text[copied..whole.start()]);
            copied = whole.end();
            let mut rest = template;
            while !rest.is_empty() {
                let piece = match take_template_piece(&mut rest) {
                    TemplatePiece::Text(piece) => piece,
                    TemplatePiece::Group(name) => name
                        .parse()
                        .map_or_else(|_| found.get_group_by_name(name), |number| found.get_group(number))
                        .map_or("", |span| &text[span]),
                };
                self.budget.work(1 + steps_for(piece.len()))?;
                self.budget.fits(out.len() + piece.len())?;
                out.push_str(piece);
            }
            self.budget.work(steps_for(template.len()))?;
        }
        Ok(out + &text[copied..])
    }

    /// Returns the first node with each string value.
    pub fn distinct(&self, hits: Vec<Hit>) -> Result<Vec<Hit>, Spent> {
        let texts = self.strings(XPathValue::Nodes(hits.clone()))?;
        let mut seen = foldhash::HashSet::default();
        Ok(hits.into_iter().zip(texts).filter_map(|(hit, text)| seen.insert(text).then_some(hit)).collect())
    }
}

/// Returns the nodes ahead of the first of `marks`, and those after it. With no mark both are all the nodes, and with
/// one that is not among them both are empty.
pub fn split_at_first<'a>(hits: &'a [Hit], marks: &[Hit]) -> (&'a [Hit], &'a [Hit]) {
    match marks.first().map(|mark| hits.binary_search(mark)) {
        None => (hits, hits),
        Some(Ok(at)) => (&hits[..at], &hits[at + 1..]),
        Some(Err(_)) => (&[], &[]),
    }
}

enum TemplatePiece<'a> {
    Text(&'a str),
    /// The piece stands for the group of this number or name.
    Group(&'a str),
}

/// Takes the first piece off a replacement that is not empty.
fn take_template_piece<'a>(template: &mut &'a str) -> TemplatePiece<'a> {
    let whole = *template;
    let (piece, length) = match whole.as_bytes() {
        [b'\\', b'0'..=b'9', b'0'..=b'9', ..] => (TemplatePiece::Group(&whole[1..3]), 3),
        [b'\\', b'0'..=b'9', ..] => (TemplatePiece::Group(&whole[1..2]), 2),
        [b'\\', b'g', b'<', ..] => {
            let end = whole.find('>').unwrap_or(whole.len());
            (TemplatePiece::Group(&whole[3..end]), whole.len().min(end + 1))
        }
        [b'\\', b'n', ..] => (TemplatePiece::Text("\n"), 2),
        [b'\\', b'r', ..] => (TemplatePiece::Text("\r"), 2),
        [b'\\', b't', ..] => (TemplatePiece::Text("\t"), 2),
        [b'\\', b'\\', ..] => (TemplatePiece::Text("\\"), 2),
        [b'\\', ..] => (TemplatePiece::Text("\\"), 1),
        _ => {
            let end = whole.find('\\').unwrap_or(whole.len());
            (TemplatePiece::Text(&whole[..end]), end)
        }
    };
    *template = &whole[length..];
    piece
}
