//! The loop: it leases requests as hosts get their turns, starts a visit for each, and commits what
//! the visits return. It alone changes the frontier and writes items.

mod closespider;
mod dispatch;
mod expect;
mod failure_log;
mod item_pipeline;
mod shutdown;
mod spider_output;
mod starts;
mod visit;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, bail};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;

use self::closespider::Tally;
pub use self::failure_log::{Missed, Misses};
pub use self::shutdown::{Reason, Report, Stop};
use self::starts::StartReader;
use self::visit::Outcome;
pub use self::visit::Parts;
use crate::context::{Changes, Event, Fault, Signal, SignalKind};
use crate::download::pace::{Pace, Waker};
use crate::feeds::set::Withheld;
use crate::feeds::writer::Writer;
use crate::frontier::journal::{Journal, Progress};
use crate::frontier::{Frontier, Lease, Settled};

/// A job's group of commits is written once it would change this many rows.
const GROUP_ROWS: usize = 10_000;

/// How a task ended.
enum Ended {
    /// With when its turn began.
    Visit(Lease, Instant, Outcome),
    /// The request was not sent. Its turn went to robots.txt or to a probe, or its host is down.
    Untried(Lease, Instant),
    Starts(Result<(StartReader, Outcome), Fault>),
    Signals(Outcome),
}

/// Whether the items that answer a signal belong to this run of a job.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Due,
    /// The job stays open, and the run that finishes it sends the signal again.
    Early,
}

/// What the writer's job, if there is one, is told beyond the frontier's journal.
#[derive(Default)]
pub enum Keeping {
    #[default]
    Nothing,
    /// What the stores have committed.
    Job(Arc<Changes>),
    /// Only its place in a shared job's items. Its folder goes once they are all in the feeds.
    Collector(PathBuf),
}

pub struct Engine {
    parts: Arc<Parts>,
    frontier: Frontier,
    keeping: Keeping,
    writer: Writer,
    misses: Misses,
    tasks: JoinSet<Ended>,
    pace: Arc<Pace>,
    waker: Waker,
    woken: UnboundedReceiver<Arc<str>>,
    /// Hosts that wait out their delay.
    alarms: BinaryHeap<Reverse<(Instant, Arc<str>)>>,
    /// It is away while start requests are being asked for, and for good if they could not be had.
    starts: Option<StartReader>,
    signals_in_work: bool,
    /// `spider_idle` has been sent since the last request.
    has_idled: bool,
    /// `spider_closed` has been sent, so only the downloads that items wait for are still taken.
    has_closed: bool,
    began: Instant,
    tally: Tally,
    /// Set once nothing more is to be started.
    ending: Option<Reason>,
    error: Option<anyhow::Error>,
}

impl Engine {
    pub fn new(mut parts: Parts, frontier: Frontier, keeping: Keeping, pace: Arc<Pace>, writer: Writer) -> Self {
        let misses = parts.earlier_misses.take().unwrap_or_else(|| Misses::new(parts.crawler.clone()));
        let (waker, woken) = mpsc::unbounded_channel();
        Self {
            misses,
            parts: Arc::new(parts),
            frontier,
            keeping,
            writer,
            tasks: JoinSet::new(),
            pace,
            waker,
            woken,
            alarms: BinaryHeap::new(),
            starts: Some(StartReader::default()),
            signals_in_work: false,
            has_idled: false,
            has_closed: false,
            began: Instant::now(),
            tally: Tally::default(),
            ending: None,
            error: None,
        }
    }

    pub async fn run(mut self, stop: Stop) -> Report {
        let (stalls, settings) = (&self.parts.downloader.stalls, &self.parts.crawler.settings);
        if stalls.slots() < settings.concurrent_requests.get() {
            self.parts.crawler.log.warn(format_args!(
                "the limit on open files leaves room for {} of CONCURRENT_REQUESTS; `ulimit -n` raises it",
                stalls.slots()
            ));
        }
        let crawl = async {
            self.announce(Signal::EngineStarted, Answer::Due).await?;
            self.announce(Signal::SpiderOpened, Answer::Due).await?;
            self.work(&stop).await?;
            self.last_words(&stop).await
        };
        match stop.now.run_until_cancelled(crawl).await {
            Some(result) => result.unwrap_or_else(|error| self.fail(error)),
            None if self.ending == Some(Reason::Failed) => {}
            None => self.ending = Some(Reason::Shutdown),
        }
        self.close().await
    }

    /// Sends one of the signals that begin and end a run. A job takes the items that answer it from one run alone.
    async fn announce(&mut self, signal: Signal, answer: Answer) -> Result<()> {
        let (parts, kind) = (self.parts.clone(), signal.kind());
        let is_muted = matches!(self.keeping, Keeping::Job(_))
            && (answer == Answer::Early || self.frontier.progress().has_answer_to(kind));
        parts.crawler.signals.announce(signal);
        let mut outcome = parts.deliver_signals(is_muted.then_some(kind).as_slice()).await;
        outcome.commit.answers = (!is_muted).then_some(kind);
        self.commit(None, outcome)
    }

    /// Whatever it is waiting for when it is dropped, nothing that was committed is lost.
    async fn work(&mut self, stop: &Stop) -> Result<()> {
        let parts = self.parts.clone();
        let crawler = &parts.crawler;
        let mut gently = pin!(stop.gently.cancelled());
        let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let time = Instant::now();
            if self.writer.is_due(time) || self.frontier.journal().is_some_and(|journal| journal.len() > GROUP_ROWS) {
                self.flush().await;
            }
            self.ending = self.ending.or_else(|| self.tally.limit_reached(time - self.began, &crawler.settings));
            if self.ending.is_some() {
                parts.downloader.health.close();
            }
            self.wake_hosts(time);
            self.start_signals();
            self.start_work()?;
            if self.tasks.is_empty() && (self.ending.is_some() || self.frontier.waiting() == 0) {
                if self.ending.is_some() || self.has_closed || std::mem::replace(&mut self.has_idled, true) {
                    return Ok(());
                }
                crawler.signals.announce(Signal::SpiderIdle);
                continue;
            }
            let next_alarm = self.next_alarm(time);
            if let Some(next) = next_alarm.filter(|&next| next != alarm.deadline() || alarm.is_elapsed()) {
                alarm.as_mut().reset(next);
            }
            tokio::select! {
                biased;
                () = &mut gently, if self.ending.is_none() => self.ending = Some(Reason::Shutdown),
                () = self.writer.stopped() => bail!("no more items can be written"),
                Some(ended) = self.tasks.join_next() => {
                    self.end(ended)?;
                    while let Some(ended) = self.tasks.try_join_next() {
                        self.end(ended)?;
                    }
                }
                news = self.frontier.news() => self.settle(news?)?,
                () = parts.downloader.stalls.begun() => {}
                Some(host) = self.woken.recv() => self.frontier.wake(&host),
                () = &mut alarm, if next_alarm.is_some() => {}
            }
        }
    }

    /// Hands the commits so far to the writer, as one group.
    async fn flush(&mut self) {
        let Some(room) = self.writer.room().await else { return };
        let crawler = &self.parts.crawler;
        let progress = self.frontier.progress();
        let journal = match &self.keeping {
            Keeping::Nothing => None,
            Keeping::Collector(_) => Some(Journal::at(progress)),
            Keeping::Job(changes) => self.frontier.journal().map(std::mem::take).map(|mut journal| {
                journal.changes = self.parts.downloader.changes();
                journal.changes.append(&mut changes.lock().unwrap_or_else(PoisonError::into_inner));
                journal.progress =
                    Progress { counts: crawler.stats.counts(), missed: self.misses.unlisted(), ..progress };
                journal
            }),
        };
        self.writer.flush(room, journal);
    }

    fn wake_hosts(&mut self, now: Instant) {
        while let Ok(host) = self.woken.try_recv() {
            self.frontier.wake(&host);
        }
        while let Some(Reverse((_, host))) = self.alarms.peek().filter(|Reverse((time, _))| *time <= now) {
            self.frontier.wake(host);
            self.alarms.pop();
        }
    }

    fn next_alarm(&self, now: Instant) -> Option<Instant> {
        let host = self.alarms.peek().map(|Reverse((time, _))| *time);
        let backoff =
            self.frontier.next_due().map(|due| now + due.duration_since(SystemTime::now()).unwrap_or_default());
        let timeout = Some(self.parts.crawler.settings.closespider_timeout)
            .filter(|timeout| !timeout.is_zero() && self.ending.is_none());
        let deadline = timeout.map(|timeout| self.began + timeout);
        [host, backoff].into_iter().flatten().filter(|_| self.has_room()).chain(self.writer.due()).chain(deadline).min()
    }

    fn end(&mut self, ended: Result<Ended, JoinError>) -> Result<()> {
        match ended.map_err(|panic| anyhow!("a bug stopped the crawl: {panic}"))? {
            Ended::Untried(lease, began) => {
                let lease = self.with_pace(lease, began);
                self.frontier.release(lease)
            }
            Ended::Visit(lease, began, outcome) => self.commit(Some(self.with_pace(lease, began)), outcome),
            Ended::Signals(outcome) => {
                self.signals_in_work = false;
                self.commit(None, outcome)
            }
            Ended::Starts(Ok((reader, outcome))) => {
                self.starts = Some(reader);
                self.commit(None, outcome)
            }
            Ended::Starts(Err(fault)) => {
                self.parts.crawler.stats.increment("spider_exceptions/count");
                match self.frontier.progress().start_cursor {
                    0 => self.fail(anyhow!("the spider could not start: {fault}")),
                    count => self
                        .parts
                        .crawler
                        .log
                        .error(format_args!("the spider failed after {count} start requests: {fault}")),
                }
                Ok(())
            }
        }
    }

    fn with_pace(&self, mut lease: Lease, began: Instant) -> Lease {
        if let Frontier::Shared(_) = self.frontier {
            lease.pace = self.pace.of(lease.request.host(), began);
        }
        lease
    }

    fn commit(&mut self, lease: Option<Lease>, mut outcome: Outcome) -> Result<()> {
        if let Some(error) = outcome.fatal {
            return Err(error);
        }
        if let Frontier::Shared(_) = self.frontier {
            outcome.commit.learnt = self.parts.downloader.changes();
        }
        if self.has_closed {
            outcome.commit.requests.retain(|request| request.is_for_item());
        }
        self.tally.pages += usize::from(outcome.answered);
        self.tally.errors += outcome.errors;
        outcome.misses.into_iter().for_each(|miss| self.misses.record(miss));
        let settled = self.frontier.commit(lease, outcome.commit);
        // A commit that fails halfway must not reach the job, and nor may anything after it.
        if settled.is_err() && matches!(self.keeping, Keeping::Job(_)) {
            self.writer.abandon();
        }
        settled?.map_or(Ok(()), |settled| self.settle(settled))
    }

    fn settle(&mut self, Settled { scraped, collected, cookies, health }: Settled) -> Result<()> {
        self.tally.items += scraped.len();
        for item in &scraped {
            self.parts.crawler.log.event(
                Event::Scraped(item),
                log::Level::Trace,
                format_args!("scraped {}", item.json()),
            );
            self.parts.crawler.signals.send(SignalKind::ItemScraped, || Signal::ItemScraped(item.clone()));
        }
        let items = collected.unwrap_or(scraped);
        // A job is told of a commit that has no items too.
        if !items.is_empty() || matches!(self.keeping, Keeping::Job(_)) {
            self.writer.add(items);
        }
        health.iter().try_for_each(|(origin, json)| self.parts.downloader.health.learn(origin, json))?;
        self.parts.downloader.take_cookies(cookies)
    }
}
