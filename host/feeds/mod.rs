//! Feeds: one file a format. No format drops a field, and none lets an item's text be more than text.

pub mod checkpoint;
mod columns;
mod csv;
mod database;
mod detached;
pub mod field_stats;
mod file;
mod name;
mod parquet;
mod postgres;
mod records;
pub mod recovery;
mod replacement;
pub mod set;
mod spool;
mod sqlite;
mod target;
mod text;
pub mod writer;
mod xml;

use std::io::Write;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use self::database::TableFeed;
use self::detached::Detached;
pub use self::detached::Stalled;
pub use self::name::{Feed, Format, Place};
use self::replacement::Replacement;
use self::target::Target;
use crate::context::Log;
use crate::model::Item;

/// Gives a handle on standard output, as the program that runs the crawl wants it written.
pub type Stdout = fn() -> Box<dyn Write + Send>;

/// What a feed is told of the crawl that opens it.
#[derive(Clone)]
pub struct FeedContext {
    pub stdout: Stdout,
    pub log: Log,
    /// The id of the crawl's job.
    pub job: Option<String>,
    /// Once this is cancelled, a pipe or a database that does not answer is given up.
    pub forced_stop: CancellationToken,
}

/// Whether a crawl's items are fit to replace what an `-O` feed holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    Good,
    Partial,
}

/// What became of a feed when it was closed.
pub enum Delivery {
    Delivered,
    /// An `-O` feed kept its old content. If there were items, this names where they are.
    Withheld(Option<String>),
}

/// An open feed.
pub trait Sink: Send {
    /// Writes all of the items or, as far as the place allows, none.
    fn write(&mut self, items: &[Item]) -> Result<()>;

    /// Whether nothing is in its place until it is closed.
    fn holds_back(&self) -> bool {
        false
    }

    /// How many of the job's items it had when it was opened. Only a database knows, as it counts
    /// them in the same transaction as the items.
    fn job_items(&self) -> u64 {
        0
    }

    /// A feed with no item is made only for a good result.
    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery>;
}

/// Opens a feed, and finds whatever would keep it from being written. It may block.
pub fn open(feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
    let sink: Box<dyn Sink> = match feed.plain_file() {
        Some(path) if feed.replace => Box::new(Replacement::open(path, feed, context)?),
        Some(_) => open_in_place(feed, context)?,
        None => {
            let (feed, own) = (feed.clone(), context.clone());
            Box::new(Detached::open(context.forced_stop.clone(), move || open_in_place(&feed, &own))?)
        }
    };
    Ok(if feed.fields.is_empty() { sink } else { Box::new(Projected { sink, fields: feed.fields.clone() }) })
}

fn open_in_place(feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
    let (target, log) = (|| Target::open(feed, context.stdout), &context.log);
    Ok(match (feed.format, &feed.place) {
        (_, Place::Postgres(address)) => {
            Box::new(TableFeed::open(postgres::Postgres::open(address, feed, log)?, feed, context)?)
        }
        (Format::Sqlite, Place::File(path)) => {
            Box::new(TableFeed::open(sqlite::Sqlite::open(path, feed, log)?, feed, context)?)
        }
        (Format::Sqlite, Place::Stdout) => bail!("SQLite needs a file"),
        (Format::Parquet, _) => Box::new(parquet::Parquet::open(target()?, feed, context)?),
        (Format::Csv, _) => Box::new(csv::Csv::open(target()?, feed)?),
        (Format::Json, _) => Box::new(text::Text::open(target()?, text::JSON)?),
        (Format::Xml, _) => Box::new(text::Text::open(target()?, xml::XML)?),
        (Format::JsonLines, _) => Box::new(text::Text::open(target()?, text::JSON_LINES)?),
    })
}

/// `FEED_EXPORT_FIELDS`: these fields alone, in this order.
struct Projected {
    sink: Box<dyn Sink>,
    fields: Vec<String>,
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
