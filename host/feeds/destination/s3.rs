//! An object in S3. The feed is written as a file on this machine, and uploaded when it is closed.
//!
//! To append, the old object is downloaded first. A job knows its own upload by the note on the object.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::detached::Detached;
use super::{Destination, Recovered, Timing, at_path};
use crate::feeds::checkpoint::FeedCheckpoint;
use crate::feeds::{Delivery, Feed, FeedContent, FeedContext, Format, Quality, Sink};
use crate::job::folder::JobFolder;
use crate::model::Item;
use crate::s3::{Bucket, NotReadable, ObjectFacts, S3Address};

/// This ends the note on an object that holds no item.
const EMPTY: &str = "-empty";

/// What a job tells the feed that it opens.
struct JobUpload {
    /// The folder for the feed's file, which the next run removes if this one is killed.
    folder: PathBuf,
    known: FeedCheckpoint,
}

struct S3Feed {
    sink: Box<dyn Sink>,
    folder: TempDir,
    file: PathBuf,
    bucket: Bucket,
    address: S3Address,
    /// The object as it was when the feed was opened, if it is appended to.
    appended: Option<Option<ObjectFacts>>,
    /// The old object may hold items.
    has_old_items: bool,
    has_items: bool,
    may_be_empty: bool,
    note: String,
    /// The number of its job's items that the object had. It is `None` without a job.
    job_items: Option<u64>,
}

impl Destination for S3Address {
    fn open(&self, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
        S3Feed::open(self, feed, context, None, new_note(context))
    }

    fn recover(&self, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered> {
        let (known, note) = (FeedCheckpoint::earlier(job, feed, context)?, new_note(context));
        let mut checkpoint = known.reopened(feed);
        let upload = JobUpload { folder: job.folder_for_feed(&feed.pattern)?, known };
        let sink = S3Feed::open(self, feed, context, Some(upload), note.clone())?;
        (checkpoint.had, checkpoint.note) = (sink.job_items(), Some(note));
        checkpoint.save(job, feed)?;
        Ok(Recovered { had: sink.job_items(), sink, timing: Timing::AsCommitted })
    }

    fn is_shareable(&self, _: &Feed) -> bool {
        false
    }

    fn path(&self) -> Option<&Path> {
        None
    }
}

/// Returns a note that no other upload has. It begins with the id of the job, if there is one.
fn new_note(context: &FeedContext) -> String {
    format!("{}{:032x}", context.job.as_deref().unwrap_or_default(), fastrand::u128(..))
}

fn is_of_job(object: &ObjectFacts, context: &FeedContext) -> bool {
    object.note.as_ref().zip(context.job.as_ref()).is_some_and(|(note, job)| note.starts_with(job))
}

impl JobUpload {
    /// Returns how many of the job's items an object has.
    fn items_in(&self, object: &ObjectFacts) -> u64 {
        let uploaded = self.known.replacing.filter(|_| {
            object.note.as_ref().zip(self.known.note.as_ref()).is_some_and(|(note, own)| note.starts_with(own))
        });
        self.known.closed.map(|(items, _)| items).or(uploaded).unwrap_or(self.known.had)
    }
}

impl S3Feed {
    fn open(
        address: &S3Address,
        feed: &Feed,
        context: &FeedContext,
        job: Option<JobUpload>,
        note: String,
    ) -> Result<Box<dyn Sink>> {
        let address = address.clone();
        Detached::open(feed, context, move |feed, context| {
            let name = address.file_name().context("it names a bucket, and no object in it")?;
            let bucket = Bucket::open(&context.s3, &address, &context.log)?;
            let (old, has_old_items) = match bucket.head(&address) {
                Err(error) if error.is::<NotReadable>() && feed.replace => (None, true),
                found => found.map(|old| {
                    (
                        old.clone(),
                        old.is_some_and(|old| old.bytes > 0 && !old.note.is_some_and(|note| note.ends_with(EMPTY))),
                    )
                })?,
            };
            let folder = match &job {
                Some(job) => tempfile::tempdir_in(&job.folder)?,
                None => tempfile::Builder::new().prefix("wasmcrawl-").tempdir().context("it is gathered in TMPDIR")?,
            };
            // A name with no suffix could be taken for a folder's.
            let file = folder.path().join(if name.contains('.') && name.len() < 200 { name } else { "feed.out" });
            let mut job_items =
                job.as_ref().map(|job| old.as_ref().filter(|_| !feed.replace).map_or(0, |old| job.items_in(old)));
            match old.as_ref().filter(|_| !feed.replace) {
                // Parquet cannot be appended to, so a job writes its own file whole again.
                Some(old) if feed.format == Format::Parquet && is_of_job(old, context) => job_items = Some(0),
                Some(old) => bucket.download(&address, old, &mut File::create(&file)?)?,
                None => {}
            }
            let destination = at_path(file.clone(), feed.format);
            let local = Feed { destination, content: FeedContent::Items, replace: false, ..feed.clone() };
            let sink = local.destination.open(&local, &FeedContext { job: None, ..context.clone() })?;
            let appended = (!feed.replace).then_some(old);
            let (has_items, may_be_empty) = (false, false);
            Ok(Box::new(Self {
                sink,
                folder,
                file,
                bucket,
                address,
                appended,
                has_old_items,
                has_items,
                may_be_empty,
                note,
                job_items,
            }))
        })
    }
}

impl Sink for S3Feed {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        self.has_items |= !items.is_empty();
        self.sink.write(items)
    }

    fn pass_over(&mut self) {
        self.may_be_empty = true;
    }

    fn holds_back(&self) -> bool {
        true
    }

    fn job_items(&self) -> u64 {
        self.job_items.unwrap_or(0)
    }

    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery> {
        let Self {
            sink,
            folder,
            file,
            bucket,
            address,
            appended,
            has_old_items,
            has_items,
            may_be_empty,
            note,
            job_items,
        } = *self;
        sink.close(quality)?;
        // Without a job, the file is the only copy of the items.
        let aside = || (has_items && job_items.is_none()).then(|| folder.keep()).map(|_| file.display().to_string());
        match (&appended, quality, has_items) {
            (None, Quality::Partial, _) => return Ok(Delivery::Withheld(aside())),
            (None, Quality::Good, false) if has_old_items && !may_be_empty => return Ok(Delivery::Withheld(None)),
            (Some(Some(_)), _, false) | (Some(None), Quality::Partial, false) => return Ok(Delivery::Delivered),
            (None, Quality::Good, _) | (Some(_), _, true) | (Some(None), Quality::Good, false) => {}
        }
        let upload = || {
            if let Some(old) = appended {
                ensure!(bucket.head(&address)? == old, "another program has written to it since the crawl began");
            }
            bucket.upload(&address, &File::open(&file)?, &if has_items { note } else { note + EMPTY })
        };
        upload().map(|()| Delivery::Delivered).map_err(|error| match aside() {
            Some(file) => error.context(format!("the items are in {file}")),
            None => error,
        })
    }
}
