//! A Redis job as a whole: making it, looking at it, adding to it and deleting it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use url::Url;

use super::message::ScriptArguments;
use super::server::Server;
use super::sync_task::SyncTask;
use crate::context::Crawler;
use crate::frontier::Commit;
use crate::model::{Admitted, FailedRequest, JobIdentity, Request};
use crate::settings::Settings;

const FORMAT: &str = "1";
const CREATE: &str = "if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HSET', KEYS[1], unpack(ARGV)) end";

pub struct RedisJob {
    pub(super) server: Server,
    meta: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WorkerInfo {
    #[serde(skip)]
    pub id: String,
    pub process: u32,
    pub pages: u64,
    pub collects: bool,
}

impl RedisJob {
    /// Connects to the server and reads the job of this name, which need not exist.
    pub async fn find(settings: &Settings, name: &str) -> Result<Self> {
        ensure!(
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)),
            "{name:?} cannot be a job's name: use letters, digits, `.`, `-` and `_`"
        );
        Self { server: Server::connect(settings, name).await?, meta: BTreeMap::new() }.read().await
    }

    async fn read(mut self) -> Result<Self> {
        self.refresh().await.map(|()| self)
    }

    /// Reads the job's facts from the server again.
    pub async fn refresh(&mut self) -> Result<()> {
        self.meta = self.server.meta().await?;
        let format = self.fact("format");
        ensure!(
            !self.exists() || format == FORMAT,
            "{self} is of format {format}, from a newer wasmcrawl than this one, which reads format {FORMAT}"
        );
        Ok(())
    }

    pub fn exists(&self) -> bool {
        !self.meta.is_empty()
    }

    pub fn fact(&self, name: &str) -> &str {
        self.meta.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> u64 {
        self.fact(name).parse().unwrap_or(0)
    }

    pub fn identity(&self) -> Result<JobIdentity> {
        serde_json::from_str(self.fact("identity")).with_context(|| format!("{self} is damaged"))
    }

    /// Returns whether no request waits or is in progress.
    pub fn is_finished(&self) -> bool {
        self.number("pending") == 0 && self.number("starts_done") == 1
    }

    /// Makes the job, unless another worker has.
    pub async fn create(mut self, identity: &JobIdentity, build: &str) -> Result<Self> {
        let fields = [
            ("format", FORMAT),
            ("id", &identity.id),
            ("identity", &serde_json::to_string(identity)?),
            ("build", build),
        ];
        self.server.query::<()>(redis::cmd("EVAL").arg((CREATE, 1, self.server.key("meta"), &fields))).await?;
        self.read().await
    }

    pub async fn check_server(&mut self, log: &crate::context::Log) -> Result<()> {
        self.server.check(log).await
    }

    pub async fn set_build(&mut self, build: &str) -> Result<()> {
        Ok(self.server.query(self.server.on("HSET", "meta").arg(("build", build))).await?)
    }

    /// Returns the bytes of the items that no collector has taken.
    pub fn backlog(&self) -> u64 {
        self.number("item_bytes").saturating_sub(self.number("collected_bytes"))
    }

    pub async fn has_working_collector(&mut self) -> Result<bool> {
        Ok(self.workers().await?.iter().any(|worker| worker.id == self.fact("collecting")))
    }

    /// Gives up on the items that the collector has taken, so that another may take the rest.
    pub async fn forget_collector(&mut self) -> Result<()> {
        self.refresh().await?;
        ensure!(!self.has_working_collector().await?, "the collector of {self} is at work");
        let delivered = ("delivered", self.fact("collected").to_owned());
        if !delivered.1.is_empty() {
            self.server.query::<()>(self.server.on("HSET", "meta").arg(delivered)).await?;
        }
        Ok(())
    }

    /// Returns the workers whose leases have not run out.
    pub async fn workers(&mut self) -> Result<Vec<WorkerInfo>> {
        let (seconds, micros): (u64, u64) = self.server.query(&redis::cmd("TIME")).await?;
        let live: Vec<String> = self
            .server
            .query(self.server.on("ZRANGEBYSCORE", "workers").arg((seconds * 1000 + micros / 1000, "+inf")))
            .await?;
        let about: BTreeMap<String, String> = self.server.query(&self.server.on("HGETALL", "about")).await?;
        let worker = |id: &String| about.get(id).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        Ok(live.iter().map(|id| WorkerInfo { id: id.clone(), ..worker(id) }).collect())
    }

    /// Returns the counts of all the job's workers together.
    pub async fn stats(&mut self) -> Result<BTreeMap<String, u64>> {
        Ok(self.server.query(&self.server.on("HGETALL", "stats")).await?)
    }

    pub async fn failures(&mut self) -> Result<Vec<FailedRequest>> {
        let entries: Vec<String> = self.server.query(self.server.on("LRANGE", "failed").arg((0, -1))).await?;
        let failure = |entry: &String| {
            let (json, cause, message): (String, _, _) = serde_json::from_str(entry)?;
            Ok(FailedRequest { request: Request::from_json(&json)?, cause, message })
        };
        entries.iter().map(failure).collect()
    }

    /// Returns the operation that makes the requests that failed wait again. Of several workers', one counts.
    pub(super) async fn retry(&mut self) -> Result<ScriptArguments> {
        // Each passes the gate when it is leased.
        let requests: Vec<_> =
            self.failures().await?.into_iter().map(|failure| Admitted::unchecked(failure.into_retry())).collect();
        Ok(ScriptArguments::of("retry").with(self.number("retried")).list(&requests, ScriptArguments::request))
    }

    /// Adds requests like the job's first. Returns how many had not been seen. Each passes the gate of the
    /// worker that leases it.
    pub async fn add(self, urls: Vec<Url>, settings: Settings) -> Result<usize> {
        let options = serde_json::from_str(self.fact("template"))
            .map(Arc::new)
            .with_context(|| format!("{self} has not started yet"))?;
        let requests =
            urls.into_iter().map(|url| Admitted::unchecked(Request::new(url, Arc::clone(&options)))).collect();
        let (id, crawler) = (self.fact("id").into(), Crawler::new("", settings, Arc::default()));
        let mut sync_task = SyncTask::new(self.server, id, Arc::default(), Arc::new(crawler));
        sync_task.mailbox.post(
            ScriptArguments::commit("", None, &Commit { requests, ..Commit::default() }, &[]),
            None,
            None,
        );
        let answers = sync_task.round(Some(ScriptArguments::of("leave"))).await?.reply.answers;
        Ok(answers.first().map_or(0, |digits| digits.matches('1').count()))
    }

    pub async fn delete(mut self) -> Result<Self> {
        self.server.query::<()>(redis::cmd("UNLINK").arg(self.server.keys())).await?;
        self.read().await
    }
}

impl std::fmt::Display for RedisJob {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "the job {} at {}", self.server.job, self.server.shown)
    }
}
