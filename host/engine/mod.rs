//! The loop: it leases requests as hosts get their turns, starts a visit for each, and commits what
//! the visits return. It alone changes the frontier and writes items.

mod gate;
mod limits;
mod misses;
mod plan;
mod visit;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::gate::{Gate, Scope};
use self::limits::Tally;
pub use self::misses::Missed;
use self::misses::Misses;
pub use self::plan::Plan;
use self::visit::Outcome;
use self::visit::Parts;
use crate::crawler::Fault;
use crate::download::pace::{Pace, Permit, Waker};
use crate::frontier::{Frontier, Lease};
use crate::http::Cause;
use crate::items::{Closed, Writer};

const START_BATCH: u32 = 1024;
/// More start requests are taken while there is room for work, in case they are for other hosts,
/// until this many requests wait.
const START_AHEAD: usize = 50_000;

/// Ends a crawl from outside.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    /// Finish what is in flight, and start nothing more.
    pub gently: CancellationToken,
    /// Drop what is in flight too.
    pub now: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Finished,
    /// A `CLOSESPIDER_*` setting, named in lower case.
    Limit(&'static str),
    Shutdown,
    PipeClosed,
    Failed,
}

impl Reason {
    /// The value of the stat `finish_reason`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Limit(name) => name,
            Self::Shutdown => "shutdown",
            Self::PipeClosed => "pipe_closed",
            Self::Failed => "failed",
        }
    }
}

pub struct Report {
    pub reason: Reason,
    /// Why the crawl failed, if it did.
    pub error: Option<anyhow::Error>,
    pub missed: BTreeMap<Cause, Missed>,
}

/// How a task ended.
enum Ended {
    Visit(Lease, Outcome),
    /// Its origin's robots.txt is now known.
    Robots(Lease),
    Starts(Result<(u32, Outcome), Fault>),
}

#[derive(PartialEq)]
enum Starts {
    More,
    Asking,
    Done,
}

pub struct Engine {
    parts: Arc<Parts>,
    frontier: Frontier,
    writer: Writer,
    misses: Misses,
    tasks: JoinSet<Ended>,
    pace: Arc<Pace>,
    waker: Waker,
    woken: UnboundedReceiver<Arc<str>>,
    /// Hosts that wait out their delay.
    alarms: BinaryHeap<Reverse<(Instant, Arc<str>)>>,
    starts: Starts,
    began: Instant,
    tally: Tally,
    any_usable: bool,
    /// Set once nothing more is to be started.
    ending: Option<Reason>,
    error: Option<anyhow::Error>,
}

impl Engine {
    fn new(parts: Parts, pace: Arc<Pace>, writer: Writer) -> Self {
        let (waker, woken) = mpsc::unbounded_channel();
        Self {
            frontier: Frontier::new(parts.crawler.clone()),
            misses: Misses::new(parts.crawler.clone()),
            parts: Arc::new(parts),
            writer,
            tasks: JoinSet::new(),
            pace,
            waker,
            woken,
            alarms: BinaryHeap::new(),
            starts: Starts::More,
            began: Instant::now(),
            tally: Tally::default(),
            any_usable: false,
            ending: None,
            error: None,
        }
    }

    pub async fn run(mut self, stop: Stop) -> Report {
        let (mut gently, mut now) = (pin!(stop.gently.cancelled()), pin!(stop.now.cancelled()));
        let mut alarm = pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            let time = Instant::now();
            self.writer.flush_if_due(time).await;
            self.ending =
                self.ending.or_else(|| self.tally.limit_reached(time - self.began, &self.parts.crawler.settings));
            if self.ending.is_none() {
                self.wake_hosts(time);
                self.start_work();
            }
            if self.tasks.is_empty() && (self.ending.is_some() || self.frontier.waiting() == 0) {
                break;
            }
            let next_alarm = self.next_alarm(time);
            if let Some(next) = next_alarm.filter(|&next| next != alarm.deadline() || alarm.is_elapsed()) {
                alarm.as_mut().reset(next);
            }
            tokio::select! {
                biased;
                () = &mut now => {
                    self.ending.get_or_insert(Reason::Shutdown);
                    break;
                }
                () = &mut gently, if self.ending.is_none() => self.ending = Some(Reason::Shutdown),
                () = self.writer.stopped() => break,
                Some(ended) = self.tasks.join_next() => {
                    self.end(ended);
                    while let Some(ended) = self.tasks.try_join_next() {
                        self.end(ended);
                    }
                }
                Some(host) = self.woken.recv() => self.frontier.wake(&host),
                () = &mut alarm, if next_alarm.is_some() => {}
            }
        }
        self.tasks.abort_all();
        self.close().await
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

    fn has_room(&self) -> bool {
        let settings = &self.parts.crawler.settings;
        self.ending.is_none()
            && self.tasks.len() < settings.concurrent_requests.get().min(self.tally.pages_left(settings))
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

    fn start_work(&mut self) {
        while self.has_room() {
            let settings = &self.parts.crawler.settings;
            // No host gets more than its share, so slow ones cannot take every place.
            let share = settings.concurrent_requests.get() / self.frontier.hosts().max(1);
            let leased = self.frontier.lease(|host| {
                let turn = self.pace.ask(host, share.max(1), settings, &self.waker);
                turn.map_err(|time| self.alarms.extend(time.map(|time| Reverse((time, host.clone()))))).ok()
            });
            match leased {
                Some((lease, permit)) => self.start_visit(lease, permit),
                None if self.starts == Starts::More && self.frontier.waiting() < START_AHEAD => self.ask_for_starts(),
                None => break,
            }
        }
    }

    fn start_visit(&mut self, lease: Lease, mut permit: Permit) {
        let parts = self.parts.clone();
        let turn = match parts.robots.as_ref().map(|robots| robots.known(&lease.request.url)) {
            None => Ok(permit),
            Some(Some(rules)) => rules.judge(&lease.request.url, &permit).map(|()| permit),
            Some(None) => {
                permit.hold_host();
                self.tasks.spawn(async move {
                    if let Some(robots) = &parts.robots {
                        robots
                            .learn(&lease.request.url, &parts.downloader, &|hop| parts.gate.admit_robots(hop), permit)
                            .await;
                    }
                    Ended::Robots(lease)
                });
                return;
            }
        };
        self.tasks.spawn(async move {
            let outcome = parts.visit(&lease, turn).await;
            Ended::Visit(lease, outcome)
        });
    }

    fn ask_for_starts(&mut self) {
        self.starts = Starts::Asking;
        let (parts, cursor) = (self.parts.clone(), self.frontier.start_cursor());
        self.tasks.spawn(async move {
            let batch = parts.spider.start(cursor, START_BATCH).await;
            Ended::Starts(batch.map(|(count, output)| (count, parts.gather(output, None))))
        });
    }

    fn end(&mut self, ended: Result<Ended, JoinError>) {
        let (items, misses) = match ended {
            Ok(Ended::Robots(lease)) => return self.frontier.release(lease),
            Ok(Ended::Visit(lease, outcome)) => {
                self.tally.pages += usize::from(outcome.answered);
                self.tally.errors += usize::from(outcome.callback_failed);
                self.any_usable |= outcome.commit.delivered && lease.request.depth == 0;
                (self.frontier.commit(lease, outcome.commit), outcome.misses)
            }
            Ok(Ended::Starts(Ok((count, outcome)))) => {
                self.starts = if count < START_BATCH { Starts::Done } else { Starts::More };
                (self.frontier.commit_starts(count, outcome.commit), outcome.misses)
            }
            Ok(Ended::Starts(Err(fault))) => return self.starts_failed(&fault),
            Err(panic) => return self.fail(anyhow::anyhow!("a bug in wasmcrawl stopped the crawl: {panic}")),
        };
        self.tally.items += items.len();
        self.writer.add(items);
        misses.into_iter().for_each(|miss| self.misses.record(miss));
    }

    fn starts_failed(&mut self, fault: &Fault) {
        self.starts = Starts::Done;
        self.parts.crawler.stats.increment("spider_exceptions/count");
        match self.frontier.start_cursor() {
            0 => self.fail(anyhow::anyhow!("the spider could not start: {fault}")),
            count => {
                self.parts.crawler.log.error(format_args!("the spider failed after {count} start requests: {fault}"))
            }
        }
    }

    fn fail(&mut self, error: anyhow::Error) {
        self.ending = Some(Reason::Failed);
        self.error.get_or_insert(error);
    }

    async fn close(mut self) -> Report {
        if matches!(self.ending, None | Some(Reason::Limit(_))) && !self.any_usable {
            self.fail(match (self.ending, self.frontier.start_cursor()) {
                (Some(limit), _) => anyhow::anyhow!(
                    "{} was reached before any start request got a usable response",
                    limit.name().to_ascii_uppercase()
                ),
                (None, 0) => anyhow::anyhow!("the spider has no start requests; give it a URL to start from"),
                (None, _) => anyhow::anyhow!("no start request got a usable response"),
            });
        }
        let reason = self.ending.unwrap_or(Reason::Finished);
        let (reason, error) = match self.writer.close(matches!(reason, Reason::Finished | Reason::Limit(_))).await {
            Closed::Whole => (reason, self.error),
            Closed::ReaderGone => (Reason::PipeClosed, None),
            Closed::Failed(error) => (Reason::Failed, Some(error)),
        };
        Report { reason, error, missed: self.misses.by_cause }
    }
}
