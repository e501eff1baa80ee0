//! Telling a page that has come before under another URL.
//!
//! A canonical link is never believed alone, since many sites give all their pages, or all of a list's, the same one.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::lines::{LineHashes, PageLines};
use super::shape::decoded_target;
use super::{TrapMemory, TrapTable, stable_hash};
use crate::model::PageContent;

/// A sketch has this many of a page's lines.
const SAMPLED: usize = 12;
/// A copy may have this many more lines, such as "Redirected from" or "Printed on".
const ADDED_LINES: usize = 3;

/// A sketch is enough of a page to tell whether another is nearly the same.
#[derive(Serialize, Deserialize)]
struct PageSketch {
    title: u64,
    line_count: usize,
    /// These are the lines with the least hashes, in order.
    sample: Vec<LineHashes>,
}

/// Returns whether each of `lines` is among `others`, as it is or without the words that a server makes up.
fn are_among<'a>(mut lines: impl Iterator<Item = &'a LineHashes>, others: &[LineHashes]) -> bool {
    let known: HashSet<_> = others.iter().flat_map(|line| [Some(line.exact), line.stable]).flatten().collect();
    lines.all(|line| known.contains(&line.exact) || line.stable.is_some_and(|stable| known.contains(&stable)))
}

impl PageSketch {
    /// Returns whether one of the two pages is the other with a few more lines.
    fn matches(&self, title: u64, lines: &[LineHashes]) -> bool {
        let limit = self.sample.get(SAMPLED - 1).map_or(u64::MAX, |last| last.exact);
        self.title == title
            && self.line_count.abs_diff(lines.len()) <= ADDED_LINES
            && (are_among(self.sample.iter(), lines)
                || are_among(lines.iter().take_while(|line| line.exact <= limit), &self.sample))
    }
}

/// Returns whether an earlier page had the same content, or the same canonical URL and nearly the same content.
/// If none had, this one is remembered.
pub fn is_duplicate(memory: &mut TrapMemory, url: &Url, content: &PageContent, page: &PageLines) -> bool {
    if memory.has(TrapTable::Contents, page.whole) {
        return true;
    }
    memory.insert(TrapTable::Contents, page.whole);
    let canonical = content.canonical.as_ref().unwrap_or(url);
    let key =
        stable_hash(&format!("{}{}", &canonical[Position::BeforeHost..Position::AfterPort], decoded_target(canonical)));
    let title = stable_hash(&content.title);
    if let Some(earlier) = memory.get::<PageSketch>(TrapTable::Canonicals, key) {
        return earlier.matches(title, &page.lines);
    }
    let sample = page.lines.iter().take(SAMPLED).copied().collect();
    memory.set(TrapTable::Canonicals, key, PageSketch { title, line_count: page.lines.len(), sample });
    false
}
