//! Feeds: one file a format. No format drops a field, and none lets an item's text be more than text.

mod columns;
mod csv;
mod name;
mod parquet;
mod postgres;
mod sqlite;
mod target;
mod text;
mod xml;

use std::io::Write;

use anyhow::Result;

pub use self::name::{Feed, Format, Place};
use self::target::Target;
pub use self::target::lock;
use crate::crawler::Log;
use crate::http::Item;

/// Gives a handle on standard output, as the program that runs the crawl wants it written.
pub type Stdout = fn() -> Box<dyn Write + Send>;

/// An open feed. With `-O`, its old content stays until there is something to put in its place.
pub trait Sink: Send {
    /// Writes all of the items or, as far as the place allows, none.
    fn write(&mut self, items: &[Item]) -> Result<()>;

    /// Whether nothing is in its place until it is closed.
    fn holds_back(&self) -> bool {
        false
    }

    /// For a database, which keeps count of a job's items in the same transaction as the items.
    /// Returns how many of them it has.
    fn join_job(&mut self, _job: &str) -> Result<u64> {
        Ok(0)
    }

    /// A crawl that `succeeded` without an item leaves an empty feed; one that failed, the old one.
    fn close(self: Box<Self>, succeeded: bool) -> Result<()>;
}

/// Opens a feed, and finds whatever would keep it from being written. It may block.
pub fn open(feed: &Feed, stdout: Stdout, log: &Log) -> Result<Box<dyn Sink>> {
    let target = || Target::open(feed, stdout);
    let sink: Box<dyn Sink> = match (feed.format, &feed.place) {
        (_, Place::Postgres(url)) => Box::new(postgres::Postgres::open(url, feed, log.clone())?),
        (Format::Sqlite, Place::File(path)) => Box::new(sqlite::Sqlite::open(path, feed)?),
        (Format::Sqlite, Place::Stdout) => anyhow::bail!("SQLite needs a file"),
        (Format::Parquet, _) => Box::new(parquet::Parquet::open(target()?, feed)?),
        (Format::Csv, _) => Box::new(csv::Csv::open(target()?, feed)?),
        (Format::Json, _) => Box::new(text::Text::open(target()?, text::JSON)?),
        (Format::Xml, _) => Box::new(text::Text::open(target()?, xml::XML)?),
        (Format::JsonLines, _) => Box::new(text::Text::open(target()?, text::JSON_LINES)?),
    };
    Ok(if feed.fields.is_empty() { sink } else { Box::new(Projected { sink, fields: feed.fields.clone() }) })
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

    fn join_job(&mut self, job: &str) -> Result<u64> {
        self.sink.join_job(job)
    }

    fn close(self: Box<Self>, succeeded: bool) -> Result<()> {
        self.sink.close(succeeded)
    }
}

/// The items as a stream, for the library.
impl Sink for tokio::sync::mpsc::Sender<Item> {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        Ok(items
            .iter()
            .try_for_each(|item| self.blocking_send(item.clone()))
            .map_err(|_| std::io::Error::from(std::io::ErrorKind::BrokenPipe))?)
    }

    fn close(self: Box<Self>, _: bool) -> Result<()> {
        Ok(())
    }
}
