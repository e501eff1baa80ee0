//! The loop: it leases requests as hosts get their turns, starts a visit for each, and commits what
//! the visits return. It alone changes the frontier and writes items.

mod ending;
mod expect;
mod gate;
mod gather;
mod item_pipeline;
mod limits;
mod mending;
mod middleware;
mod misses;
mod outlet;
mod visit;
mod writer;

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

pub use self::ending::{Reason, Report, Stop};
pub use self::gate::{Gate, Scope};
use self::limits::Tally;
pub use self::mending::Remembered;
pub use self::misses::Missed;
use self::misses::Misses;
pub use self::outlet::{Destinations, Outlet, Withheld};
use self::visit::Outcome;
pub use self::visit::Parts;
pub use self::writer::Writer;
use crate::crawler::{Changes, Event, Fault, Signal, SignalKind};
use crate::download::pace::{Pace, Permit, Waker};
use crate::frontier::job::{Journal, Progress};
use crate::frontier::{Frontier, Lease, Settled, Starts, Turn};

const START_BATCH: u32 = 1024;
/// More start requests are taken while there is room for work, in case they are for other hosts,
/// until this many requests wait.
const START_AHEAD: usize = 50_000;
/// With this many signals undelivered, no more work is started.
const SIGNALS_BEHIND: usize = 256;
/// A job's group of commits is written once it would change this many rows.
const GROUP_ROWS: usize = 10_000;

/// How a task ended.
enum Ended {
    /// With when its turn began.
    Visit(Lease, Instant, Outcome),
    /// Its origin's robots.txt has been asked for.
    Robots(Lease, Instant),
    Starts(Result<Outcome, Fault>),
    Signals(Outcome),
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
    /// Start requests are being asked for, or could not be had.
    starts_held: bool,
    signals_in_work: bool,
    /// `spider_idle` has been sent since the last request.
    has_idled: bool,
    began: Instant,
    tally: Tally,
    /// Set once nothing more is to be started.
    ending: Option<Reason>,
    error: Option<anyhow::Error>,
}

impl Engine {
    pub fn new(parts: Parts, frontier: Frontier, keeping: Keeping, pace: Arc<Pace>, writer: Writer) -> Self {
        let (waker, woken) = mpsc::unbounded_channel();
        Self {
            misses: Misses::new(parts.crawler.clone()),
            parts: Arc::new(parts),
            frontier,
            keeping,
            writer,
            tasks: JoinSet::new(),
            pace,
            waker,
            woken,
            alarms: BinaryHeap::new(),
            starts_held: false,
            signals_in_work: false,
            has_idled: false,
            began: Instant::now(),
            tally: Tally::default(),
            ending: None,
            error: None,
        }
    }

    pub async fn run(mut self, stop: Stop) -> Report {
        let in_haste = tokio::select! {
            biased;
            () = stop.now.cancelled() => true,
            result = self.work(&stop) => result.map_err(|error| self.fail(error)).is_err(),
        };
        if in_haste {
            self.ending.get_or_insert(Reason::Shutdown);
        }
        self.close(in_haste).await
    }

    /// Whatever it is waiting for when it is dropped, nothing that was committed is lost.
    async fn work(&mut self, stop: &Stop) -> Result<()> {
        let parts = self.parts.clone();
        let crawler = &parts.crawler;
        [Signal::EngineStarted, Signal::SpiderOpened].into_iter().for_each(|signal| crawler.signals.announce(signal));
        self.commit(None, parts.deliver_signals().await)?;
        let mut gently = pin!(stop.gently.cancelled());
        let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let time = Instant::now();
            if self.writer.is_due(time) || self.frontier.journal().is_some_and(|journal| journal.len() > GROUP_ROWS) {
                self.flush().await;
            }
            self.ending = self.ending.or_else(|| self.tally.limit_reached(time - self.began, &crawler.settings));
            self.wake_hosts(time);
            self.start_signals();
            self.start_work()?;
            if self.tasks.is_empty() && (self.ending.is_some() || self.frontier.waiting() == 0) {
                if self.ending.is_some() || std::mem::replace(&mut self.has_idled, true) {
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
                journal.changes = self.parts.downloader.cookie_changes();
                journal.changes.append(&mut changes.lock().unwrap_or_else(PoisonError::into_inner));
                journal.progress = Progress { counts: crawler.stats.counts(), ..progress };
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

    /// How many requests may be in work.
    fn places(&self) -> usize {
        let crawler = &self.parts.crawler;
        let is_open = self.ending.is_none() && crawler.signals.queued() < SIGNALS_BEHIND;
        if is_open {
            (crawler.settings.concurrent_requests.get() + self.parts.downloader.stalls.count())
                .min(self.tally.pages_left(&crawler.settings))
        } else {
            0
        }
    }

    fn has_room(&self) -> bool {
        self.tasks.len() - usize::from(self.signals_in_work) < self.places()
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

    fn start_signals(&mut self) {
        // Signals hold bodies, whose room the last downloads of a crawl that is ending may be waiting for.
        let is_wanted = self.ending.is_none() || !self.tasks.is_empty();
        if !self.signals_in_work && is_wanted && self.parts.crawler.signals.queued() > 0 {
            self.signals_in_work = true;
            let parts = self.parts.clone();
            self.tasks.spawn(async move { Ended::Signals(parts.deliver_signals().await) });
        }
    }

    fn start_work(&mut self) -> Result<()> {
        self.frontier.offer(self.places());
        while self.has_room() {
            let settings = &self.parts.crawler.settings;
            let leased = self.frontier.lease(|host, turn| {
                let turn = match turn {
                    // No host gets more than its share, so slow ones cannot take every place.
                    Turn::Among(hosts) => self.pace.ask(
                        host,
                        (settings.concurrent_requests.get() / hosts.max(1)).max(1),
                        None,
                        settings,
                        &self.waker,
                    ),
                    Turn::Given(pace) => self.pace.ask(host, 1, Some(pace), settings, &self.waker),
                };
                turn.map_err(|time| self.alarms.extend(time.map(|time| Reverse((time, host.clone()))))).ok()
            });
            match leased? {
                Some((lease, permit)) => self.start_visit(lease, permit),
                None if self.frontier.takes_starts() && !self.starts_held && self.frontier.waiting() < START_AHEAD => {
                    self.ask_for_starts()
                }
                None => break,
            }
        }
        Ok(())
    }

    fn start_visit(&mut self, lease: Lease, mut permit: Permit) {
        self.has_idled = false;
        let (parts, url) = (self.parts.clone(), &lease.request.url);
        let (began, refusal) = (
            permit.began,
            matches!(self.frontier, Frontier::Shared(_)).then(|| parts.gate.check(&lease.request)).flatten(),
        );
        let turn = match parts
            .robots
            .as_ref()
            .filter(|_| url.scheme().starts_with("http"))
            .map(|robots| robots.known(url))
        {
            _ if let Some(refusal) = refusal => Err(refusal.into()),
            None => Ok(permit),
            Some(Some(rules)) => rules.judge(url, &permit).map(|()| permit),
            Some(None) => {
                permit.hold_host();
                self.tasks.spawn(async move {
                    if let Some(robots) = &parts.robots {
                        robots
                            .learn(&lease.request.url, &parts.downloader, &|hop| parts.gate.admit_robots(hop), permit)
                            .await;
                    }
                    Ended::Robots(lease, began)
                });
                return;
            }
        };
        self.tasks.spawn(async move {
            let outcome = parts.visit(&lease, turn).await;
            Ended::Visit(lease, began, outcome)
        });
    }

    fn ask_for_starts(&mut self) {
        self.starts_held = true;
        let (parts, cursor) = (self.parts.clone(), self.frontier.progress().start_cursor);
        let batch = async move {
            let (count, output) = parts.spider.start(cursor, START_BATCH).await?;
            let mut outcome = parts.gather(parts.filtered(output, None).await?, None).await;
            outcome.commit.starts = Some(Starts { from: cursor, count, are_last: count < START_BATCH });
            Ok(outcome)
        };
        self.tasks.spawn(async { Ended::Starts(batch.await) });
    }

    fn end(&mut self, ended: Result<Ended, JoinError>) -> Result<()> {
        match ended.map_err(|panic| anyhow!("a bug stopped the crawl: {panic}"))? {
            Ended::Robots(lease, began) => {
                let lease = self.with_pace(lease, began);
                self.frontier.release(lease)
            }
            Ended::Visit(lease, began, outcome) => self.commit(Some(self.with_pace(lease, began)), outcome),
            Ended::Signals(outcome) => {
                self.signals_in_work = false;
                self.commit(None, outcome)
            }
            Ended::Starts(Ok(outcome)) => {
                self.starts_held = false;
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
            outcome.commit.cookies = self.parts.downloader.cookie_changes();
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

    fn settle(&mut self, Settled { scraped, collected, cookies }: Settled) -> Result<()> {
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
        self.parts.downloader.take_cookies(cookies)
    }
}
