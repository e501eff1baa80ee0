//! The feed set writes commits first to the job, if there is one, and then to every feed. All of it may block,
//! so it runs on the writer's thread.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tokio::sync::watch;

use super::checkpoint::{FeedCheckpoint, after, replay};
use super::destination::{Recovered, Stalled, Timing};
use super::field_stats::FieldStats;
use super::writer::{CommitGroup, CommitTarget};
use super::{Delivery, Feed, FeedContent, FeedContext, Projected, Quality, Sink, Stdout};
use crate::context::{Crawler, Stats, Stop};
use crate::job::folder::JobFolder;
use crate::model::Item;
use crate::s3::S3Access;

/// The error number of a write to a terminal that has been closed, on every Unix.
const EIO: i32 = 5;

/// The feeds and the stream that a crawl's items go to.
pub struct FeedSetConfig {
    pub content: FeedContent,
    pub feeds: Vec<Feed>,
    pub stdout: Stdout,
    pub stream: Option<Box<dyn Sink>>,
    pub stop: Stop,
    /// The flag that is true while items are being written, and is dropped once the feeds are closed.
    pub is_busy: watch::Sender<bool>,
}

/// The end of a crawl, as far as its feeds and its job must know.
#[derive(Clone, Copy, Default)]
pub struct Closing {
    /// The result is complete or was cut off on request, and has passed the health gates.
    pub is_good: bool,
    /// The result is good, and nothing is left for a later run to do.
    pub finishes_job: bool,
}

/// One callback may give any number of items, and a feed's text for all of them is not held at once.
const ITEMS_AT_ONCE: usize = 4096;

/// A feed with `-O` that has kept its old content, or any feed that a forced stop has left behind.
#[derive(Debug)]
pub struct Withheld {
    /// The feed, as it is displayed.
    pub feed: String,
    /// The place where the items of this crawl are instead, if it had any.
    pub aside: Option<String>,
}

struct OpenFeed {
    sink: Box<dyn Sink>,
    /// The feed, or `None` for the library's stream.
    feed: Option<Feed>,
    /// The number of the job's items that the feed already has.
    skip: u64,
    timing: Timing,
}

impl OpenFeed {
    fn new(feed: &Feed, job: Option<&JobFolder>, context: &FeedContext) -> Result<Self> {
        let Recovered { sink, had, timing } = match job {
            Some(job) => feed.destination.recover(feed, job, context)?,
            None => Recovered { sink: feed.destination.open(feed, context)?, had: 0, timing: Timing::AsCommitted },
        };
        Ok(Self { sink: Projected::around(sink, feed), feed: Some(feed.clone()), skip: had, timing })
    }

    fn write(&mut self, items: &[Item]) -> Result<()> {
        match after(&mut self.skip, items) {
            [] => Ok(()),
            news => self.sink.write(news),
        }
    }

    /// Closes the feed, and returns what it has withheld. The job learns of a feed that has all its items.
    fn close(mut self, job: Option<&JobFolder>, quality: Quality) -> Result<Option<Withheld>> {
        if let Some(job) = job.filter(|_| self.timing == Timing::WhenFinished) {
            job.each_batch(|items| self.write(&items))?;
        }
        if let Some((job, feed)) =
            job.zip(self.feed.as_ref()).filter(|(_, feed)| quality == Quality::Good || !feed.replace)
        {
            if feed.content == FeedContent::Changes && quality == Quality::Good {
                self.sink.pass_over();
            }
            FeedCheckpoint::begin_replacing(job, feed)?;
        }
        let (delivery, Some(feed)) = (self.sink.close(quality)?, self.feed) else { return Ok(None) };
        match (delivery, job) {
            (Delivery::Withheld(aside), _) => Ok(Some(Withheld { feed: feed.to_string(), aside })),
            (Delivery::Delivered, Some(job)) => FeedCheckpoint::close(job, &feed).map(|()| None),
            (Delivery::Delivered, None) => Ok(None),
        }
    }
}

/// All the open feeds of a run, behind its job.
pub struct FeedSet {
    crawler: Arc<Crawler>,
    /// Only items are counted in the stats, and changes are not.
    content: FeedContent,
    job: Option<JobFolder>,
    feeds: Vec<OpenFeed>,
    /// The feeds that get the items when the job has finished.
    deferred: Vec<OpenFeed>,
    had_feeds: bool,
    /// The feeds that a forced stop has left behind.
    stalled: Vec<String>,
    fields: FieldStats,
    stop: Stop,
    is_busy: watch::Sender<bool>,
}

impl FeedSet {
    /// Opens every feed, so that one that cannot be written fails before the first request. A
    /// job's feeds are brought up to what it has committed.
    pub fn open(
        crawler: Arc<Crawler>,
        job: Option<JobFolder>,
        config: FeedSetConfig,
        time: jiff::Timestamp,
    ) -> Result<Self> {
        let FeedSetConfig { content, feeds: named, stdout, stream, stop, is_busy } = config;
        let context = FeedContext {
            stdout,
            log: crawler.log.clone(),
            s3: S3Access::of(&crawler.settings),
            job: job.as_ref().map(|job| job.identity.id.clone()),
            time,
            forced_stop: stop.now.clone(),
        };
        let open = |feed: &Feed| {
            OpenFeed::new(feed, job.as_ref(), &context).with_context(|| format!("cannot write to {feed}"))
        };
        let mut feeds = named.iter().map(open).collect::<Result<Vec<_>>>()?;
        let timing = if job.is_some() { Timing::WhenFinished } else { Timing::AsCommitted };
        feeds.extend(stream.map(|sink| OpenFeed { sink, feed: None, skip: 0, timing }));
        let had_feeds = !feeds.is_empty();
        let deferred = feeds.extract_if(.., |open| open.timing == Timing::WhenFinished).collect();
        let mut set = Self {
            crawler,
            content,
            job: None,
            feeds,
            deferred,
            had_feeds,
            stalled: Vec::new(),
            fields: FieldStats::default(),
            stop,
            is_busy,
        };
        if let Some(job) = job {
            replay(&job, &context, |items| set.deliver(items))?;
            set.job = Some(job);
        }
        Ok(set)
    }

    /// Says that the feeds' thread is at work until the set's next commit has ended, or it is closed.
    pub fn mark_busy(&self) {
        self.is_busy.send_replace(true);
    }

    /// Says so until the set is closed and what this returns is dropped.
    pub fn stay_busy(&self) -> impl Sized + use<> {
        self.mark_busy();
        self.is_busy.clone()
    }

    /// Writes items, and counts them once every feed has them. A feed that fails is written to no more.
    fn deliver(&mut self, items: &[Item]) -> Result<()> {
        let mut parts = items.chunks(ITEMS_AT_ONCE);
        let first = self.deliver_part(parts.next().unwrap_or_default(), Ok(()));
        parts.fold(first, |so_far, part| self.deliver_part(part, so_far))
    }

    fn deliver_part(&mut self, items: &[Item], mut result: Result<()>) -> Result<()> {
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
        if result.is_ok() && !self.has_lost_all_feeds() && self.content == FeedContent::Items {
            self.crawler.stats.add(Stats::SCRAPED, items.len());
            self.fields.count(items, &self.crawler.stats);
        }
        result
    }

    /// Returns whether an error means that a pipe has been closed, or else the terminal whose closing stopped
    /// the crawl.
    fn has_lost_reader(&self, feed: Option<&Feed>, error: &anyhow::Error) -> bool {
        let is_gone = |error: &io::Error| {
            error.kind() == io::ErrorKind::BrokenPipe
                || error.raw_os_error() == Some(EIO) && self.stop.gently.is_cancelled()
        };
        feed.is_none_or(|feed| feed.destination.has_reader()) && error.downcast_ref().is_some_and(is_gone)
    }

    fn has_lost_all_feeds(&self) -> bool {
        self.had_feeds && self.feeds.is_empty() && self.deferred.is_empty()
    }
}

impl CommitTarget for FeedSet {
    fn commit(&mut self, CommitGroup { journal, items, visits }: CommitGroup) -> Result<()> {
        self.mark_busy();
        if let Some((job, journal)) = self.job.as_mut().zip(journal) {
            job.commit(journal, &items, &visits)
                .with_context(|| format!("cannot write to the job in {}", job.path().display()))?;
        }
        self.deliver(&items)?;
        self.is_busy.send_replace(false);
        Ok(())
    }

    fn is_unread(&self) -> bool {
        self.has_lost_all_feeds() && self.stalled.is_empty()
    }

    fn close(mut self: Box<Self>, closing: Closing) -> Result<Vec<Withheld>> {
        self.mark_busy();
        let quality = if closing.is_good { Quality::Good } else { Quality::Partial };
        let (job, mut withheld, mut result) = (self.job.take(), Vec::new(), Ok(()));
        let mut feeds = std::mem::take(&mut self.feeds);
        feeds.extend(self.deferred.drain(..).filter(|_| closing.finishes_job));
        // A finished job still gives a feed the items that it lacks. It gives the library's stream none,
        // and a collector's folder and an outbox are gone by then, so for those a reader that leaves is a failure.
        let is_last_chance = self.content == FeedContent::Changes
            || job.as_ref().is_some_and(|job| !job.progress.collected.id.is_empty());
        for open in feeds {
            let (feed, holds_back) = (open.feed.clone(), open.sink.holds_back());
            match open.close(job.as_ref(), quality) {
                Ok(kept) => withheld.extend(kept),
                Err(error) if feed.is_some() && !is_last_chance && self.has_lost_reader(feed.as_ref(), &error) => {}
                Err(error) => {
                    if holds_back {
                        self.crawler.stats.reset(Stats::SCRAPED);
                    }
                    result = result.and(Err(cannot_write(feed.as_ref(), error)));
                }
            }
        }
        // This comes after the files are closed, as the log may be the same blocked pipe.
        for feed in std::mem::take(&mut self.stalled) {
            let error = anyhow!(Stalled).context(format!("{feed} lacks the last items"));
            match quality {
                Quality::Good => result = result.and(Err(error)),
                Quality::Partial => self.crawler.log.warn(format_args!("{error:#}")),
            }
            withheld.push(Withheld { feed, aside: None });
        }
        let is_finished = closing.finishes_job && result.is_ok() && withheld.is_empty();
        let close = |mut job: JobFolder| {
            job.progress.finished = is_finished;
            job.close()
        };
        job.map_or(Ok(()), close).and(result).map(|()| withheld)
    }
}

fn cannot_write(feed: Option<&Feed>, error: anyhow::Error) -> anyhow::Error {
    error.context(format!("cannot write to {}", feed.map_or("the stream".into(), Feed::to_string)))
}
