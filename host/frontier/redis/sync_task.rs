//! The task that makes a worker's round trips. Each takes all that has gathered since the last, and
//! renews the worker's leases, so they last for as long as the process answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use redis::{Cmd, FromRedisValue};
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;

use super::mailbox::{Held, Mailbox, Operation};
use super::message::{LATE, ScriptArguments, SyncReply, millis};
use super::server::{Server, is_transient};
use crate::context::{Crawler, Keeper, Stats, Update, Version};
use crate::frontier::Commit;
use crate::frontier::journal::Collected;
use crate::model::Item;

/// A worker with room asks for work this often, and one that waits for a store asks every `LOCK_POLL`.
const POLL: Duration = Duration::from_millis(50);
const LOCK_POLL: Duration = Duration::from_millis(2);
const STATS_INTERVAL: Duration = Duration::from_secs(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);
const READ_ENTRIES: usize = 256;
/// The collector reads no further ahead of its folder than this many batches.
const READ_AHEAD: usize = 16;

/// The results of one round trip.
pub struct Round {
    pub reply: SyncReply,
    /// The commits that were sent, each with the server's answer unless that was lost.
    pub commits: Vec<(Commit, Option<String>)>,
    pub items: Option<(Vec<Item>, Collected)>,
}

/// The worker that writes the job's items to its feeds.
pub struct Collector {
    /// The id of the collector's folder.
    pub id: String,
    pub read: Collected,
    /// The number of items that its folder has, or will have once all that was read is in it.
    pub count: u64,
}

/// Says whether a message is sent for the first time, or again after an error.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    First,
    Repeat,
}

/// A store's lock that a message has asked for.
struct AskedLock {
    store: String,
    /// The message asked for all of the store's values, and not only for its changes.
    is_whole: bool,
    /// The mailbox's epoch when the message was sent.
    epoch: u64,
}

pub struct SyncTask {
    pub server: Server,
    pub mailbox: Arc<Mailbox>,
    pub crawler: Arc<Crawler>,
    pub collector: Option<Collector>,
    job_id: String,
    worker: String,
    sequence: u64,
    cookie_version: u64,
    /// The counts that the server has been told of.
    reported: BTreeMap<String, u64>,
    reported_at: Option<Instant>,
    warned: Option<Instant>,
    is_held_up: bool,
}

impl SyncTask {
    pub fn new(server: Server, job_id: String, mailbox: Arc<Mailbox>, crawler: Arc<Crawler>) -> Self {
        let worker = format!("{:012x}", fastrand::u64(..1 << 48));
        Self {
            server,
            mailbox,
            crawler,
            collector: None,
            job_id,
            worker,
            sequence: 0,
            cookie_version: 0,
            reported: BTreeMap::new(),
            reported_at: None,
            warned: None,
            is_held_up: false,
        }
    }

    /// Runs until the frontier has gone or has left the job.
    pub async fn run(mut self, rounds: UnboundedSender<Result<Round>>) -> Self {
        while !rounds.is_closed() {
            let round = self.round(None).await;
            let (pause, has_failed) =
                (round.as_ref().map_or(Duration::ZERO, |round| self.pause(round)), round.is_err());
            if rounds.send(round).is_err() || has_failed {
                break;
            }
            tokio::select! {
                _ = tokio::time::timeout(pause, self.mailbox.news.notified()) => {}
                () = rounds.closed() => {}
            }
        }
        self.mailbox.close();
        self
    }

    fn pause(&self, Round { reply, .. }: &Round) -> Duration {
        let contents = self.mailbox.lock();
        let is_behind = self
            .collector
            .as_ref()
            .is_some_and(|collector| reply.view.last_item.as_ref().is_some_and(|last| *last != collector.read.id));
        if is_behind && contents.read.len() < READ_AHEAD {
            Duration::ZERO
        } else if !contents.locks.is_empty() {
            LOCK_POLL
        } else if contents.held.len() < contents.capacity || self.collector.is_some() {
            reply.wait.map_or(POLL, |wait| POLL.min(Duration::from_secs_f64(wait / 1000.0)))
        } else {
            STATS_INTERVAL.min(self.crawler.settings.redis_lease_secs.seconds() / 4)
        }
    }

    /// Returns the operation that reports how this worker's counts have grown. The server keeps those of the
    /// queue itself.
    fn count(&mut self) -> ScriptArguments {
        let (stats, is_own) = (&self.crawler.stats, |key: &str| {
            !key.starts_with("scheduler/") && !["dupefilter/filtered", "request_depth_max"].contains(&key)
        });
        let before = std::mem::replace(&mut self.reported, stats.counts());
        self.reported_at = Some(Instant::now());
        let grown = self
            .reported
            .iter()
            .filter(|(key, _)| is_own(key))
            .map(|(key, count)| (key, count.saturating_sub(before.get(key).copied().unwrap_or(0)).min(1 << 40)));
        let about =
            json!({ "process": std::process::id(), "pages": stats.pages(), "collects": self.collector.is_some() });
        ScriptArguments::of("count")
            .list(grown.filter(|(_, by)| *by > 0).collect::<Vec<_>>(), ScriptArguments::with)
            .with((about.to_string(), stats.count("request_depth_max")))
    }

    fn message(&mut self, operations: &[Operation], collected: &Collected, sending: Sending) -> Cmd {
        let is_repeat = sending == Sending::Repeat;
        let (settings, contents) = (&self.crawler.settings, self.mailbox.lock());
        let in_work = || contents.held.values().filter(|held| !held.has_ended);
        let wanted = if self.is_held_up || in_work().any(|held| held.is_suspect) {
            0
        } else {
            contents.capacity.saturating_sub(in_work().count())
        };
        let start_delay =
            if settings.autothrottle_enabled { settings.autothrottle_start_delay } else { Duration::ZERO };
        let jitter = if settings.randomize_download_delay { 0.5 + fastrand::f64() } else { 1.0 };
        let known = |version: &Version| if version.epoch == contents.epoch { version.number } else { 0 };
        let header = ScriptArguments::default()
            .with((
                &self.job_id,
                &self.worker,
                self.sequence,
                millis(settings.redis_lease_secs.seconds()).ceil(),
                settings.concurrent_requests_per_domain.get(),
                contents.capacity,
            ))
            .with((millis(start_delay), millis(settings.download_delay), jitter))
            .with((
                self.collector.as_ref().map_or("", |collector| &collector.id),
                &collected.id,
                collected.bytes,
                wanted,
                self.cookie_version,
            ))
            .list(&contents.locks, |arguments, lock| arguments.with((&lock.store, known(&lock.known))))
            .with(is_repeat)
            .list(contents.held.keys().take(if is_repeat { usize::MAX } else { 0 }), ScriptArguments::with);
        let mut command = self.server.sync();
        std::iter::once(&header)
            .chain(operations.iter().map(|operation| &operation.arguments))
            .for_each(|arguments| _ = command.arg(&arguments.0));
        command
    }

    /// Sends a command, and retries it for as long as its errors are transient.
    async fn query_with_retry<T: FromRedisValue>(
        &mut self,
        mut command: impl FnMut(&mut Self, Sending) -> Cmd,
    ) -> Result<T> {
        let (mut tries, mut warned) = (0, None::<Instant>);
        loop {
            let sending = if tries == 0 { Sending::First } else { Sending::Repeat };
            let (command, log) = (command(self, sending), self.crawler.log.clone());
            match self.server.query(&command).await {
                Ok(value) if tries == 0 => return Ok(value),
                Ok(value) => {
                    log.info(format_args!("the Redis server at {} answers again", self.server.shown));
                    return Ok(value);
                }
                Err(error) if error.code() == Some("GONE") => {
                    return Err(anyhow!(
                        "the job {} has been deleted, or the Redis server has lost it",
                        self.server.job
                    ));
                }
                Err(error) if !is_transient(&error) => {
                    return Err(anyhow!("the Redis server at {} refuses: {error}", self.server.shown));
                }
                Err(error) if warned.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) => {
                    log.warn(format_args!("waiting for the Redis server at {}: {error}", self.server.shown));
                    warned = Some(Instant::now());
                }
                Err(_) => {}
            }
            tries += 1;
            tokio::time::sleep(POLL * tries.min(20)).await;
        }
    }

    /// Makes one round trip. The answer to `last`, if there is one, is the last of the reply's.
    pub async fn round(&mut self, last: Option<ScriptArguments>) -> Result<Round> {
        let count = (last.is_some() || self.reported_at.is_none_or(|time| time.elapsed() >= STATS_INTERVAL))
            .then(|| self.count());
        let (mut operations, collected) = {
            let (mut contents, written) = (self.mailbox.lock(), self.crawler.stats.count(Stats::SCRAPED));
            let collected = std::iter::from_fn(|| contents.read.pop_front_if(|(count, _)| *count <= written)).last();
            (std::mem::take(&mut contents.operations), collected.unwrap_or_default().1)
        };
        operations.extend(count.into_iter().chain(last).map(|arguments| Operation {
            arguments,
            token: None,
            commit: None,
        }));
        self.sequence += 1;
        let mut asked = Vec::new();
        let json: String = self
            .query_with_retry(|sync_task, sending| {
                let mut contents = sync_task.mailbox.lock();
                contents.epoch += u64::from(sending == Sending::Repeat);
                asked = contents
                    .locks
                    .iter()
                    .map(|lock| AskedLock {
                        store: lock.store.clone(),
                        is_whole: lock.known.epoch != contents.epoch,
                        epoch: contents.epoch,
                    })
                    .collect();
                drop(contents);
                sync_task.message(&operations, &collected, sending)
            })
            .await?;
        let mut reply: SyncReply = serde_json::from_str(&json)?;
        self.apply_reply(&mut reply, &operations, asked);
        self.watch_backlog(&reply);
        let answers = reply.answers.iter().cloned().map(Some).chain(std::iter::repeat(None));
        let commits = operations
            .into_iter()
            .zip(answers)
            .filter_map(|(operation, answer)| Some((operation.commit?, answer)))
            .collect();
        Ok(Round { items: self.collect(&reply).await?, reply, commits })
    }

    /// Updates the mailbox from a reply. `asked` has the locks that the message asked for.
    fn apply_reply(&mut self, reply: &mut SyncReply, operations: &[Operation], asked: Vec<AskedLock>) {
        self.cookie_version = reply.view.cookie_version;
        let mut contents = self.mailbox.lock();
        operations.iter().flat_map(|operation| &operation.token).for_each(|token| _ = contents.held.remove(token));
        if reply.was_absent && !std::mem::take(&mut contents.held).is_empty() {
            self.crawler.log.warn(format_args!(
                "this worker was out of touch for over REDIS_LEASE_SECS, so its requests have gone to others"
            ));
        }
        contents.held.extend(
            reply
                .leases
                .iter()
                .map(|lease| (lease.token.clone(), Held { is_suspect: lease.is_suspect, has_ended: false })),
        );
        let is_in_doubt = reply.was_absent || reply.answers.iter().any(|answer| answer == LATE);
        contents.epoch += u64::from(is_in_doubt);
        let mut unwanted = Vec::new();
        for locked in reply.locked.drain(..) {
            let Some(AskedLock { is_whole, epoch, .. }) = asked.iter().find(|lock| lock.store == locked.store) else {
                continue;
            };
            // If the store's own values have just come into doubt, it is asked for again, and whole.
            let index = contents
                .locks
                .iter()
                .position(|lock| lock.store == locked.store)
                .filter(|_| *is_whole || *epoch == contents.epoch);
            let update = Update {
                version: Version { epoch: contents.epoch, number: locked.version },
                is_whole: *is_whole,
                changes: locked.changes,
            };
            unwanted.extend(
                index.and_then(|index| contents.locks.remove(index).sender.send(update).err()).map(|_| locked.store),
            );
        }
        drop(contents);
        unwanted.iter().for_each(|store| self.mailbox.release(store));
    }

    fn watch_backlog(&mut self, SyncReply { view, .. }: &SyncReply) {
        let limit = (self.crawler.settings.redis_max_backlog.0 as u64)
            .min(self.server.max_memory.map_or(u64::MAX, |bytes| bytes / 4));
        let was_held_up = std::mem::replace(&mut self.is_held_up, view.backlog > limit);
        let is_due =
            self.warned.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) || self.is_held_up && !was_held_up;
        if !view.has_collector && view.backlog > limit / 16 && is_due {
            self.warned = Some(Instant::now());
            let what =
                if self.is_held_up { "so the crawl waits" } else { "and the crawl will wait at REDIS_MAX_BACKLOG" };
            self.crawler.log.warn(format_args!(
                "no worker collects the items; {} KiB of them are in Redis, {what}. Start a worker with -o",
                view.backlog >> 10
            ));
        }
    }

    async fn collect(&mut self, reply: &SyncReply) -> Result<Option<(Vec<Item>, Collected)>> {
        let is_behind =
            |collector: &&Collector| reply.view.last_item.as_ref().is_some_and(|last| *last != collector.read.id);
        let Some(collector) = self
            .collector
            .as_ref()
            .filter(is_behind)
            .filter(|_| self.sequence > 1 && self.mailbox.lock().read.len() < READ_AHEAD)
        else {
            return Ok(None);
        };
        let after = if collector.read.id.is_empty() { "-".into() } else { format!("({}", collector.read.id) };
        let command = self.server.on("XRANGE", "items").arg((after, "+", "COUNT", READ_ENTRIES)).take();
        let entries: Vec<redis::Value> = self.query_with_retry(|_, _| command.clone()).await?;
        let Some(collector) = &mut self.collector else { return Ok(None) };
        // With no entries left, the position moves to the stream's end.
        let (mut items, mut read) =
            (Vec::new(), Collected { id: reply.view.last_item.clone().unwrap_or_default(), ..collector.read.clone() });
        for entry in entries {
            let (id, (_, bytes, _, lines)): (String, (String, u64, String, String)) = redis::from_redis_value(entry)?;
            lines
                .lines()
                .try_for_each(|line| Item::from_line(line).map(|item| items.push(item)))
                .map_err(anyhow::Error::msg)?;
            read = Collected { id, bytes };
        }
        (collector.read, collector.count) = (read.clone(), collector.count + items.len() as u64);
        self.mailbox.lock().read.push_back((collector.count, read.clone()));
        Ok(Some((items, read)))
    }
}
