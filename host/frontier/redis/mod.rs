//! `REDIS_URL`: a frontier on a Redis or Valkey server, which several workers share.
//!
//! The server does the scheduling, in `sync.lua`. This side holds only the leases that it was
//! granted, and a commit counts when the server's answer has come.

mod job;
mod mailbox;
mod message;
mod server;
mod sync_task;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::JoinHandle;

pub use self::job::SharedJob;
pub use self::mailbox::Mailbox;
use self::message::{Arguments, Granted, LATE, View};
pub use self::sync_task::Collector;
use self::sync_task::{Link, Round};
use super::journal::Progress;
use super::{Commit, Lease, Settled, Ticket, count_requests};
use crate::context::{Crawler, Transaction};
use crate::job::folder::Failure;
use crate::model::link::Shown;
use crate::model::{Admitted, HostPace, Request};

pub const UNCOLLECTED: &str =
    "the job has items that are only on the Redis server; run this command with -o FILE to collect them";
pub const ONE_COLLECTOR: &str = "run this worker with no -o or -O, and with `-s FEEDS=` if wasmcrawl.toml names feeds";

pub struct Shared {
    crawler: Arc<Crawler>,
    /// The name of the job.
    job: String,
    mailbox: Arc<Mailbox>,
    rounds: UnboundedReceiver<Result<Round>>,
    link: Option<JoinHandle<Link>>,
    view: View,
    progress: Progress,
    collects: bool,
    granted: VecDeque<Lease>,
    /// Leases whose hosts had no turn for them here.
    parked: Vec<Lease>,
    /// The commits that the server has not answered, and whether one is of start requests.
    unsettled: usize,
    starts_unsettled: bool,
}

impl Shared {
    /// Becomes one of the job's workers, but takes no lease until it is offered room.
    pub async fn join(
        mut job: SharedJob,
        mailbox: Arc<Mailbox>,
        crawler: Arc<Crawler>,
        collector: Option<Collector>,
        retries: bool,
    ) -> Result<Self> {
        if retries {
            mailbox.post(job.retry().await?, None, None);
        }
        mailbox.post(Arguments::of("resume"), None, None);
        let (id, shown, collects) = (job.fact("id").into(), job.to_string(), collector.is_some());
        let progress = Progress {
            collected: collector.as_ref().map(|collector| collector.read.clone()).unwrap_or_default(),
            ..Progress::default()
        };
        // Its folder may have items that the server was never told it has.
        mailbox.lock().read.push_back((0, progress.collected.clone()));
        let name = job.server.job.clone();
        let mut link = Link::new(job.server, id, mailbox.clone(), crawler.clone());
        link.collector = collector;
        let first = link.round(collects.then(|| Arguments::of("collect"))).await?;
        if collects && first.reply.answers.last().is_some_and(|answer| answer == LATE) {
            link.collector = None;
            link.round(Some(Arguments::of("leave"))).await?;
            anyhow::bail!(
                "{shown} already has a collector, at work or with items in its folder; {ONE_COLLECTOR}, or run it where that one ran. If that folder is lost, see `wasmcrawl job --help`"
            );
        }
        let (sender, rounds) = mpsc::unbounded_channel();
        let (view, (granted, parked)) = (first.reply.view.clone(), Default::default());
        ensure!(sender.send(Ok(first)).is_ok());
        let link = Some(tokio::spawn(link.run(sender)));
        Ok(Self {
            crawler,
            job: name,
            mailbox,
            rounds,
            link,
            view,
            progress,
            collects,
            granted,
            parked,
            unsettled: 0,
            starts_unsettled: false,
        })
    }

    fn is_behind(&self) -> bool {
        self.collects && self.view.last_item.as_ref().is_some_and(|last| *last != self.progress.collected.id)
    }

    /// The requests of all the workers. The collector also waits for the others to leave, as they may have last items.
    pub fn waiting(&self) -> usize {
        self.view.pending
            + self.unsettled
            + if self.collects { self.view.workers.saturating_sub(1) + usize::from(self.is_behind()) } else { 0 }
    }

    pub fn is_unsettled(&self) -> bool {
        self.unsettled > 0 || self.view.pending == 0 && self.is_behind()
    }

    pub fn takes_starts(&self) -> bool {
        !self.view.starts_done && !self.starts_unsettled
    }

    pub fn progress(&self) -> Progress {
        let View { start_cursor, starts_done, any_usable, delivered, .. } = self.view;
        let start_digest = self.view.start_digest.as_ref().and_then(|digest| digest.parse().ok());
        Progress { start_cursor, start_digest, starts_done, any_usable, delivered, ..self.progress.clone() }
    }

    pub fn postponed(&self) -> u64 {
        self.view.postponed
    }

    /// Returns the failures of all the workers.
    pub async fn failures(&self) -> Result<Vec<Failure>> {
        SharedJob::find(&self.crawler.settings, &self.job).await?.failures().await
    }

    /// Says how many requests the engine can have in work.
    pub fn offer(&mut self, capacity: usize) {
        if std::mem::replace(&mut self.mailbox.lock().capacity, capacity) < capacity {
            self.mailbox.news.notify_one();
        }
    }

    pub fn lease<T>(&mut self, mut ask: impl FnMut(&Arc<str>, HostPace) -> Option<T>) -> Option<(Lease, T)> {
        while let Some(lease) = self.granted.pop_front() {
            match ask(&lease.request.host().into(), lease.pace) {
                Some(turn) => return Some((lease, turn)),
                None => self.parked.push(lease),
            }
        }
        None
    }

    /// The turns that the server gave for them have passed, so they go back.
    pub fn wake(&mut self, host: &str) {
        let woken: Vec<_> = self.parked.extract_if(.., |lease| lease.request.host() == host).collect();
        woken.into_iter().for_each(|lease| self.release(Lease { pace: HostPace::default(), ..lease }));
    }

    /// Its token, unless the lease has been lost.
    fn end(&self, lease: &Lease) -> Option<String> {
        let Ticket::Token(token) = &lease.ticket else { return None };
        self.mailbox.lock().held.get_mut(token).map(|held| held.has_ended = true).map(|()| token.clone())
    }

    pub fn release(&mut self, lease: Lease) {
        if let Some(token) = self.end(&lease) {
            self.mailbox.post(Arguments::of("release").with(&token).pace(lease.pace), Some(token), None);
        }
    }

    pub fn commit(&mut self, lease: Option<Lease>, mut commit: Commit) {
        let token = lease.as_ref().map(|lease| self.end(lease));
        if token == Some(None) {
            return self.crawler.stats.increment("redis/late_commits");
        }
        let (token, mut stores) = (token.flatten(), std::mem::take(&mut commit.stores));
        let changes: Vec<_> = stores.iter_mut().flat_map(Transaction::apply).collect();
        self.unsettled += 1;
        self.starts_unsettled |= commit.starts.is_some();
        self.crawler.stats.add("scheduler/dequeued", usize::from(lease.is_some() && !commit.is_postponed));
        let own = token.as_deref().unwrap_or_default();
        let arguments = if commit.is_postponed {
            Arguments::of("postpone").with(own).list(&commit.learnt, Arguments::change)
        } else {
            Arguments::commit(own, lease.as_ref(), &commit, &changes)
        };
        // The stores stay locked until the commit is ahead of their release.
        self.mailbox.post(arguments, token, Some(commit));
        drop(stores);
    }

    /// Waits for the next round trip. It loses nothing if it is dropped meanwhile.
    pub async fn news(&mut self) -> Result<Settled> {
        let Round { reply, commits, items } =
            self.rounds.recv().await.context("the link to the Redis server has ended")??;
        ensure!(
            !self.collects || reply.view.is_collector,
            "this worker was out of touch, and is no longer the job's collector; its feeds are not whole"
        );
        let mut settled = Settled {
            cookies: reply.cookies,
            health: reply.health,
            collected: self.collects.then(Vec::new),
            ..Settled::default()
        };
        for (commit, answer) in commits {
            self.unsettled -= 1;
            self.starts_unsettled &= commit.starts.is_none();
            if answer.as_deref() == Some(LATE) {
                self.crawler.stats.add("redis/late_commits", usize::from(commit.starts.is_none()));
                self.progress.rejected_starts += u64::from(commit.starts.is_some());
                continue;
            }
            let are_new = answer.iter().flat_map(|digits| digits.bytes()).map(|digit| digit == b'1');
            count_requests(&self.crawler, commit.next.as_ref(), commit.requests.iter().zip(are_new));
            settled.scraped.extend(commit.items);
        }
        if let Some((items, collected)) = items {
            (settled.collected, self.progress.collected) = (Some(items), collected);
        }
        for json in &reply.set_aside {
            let url = Request::from_json(json)?.url;
            self.crawler
                .log
                .error(format_args!("{} is set aside, since workers keep dying while they have it", Shown(&url)));
        }
        for Granted { token, json, is_duplicate, throttle, .. } in reply.leases {
            let pace = HostPace {
                throttle: throttle.map(|millis| Duration::from_secs_f64(millis / 1000.0)),
                ..HostPace::default()
            };
            self.granted.push_back(Lease {
                request: Arc::new(Admitted::unchecked(Request::from_json(&json)?)),
                is_duplicate,
                pace,
                ticket: Ticket::Token(token),
            });
        }
        self.view = reply.view;
        Ok(settled)
    }

    /// Gives back what it still holds. `has_delivered` says that the collector's feeds are whole.
    /// Returns the counts of all the workers together.
    pub async fn leave(&mut self, has_delivered: bool) -> Result<std::collections::BTreeMap<String, u64>> {
        self.offer(0);
        self.rounds.close();
        let mut link = self.link.take().context("it has left already")?.await?;
        if has_delivered {
            self.mailbox.post(Arguments::of("deliver"), None, None);
        }
        let View { backlog, has_collector, .. } = link.round(Some(Arguments::of("leave"))).await?.reply.view;
        if backlog > 0 && !has_collector && !self.collects {
            self.crawler.log.warn(format_args!("{UNCOLLECTED}"));
        }
        Ok(link.server.query(&link.server.on("HGETALL", "stats")).await?)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.link.iter().for_each(JoinHandle::abort);
    }
}
