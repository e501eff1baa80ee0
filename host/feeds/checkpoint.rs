//! A feed's checkpoint, which is what a job remembers of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Feed, FeedContext};
use crate::job::folder::JobFolder;
use crate::model::Item;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FeedCheckpoint {
    /// The time in the feed's name, in seconds.
    pub time: i64,
    /// A copy of what an appended file held when a run began. `had` is how many of the job's items that was.
    pub before: Option<PathBuf>,
    pub had: u64,
    /// The fields that this run writes.
    pub fields: Option<Vec<String>>,
    /// The numbers of items and of bytes that the feed was left with, if it was closed whole.
    pub closed: Option<(u64, u64)>,
    /// The number of records that the feed was left with, if appending can make it smaller.
    pub records: Option<u64>,
    /// A Parquet file that the job has written names the job. Version 0.1.0 did not do that.
    pub names_job: bool,
    /// The run that last opened the feed had `-O`.
    pub replaces: bool,
    /// The note that the run which last opened the feed puts on the object that it uploads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The number of the job's items in the file or object that was about to replace the feed's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacing: Option<u64>,
    /// The feed's path from the job's folder, by which it is known when both have been moved.
    #[serde(rename = "way")]
    relative_path: Option<PathBuf>,
}

/// The size of a feed when it was closed.
#[derive(Default)]
pub struct FeedSize {
    pub bytes: u64,
    /// The number of records in the feed, if appending can make it smaller.
    pub records: Option<u64>,
}

fn relative_path(job: &JobFolder, feed: &Feed) -> Option<PathBuf> {
    feed.destination.path().and_then(|_| pathdiff::diff_paths(&feed.pattern, job.path().canonicalize().ok()?))
}

/// Takes up to `skip` items off the front, and counts them off.
pub fn after<'a>(skip: &mut u64, items: &'a [Item]) -> &'a [Item] {
    let skipped = (*skip).min(items.len() as u64);
    *skip -= skipped;
    &items[skipped as usize..]
}

/// Gives the job's items to `take` as a run begins. That can take long, so a forced stop ends it.
pub fn replay(job: &JobFolder, context: &FeedContext, mut take: impl FnMut(&[Item]) -> Result<()>) -> Result<()> {
    job.each_batch(|items| {
        ensure!(!context.forced_stop.is_cancelled(), "the crawl was stopped before its feeds had the job's items");
        take(&items)
    })
}

impl FeedCheckpoint {
    fn all(job: &JobFolder) -> Result<BTreeMap<String, Self>> {
        Ok(job.fact("feeds")?.unwrap_or_default())
    }

    fn take(all: &mut BTreeMap<String, Self>, job: &JobFolder, feed: &Feed) -> Option<Self> {
        all.remove(&feed.pattern).or_else(|| {
            let path = Some(relative_path(job, feed)?);
            all.extract_if(.., |_, known| known.relative_path == path).next().map(|(_, known)| known)
        })
    }

    pub fn of(job: &JobFolder, feed: &Feed) -> Result<Option<Self>> {
        Ok(Self::take(&mut Self::all(job)?, job, feed))
    }

    pub fn save(mut self, job: &JobFolder, feed: &Feed) -> Result<()> {
        let mut all = Self::all(job)?;
        let old = Self::take(&mut all, job, feed);
        self.relative_path = relative_path(job, feed);
        all.insert(feed.pattern.clone(), self.clone());
        job.set_fact("feeds", &all)?;
        job.sync()?;
        _ = old
            .and_then(|old| old.before)
            .filter(|copy| Some(copy) != self.before.as_ref())
            .map(|copy| std::fs::remove_file(job.path().join(copy)));
        Ok(())
    }

    /// Returns whether the feed was closed with this many items, and is still there.
    pub fn has(&self, items: u64, feed: &Feed) -> bool {
        self.closed.is_some_and(|(had, _)| had == items) && feed.destination.path().is_none_or(Path::exists)
    }

    /// Returns what the job knows of the feed, or the checkpoint of a feed that is new to it.
    pub fn earlier(job: &JobFolder, feed: &Feed, context: &FeedContext) -> Result<Self> {
        Ok(Self::of(job, feed)?.unwrap_or(Self { time: context.time.as_second(), names_job: true, ..Self::default() }))
    }

    /// Returns the checkpoint that follows this one when a run opens the feed.
    pub fn reopened(&self, feed: &Feed) -> Self {
        let (time, names_job) = (self.time, self.names_job);
        Self { time, names_job, fields: Some(feed.fields.clone()), replaces: feed.replace, ..Self::default() }
    }

    /// Notes that the feed is about to be closed with all the job's items.
    pub fn begin_replacing(job: &JobFolder, feed: &Feed) -> Result<()> {
        Self { replacing: Some(job.counts()?.items), ..Self::of(job, feed)?.unwrap_or_default() }.save(job, feed)
    }

    /// Notes that the feed has all the job's items.
    pub fn close(job: &JobFolder, feed: &Feed) -> Result<()> {
        let FeedSize { bytes, records } = feed.destination.size(feed);
        let checkpoint = Self {
            time: Self::of(job, feed)?.unwrap_or_default().time,
            closed: Some((job.counts()?.items, bytes)),
            records,
            names_job: true,
            ..Self::default()
        };
        checkpoint.save(job, feed)
    }
}
