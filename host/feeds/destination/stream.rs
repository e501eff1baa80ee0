//! Standard output, a named pipe or a device. It can be neither locked nor cut back, so it has no recovery.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::detached::Detached;
use super::{Destination, Recovered, Timing};
use crate::feeds::checkpoint::FeedCheckpoint;
use crate::feeds::output::FeedOutput;
use crate::feeds::{Feed, FeedContext, Format, Sink, format};
use crate::job::folder::JobFolder;

#[derive(Clone, Debug)]
pub enum StreamDestination {
    StandardOutput,
    Device(PathBuf),
}

impl Destination for StreamDestination {
    fn open(&self, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
        let stream = self.clone();
        Detached::open(feed, context, move |feed, context| {
            let out = match stream {
                Self::StandardOutput => (context.stdout)(),
                Self::Device(path) => Box::new(File::options().write(true).open(path)?),
            };
            format::open(FeedOutput::of_stream(out, feed), feed, context)
        })
    }

    fn recover(&self, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered> {
        let sink = self.open(feed, context)?;
        FeedCheckpoint::earlier(job, feed, context)?.reopened(feed).save(job, feed)?;
        context.log.info(format_args!(
            "{feed} cannot be repaired after a stop, so it gets the items when the job has finished"
        ));
        Ok(Recovered { sink, had: 0, timing: Timing::WhenFinished })
    }

    fn is_shareable(&self, feed: &Feed) -> bool {
        self.is_standard_output() && feed.format == Format::JsonLines && feed.compression.is_none()
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::StandardOutput => None,
            Self::Device(path) => Some(path),
        }
    }

    fn has_reader(&self) -> bool {
        true
    }

    fn is_standard_output(&self) -> bool {
        self.path().is_none()
    }
}

impl fmt::Display for StreamDestination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StandardOutput => out.write_str("standard output"),
            Self::Device(path) => path.display().fmt(out),
        }
    }
}
