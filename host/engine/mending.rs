//! What a job remembers of each of its feeds, and bringing a feed's file back to that.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::crawler::Log;
use crate::frontier::job::Job;
use crate::items::feeds::{self, Feed, Format};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Remembered {
    /// The time in its name, in seconds.
    pub time: i64,
    /// For a file that is appended to: a copy of what it held when a run began, and how many of the job's items that was.
    before: Option<PathBuf>,
    pub had: u64,
    /// If it was closed whole, how many items and bytes it was left with.
    closed: Option<(u64, u64)>,
    /// The way to it from the job's folder, by which it is known when both have been moved.
    way: Option<PathBuf>,
}

fn way(job: &Job, feed: &Feed) -> Option<PathBuf> {
    feed.path().and_then(|_| pathdiff::diff_paths(&feed.pattern, job.path().canonicalize().ok()?))
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |found| found.len())
}

impl Remembered {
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

    /// Whether the last run was cut off while it appended to the file.
    pub fn is_torn(&self, job: &Job, feed: &Feed) -> Result<bool> {
        Ok(self.closed.is_none() && !feed.replace && feed.plain_file().is_some() && job.counts()?[2] > self.had)
    }

    /// Notes that the feed is open. A file that is whole is taken as it now is, with whatever others have added.
    pub fn begin(known: Option<Self>, job: &Job, feed: &Feed, time: i64) -> Result<Self> {
        let known = known.unwrap_or(Self { time, ..Self::default() });
        if known.is_torn(job, feed)? {
            return Ok(known);
        }
        let old = feed.plain_file().filter(|path| !feed.replace && length(path) > 0);
        // One that has shrunk has been replaced, and so has none of the items.
        let had = old.map_or(0, |path| {
            known.closed.map_or(known.had, |(items, bytes)| if length(path) >= bytes { items } else { 0 })
        });
        Self { time: known.time, before: old.map(|path| job.keep_copy(path)).transpose()?, had, ..Self::default() }
            .save(job, feed)
    }

    pub fn close(job: &Job, feed: &Feed) -> Result<()> {
        let closed = Some((job.counts()?[2], feed.plain_file().map_or(0, length)));
        Self { time: Self::of(job, feed)?.unwrap_or_default().time, closed, ..Self::default() }
            .save(job, feed)
            .map(drop)
    }

    /// Takes a torn file back to what it held before the last run. Its present content is set aside,
    /// unless an earlier try that was stopped has done that.
    pub fn reset(&self, job: &Job, path: &Path) -> Result<()> {
        let (real, aside) = (path.canonicalize().unwrap_or_else(|_| path.into()), aside(path));
        let permissions = real.metadata().map(|found| found.permissions()).ok();
        if let Ok(file) = File::open(&real) {
            feeds::lock(&file)?;
            if aside.exists() { std::fs::remove_file(&real) } else { std::fs::rename(&real, &aside) }?;
        }
        real.parent().map(std::fs::create_dir_all).transpose()?;
        let mut file = File::create(&real)?;
        permissions.map(|permissions| file.set_permissions(permissions)).transpose()?;
        self.before.as_ref().map(|copy| io::copy(&mut File::open(job.path().join(copy))?, &mut file)).transpose()?;
        Ok(())
    }
}

fn aside(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into()).with_added_extension("torn")
}

/// Removes what was set aside, now that the file has been made again. If it holds something that
/// the job did not write, it is kept.
pub fn discard_torn(feed: &Feed, log: &Log) -> Result<()> {
    /// A format's closing text is shorter than this.
    const CLOSER: u64 = 16;
    let Some((old, new)) = feed.plain_file().map(|path| (aside(path), path)).filter(|(old, _)| old.exists()) else {
        return Ok(());
    };
    let start = |path: &Path| {
        File::open(path)
            .map(|file| BufReader::new(file).take(length(&old).saturating_sub(CLOSER)).bytes().map(Result::ok))
    };
    // New columns and compression change a file's earlier bytes.
    let is_comparable = feed.format != Format::Csv && feed.compression.is_none();
    if length(&old) <= length(new) && (!is_comparable || start(&old)?.eq(start(new)?)) {
        return Ok(std::fs::remove_file(old)?);
    }
    let kept = new.with_added_extension(format!("before-{}", jiff::Timestamp::now().as_second()));
    log.warn(format_args!(
        "{} held what this job did not write; that version is kept as {}",
        new.display(),
        kept.display()
    ));
    Ok(std::fs::rename(old, kept)?)
}
