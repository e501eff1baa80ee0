//! Where a crawl keeps its state: nowhere that lasts, in a job's folder, or on a Redis server.

pub mod folder;
pub mod resume;
mod worker;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::context::{Changes, Crawler};
use crate::download::COOKIE_STORE;
use crate::feeds::checkpoint::FeedCheckpoint;
use crate::feeds::{Feed, Place};
use crate::frontier::redis::{Mailbox, Shared};
use crate::job::folder::{Job, Resume};
use crate::settings::Encoding;

pub enum Storage {
    Temporary,
    Folder(Box<Job>, Arc<Changes>),
    /// With a folder if this worker is the collector.
    Server(Box<Shared>, Option<Box<Job>>),
    /// A job on a server that leaves this worker nothing to do.
    Finished,
}

/// What a job is told of the crawl that opens it.
pub struct Opening<'a, A> {
    pub resume: Resume,
    pub build: &'a str,
    pub start_urls: &'a [String],
    pub arguments: &'a A,
    pub streams: bool,
    pub time: jiff::Timestamp,
}

pub struct Opened {
    pub storage: Storage,
    /// Its stores are the job's.
    pub crawler: Arc<Crawler>,
    /// What a job has kept of its cookies.
    pub cookies: Option<BTreeMap<String, String>>,
}

impl<A: Serialize> Opening<'_, A> {
    pub async fn open(&self, mut crawler: Crawler) -> Result<Opened> {
        let Crawler { settings, name, .. } = &mut crawler;
        settings.jobdir =
            settings.jobdir.take().map(|folder| PathBuf::from(folder.to_string_lossy().replace("%(name)s", name)));
        if settings.redis_url.is_some() {
            return self.on_server(crawler).await;
        }
        let Some(folder) = &settings.jobdir else {
            ensure!(self.resume == Resume::GoOn, "only a job can be restarted or retried; set JOBDIR or REDIS_URL");
            return Ok(Opened { storage: Storage::Temporary, crawler: crawler.into(), cookies: None });
        };
        let job = Job::open(folder, self.resume, name, self.start_urls, self.arguments)?;
        let (mut stores, changes) = (job.stores()?, Arc::<Changes>::default());
        let cookies = Some(stores.remove(COOKIE_STORE).unwrap_or_default());
        Ok(Opened {
            crawler: crawler.with_stores(stores, changes.clone()).into(),
            storage: Storage::Folder(job.into(), changes),
            cookies,
        })
    }

    async fn on_server(&self, crawler: Crawler) -> Result<Opened> {
        let job =
            worker::open(&crawler.settings, self.resume, &crawler.name, self.build, self.start_urls, self.arguments)
                .await?;
        let mailbox = Arc::<Mailbox>::default();
        let crawler = Arc::new(crawler.with_stores(Default::default(), mailbox.clone()));
        let feeds = self.feeds(&crawler, &Storage::Temporary)?;
        let collected = (self.streams || !feeds.is_empty()).then_some(&feeds[..]);
        let storage = match worker::join(job, mailbox.clone(), &crawler, self.resume, collected).await? {
            Some((shared, own)) => Storage::Server(shared.into(), own.map(Box::new)),
            None => {
                mailbox.close();
                Storage::Finished
            }
        };
        Ok(Opened { storage, crawler, cookies: Some(BTreeMap::new()) })
    }

    /// The feeds to write, under the names that a job first gave them.
    pub fn feeds(&self, crawler: &Crawler, storage: &Storage) -> Result<Vec<Feed>> {
        let time = self.time;
        let (job, resume) = match storage {
            Storage::Folder(job, _) => (Some(job), self.resume),
            // A collector's folder never knows that no more items will come.
            Storage::Server(_, own) => (own.as_ref(), Resume::RetryFailed),
            Storage::Temporary | Storage::Finished => (None, self.resume),
        };
        let (settings, mut feeds) = (&crawler.settings, Vec::new());
        let has_bom = settings.feed_export_encoding == Encoding::Utf8WithBom;
        for setting in &settings.feeds.0 {
            let parse = |time| {
                let feed = Feed::parse(setting, &settings.feed_export_fields, &crawler.name, time);
                feed.map(|feed| Feed { has_bom, ..feed }).map_err(anyhow::Error::msg)
            };
            let Some(job) = job else {
                feeds.push(parse(time)?);
                continue;
            };
            let known = FeedCheckpoint::of(job, &parse(time)?)?;
            let feed = parse(known.as_ref().map_or(Ok(time), |known| jiff::Timestamp::from_second(known.time))?)?;
            if resume == Resume::Restart
                && !feed.replace
                && feed.path().is_none_or(|path| path.exists())
                && feed.place != Place::Stdout
            {
                crawler.log.warn(format_args!(
                    "{feed} keeps the items of the old job, and gets them again; -O would replace them"
                ));
            }
            // A finished job leaves alone the feeds that have all its items.
            let items = job.counts()?[2];
            if resume == Resume::RetryFailed
                || !job.progress.finished
                || !known.is_some_and(|known| known.has(items, &feed))
            {
                feeds.push(feed);
            }
        }
        Ok(feeds)
    }
}
