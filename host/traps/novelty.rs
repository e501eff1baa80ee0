//! Whether the pages of one shape still bring new lines, and when to give up on them.
//!
//! A link on a page with new content is followed, so a list's entries are fetched however alike they are. A trap
//! feeds itself: its pages are found on pages that had nothing new. Only such pages count against their shape.

use serde::{Deserialize, Serialize};

use super::lines::PageLines;
use super::shape::UrlShape;
use super::{Omission, TrapMemory, TrapTable};
use crate::model::Trail;

/// This many of a page's new lines are remembered, which bounds the memory for a page. A page with more can seem
/// new again, but only a few times.
const LINES_KEPT: usize = 16;
/// Each page with new content adds this many pages to its shape's patience, so that an archive may have gaps.
const EARNED: usize = 4;
/// A shape can earn up to this many times `TRAP_PATIENCE`.
const MOST_EARNED: usize = 10;
/// A host has this many times `TRAP_PATIENCE`. That ends a trap whose URLs all have different shapes.
const HOST_PATIENCE: usize = 3;
/// A shape with more chains of links than this is taken to branch.
const CHAINS: usize = 3;

/// What a page has turned out to be.
pub enum Finding {
    /// The page has these lines, which no earlier page had.
    New(Vec<u64>),
    /// The page is none of the earlier ones, but has no new line.
    Stale,
    /// The server has no such page.
    Missing,
    Omitted(Omission),
}

#[derive(Default, Serialize, Deserialize)]
struct ShapeRecord {
    /// The number of pages with new content.
    new: usize,
    /// The number of pages with nothing new that were found on such pages, since the shape last brought or led to
    /// new content.
    stale: usize,
    /// The number of views since then.
    views: usize,
    /// Some page of the shape was not a view.
    has_pages: bool,
}

impl ShapeRecord {
    fn of(memory: &TrapMemory, shape: u64) -> Self {
        memory.get(TrapTable::Shapes, shape).unwrap_or_default()
    }
}

/// Returns some of the page's lines that no earlier page had, or none if it has none.
pub fn unseen(memory: &TrapMemory, page: &PageLines) -> Vec<u64> {
    let is_new = |hash| !memory.has(TrapTable::Lines, hash);
    let new = page.lines.iter().filter_map(|line| line.stable.filter(|&stable| is_new(stable) && is_new(line.literal)));
    new.take(LINES_KEPT).collect()
}

pub fn learn(memory: &mut TrapMemory, shape: &UrlShape, trail: Option<Trail>, finding: Finding) {
    let mut record = ShapeRecord::of(memory, shape.hash);
    if !matches!(finding, Finding::New(_)) && trail.is_some_and(|trail| trail.stale_pages > 0) {
        record.stale += 1;
        memory.set(TrapTable::Hosts, shape.host, memory.get(TrapTable::Hosts, shape.host).unwrap_or(0_usize) + 1);
    }
    match finding {
        Finding::New(lines) => {
            lines.into_iter().for_each(|line| memory.insert(TrapTable::Lines, line));
            memory.set(TrapTable::Hosts, shape.host, 0);
            record = ShapeRecord { new: record.new + 1, stale: 0, views: 0, has_pages: true };
            // A list whose own pages say nothing is still real if it leads to new content.
            if let Some(Trail { shape: list, .. }) = trail.filter(|trail| trail.stale_pages > 0) {
                memory.set(
                    TrapTable::Shapes,
                    list,
                    ShapeRecord { stale: 0, views: 0, ..ShapeRecord::of(memory, list) },
                );
            }
        }
        Finding::Missing => {}
        Finding::Omitted(Omission::View) => record.views += 1,
        Finding::Stale | Finding::Omitted(Omission::Duplicate) => record.has_pages = true,
    }
    memory.set(TrapTable::Shapes, shape.hash, record);
}

/// Returns why a request of this shape is not worth sending, if it is not.
pub fn refusal(memory: &TrapMemory, shape: &UrlShape, trail: Trail, patience: usize) -> Option<String> {
    let (own, pattern, few) = (ShapeRecord::of(memory, shape.hash), &shape.pattern, patience.div_ceil(4));
    if !own.has_pages && own.views >= few {
        return Some(format!("{} pages like {pattern} were all marked noindex", own.views));
    }
    if trail.stale_pages == 0 {
        return None;
    }
    let on_host: usize = memory.get(TrapTable::Hosts, shape.host).unwrap_or(0);
    let is_host_spent = on_host >= patience.saturating_mul(HOST_PATIENCE);
    let allowed = patience.saturating_add(own.new * EARNED).min(patience.saturating_mul(MOST_EARNED));
    // An archive's past must not be charged for its empty future, so each of a few chains gets all the patience.
    let own_chain = trail.stale_pages as usize;
    let is_short_chain = own_chain < allowed && own_chain.saturating_mul(CHAINS) >= own.stale;
    if own.stale >= allowed && !is_short_chain && (is_host_spent || ShapeRecord::of(memory, trail.shape).stale >= few) {
        return Some(format!("the last {} pages like {pattern} had nothing new", own.stale));
    }
    // Filters and a view's options multiply, and each set of them is a new shape.
    let is_far = trail.stale_pages > 1 || pattern.contains('&') || !ShapeRecord::of(memory, trail.shape).has_pages;
    (is_host_spent && own.new == 0 && is_far).then(|| format!("the last {on_host} pages of its host had nothing new"))
}
