//! The engine's loop: it leases requests as hosts have download slots, starts a visit for each, and commits what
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
mod visit_log;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, bail};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;

use self::closespider::CloseSpiderCounts;
pub use self::failure_log::{FailureLog, Missed};
pub use self::shutdown::{Reason, Report};
use self::starts::StartReader;
pub use self::visit::Components;
use self::visit::Outcome;
use crate::context::{Event, Fault, Signal, SignalKind, Stop};
use crate::download::pace::Waker;
use crate::feeds::writer::FeedWriter;
use crate::frontier::{Frontier, Lease, Settled};
use crate::job::{Job, SignalAnswer};

/// A job's group of commits is written once it would change this many rows.
const GROUP_ROWS: usize = 10_000;

/// The result of one of the engine's tasks.
enum TaskEnd {
    /// A visit has ended. The time is when its download slot began. There is no outcome if its request was not sent.
    Visit(Lease, Instant, Option<Outcome>),
    Starts(Result<(StartReader, Vec<Outcome>), Fault>),
    Signals(Outcome),
}

pub struct Engine {
    components: Arc<Components>,
    frontier: Box<dyn Frontier>,
    job: Job,
    writer: FeedWriter,
    failures: FailureLog,
    tasks: JoinSet<TaskEnd>,
    waker: Waker,
    woken: UnboundedReceiver<Arc<str>>,
    /// The hosts that wait out their delay.
    alarms: BinaryHeap<Reverse<(Instant, Arc<str>)>>,
    /// The reader of start requests. It is `None` while a task is reading them, and for good if they could not be had.
    starts: Option<StartReader>,
    is_delivering_signals: bool,
    /// `spider_idle` has been sent since the last request.
    has_idled: bool,
    /// The spider keeps the idle crawl open until this time.
    open_until: Option<Instant>,
    /// `spider_closed` has been sent, so only the downloads that items wait for are still taken.
    has_closed: bool,
    began: Instant,
    closespider: CloseSpiderCounts,
    /// The reason why the crawl is ending. Once it is set, nothing more is started.
    ending: Option<Reason>,
    error: Option<anyhow::Error>,
}

impl Engine {
    pub fn new(
        components: Components,
        frontier: Box<dyn Frontier>,
        job: Job,
        failures: FailureLog,
        writer: FeedWriter,
    ) -> Self {
        let (waker, woken) = mpsc::unbounded_channel();
        Self {
            failures,
            components: Arc::new(components),
            frontier,
            job,
            writer,
            tasks: JoinSet::new(),
            waker,
            woken,
            alarms: BinaryHeap::new(),
            starts: Some(StartReader::default()),
            is_delivering_signals: false,
            has_idled: false,
            open_until: None,
            has_closed: false,
            began: Instant::now(),
            closespider: CloseSpiderCounts::default(),
            ending: None,
            error: None,
        }
    }

    pub async fn run(mut self, stop: Stop) -> Report {
        let (crawler, concurrency) = (&self.components.crawler, self.components.fetcher.concurrency());
        if concurrency < crawler.settings.concurrent_requests.get() {
            crawler.log.warn(format_args!(
                "the limit on open files leaves room for {concurrency} of CONCURRENT_REQUESTS; `ulimit -n` raises it"
            ));
        }
        let crawl = async {
            self.announce(Signal::EngineStarted, SignalAnswer::Due).await?;
            self.announce(Signal::SpiderOpened, SignalAnswer::Due).await?;
            self.work(&stop).await?;
            self.close_spider(&stop).await
        };
        match stop.now.run_until_cancelled(crawl).await {
            Some(result) => result.unwrap_or_else(|error| self.fail(error)),
            None if self.ending == Some(Reason::Failed) => {}
            None => self.ending = Some(Reason::Shutdown),
        }
        self.close().await
    }

    /// Sends one of the signals that begin and end a run. A job takes the items that answer it from one run alone.
    async fn announce(&mut self, signal: Signal, answer: SignalAnswer) -> Result<()> {
        let (components, kind) = (self.components.clone(), signal.kind());
        let is_muted = self.job.mutes(kind, answer, &*self.frontier);
        components.crawler.signals.announce(signal);
        let mut outcome = components.deliver_signals(is_muted.then_some(kind).as_slice()).await;
        outcome.commit.answers = (!is_muted).then_some(kind);
        self.commit(None, outcome)
    }

    /// Runs the loop until the crawl is idle or ending. The future may be dropped at any wait, and loses
    /// nothing that was committed.
    async fn work(&mut self, stop: &Stop) -> Result<()> {
        let components = self.components.clone();
        let crawler = &components.crawler;
        let mut gently = pin!(stop.gently.cancelled());
        let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let time = Instant::now();
            if self.writer.is_due(time) || self.frontier.journal().is_some_and(|journal| journal.len() > GROUP_ROWS) {
                self.wait_for_feeds().await?;
                self.flush().await;
            }
            self.ending = self.ending.or_else(|| self.closespider.limit_reached(time - self.began, &crawler.settings));
            if self.ending.is_some() {
                components.fetcher.stop_waiting();
            }
            self.wake_hosts(time);
            self.start_signals();
            self.start_work()?;
            if self.open_until.take_if(|until| *until <= time).is_some() {
                self.has_idled = false;
            }
            let is_idle = self.frontier.waiting() == 0 && self.open_until.is_none() && self.starts_due().is_none();
            if self.tasks.is_empty() && (self.ending.is_some() || is_idle) {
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
                () = components.fetcher.capacity_grown() => {}
                Some(host) = self.woken.recv() => self.frontier.wake(&host),
                () = &mut alarm, if next_alarm.is_some() => {}
            }
        }
    }

    /// Commits the work that ends while the feeds are behind. A feed may be waiting for the spider's instance, and
    /// a callback in that instance for the store that such work holds.
    async fn wait_for_feeds(&mut self) -> Result<()> {
        loop {
            tokio::select! {
                biased;
                () = self.writer.has_room() => return Ok(()),
                Some(ended) = self.tasks.join_next() => self.end(ended)?,
            }
        }
    }

    /// Hands the commits so far to the writer, as one group.
    async fn flush(&mut self) {
        let Some(room) = self.writer.room().await else { return };
        let Components { crawler, fetcher, .. } = &*self.components;
        let journal = self.job.checkpoint(&mut *self.frontier, fetcher, &crawler.stats, || self.failures.unlisted());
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

    /// Returns when to ask again for start requests, if the spider has paused among them.
    fn starts_due(&self) -> Option<Instant> {
        self.starts.and_then(|reader| reader.due).filter(|_| self.wants_starts())
    }

    fn next_alarm(&self, now: Instant) -> Option<Instant> {
        let host = self.alarms.peek().map(|Reverse((time, _))| *time);
        let backoff =
            self.frontier.next_due().map(|due| now + due.duration_since(SystemTime::now()).unwrap_or_default());
        let timeout = Some(self.components.crawler.settings.closespider_timeout)
            .filter(|timeout| !timeout.is_zero() && self.ending.is_none());
        let deadline = timeout.map(|timeout| self.began + timeout);
        [host, backoff, self.starts_due()]
            .into_iter()
            .flatten()
            .filter(|_| self.has_room())
            .chain(self.writer.due())
            .chain(deadline)
            .chain(self.open_until)
            .min()
    }

    fn end(&mut self, ended: Result<TaskEnd, JoinError>) -> Result<()> {
        match ended.map_err(|panic| anyhow!("a bug stopped the crawl: {panic}"))? {
            TaskEnd::Visit(mut lease, began, outcome) => {
                lease.report_pace(|host| self.components.fetcher.pace_of(host, began));
                match outcome {
                    Some(outcome) => self.commit(Some(lease), outcome),
                    None => self.frontier.release(lease),
                }
            }
            TaskEnd::Signals(outcome) => {
                self.is_delivering_signals = false;
                self.commit(None, outcome)
            }
            TaskEnd::Starts(Ok((reader, outcomes))) => {
                self.starts = Some(reader);
                outcomes.into_iter().try_for_each(|outcome| self.commit(None, outcome))
            }
            TaskEnd::Starts(Err(fault)) if fault.is_fatal() => Err(fault.into()),
            TaskEnd::Starts(Err(fault)) => {
                self.components.crawler.stats.increment("spider_exceptions/count");
                match self.frontier.progress().start_cursor {
                    0 => self.fail(anyhow!(fault).context("the spider could not start")),
                    count => self.components.crawler.log.traced(
                        log::Level::Error,
                        format_args!("the spider failed after {count} start requests: {fault}"),
                        fault.traceback(),
                    ),
                }
                Ok(())
            }
        }
    }

    fn commit(&mut self, lease: Option<Lease>, mut outcome: Outcome) -> Result<()> {
        if let Some(error) = outcome.fatal.take() {
            return Err(error);
        }
        if self.components.has_history {
            let record = visit_log::record_of(lease.as_ref().map(|lease| &*lease.request), &outcome);
            record.into_iter().for_each(|record| self.writer.add_visit(record));
        }
        if let Some(reason) = outcome.close.filter(|_| self.ending.is_none() && !self.has_closed) {
            // A crawl ends once, so this is all that it leaks.
            self.ending = Some(Reason::Limit(reason.leak()));
        }
        if let Some(time) = outcome.stay_open.filter(|_| !self.has_closed) {
            self.open_until = Some(Instant::now() + time);
        }
        if let Some(lease) = lease.as_ref().filter(|_| outcome.commit.next.is_none()) {
            self.components.crawler.released.add(&lease.request);
        }
        self.job.complete(&mut outcome.commit, &self.components.fetcher);
        if self.has_closed {
            outcome.commit.requests.retain(|request| request.is_for_item());
        }
        self.closespider.pages += usize::from(outcome.answered);
        self.closespider.errors += outcome.errors;
        outcome.failures.into_iter().for_each(|entry| self.failures.record(entry));
        let settled = self.frontier.commit(lease, outcome.commit);
        // A commit that fails halfway must not reach the job, and nor may anything after it.
        if settled.is_err() && self.job.has_journal() {
            self.writer.abandon();
        }
        settled?.map_or(Ok(()), |settled| self.settle(settled))
    }

    fn settle(&mut self, Settled { scraped, collected, cookies, health }: Settled) -> Result<()> {
        self.closespider.items += scraped.len();
        for item in &scraped {
            self.components.crawler.log.event(
                Event::Scraped(item),
                log::Level::Trace,
                format_args!("scraped {}", item.json()),
            );
            self.components.crawler.signals.send(SignalKind::ItemScraped, || Signal::ItemScraped(item.clone()));
        }
        let items = collected.unwrap_or(scraped);
        // A job is told of a commit that has no items too.
        if !items.is_empty() || self.job.has_journal() {
            self.writer.add(items);
        }
        health.iter().try_for_each(|(origin, json)| self.components.fetcher.learn_health(origin, json))?;
        self.components.fetcher.learn_cookies(cookies)
    }
}
