//! Telling a page that has come before under another URL.
//!
//! A canonical link is never believed alone, since many sites give all their pages, or all of a list's, the same one.

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::hash::stable_hash;
use super::lines::PageLines;
use super::shape::decoded_target;
use super::{TrapMemory, TrapTable};
use crate::model::PageContent;

const BUCKETS: usize = 48;
/// A copy may have this many more lines, such as "Redirected from" or "Printed on".
const ADDED_LINES: usize = 3;

/// A sketch is enough of a page to tell whether another is the same but for a few lines.
#[derive(Serialize, Deserialize)]
struct PageSketch {
    title: u64,
    line_count: usize,
    /// Each line's hash is added to one of these sums, so pages that differ in few lines differ in as few sums.
    sums: Vec<u16>,
}

impl PageSketch {
    fn of(content: &PageContent, page: &PageLines) -> Self {
        let mut sums = vec![0_u16; BUCKETS];
        for line in &page.lines {
            let sum = &mut sums[(line.exact >> 32) as usize % BUCKETS];
            *sum = sum.wrapping_add(line.exact as u16);
        }
        Self { title: stable_hash(&content.title), line_count: page.lines.len(), sums }
    }

    /// Returns whether one of the two pages is the other with a few more lines. A changed line may be a price.
    fn matches(&self, other: &Self) -> bool {
        let added = self.line_count.abs_diff(other.line_count);
        let differing = self.sums.iter().zip(&other.sums).filter(|(own, other)| own != other).count();
        self.title == other.title && added <= ADDED_LINES && differing <= added
    }
}

/// Returns whether earlier pages had the same main content but all had other values, as a product's variants do.
pub fn is_variant(memory: &TrapMemory, page: &PageLines) -> bool {
    memory.has(TrapTable::MainContents, page.main) && !memory.has(TrapTable::MainContents, page.main ^ page.values)
}

/// Returns whether an earlier page had the same content, or the same canonical URL and nearly the same content.
/// If none had, this one is remembered.
pub fn is_duplicate(memory: &mut TrapMemory, url: &Url, content: &PageContent, page: &PageLines) -> bool {
    if memory.has(TrapTable::Contents, page.whole) {
        return true;
    }
    memory.insert(TrapTable::Contents, page.whole);
    memory.insert(TrapTable::MainContents, page.main);
    memory.insert(TrapTable::MainContents, page.main ^ page.values);
    let canonical = content.canonical.as_ref().unwrap_or(url);
    let (host, target) = (&canonical[Position::BeforeHost..Position::AfterPort], decoded_target(canonical));
    let key = stable_hash(&format!("{host}{target} {} {}", page.values, page.timetable));
    let sketch = PageSketch::of(content, page);
    if let Some(earlier) = memory.get::<PageSketch>(TrapTable::Canonicals, key) {
        return earlier.matches(&sketch);
    }
    memory.set(TrapTable::Canonicals, key, sketch);
    false
}
