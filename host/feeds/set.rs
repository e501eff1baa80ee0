//! Where commits end up: first the job, if there is one, and then every feed. All of it may block,
//! so it runs on the writer's thread.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tokio::sync::watch;

use super::checkpoint::{FeedCheckpoint, after, replay};
use crate::context::{Crawler, Stats};
use crate::engine::Stop;
use crate::feeds::field_stats::Fields;
use crate::feeds::{self, Delivery, Feed, FeedContext, Quality, Sink, Stalled, Stdout};
use crate::job::folder::{Job, Journal};
use crate::model::Item;

/// The error number of a write to a terminal that has been closed, on every Unix.
const EIO: i32 = 5;

/// Where a crawl's items go.
pub struct Destinations {
    pub feeds: Vec<Feed>,
    pub stdout: Stdout,
    pub stream: Option<Box<dyn Sink>>,
    pub stop: Stop,
    /// Is true while items are being written, and is dropped once the feeds are closed.
    pub is_busy: watch::Sender<bool>,
}

/// How a crawl has ended, as far as its feeds and its job must know.
#[derive(Clone, Copy, Default)]
pub struct Closing {
    /// The result is complete or was cut off on request, and has passed the health gates.
    pub is_good: bool,
    /// The result is good, and nothing is left for a later run to do.
    pub finishes_job: bool,
}

/// A feed with `-O` that has kept its old content, or any feed that a forced stop has left behind.
#[derive(Debug)]
pub struct Withheld {
    /// The feed, as it is displayed.
    pub feed: String,
    /// Where the items of this crawl are instead, if it had any.
    pub aside: Option<String>,
}

struct Open {
    sink: Box<dyn Sink>,
    /// The library's stream has none.
    feed: Option<Feed>,
    /// How many of the job's items it already has.
    skip: u64,
}

impl Open {
    fn new(mut feed: Feed, job: Option<&Job>, context: &FeedContext, time: jiff::Timestamp) -> Result<Self> {
        let Some(job) = job else { return Ok(Self { sink: feeds::open(&feed, context)?, feed: Some(feed), skip: 0 }) };
        FeedCheckpoint::recover(job, &mut feed, context)?;
        let sink = feeds::open(&feed, context)?;
        let skip = FeedCheckpoint::begin(job, &feed, time.as_second())?.had + sink.job_items();
        if feed.is_database() {
            job.wait_for_disk()?;
        } else if is_stream(Some(&feed)) {
            context.log.info(format_args!(
                "{feed} cannot be repaired after a stop, so it gets the items when the job has finished"
            ));
        }
        Ok(Self { sink, feed: Some(feed), skip })
    }

    fn write(&mut self, items: &[Item]) -> Result<()> {
        match after(&mut self.skip, items) {
            [] => Ok(()),
            news => self.sink.write(news),
        }
    }

    /// Returns what it has withheld. The job learns of a feed that has all its items.
    fn close(mut self, job: Option<&Job>, quality: Quality) -> Result<Option<Withheld>> {
        if let Some(job) = job.filter(|_| is_stream(self.feed.as_ref())) {
            job.each_batch(|items| self.write(&items))?;
        }
        let (delivery, Some(feed)) = (self.sink.close(quality)?, self.feed) else { return Ok(None) };
        match (delivery, job) {
            (Delivery::Withheld(aside), _) => Ok(Some(Withheld { feed: feed.to_string(), aside })),
            (Delivery::Delivered, Some(job)) => FeedCheckpoint::close(job, &feed).map(|()| None),
            (Delivery::Delivered, None) => Ok(None),
        }
    }
}

fn is_stream(feed: Option<&Feed>) -> bool {
    feed.is_none_or(|feed| feed.plain_file().is_none() && !feed.is_database())
}

pub struct Outlet {
    crawler: Arc<Crawler>,
    job: Option<Job>,
    feeds: Vec<Open>,
    /// A job's streams cannot be repaired, so they get the items when the job has finished.
    deferred: Vec<Open>,
    had_feeds: bool,
    /// The feeds that a forced stop has left behind.
    stalled: Vec<String>,
    fields: Fields,
    stop: Stop,
    is_busy: watch::Sender<bool>,
}

impl Outlet {
    /// Opens every feed, so that one that cannot be written fails before the first request. A
    /// job's feeds are brought up to what it has committed.
    pub fn open(
        crawler: Arc<Crawler>,
        job: Option<Job>,
        destinations: Destinations,
        time: jiff::Timestamp,
    ) -> Result<Self> {
        let Destinations { feeds: named, stdout, stream, stop, is_busy } = destinations;
        let context = FeedContext {
            stdout,
            log: crawler.log.clone(),
            job: job.as_ref().map(|job| job.identity.id.clone()),
            forced_stop: stop.now.clone(),
        };
        let open = |feed: &Feed| {
            Open::new(feed.clone(), job.as_ref(), &context, time).with_context(|| format!("cannot write to {feed}"))
        };
        let mut feeds = named.iter().map(open).collect::<Result<Vec<_>>>()?;
        feeds.extend(stream.map(|sink| Open { sink, feed: None, skip: 0 }));
        let had_feeds = !feeds.is_empty();
        let deferred = feeds.extract_if(.., |open| job.is_some() && is_stream(open.feed.as_ref())).collect();
        let mut outlet = Self {
            crawler,
            job: None,
            feeds,
            deferred,
            had_feeds,
            stalled: Vec::new(),
            fields: Fields::default(),
            stop,
            is_busy,
        };
        if let Some(job) = job {
            replay(&job, &context, |items| outlet.deliver(items))?;
            outlet.job = Some(job);
        }
        Ok(outlet)
    }

    pub fn commit(&mut self, journal: Option<Journal>, items: &[Item]) -> Result<()> {
        self.is_busy.send_replace(true);
        if let Some((job, journal)) = self.job.as_mut().zip(journal) {
            job.commit(journal, items)
                .with_context(|| format!("cannot write to the job in {}", job.path().display()))?;
        }
        self.deliver(items)?;
        self.is_busy.send_replace(false);
        Ok(())
    }

    /// Counts the items once every feed has them. A feed that fails is written to no more.
    fn deliver(&mut self, items: &[Item]) -> Result<()> {
        let mut result = Ok(());
        for mut open in std::mem::take(&mut self.feeds) {
            match open.write(items) {
                Ok(()) => self.feeds.push(open),
                Err(error) if self.has_lost_reader(open.feed.as_ref(), &error) => {}
                // The other feeds still get all that is committed.
                Err(error) if error.is::<Stalled>() => self.stalled.extend(open.feed.as_ref().map(Feed::to_string)),
                Err(error) => {
                    if open.sink.holds_back() {
                        self.crawler.stats.reset(Stats::SCRAPED);
                    }
                    result = Err(cannot_write(open.feed.as_ref(), error));
                }
            }
        }
        if result.is_ok() && !self.has_lost_all_feeds() {
            self.crawler.stats.add(Stats::SCRAPED, items.len());
            self.fields.count(items, &self.crawler.stats);
        }
        result
    }

    /// A pipe has been closed, or else the terminal whose closing stopped the crawl.
    fn has_lost_reader(&self, feed: Option<&Feed>, error: &anyhow::Error) -> bool {
        let is_gone = |error: &io::Error| {
            error.kind() == io::ErrorKind::BrokenPipe
                || error.raw_os_error() == Some(EIO) && self.stop.gently.is_cancelled()
        };
        is_stream(feed) && error.downcast_ref().is_some_and(is_gone)
    }

    fn has_lost_all_feeds(&self) -> bool {
        self.had_feeds && self.feeds.is_empty() && self.deferred.is_empty()
    }

    /// Whether the readers of all the feeds have gone away.
    pub fn is_unread(&self) -> bool {
        self.has_lost_all_feeds() && self.stalled.is_empty()
    }

    /// Closes every feed, whatever becomes of the others. A job is finished only once they are whole.
    pub fn close(mut self, closing: Closing) -> Result<Vec<Withheld>> {
        self.is_busy.send_replace(true);
        let quality = if closing.is_good { Quality::Good } else { Quality::Partial };
        let (job, mut withheld, mut result) = (self.job.take(), Vec::new(), Ok(()));
        let mut feeds = std::mem::take(&mut self.feeds);
        feeds.extend(self.deferred.drain(..).filter(|_| closing.finishes_job));
        // A finished job still gives a feed the items that it lacks. It gives the library's stream none,
        // and a collector's folder is gone by then, so for those a reader that leaves is a failure.
        let is_collector = job.as_ref().is_some_and(|job| !job.progress.collected.id.is_empty());
        for open in feeds {
            let (feed, holds_back) = (open.feed.clone(), open.sink.holds_back());
            match open.close(job.as_ref(), quality) {
                Ok(kept) => withheld.extend(kept),
                Err(error) if feed.is_some() && !is_collector && self.has_lost_reader(feed.as_ref(), &error) => {}
                Err(error) => {
                    if holds_back {
                        self.crawler.stats.reset(Stats::SCRAPED);
                    }
                    result = result.and(Err(cannot_write(feed.as_ref(), error)));
                }
            }
        }
        // This comes after the files are closed, as the log may be the same blocked pipe.
        for feed in self.stalled {
            let error = anyhow!(Stalled).context(format!("{feed} lacks the last items"));
            match quality {
                Quality::Good => result = result.and(Err(error)),
                Quality::Partial => self.crawler.log.warn(format_args!("{error:#}")),
            }
            withheld.push(Withheld { feed, aside: None });
        }
        let is_finished = closing.finishes_job && result.is_ok() && withheld.is_empty();
        job.map_or(Ok(()), |job| job.close(is_finished)).and(result).map(|()| withheld)
    }
}

fn cannot_write(feed: Option<&Feed>, error: anyhow::Error) -> anyhow::Error {
    error.context(format!("cannot write to {}", feed.map_or("the stream".into(), Feed::to_string)))
}
