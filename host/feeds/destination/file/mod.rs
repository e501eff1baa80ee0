//! A plain file. After a kill it is made again from its job, with whatever others have appended.

mod recovery;
mod replacement;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::replacement::Replacement;
use super::{Destination, Recovered, Timing};
use crate::feeds::checkpoint::{FeedCheckpoint, FeedSize, after, replay};
use crate::feeds::output::FeedOutput;
use crate::feeds::{Feed, FeedContent, FeedContext, Format, Sink, format};
use crate::job::folder::JobFolder;

#[derive(Debug)]
pub struct FileDestination(pub PathBuf);

fn open_in_place(path: &Path, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
    format::open(FeedOutput::of_file(path, feed)?, feed, context)
}

/// Returns whether items are added to the file's end.
fn is_appended(feed: &Feed) -> bool {
    !feed.replace && feed.format != Format::Parquet
}

impl FileDestination {
    fn length(&self) -> u64 {
        self.0.metadata().map_or(0, |found| found.len())
    }

    /// Repairs a file that a run was cut off in, with all the job's items and whatever others have added.
    fn repair(&self, known: FeedCheckpoint, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<()> {
        // A run that gathered its items beside the file has left that as it was.
        let is_untouched =
            known.replaces && self.0.canonicalize().is_ok_and(|real| real.with_added_extension("partial").exists());
        if is_untouched || known.closed.is_some() || job.counts()?.items == known.had {
            return Ok(());
        }
        let (before, mut skip) = (known.before.map(|copy| job.path().join(copy)), known.had);
        let as_written = Feed { fields: known.fields.unwrap_or_else(|| feed.fields.clone()), ..feed.clone() };
        recovery::rebuild(&as_written, &self.0, before.as_deref(), context, |sink| {
            replay(job, context, |items| match after(&mut skip, items) {
                [] => Ok(()),
                missing => sink.write(missing),
            })
        })?;
        FeedCheckpoint::close(job, feed)
    }

    /// Returns how many of the job's items the file has. One that has shrunk has been replaced, and so has none.
    fn job_items(&self, known: &FeedCheckpoint, feed: &Feed) -> u64 {
        let Some((items, bytes)) = known.closed else { return known.had };
        let has_grown = self.length() >= bytes
            || known.records.is_some_and(|records| recovery::count_records(&self.0, feed) >= Some(records));
        if has_grown { items } else { 0 }
    }

    /// Returns how many changes have replaced the file and then been taken away with it. Those that are still
    /// there are written again with the next, since nobody has been told that they are ready.
    fn changes_taken(&self, known: &FeedCheckpoint) -> u64 {
        let was_swapped = !self.0.with_added_extension("partial").exists();
        let swapped = known.closed.map(|(items, _)| items).or(known.replacing.filter(|_| was_swapped));
        swapped.filter(|_| !self.0.exists()).unwrap_or(known.had)
    }
}

impl Destination for FileDestination {
    fn open(&self, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
        if feed.replace {
            Ok(Box::new(Replacement::open(&self.0, feed, context)?))
        } else {
            open_in_place(&self.0, feed, context)
        }
    }

    fn recover(&self, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered> {
        ensure!(
            feed.replace || feed.format != Format::Exported,
            "a job cannot append to what an exporter writes; use -O, or set \"overwrite\" in FEEDS"
        );
        ensure!(
            feed.replace || feed.format != Format::Markdown,
            "a job cannot append to one Markdown file; use -O, or a folder as in site/:markdown"
        );
        let mut feed = feed.clone();
        match FeedCheckpoint::of(job, &feed)? {
            Some(known) if is_appended(&feed) => self.repair(known, &feed, job, context)?,
            Some(known) if !feed.replace => {
                if known.names_job {
                    recovery::spare_foreign_parquet(&self.0, context)?;
                }
                feed.is_rewritten_by_job = true;
            }
            Some(_) | None => {}
        }
        let known = FeedCheckpoint::earlier(job, &feed, context)?;
        let mut checkpoint = known.reopened(&feed);
        if feed.replace && feed.content == FeedContent::Changes {
            // Opening the feed removes the trace that this goes by.
            checkpoint.had = self.changes_taken(&known);
            checkpoint.clone().save(job, &feed)?;
        }
        let sink = self.open(&feed, context)?;
        // The file is taken as it now is, with whatever others have added.
        if is_appended(&feed) && self.length() > 0 {
            (checkpoint.before, checkpoint.had) = (Some(job.keep_copy(&self.0)?), self.job_items(&known, &feed));
        }
        let had = checkpoint.had;
        checkpoint.save(job, &feed)?;
        Ok(Recovered { sink, had, timing: Timing::AsCommitted })
    }

    fn is_shareable(&self, _: &Feed) -> bool {
        false
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.0)
    }

    fn size(&self, feed: &Feed) -> FeedSize {
        let records = is_appended(feed).then(|| recovery::count_records(&self.0, feed)).flatten();
        FeedSize { bytes: self.length(), records }
    }
}

impl fmt::Display for FileDestination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(out)
    }
}
