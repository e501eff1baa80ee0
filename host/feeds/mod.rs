//! Feed export. A feed is a format and a destination, and the destination owns its recovery.

mod checkpoint;
mod columns;
mod destination;
mod feed;
mod field_stats;
mod filesystem;
mod format;
mod output;
mod project;
mod select;
pub mod set;
mod spool;
pub mod writer;

use std::io::Write;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use self::feed::{Feed, FeedContent};
use self::format::Format;
pub use self::format::csv::defused;
pub use self::project::FeedHooks;
use self::project::Rendered;
pub use self::select::{FeedList, collecting, collecting_for_project};
use crate::context::Log;
use crate::model::Item;
use crate::s3::S3Access;

/// The function that gives a handle on standard output, as the program that runs the crawl wants it written.
pub type Stdout = fn() -> Box<dyn Write + Send>;

/// The facts that a feed is told of the crawl that opens it.
#[derive(Clone)]
pub struct FeedContext {
    pub stdout: Stdout,
    pub log: Log,
    pub s3: S3Access,
    /// The id of the crawl's job.
    pub job: Option<String>,
    /// The time that a new feed has in its name.
    pub time: jiff::Timestamp,
    /// The token of a forced stop. Once it is cancelled, a pipe or a database that does not answer is given up.
    pub forced_stop: CancellationToken,
}

/// The quality of a crawl's items, which says whether they are fit to replace what an `-O` feed holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    Good,
    Partial,
}

/// The result of closing a feed.
pub enum Delivery {
    Delivered,
    /// An `-O` feed kept its old content. If there were items, this names where they are.
    Withheld(Option<String>),
}

/// An open feed.
pub trait Sink: Send {
    /// Writes all of the items or, as far as the destination allows, none.
    fn write(&mut self, items: &[Item]) -> Result<()>;

    /// Notes that the crawl had an item which this feed does not take, so that having none is a result.
    fn pass_over(&mut self) {}

    /// Returns whether nothing reaches its destination until it is closed.
    fn holds_back(&self) -> bool {
        false
    }

    /// Returns how many of the job's items it had when it was opened. Only a database knows, as it counts
    /// them in the same transaction as the items.
    fn job_items(&self) -> u64 {
        0
    }

    /// Closes the feed. One with no item is made only for a good result.
    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery>;
}

/// A sink that is given only the `FEED_EXPORT_FIELDS`, in their order.
struct Projected {
    sink: Box<dyn Sink>,
    fields: Vec<String>,
}

impl Projected {
    /// Returns a sink that gives `sink` what the feed takes of each item. A Scrapy project chooses that itself.
    fn around(sink: Box<dyn Sink>, feed: &Feed) -> Box<dyn Sink> {
        match &feed.project {
            Some(project) => Box::new(Rendered::new(sink, project.clone(), feed.format)),
            None if feed.fields.is_empty() => sink,
            None => Box::new(Self { sink, fields: feed.fields.clone() }),
        }
    }
}

impl Sink for Projected {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let project = |item: &Item| {
            let mut all = item.fields();
            Item::new(&self.fields.iter().filter_map(|name| all.remove_entry(name)).collect::<serde_json::Map<_, _>>())
                .map_err(anyhow::Error::msg)
        };
        self.sink.write(&items.iter().map(project).collect::<Result<Vec<_>>>()?)
    }

    fn pass_over(&mut self) {
        self.sink.pass_over();
    }

    fn holds_back(&self) -> bool {
        self.sink.holds_back()
    }

    fn job_items(&self) -> u64 {
        self.sink.job_items()
    }

    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery> {
        self.sink.close(quality)
    }
}
