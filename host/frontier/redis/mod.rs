//! `REDIS_URL`: a frontier on a Redis or Valkey server, which several workers share.
//!
//! The server does the scheduling, in `sync.lua`. This side holds only the leases that it was
//! granted, and a commit counts when the server's answer has come.

mod job;
mod mailbox;
mod message;
mod server;
mod sync_task;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::JoinHandle;

pub use self::job::RedisJob;
pub use self::mailbox::Mailbox;
use self::message::{Granted, LATE, ScriptArguments, View};
pub use self::sync_task::Collector;
use self::sync_task::{Round, SyncTask};
use super::journal::{Journal, Progress};
use super::{AskForSlot, Commit, Frontier, Lease, Leaving, Settled, Ticket, count_requests};
use crate::context::{Crawler, Transaction};
use crate::download::pace::DownloadSlot;
use crate::model::{Admitted, FailedRequest, HostPace, Pacing, Request, Resume};
use crate::secrets::Redacted;

pub const UNCOLLECTED: &str =
    "the job has items that are only on the Redis server; run this command with -o FILE to collect them";
pub const ONE_COLLECTOR: &str = "run this worker with no -o or -O, and with `-s FEEDS=` if wasmcrawl.toml names feeds";

pub struct RedisFrontier {
    crawler: Arc<Crawler>,
    /// The name of the job.
    job: String,
    mailbox: Arc<Mailbox>,
    rounds: UnboundedReceiver<Result<Round>>,
    sync_task: Option<JoinHandle<SyncTask>>,
    view: View,
    progress: Progress,
    collects: bool,
    granted: VecDeque<Lease>,
    /// The leases whose hosts had no download slot for them here.
    parked: Vec<Lease>,
    /// The number of commits that the server has not answered, and whether one is of start requests.
    unsettled: usize,
    starts_unsettled: bool,
}

impl RedisFrontier {
    /// Becomes one of the job's workers, but takes no lease until it is offered room.
    pub async fn join(
        mut job: RedisJob,
        mailbox: Arc<Mailbox>,
        crawler: Arc<Crawler>,
        collector: Option<Collector>,
        resume: Resume,
    ) -> Result<Self> {
        if resume == Resume::RetryFailed {
            mailbox.post(job.retry().await?, None, None);
        }
        mailbox.post(ScriptArguments::of("resume"), None, None);
        let (id, shown, collects) = (job.fact("id").into(), job.to_string(), collector.is_some());
        let progress = Progress {
            collected: collector.as_ref().map(|collector| collector.read.clone()).unwrap_or_default(),
            ..Progress::default()
        };
        // Its folder may have items that the server was never told it has.
        mailbox.lock().read.push_back((0, progress.collected.clone()));
        let name = job.server.job.clone();
        let mut sync_task = SyncTask::new(job.server, id, mailbox.clone(), crawler.clone());
        sync_task.collector = collector;
        let first = sync_task.round(collects.then(|| ScriptArguments::of("collect"))).await?;
        if collects && first.reply.answers.last().is_some_and(|answer| answer == LATE) {
            sync_task.collector = None;
            sync_task.round(Some(ScriptArguments::of("leave"))).await?;
            anyhow::bail!(
                "{shown} already has a collector, at work or with items in its folder; {ONE_COLLECTOR}, or run it where that one ran. If that folder is lost, see `wasmcrawl job --help`"
            );
        }
        let (sender, rounds) = mpsc::unbounded_channel();
        let (view, (granted, parked)) = (first.reply.view.clone(), Default::default());
        ensure!(sender.send(Ok(first)).is_ok());
        let sync_task = Some(tokio::spawn(sync_task.run(sender)));
        Ok(Self {
            crawler,
            job: name,
            mailbox,
            rounds,
            sync_task,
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

    /// Marks a lease as ended. Returns its token, unless the lease has been lost.
    fn end(&self, lease: &Lease) -> Option<String> {
        let Ticket::Token(token) = &lease.ticket else { return None };
        self.mailbox.lock().held.get_mut(token).map(|held| held.has_ended = true).map(|()| token.clone())
    }

    fn give_back(&mut self, lease: Lease) {
        if let Some(token) = self.end(&lease) {
            let arguments = ScriptArguments::of("release").with(&token).pace(lease.pace.unwrap_or_default());
            self.mailbox.post(arguments, Some(token), None);
        }
    }

    /// Sends a commit with the next round trip.
    fn post(&mut self, lease: Option<Lease>, mut commit: Commit) {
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
            ScriptArguments::of("postpone").with(own).list(&commit.learnt, ScriptArguments::change)
        } else {
            ScriptArguments::commit(own, lease.as_ref(), &commit, &changes)
        };
        // The stores stay locked until the commit is ahead of their release.
        self.mailbox.post(arguments, token, Some(commit));
        drop(stores);
    }

    /// Takes in what a round trip has brought.
    fn settle(&mut self, Round { reply, commits, items }: Round) -> Result<Settled> {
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
                .error(format_args!("{} is set aside, since workers keep dying while they have it", Redacted(&url)));
        }
        for Granted { token, json, is_duplicate, throttle, .. } in reply.leases {
            let pace = HostPace {
                throttle: throttle.map(|millis| Duration::from_secs_f64(millis / 1000.0)),
                ..HostPace::default()
            };
            self.granted.push_back(Lease {
                request: Arc::new(Admitted::unchecked(Request::from_json(&json)?)),
                is_duplicate,
                pace: Some(pace),
                ticket: Ticket::Token(token),
            });
        }
        self.view = reply.view;
        Ok(settled)
    }
}

#[async_trait]
impl Frontier for RedisFrontier {
    /// Counts the requests of all the workers. The collector also waits for the others to leave, as they may
    /// have last items.
    fn waiting(&self) -> usize {
        self.view.pending
            + self.unsettled
            + if self.collects { self.view.workers.saturating_sub(1) + usize::from(self.is_behind()) } else { 0 }
    }

    fn progress(&self) -> Progress {
        let View { start_cursor, starts_done, any_usable, delivered, .. } = self.view;
        let start_digest = self.view.start_digest.as_ref().and_then(|digest| digest.parse().ok());
        Progress { start_cursor, start_digest, starts_done, any_usable, delivered, ..self.progress.clone() }
    }

    fn takes_starts(&self) -> bool {
        !self.view.starts_done && !self.starts_unsettled
    }

    fn next_due(&self) -> Option<SystemTime> {
        None
    }

    fn lease(&mut self, ask: AskForSlot<'_>) -> Result<Option<(Lease, DownloadSlot)>> {
        while let Some(lease) = self.granted.pop_front() {
            match ask(&lease.request.host().into(), Pacing::Given(lease.pace.unwrap_or_default())) {
                Some(slot) => return Ok(Some((lease, slot))),
                None => self.parked.push(lease),
            }
        }
        Ok(None)
    }

    /// Gives back the host's parked leases, since the slots that the server gave for them have passed.
    fn wake(&mut self, host: &str) {
        let woken: Vec<_> = self.parked.extract_if(.., |lease| lease.request.host() == host).collect();
        woken.into_iter().for_each(|lease| self.give_back(Lease { pace: None, ..lease }));
    }

    fn release(&mut self, lease: Lease) -> Result<()> {
        self.give_back(lease);
        Ok(())
    }

    fn commit(&mut self, lease: Option<Lease>, commit: Commit) -> Result<Option<Settled>> {
        self.post(lease, commit);
        Ok(None)
    }

    /// Takes nothing, since the server keeps what waits.
    fn drain(&mut self, _: &mut dyn FnMut(Arc<Admitted>)) -> Result<()> {
        Ok(())
    }

    fn journal(&mut self) -> Option<&mut Journal> {
        None
    }

    fn offer(&mut self, capacity: usize) {
        if std::mem::replace(&mut self.mailbox.lock().capacity, capacity) < capacity {
            self.mailbox.news.notify_one();
        }
    }

    fn is_unsettled(&self) -> bool {
        self.unsettled > 0 || self.view.pending == 0 && self.is_behind()
    }

    fn poll_news(&mut self, context: &mut task::Context<'_>) -> Poll<Result<Settled>> {
        self.rounds
            .poll_recv(context)
            .map(|round| self.settle(round.context("the link to the Redis server has ended")??))
    }

    fn all_postponed(&self) -> Option<u64> {
        Some(self.view.postponed)
    }

    async fn all_failures(&mut self) -> Result<Option<Vec<FailedRequest>>> {
        RedisJob::find(&self.crawler.settings, &self.job).await?.failures().await.map(Some)
    }

    async fn leave(&mut self, leaving: Leaving) -> Result<BTreeMap<String, u64>> {
        self.offer(0);
        self.rounds.close();
        let mut sync_task = self.sync_task.take().context("it has left already")?.await?;
        if leaving == Leaving::Delivered {
            self.mailbox.post(ScriptArguments::of("deliver"), None, None);
        }
        let View { backlog, has_collector, .. } = sync_task.round(Some(ScriptArguments::of("leave"))).await?.reply.view;
        if backlog > 0 && !has_collector && !self.collects {
            self.crawler.log.warn(format_args!("{UNCOLLECTED}"));
        }
        Ok(sync_task.server.query(&sync_task.server.on("HGETALL", "stats")).await?)
    }
}

impl Drop for RedisFrontier {
    fn drop(&mut self) {
        self.sync_task.iter().for_each(JoinHandle::abort);
    }
}
