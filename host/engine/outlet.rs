//! Where commits end up: first the job, if there is one, and then every feed. All of it may block,
//! so it runs on the writer's thread.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::mending::{Remembered, discard_torn};
use crate::crawler::{Crawler, Stats};
use crate::frontier::job::{Job, Journal};
use crate::http::Item;
use crate::items::feeds::{self, Feed, Format, Sink, Stdout};
use crate::items::fields::Fields;

/// Where a crawl's items go.
pub struct Destinations {
    pub feeds: Vec<Feed>,
    pub stdout: Stdout,
    pub stream: Option<Box<dyn Sink>>,
}

/// How a crawl has ended, as far as its feeds and its job must know.
#[derive(Clone, Copy, Default)]
pub struct Closing {
    /// The result is complete or was cut off on request, and has passed the health gates.
    pub is_good: bool,
    /// The result is good, and nothing is left for a later run to do.
    pub finishes_job: bool,
}

/// A feed with `-O` that has kept its old content.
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
    /// A job's stream cannot be mended, so it gets the items when the job has finished.
    at_end: bool,
}

pub struct Outlet {
    crawler: Arc<Crawler>,
    job: Option<Job>,
    feeds: Vec<Open>,
    had_feeds: bool,
    fields: Fields,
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
        let mut outlet = Self { crawler, job, feeds: Vec::new(), had_feeds: false, fields: Fields::default() };
        let mut feeds: Vec<_> = destinations.feeds.iter().collect();
        // Those that must be mended go last, so that they are left alone if another cannot be opened.
        feeds.sort_by_cached_key(|feed| {
            outlet.job.as_ref().and_then(|job| Remembered::of(job, feed).ok()??.is_torn(job, feed).ok()) == Some(true)
        });
        for feed in feeds {
            let open = outlet.open_feed(feed.clone(), destinations.stdout, time);
            outlet.feeds.push(open.with_context(|| format!("cannot write to {feed}"))?);
        }
        outlet.feeds.extend(destinations.stream.map(|sink| Open {
            sink,
            feed: None,
            skip: 0,
            at_end: outlet.job.is_some(),
        }));
        outlet.had_feeds = !outlet.feeds.is_empty();
        if let Some(job) = outlet.job.take() {
            job.each_batch(|items| outlet.deliver(&items))?;
            destinations.feeds.iter().try_for_each(|feed| discard_torn(feed, &outlet.crawler.log))?;
            outlet.job = Some(job);
        }
        Ok(outlet)
    }

    fn open_feed(&self, mut feed: Feed, stdout: Stdout, time: jiff::Timestamp) -> Result<Open> {
        let log = &self.crawler.log;
        let Some(job) = &self.job else {
            return Ok(Open { sink: feeds::open(&feed, stdout, log)?, feed: Some(feed), skip: 0, at_end: false });
        };
        let known = Remembered::of(job, &feed)?;
        // It cannot be appended to, and the job has all that it held.
        feed.replace |= known.is_some() && feed.format == Format::Parquet;
        if let Some((known, path)) = known.as_ref().zip(feed.plain_file())
            && known.is_torn(job, &feed)?
        {
            known.reset(job, path)?;
        }
        let mut sink = feeds::open(&feed, stdout, log)?;
        let had = Remembered::begin(known, job, &feed, time.as_second())?.had;
        let at_end = feed.plain_file().is_none() && !feed.is_database();
        if feed.is_database() {
            job.wait_for_disk()?;
        } else if at_end {
            log.info(format_args!(
                "{feed} cannot be mended after a stop, so it gets the items when the job has finished"
            ));
        }
        Ok(Open { skip: had + sink.join_job(&job.identity.id)?, sink, feed: Some(feed), at_end })
    }

    pub fn commit(&mut self, journal: Option<Journal>, items: &[Item]) -> Result<()> {
        if let Some((job, journal)) = self.job.as_mut().zip(journal) {
            job.commit(journal, items)
                .with_context(|| format!("cannot write to the job in {}", job.path().display()))?;
        }
        self.deliver(items)
    }

    /// Counts the items once every feed has them.
    fn deliver(&mut self, items: &[Item]) -> Result<()> {
        self.write(items, false)?;
        if !self.is_unread() {
            self.crawler.stats.add(Stats::SCRAPED, items.len());
            self.fields.count(items, &self.crawler.stats);
        }
        Ok(())
    }

    fn write(&mut self, items: &[Item], at_end: bool) -> Result<()> {
        let mut failure = Ok(());
        self.feeds.retain_mut(|feed| {
            let skipped = feed.skip.min(items.len() as u64);
            feed.skip -= skipped;
            let news = Some(&items[skipped as usize..]).filter(|news| !news.is_empty() && feed.at_end == at_end);
            let Some(Err(error)) = news.map(|news| feed.sink.write(news)) else { return true };
            if !is_broken_pipe(&error) || feed.feed.as_ref().is_some_and(Feed::is_database) {
                if feed.sink.holds_back() {
                    self.crawler.stats.reset(Stats::SCRAPED);
                }
                failure = Err(cannot_write(feed.feed.as_ref(), error));
            }
            false
        });
        failure
    }

    /// Whether the readers of all the feeds have gone away.
    pub fn is_unread(&self) -> bool {
        self.had_feeds && self.feeds.is_empty()
    }

    /// Closes every feed, whatever becomes of the others. A job is `finished` only once they are whole.
    pub fn close(mut self, closing: Closing) -> Result<Vec<Withheld>> {
        let Closing { is_good: succeeded, finishes_job: finished } = closing;
        let job = self.job.take();
        let mut result = Ok(());
        if let Some(job) = job.as_ref().filter(|_| finished && self.feeds.iter().any(|feed| feed.at_end)) {
            result = job.each_batch(|items| self.write(&items, true));
        }
        for Open { sink, feed, .. } in self.feeds.into_iter().filter(|feed| finished || !feed.at_end) {
            let holds_back = sink.holds_back();
            let closed = match (sink.close(succeeded), job.as_ref().zip(feed.as_ref())) {
                (Err(error), _) if is_broken_pipe(&error) && !feed.as_ref().is_some_and(Feed::is_database) => Ok(()),
                (Ok(()), Some((job, feed))) => Remembered::close(job, feed),
                (closed, _) => closed,
            };
            if let Err(error) = closed {
                if holds_back {
                    self.crawler.stats.reset(Stats::SCRAPED);
                }
                result = result.and(Err(cannot_write(feed.as_ref(), error)));
            }
        }
        job.map_or(Ok(()), |job| job.close(finished && result.is_ok())).and(result).map(|()| Vec::new())
    }
}

fn cannot_write(feed: Option<&Feed>, error: anyhow::Error) -> anyhow::Error {
    error.context(format!("cannot write to {}", feed.map_or("the stream".into(), Feed::to_string)))
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
