//! The destinations of feeds. Each destination says how it is opened, and how it recovers after a job was
//! stopped or killed.

mod database;
mod detached;
mod file;
mod folder;
mod postgres;
mod s3;
mod sqlite;
mod stream;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

pub use self::detached::Stalled;
use super::checkpoint::FeedSize;
use super::{Feed, FeedContext, Format, Sink};
use crate::job::folder::JobFolder;
use crate::s3::S3Address;

/// The times at which a feed can be given a job's items.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    AsCommitted,
    /// The feed cannot be repaired after a stop, so it gets them all when the job has finished.
    WhenFinished,
}

/// A feed that is open for a job.
pub struct Recovered {
    pub sink: Box<dyn Sink>,
    /// The number of the job's items that the feed already has.
    pub had: u64,
    pub timing: Timing,
}

/// A destination is displayed as the operator would name it, with no password. All its methods may block.
pub trait Destination: fmt::Debug + fmt::Display + Send + Sync {
    /// Opens the feed, and finds whatever would keep it from being written.
    fn open(&self, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>>;

    /// Repairs what an earlier run of the job has left, opens the feed, and notes that in the job.
    fn recover(&self, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered>;

    /// Returns whether several spiders may write to it at once.
    fn is_shareable(&self, feed: &Feed) -> bool;

    /// Returns its path, if it has one on this machine.
    fn path(&self) -> Option<&Path>;

    /// Returns its format, if it has only one. Otherwise the feed's name gives the format.
    fn only_format(&self) -> Option<Format> {
        None
    }

    /// Returns what a later run needs in order to tell whether the closed feed has been replaced since.
    fn size(&self, _feed: &Feed) -> FeedSize {
        FeedSize::default()
    }

    /// Returns whether another program reads it as it is written, and may stop doing so.
    fn has_reader(&self) -> bool {
        false
    }

    fn is_standard_output(&self) -> bool {
        false
    }
}

/// Returns the destination that a feed's name stands for, if that name is a URL.
pub fn at_url(name: &str) -> Result<Option<Arc<dyn Destination>>, String> {
    if let Some(address) = S3Address::parse(name) {
        return Ok(Some(Arc::new(address?)));
    }
    let is_url = name.contains("://") || name.starts_with("postgres") && name.contains(':') && name.contains('@');
    is_url.then(|| Ok(Arc::new(postgres::Address::parse(name)?) as _)).transpose()
}

/// Returns the destination at a path, which is `-` for standard output.
pub fn at_path(path: PathBuf, format: Format) -> Arc<dyn Destination> {
    if path.as_os_str() == "-" {
        Arc::new(stream::StreamDestination::StandardOutput)
    } else if format == Format::Rows {
        Arc::new(sqlite::SqliteFile(path))
    } else if format == Format::Markdown && folder::names_folder(&path) {
        Arc::new(folder::PageFolder(path))
    } else if path.metadata().is_ok_and(|found| !found.is_file()) {
        Arc::new(stream::StreamDestination::Device(path))
    } else {
        Arc::new(file::FileDestination(path))
    }
}
