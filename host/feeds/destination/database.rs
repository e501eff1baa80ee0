//! A feed that is a table, whatever the database.
//!
//! With `-O`, the items gather in a table beside one that has rows. A good result replaces those rows
//! in one transaction, so the table keeps its definition, indexes, grants and views.

use anyhow::{Context, Result, bail, ensure};

use super::detached::Detached;
use super::{Recovered, Timing};
use crate::context::Log;
use crate::feeds::checkpoint::FeedCheckpoint;
use crate::feeds::spool::ItemSpool;
use crate::feeds::{Delivery, Feed, FeedContext, Quality, Sink};
use crate::job::folder::JobFolder;
use crate::model::Item;

/// The items of one insertion take about this much memory when the rows are replaced.
const BATCH_BYTES: usize = 8 << 20;

/// The start of the name of the table where items gather.
pub const PARTIAL_PREFIX: &str = "wasmcrawl_partial_";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// The table that the operator named.
    Feed,
    /// The table where items gather until they replace the feed's rows.
    Partial,
}

/// A connection to a database. All but `begin` and `name` are called in a transaction.
pub trait Database: Send {
    /// Begins a transaction, once no other crawl is writing to the table.
    fn begin(&mut self) -> Result<()>;

    fn execute(&mut self, statement: &str) -> Result<()>;

    /// Returns the table's name as SQL.
    fn name(&self, table: Table) -> &str;

    /// Makes the feed's table if it is missing, and fails if it cannot be written to.
    fn try_writing(&mut self) -> Result<()>;

    fn has_rows(&mut self) -> Result<bool>;

    /// Makes the table if it is missing, and adds the columns that the items need. In the feed's table, an item whose
    /// key is known updates its row, and empties the columns that wasmcrawl added for fields which it lacks.
    fn insert(&mut self, table: Table, items: &[Item]) -> Result<()>;

    /// Makes the feed's table if it is missing, with a column for every field that has only been named or null.
    fn complete(&mut self) -> Result<()> {
        self.insert(Table::Feed, &[])
    }

    /// Deletes the feed's rows, and all counts of what jobs had put there.
    fn clear(&mut self) -> Result<()>;

    /// Makes ready to count a job's items, and returns how many of them the feed has.
    fn join_job(&mut self, job: &str) -> Result<u64>;

    fn count_for_job(&mut self, job: &str, items: usize) -> Result<()>;

    fn forget_job(&mut self, job: &str) -> Result<()>;
}

/// Opens a feed that is a table, on a thread of its own. `connect` is called there.
pub fn open<D: Database + 'static>(
    feed: &Feed,
    context: &FeedContext,
    connect: impl FnOnce(&Feed, &Log) -> Result<D> + Send + 'static,
) -> Result<Box<dyn Sink>> {
    if let Some(field) = feed.key.0.iter().find(|field| !feed.fields.is_empty() && !feed.fields.contains(field)) {
        bail!("its fields leave out `{field}` of ITEM_KEY, by which its rows are found; add that to them");
    }
    Detached::open(feed, context, |feed, context| {
        Ok(Box::new(TableFeed::open(connect(feed, &context.log)?, feed, context)?))
    })
}

/// Opens a table for a job. It needs no repair, since it counts the job's items in the same transaction as the items.
pub fn recover(feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered> {
    let sink = feed.destination.open(feed, context)?;
    FeedCheckpoint::earlier(job, feed, context)?.reopened(feed).save(job, feed)?;
    job.wait_for_disk()?;
    Ok(Recovered { had: sink.job_items(), sink, timing: Timing::AsCommitted })
}

fn transaction<D: Database, T>(database: &mut D, work: impl FnOnce(&mut D) -> Result<T>) -> Result<T> {
    database.begin()?;
    let result = work(database).and_then(|value| database.execute("COMMIT").map(|()| value));
    result.inspect_err(|_| _ = database.execute("ROLLBACK"))
}

fn drop_partial(database: &mut impl Database) -> Result<()> {
    database.execute(&format!("DROP TABLE IF EXISTS {}", database.name(Table::Partial)))
}

fn append(database: &mut impl Database, job: Option<&str>, items: &[Item]) -> Result<()> {
    database.insert(Table::Feed, items)?;
    job.map_or(Ok(()), |job| database.count_for_job(job, items.len()))
}

enum WriteMode {
    Append,
    /// The feed has `-O` and no rows to keep, so the items go straight to the table.
    Fill,
    /// The feed has `-O` and rows to keep. The items wait here as they came, since a column does not keep a
    /// value's type.
    Replace(ItemSpool),
}

struct TableFeed<D> {
    database: D,
    mode: WriteMode,
    job: Option<String>,
    job_items: u64,
    has_items: bool,
    /// Having no rows is a result, which replaces the old ones.
    may_be_empty: bool,
}

impl<D: Database> TableFeed<D> {
    fn open(mut database: D, feed: &Feed, context: &FeedContext) -> Result<Self> {
        // What the crawl will do is tried now, and taken back.
        database.begin()?;
        database.try_writing()?;
        let is_staged = feed.replace && database.has_rows()?;
        if is_staged {
            let partial = database.name(Table::Partial).to_owned();
            database.execute(&format!("DELETE FROM {} WHERE false", database.name(Table::Feed)))?;
            drop_partial(&mut database)
                .and_then(|()| database.insert(Table::Partial, &[]))
                .with_context(|| format!("-O gathers the items in the table {partial}, which cannot be made"))?;
            context.log.info(format_args!(
                "the rows of {feed} are replaced when the crawl has ended well; until then the items gather in its table {partial}"
            ));
        }
        database.execute("ROLLBACK")?;

        let mode = match (feed.replace, is_staged) {
            (false, _) => WriteMode::Append,
            (true, false) => WriteMode::Fill,
            (true, true) => {
                WriteMode::Replace(ItemSpool::new(match feed.destination.path().and_then(|path| path.parent()) {
                    Some(folder) => tempfile::tempfile_in(folder.join("."))?,
                    None => tempfile::tempfile()?,
                }))
            }
        };
        let join = |job: &String| transaction(&mut database, |database| database.join_job(job));
        let job_items = context.job.as_ref().map(join).transpose()?.filter(|_| !feed.replace).unwrap_or(0);
        Ok(Self { database, mode, job: context.job.clone(), job_items, has_items: false, may_be_empty: false })
    }
}

impl<D: Database> Sink for TableFeed<D> {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let (is_first, job) = (!self.has_items, self.job.as_deref());
        transaction(&mut self.database, |database| match &mut self.mode {
            WriteMode::Append => append(database, job, items),
            WriteMode::Fill => {
                ensure!(
                    !is_first || !database.has_rows()?,
                    "it was empty when the crawl began, and another is writing to it now"
                );
                // A job's count may be left from before the table was emptied.
                if is_first && let Some(job) = job {
                    database.forget_job(job)?;
                }
                append(database, job, items)
            }
            WriteMode::Replace(spool) => {
                if is_first {
                    drop_partial(database)?;
                }
                database.insert(Table::Partial, items)?;
                spool.push(items.iter().map(Item::json))
            }
        })?;
        self.has_items = true;
        Ok(())
    }

    fn pass_over(&mut self) {
        self.may_be_empty = true;
    }

    fn job_items(&self) -> u64 {
        self.job_items
    }

    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery> {
        let Self { mut database, mode, job, has_items, may_be_empty, .. } = *self;
        let partial = format!("its table {}", database.name(Table::Partial));
        match (mode, quality, has_items || may_be_empty && quality == Quality::Good) {
            (WriteMode::Replace(_), _, false) => return Ok(Delivery::Withheld(None)),
            (WriteMode::Replace(_), Quality::Partial, true) => return Ok(Delivery::Withheld(Some(partial))),
            (WriteMode::Replace(mut spool), Quality::Good, true) => transaction(&mut database, |database| {
                drop_partial(database)?;
                database.clear()?;
                spool.each_batch(BATCH_BYTES, |items| append(database, job.as_deref(), items))?;
                database.complete()
            })
            .with_context(|| format!("its rows were not replaced, and the new items are in {partial}"))?,
            (WriteMode::Fill, Quality::Good, _) => transaction(&mut database, |database| {
                drop_partial(database)?;
                database.complete()
            })?,
            (WriteMode::Append | WriteMode::Fill, Quality::Partial, false) => {}
            (WriteMode::Append | WriteMode::Fill, ..) => transaction(&mut database, |database| database.complete())?,
        }
        Ok(Delivery::Delivered)
    }
}
