//! Opening a crawl's job, if it has one: in a folder, or on a Redis server.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::folder::JobFolder;
use super::{Collecting, Job, Resuming, resume, worker};
use crate::context::{Crawler, StoreChanges};
use crate::download::COOKIE_STORE;
use crate::frontier::redis::{Mailbox, RedisFrontier};
use crate::frontier::{Frontier, LocalFrontier};
use crate::model::Resume;

enum Storage {
    Temporary,
    Folder(Box<JobFolder>, Arc<StoreChanges>),
    /// The job is on a Redis server. This worker has a folder if it is the collector.
    Server(Box<RedisFrontier>, Option<Box<JobFolder>>),
    /// The job is on a Redis server, and leaves this worker nothing to do.
    Finished,
}

/// The description of the crawl that opens a job.
pub struct Opening<'a, A> {
    pub resume: Resume,
    pub build: &'a str,
    pub start_urls: &'a [String],
    pub arguments: &'a A,
    /// The crawl's feeds as a Redis job sees them. A crawl that has neither feeds nor a stream has `None`,
    /// and is no collector.
    pub collecting: Option<Collecting>,
}

/// A job that is open, but whose requests are not yet in a frontier.
pub struct OpenJob {
    storage: Storage,
    resume: Resume,
    /// The crawler's stores are the job's.
    pub crawler: Arc<Crawler>,
    /// The cookies that the job has kept.
    pub cookies: Option<BTreeMap<String, String>>,
}

/// A job that is ready for the engine.
pub struct Resumed {
    pub job: Job,
    pub frontier: Box<dyn Frontier>,
    /// The folder that the feeds' thread commits to.
    pub folder: Option<JobFolder>,
    /// The job has finished, and its feeds have all its items.
    pub is_done: bool,
}

impl<A: Serialize> Opening<'_, A> {
    pub async fn open(self, mut crawler: Crawler) -> Result<OpenJob> {
        let (Crawler { settings, name, .. }, resume) = (&mut crawler, self.resume);
        settings.jobdir =
            settings.jobdir.take().map(|folder| PathBuf::from(folder.to_string_lossy().replace("%(name)s", name)));
        if settings.redis_url.is_some() {
            return self.on_server(crawler).await;
        }
        let Some(path) = &settings.jobdir else {
            ensure!(resume == Resume::Continue, "only a job can be restarted or retried; set JOBDIR or REDIS_URL");
            return Ok(OpenJob { storage: Storage::Temporary, resume, crawler: crawler.into(), cookies: None });
        };
        let folder = JobFolder::open(path, resume, name, self.start_urls, self.arguments)?;
        let (mut stores, changes) = (folder.stores()?, Arc::<StoreChanges>::default());
        let cookies = Some(stores.remove(COOKIE_STORE).unwrap_or_default());
        let crawler = crawler.with_stores(stores, changes.clone()).into();
        Ok(OpenJob { storage: Storage::Folder(folder.into(), changes), resume, crawler, cookies })
    }

    async fn on_server(self, crawler: Crawler) -> Result<OpenJob> {
        let Self { resume, build, start_urls, arguments, collecting } = self;
        let job = worker::open(&crawler.settings, resume, &crawler.name, build, start_urls, arguments).await?;
        let mailbox = Arc::<Mailbox>::default();
        let crawler = Arc::new(crawler.with_stores(Default::default(), mailbox.clone()));
        let storage = match worker::join(job, mailbox.clone(), &crawler, resume, collecting.as_ref()).await? {
            Some((frontier, own)) => Storage::Server(frontier.into(), own.map(Box::new)),
            None => {
                mailbox.close();
                Storage::Finished
            }
        };
        Ok(OpenJob { storage, resume, crawler, cookies: Some(BTreeMap::new()) })
    }
}

impl OpenJob {
    /// Returns the folder that remembers the crawl's feeds, and how they are resumed.
    pub fn folder(&self) -> Option<(&JobFolder, Resume)> {
        match &self.storage {
            Storage::Folder(folder, _) => Some((folder, self.resume)),
            // A collector's folder never knows that no more items will come.
            Storage::Server(_, own) => own.as_deref().map(|own| (own, Resume::RetryFailed)),
            Storage::Temporary | Storage::Finished => None,
        }
    }

    /// Puts what the job has into its frontier, which is `local` unless the job is on a Redis server.
    pub fn resume(self, mut local: LocalFrontier, resuming: &Resuming<'_>) -> Result<Resumed> {
        Ok(match self.storage {
            Storage::Temporary => Resumed { job: Job::None, frontier: Box::new(local), folder: None, is_done: false },
            Storage::Finished => Resumed { job: Job::None, frontier: Box::new(local), folder: None, is_done: true },
            Storage::Folder(mut folder, changes) => {
                let is_done = resume::from_folder(&mut folder, &mut local, &self.crawler, self.resume, resuming)?;
                Resumed { job: Job::Folder(changes), frontier: Box::new(local), folder: Some(*folder), is_done }
            }
            Storage::Server(frontier, own) => {
                let job = own.as_ref().map_or(Job::Worker, |own| Job::Collector(own.path().into()));
                Resumed { job, frontier, folder: own.map(|own| *own), is_done: false }
            }
        })
    }
}
