//! What a job remembers of each of its feeds, and bringing a feed up to that when a run begins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::feeds::{Feed, FeedContext, Format, recovery};
use crate::job::folder::Job;
use crate::model::Item;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FeedCheckpoint {
    /// The time in its name, in seconds.
    pub time: i64,
    /// For a file that is appended to: a copy of what it held when a run began, and how many of the job's items that was.
    before: Option<PathBuf>,
    pub had: u64,
    /// The fields that this run writes.
    fields: Option<Vec<String>>,
    /// If it was closed whole, how many items and bytes it was left with.
    closed: Option<(u64, u64)>,
    /// How many records it was left with, if appending can make it smaller.
    records: Option<u64>,
    /// A Parquet file that the job has written names the job. Version 0.1.0 did not do that.
    names_job: bool,
    /// The run that last opened it had `-O`.
    replaces: bool,
    /// The way to it from the job's folder, by which it is known when both have been moved.
    way: Option<PathBuf>,
}

fn way(job: &Job, feed: &Feed) -> Option<PathBuf> {
    feed.path().and_then(|_| pathdiff::diff_paths(&feed.pattern, job.path().canonicalize().ok()?))
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |found| found.len())
}

fn item_count(job: &Job) -> Result<u64> {
    job.counts().map(|[.., items]| items)
}

/// The feed's file, if items are added to its end.
fn appended_file(feed: &Feed) -> Option<&Path> {
    feed.plain_file().filter(|_| !feed.replace && feed.format != Format::Parquet)
}

/// Takes up to `skip` items off the front, and counts them off.
pub fn after<'a>(skip: &mut u64, items: &'a [Item]) -> &'a [Item] {
    let skipped = (*skip).min(items.len() as u64);
    *skip -= skipped;
    &items[skipped as usize..]
}

/// Gives the job's items to `take` as a run begins. That can take long, so a forced stop ends it.
pub fn replay(job: &Job, context: &FeedContext, mut take: impl FnMut(&[Item]) -> Result<()>) -> Result<()> {
    job.each_batch(|items| {
        ensure!(!context.forced_stop.is_cancelled(), "the crawl was stopped before its feeds had the job's items");
        take(&items)
    })
}

impl FeedCheckpoint {
    fn all(job: &Job) -> Result<BTreeMap<String, Self>> {
        Ok(job.fact("feeds")?.unwrap_or_default())
    }

    fn take(all: &mut BTreeMap<String, Self>, job: &Job, feed: &Feed) -> Option<Self> {
        all.remove(&feed.pattern).or_else(|| {
            let way = Some(way(job, feed)?);
            all.extract_if(.., |_, known| known.way == way).next().map(|(_, known)| known)
        })
    }

    pub fn of(job: &Job, feed: &Feed) -> Result<Option<Self>> {
        Ok(Self::take(&mut Self::all(job)?, job, feed))
    }

    fn save(mut self, job: &Job, feed: &Feed) -> Result<Self> {
        let mut all = Self::all(job)?;
        let old = Self::take(&mut all, job, feed);
        self.way = way(job, feed);
        all.insert(feed.pattern.clone(), self.clone());
        job.set_fact("feeds", &all)?;
        job.sync()?;
        _ = old
            .and_then(|old| old.before)
            .filter(|copy| Some(copy) != self.before.as_ref())
            .map(|copy| std::fs::remove_file(job.path().join(copy)));
        Ok(self)
    }

    /// Whether the feed was closed with this many items, and is still there.
    pub fn has(&self, items: u64, feed: &Feed) -> bool {
        self.closed.is_some_and(|(had, _)| had == items) && feed.path().is_none_or(Path::exists)
    }

    /// Makes a feed that an earlier run has written to fit to be opened. A file that the run was cut
    /// off in is made whole, with all the job's items and whatever others have added.
    pub fn recover(job: &Job, feed: &mut Feed, context: &FeedContext) -> Result<()> {
        let Some(known) = Self::of(job, feed)? else { return Ok(()) };
        if let Some(path) = appended_file(feed) {
            // A run that gathered its items beside the file has left that as it was.
            let is_untouched =
                known.replaces && path.canonicalize().is_ok_and(|real| real.with_added_extension("partial").exists());
            if is_untouched || known.closed.is_some() || item_count(job)? == known.had {
                return Ok(());
            }
            let (before, mut skip) = (known.before.map(|copy| job.path().join(copy)), known.had);
            let as_written = Feed { fields: known.fields.unwrap_or_else(|| feed.fields.clone()), ..feed.clone() };
            recovery::rebuild(&as_written, path, before.as_deref(), context, |sink| {
                replay(job, context, |items| match after(&mut skip, items) {
                    [] => Ok(()),
                    missing => sink.write(missing),
                })
            })?;
            return Self::close(job, feed);
        }
        if let Some(path) = feed.plain_file().filter(|_| !feed.replace) {
            if known.names_job {
                recovery::spare_foreign_parquet(path, context)?;
            }
            feed.is_rewritten_by_job = true;
        }
        Ok(())
    }

    /// How many of the job's items a file has. One that has shrunk has been replaced, and so has none.
    fn items_in(&self, path: &Path, feed: &Feed) -> u64 {
        let Some((items, bytes)) = self.closed else { return self.had };
        let has_grown = length(path) >= bytes
            || self.records.is_some_and(|records| recovery::count_records(path, feed) >= Some(records));
        if has_grown { items } else { 0 }
    }

    /// Notes that the feed is open. Its file is taken as it now is, with whatever others have added.
    pub fn begin(job: &Job, feed: &Feed, time: i64) -> Result<Self> {
        let known = Self::of(job, feed)?.unwrap_or(Self { time, names_job: true, ..Self::default() });
        let old = appended_file(feed).filter(|path| length(path) > 0);
        let checkpoint = Self {
            time: known.time,
            before: old.map(|path| job.keep_copy(path)).transpose()?,
            had: old.map_or(0, |path| known.items_in(path, feed)),
            fields: Some(feed.fields.clone()),
            names_job: known.names_job,
            replaces: feed.replace,
            ..Self::default()
        };
        checkpoint.save(job, feed)
    }

    /// Notes that the feed has all the job's items.
    pub fn close(job: &Job, feed: &Feed) -> Result<()> {
        let checkpoint = Self {
            time: Self::of(job, feed)?.unwrap_or_default().time,
            closed: Some((item_count(job)?, feed.plain_file().map_or(0, length))),
            records: appended_file(feed).and_then(|path| recovery::count_records(path, feed)),
            names_job: true,
            ..Self::default()
        };
        checkpoint.save(job, feed).map(drop)
    }
}
