//! Inspecting a job from outside its crawl, in a folder or on a Redis server.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use url::Url;

use super::scrapy::SpiderSearch;
use super::{FailedRequest, Runner};
use crate::context::Stats;
use crate::frontier::redis::RedisJob;
use crate::job::folder::{JobCounts, JobFolder};
use crate::settings::{Resolved, Settings};

/// How far a job has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobStatus {
    /// This is the name of the job's spider.
    pub spider: String,
    pub is_finished: bool,
    /// This many items have been scraped, in all runs.
    pub items: u64,
    /// This many requests are still to be sent.
    pub waiting: u64,
    /// This many requests have failed for good.
    pub failed: u64,
}

/// A process that works on a [`SharedJob`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerStatus {
    pub id: String,
    pub process_id: u32,
    pub pages: u64,
    /// The worker writes the items of all workers to its feeds.
    pub is_collector: bool,
}

/// A job in a `JOBDIR`. Each method locks the folder while it reads, and fails while a crawl is using the job.
pub struct LocalJob(PathBuf);

impl LocalJob {
    /// Returns the job in a folder, or fails if there is none that can be read.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        JobFolder::inspect(folder.as_ref()).map(|job| Self(job.path().into()))
    }

    /// Returns how far the job has come.
    pub fn status(&self) -> Result<JobStatus> {
        let job = JobFolder::inspect(&self.0)?;
        let JobCounts { waiting, failed, items } = job.counts()?;
        Ok(JobStatus { spider: job.identity.spider, is_finished: job.progress.finished, items, waiting, failed })
    }

    /// Calls a function with each request that has failed for good, and stops at its first error.
    pub fn for_each_failure(&self, visit: impl FnMut(FailedRequest) -> Result<()>) -> Result<()> {
        JobFolder::inspect(&self.0)?.each_failure(visit)
    }
}

/// A job that workers share through a Redis server. It displays as its name and its server, with no password.
pub struct SharedJob {
    job: RedisJob,
    settings: Settings,
}

impl Runner {
    /// Connects to the job of this name, which by default is its spider's.
    ///
    /// It returns `None` if `REDIS_URL` is not set for the name, or if the name is the folder of a [`LocalJob`].
    pub async fn shared_job(&self, name: &str) -> Result<Option<SharedJob>> {
        if JobFolder::is_in(Path::new(name)) {
            return Ok(None);
        }
        let mut settings = Resolved::new(self.layers_for_name(Some(name))).settings();
        if settings.redis_url.is_none() && self.is_scrapy() {
            let spider = self.own_spider(name, SpiderSearch::Declared).await?;
            settings = self.settings(if spider.is_some() { spider } else { self.default_spider().await? }.as_ref());
        }
        if settings.redis_url.is_none() {
            return Ok(None);
        }
        let job = RedisJob::find(&settings, name).await?;
        ensure!(job.exists(), "{job} does not exist");
        Ok(Some(SharedJob { job, settings }))
    }
}

impl SharedJob {
    /// Returns how far the job has come.
    pub async fn status(&mut self) -> Result<JobStatus> {
        self.job.refresh().await?;
        let (failures, stats) = (self.failures().await?, self.stats().await?);
        Ok(JobStatus {
            spider: self.job.identity()?.spider,
            is_finished: self.job.is_finished(),
            items: stats.get(Stats::SCRAPED).copied().unwrap_or(0),
            waiting: self.job.number("pending"),
            failed: failures.len() as u64,
        })
    }

    /// Returns the requests that have failed for good.
    pub async fn failures(&mut self) -> Result<Vec<FailedRequest>> {
        self.job.failures().await
    }

    /// Returns the counts of all workers together.
    pub async fn stats(&mut self) -> Result<BTreeMap<String, u64>> {
        self.job.stats().await
    }

    /// Returns the workers that are on the job now.
    pub async fn workers(&mut self) -> Result<Vec<WorkerStatus>> {
        let workers = self.job.workers().await?.into_iter().map(|worker| WorkerStatus {
            id: worker.id,
            process_id: worker.process,
            pages: worker.pages,
            is_collector: worker.collects,
        });
        Ok(workers.collect())
    }

    /// Returns the size of the items that no collector had taken when the job was opened or its status last read.
    pub fn uncollected_bytes(&self) -> u64 {
        self.job.backlog()
    }

    /// Returns the size of the items that a collector had taken when the job was opened or its status last read.
    pub fn collected_bytes(&self) -> u64 {
        self.job.number("collected_bytes")
    }

    /// Lets a new collector take the items that are left, when the old one's folder is lost.
    pub async fn forget_collector(&mut self) -> Result<()> {
        self.job.forget_collector().await
    }

    /// Adds requests like the job's first, and returns how many of the URLs had not been seen.
    pub async fn add(self, urls: Vec<Url>) -> Result<usize> {
        self.job.add(urls, self.settings).await
    }

    /// Deletes the job, with the items that have not been collected.
    pub async fn delete(self) -> Result<()> {
        self.job.delete().await.map(drop)
    }
}

impl fmt::Display for SharedJob {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.job.fmt(out)
    }
}
