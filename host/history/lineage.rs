//! Which page leads to which, and so which of the items that a run has not seen may lie behind a failure.
//!
//! A page that is not wholly known keeps the links and items that it had. All that those links lead to is kept too, up to
//! the pages that the run has visited. It all runs within the transaction that moves the history on.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, OptionalExtension};

use super::staging::ItemId;
use crate::job::visit_record::{Coverage, PageId, SIGNALS, pack, unpack};

const LACKS_ITEMS: u8 = Coverage::LacksItems as u8;
const SKIPPED: u8 = Coverage::Skipped as u8;
const FAILED: u8 = Coverage::Failed as u8;

/// `visited` has one row for each page of the run.
const SCHEMA: &str = "
    CREATE INDEX run.seen_keys ON seen (key);
    CREATE INDEX run.visits_pages ON visits (page);
    CREATE TABLE run.visited (page INTEGER PRIMARY KEY, coverage, series, is_numbered, target, is_at_depth_limit, is_new);
    CREATE TABLE run.kept_pages (page INTEGER UNIQUE);
    CREATE TABLE run.kept_items (key BLOB PRIMARY KEY) WITHOUT ROWID;
    INSERT INTO visited SELECT page, max(coverage), max(series), max(is_numbered), max(target), max(is_at_depth_limit),
        page NOT IN (SELECT page FROM pages) FROM visits GROUP BY page;
";

/// The share of its requests that a run has got to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunExtent {
    Whole,
    /// The run has reached a limit, so nothing that it has not seen is gone.
    CutOff,
}

/// What a page leads to.
#[derive(Default, PartialEq)]
struct PageYield {
    links: Vec<PageId>,
    items: Vec<ItemId>,
}

impl PageYield {
    fn extend(&mut self, other: Self) {
        self.links.extend(other.links);
        self.items.extend(other.items);
    }

    fn sort(&mut self) {
        self.links.sort_unstable();
        self.links.dedup();
        self.items.sort_unstable();
        self.items.dedup();
    }
}

pub struct PageGraph<'a>(&'a Connection);

impl<'a> PageGraph<'a> {
    /// Indexes what the run has staged.
    pub fn of_run(connection: &'a Connection) -> Result<Self> {
        connection.execute_batch(SCHEMA)?;
        // A page that redirects is as unknown as the page that it leads to.
        let pass_back = format!(
            "UPDATE visited SET coverage = hop.coverage FROM visited hop
            WHERE hop.page = visited.target AND hop.coverage >= {SKIPPED} AND hop.coverage > visited.coverage"
        );
        while connection.execute(&pass_back, [])? > 0 {}
        // What a spider gives as it idles or closes may be made from any of its pages.
        let doubt = format!(
            "UPDATE visited SET coverage = max(coverage, {SKIPPED})
            WHERE page = {SIGNALS} AND EXISTS (SELECT 1 FROM visited WHERE coverage = {FAILED})"
        );
        connection.execute(&doubt, [])?;
        Ok(Self(connection))
    }

    fn stored(&self, page: PageId) -> Result<Option<PageYield>> {
        let read = |row: &rusqlite::Row<'_>| {
            let (links, items) = (row.get_ref(0)?.as_blob()?, row.get_ref(1)?.as_blob()?);
            Ok(PageYield { links: unpack(links), items: items.as_chunks().0.to_vec() })
        };
        Ok(self
            .0
            .prepare_cached("SELECT links, items FROM pages WHERE page = ?")?
            .query_row([page], read)
            .optional()?)
    }

    /// Returns what all the run's visits to a page have found.
    fn found(&self, page: PageId) -> Result<PageYield> {
        let mut visits = self.0.prepare_cached("SELECT links, items_before, items FROM visits WHERE page = ?")?;
        let mut keys = self.0.prepare_cached("SELECT key FROM seen WHERE rowid > ?1 AND rowid <= ?1 + ?2")?;
        let mut found = PageYield::default();
        for visit in visits.query_map([page], |row| <(Vec<u8>, i64, i64)>::try_from(row))? {
            let (links, before, count) = visit?;
            let items = keys.query_map([before, count], |row| row.get(0))?.collect::<Result<_, _>>()?;
            found.extend(PageYield { links: unpack(&links), items });
        }
        Ok(found)
    }

    fn is_visited(&self, page: PageId) -> Result<bool> {
        Ok(self.0.prepare_cached("SELECT 1 FROM visited WHERE page = ?")?.exists([page])?)
    }

    /// Returns what a page used to lead to, and the run has not come to by any way.
    fn missing(&self, page: PageId) -> Result<PageYield> {
        let (old, mut missing) = (self.stored(page)?.unwrap_or_default(), PageYield::default());
        for link in old.links {
            missing.links.extend((!self.is_visited(link)?).then_some(link));
        }
        for item in old.items {
            let is_seen = self.0.prepare_cached("SELECT 1 FROM seen WHERE key = ?")?.exists([item])?;
            missing.items.extend((!is_seen).then_some(item));
        }
        Ok(missing)
    }

    /// Returns each new request that has failed, under the nearest known page on the way that first led to it.
    fn new_failures(&self) -> Result<Vec<(PageId, PageId)>> {
        let mut failed = self.0.prepare(&format!(
            "SELECT page FROM visited WHERE is_new AND coverage = {FAILED} AND EXISTS (SELECT 1 FROM pages)"
        ))?;
        let failed: Vec<PageId> = failed.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        if failed.is_empty() {
            return Ok(Vec::new());
        }
        // The page that first links to another is visited before it, so one pass backwards finds every parent.
        let (mut wanted, mut parents) = (HashSet::from_iter(failed.iter().copied()), HashMap::default());
        let mut visits = self
            .0
            .prepare("SELECT page, is_new, links FROM visits JOIN visited USING (page) ORDER BY visits.rowid DESC")?;
        for visit in visits.query_map([], |row| <(PageId, bool, Vec<u8>)>::try_from(row))? {
            let (page, is_new, links) = visit?;
            let children: Vec<_> =
                unpack(&links).into_iter().filter(|link| *link != page && wanted.contains(link)).collect();
            wanted.extend((is_new && !children.is_empty()).then_some(page));
            parents.extend(children.into_iter().map(|child| (child, (page, is_new))));
        }
        // Each page is passed once, since a known page needs only one heir.
        let mut known_above = |mut page| loop {
            match parents.remove(&page)? {
                (parent, true) => page = parent,
                (parent, false) => return Some(parent),
            }
        };
        Ok(failed.into_iter().filter_map(|page| Some((known_above(page)?, page))).collect())
    }

    /// Returns the failed pages that may now hold what others have lost, each with those others. A request that is new
    /// may be an old one under another URL, and a page of a list may have taken items from the list's other pages.
    fn heirs(&self) -> Result<HashMap<PageId, Vec<PageId>>> {
        let mut heir_of = BTreeMap::from_iter(self.new_failures()?);
        let mut lists = self.0.prepare(&format!(
            "SELECT page, heir FROM visited JOIN (
                SELECT series, min(page) AS heir FROM visited WHERE is_numbered AND coverage = {FAILED} GROUP BY series
            ) USING (series)"
        ))?;
        for pair in lists.query_map([], |row| <(PageId, PageId)>::try_from(row))? {
            heir_of.extend([pair?]);
        }
        let mut heirs = HashMap::<_, Vec<_>>::default();
        heir_of.into_iter().for_each(|(page, heir)| heirs.entry(heir).or_default().push(page));
        Ok(heirs)
    }

    /// Stores what each page of the run leads to.
    pub fn store_pages(&self, extent: RunExtent) -> Result<()> {
        let mut inherited = HashMap::<_, PageYield>::default();
        for (heir, pages) in self.heirs()? {
            pages
                .into_iter()
                .try_for_each(|page| self.missing(page).map(|lost| inherited.entry(heir).or_default().extend(lost)))?;
        }
        let mut visited = self.0.prepare("SELECT page, coverage FROM visited")?;
        let mut store = self.0.prepare("INSERT OR REPLACE INTO pages VALUES (?, ?, ?)")?;
        for row in visited.query_map([], |row| <(PageId, u8)>::try_from(row))? {
            let (page, coverage) = row?;
            let (old, mut new) = (self.stored(page)?, self.found(page)?);
            if let Some(old) = &old {
                let is_cut_off = extent == RunExtent::CutOff;
                new.links.extend(old.links.iter().filter(|_| is_cut_off || coverage >= SKIPPED));
                new.items.extend(old.items.iter().filter(|_| is_cut_off || coverage >= LACKS_ITEMS));
            }
            new.extend(inherited.remove(&page).unwrap_or_default());
            new.sort();
            if old.as_ref() != Some(&new) {
                store.execute((page, pack(&new.links), new.items.as_flattened()))?;
            }
        }
        Ok(())
    }

    fn keep(&self, page: PageId) -> Result<()> {
        let PageYield { links, items } = self.stored(page)?.unwrap_or_default();
        let mut keep_page = self.0.prepare_cached(
            "INSERT OR IGNORE INTO kept_pages SELECT page FROM pages WHERE page = ?1
            AND NOT EXISTS (SELECT 1 FROM visited WHERE page = ?1)",
        )?;
        links.into_iter().try_for_each(|link| keep_page.execute([link]).map(drop))?;
        let mut keep_item = self.0.prepare_cached("INSERT OR IGNORE INTO kept_items VALUES (?)")?;
        Ok(items.into_iter().try_for_each(|item| keep_item.execute([item]).map(drop))?)
    }

    /// Lists in `kept_items` all that lies behind a page which is not wholly known, and forgets the pages that nothing
    /// leads to any more. The pages of the run must have been stored.
    pub fn keep_what_is_hidden(&self) -> Result<()> {
        let mut unknown = self.0.prepare("SELECT page FROM visited WHERE coverage > 0 OR is_at_depth_limit")?;
        unknown.query_map([], |row| row.get(0))?.try_for_each(|page| self.keep(page?))?;
        let mut queued = self.0.prepare("SELECT page FROM kept_pages WHERE rowid = ?")?;
        for number in 1_i64.. {
            let Some(page) = queued.query_row([number], |row| row.get(0)).optional()? else { break };
            self.keep(page)?;
        }
        Ok(self.0.execute_batch(
            "DELETE FROM pages WHERE page NOT IN (SELECT page FROM visited) AND page NOT IN (SELECT page FROM kept_pages);
            DELETE FROM bodies WHERE page NOT IN (SELECT page FROM pages)",
        )?)
    }
}
