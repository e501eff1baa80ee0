//! `HISTORY_DIR`: the last good run of a spider, what differs from it, and conditional requests for its pages.
//!
//! A run only stages what it finds. When it has ended well, one transaction moves the history on and queues the changes.
//! They leave that queue once every feed has them, through a job of their own, the outbox. Nothing here touches a site.

mod compare;
mod folder;
mod lineage;
mod revalidate;
mod series;
mod staging;
mod writer;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use self::folder::HistoryFolder;
pub use self::revalidate::{Revalidator, without_conditions};
pub use self::series::series_of;
use crate::context::Crawler;
use crate::feeds::FeedContent;
use crate::job::folder::JobFolder;
use crate::model::Resume;
use crate::settings::Settings;

/// The key of each stat of a history is this prefix and a word: `new`, `changed`, `gone`, `kept` or `not_modified`.
pub const STAT_PREFIX: &str = "history/";
/// The fact in a job that holds the `id` of the state which it is compared with.
const BASE_OF_JOB: &str = "history";

/// The facts about the run that last moved a history on.
#[derive(Default, Serialize, Deserialize)]
struct HistoryState {
    /// The id tells this state of this history from all others.
    id: String,
    job: Option<String>,
    /// The `ITEM_KEY` of the items.
    key: Vec<String>,
}

/// A spider's history, open and locked.
pub struct History {
    folder: HistoryFolder,
    /// The job through which changes reach the feeds, if the feeds are to get changes.
    outbox: Option<JobFolder>,
}

/// Refuses settings under which a history could not keep its promises.
pub fn check_settings(settings: &Settings, content: FeedContent) -> Result<()> {
    ensure!(
        settings.history_dir.is_none() || settings.redis_url.is_none(),
        "HISTORY_DIR cannot be used with REDIS_URL, since no one worker sees every page; run one process, with JOBDIR"
    );
    if content == FeedContent::Changes {
        ensure!(
            settings.history_dir.is_some(),
            "--changes needs a folder for the last run; add -s HISTORY_DIR=history"
        );
        ensure!(settings.item_key.is_set(), "--changes needs the fields that identify an item, as in -s ITEM_KEY=url");
    }
    Ok(())
}

impl History {
    /// Opens the crawl's history, unless it has none or its job has finished and so has moved that on already.
    pub fn open(crawler: &Crawler, content: FeedContent, job: Option<(&JobFolder, Resume)>) -> Result<Option<Self>> {
        let is_finished = job.is_some_and(|(job, resume)| job.progress.finished && resume == Resume::Continue);
        let job = job.map(|(job, _)| job);
        let base: Option<String> = job.map(|job| job.fact(BASE_OF_JOB)).transpose()?.flatten();
        let Some(parent) = &crawler.settings.history_dir else {
            ensure!(
                base.is_none() || is_finished,
                "the job began with a HISTORY_DIR; set that again, or use --restart"
            );
            return Ok(None);
        };
        let path = match parent.to_string_lossy() {
            pattern if pattern.contains("%(name)s") => pattern.replace("%(name)s", &crawler.name).into(),
            _ => parent.join(&crawler.name),
        };
        let open = || {
            let folder = HistoryFolder::open(&path)?;
            let state = folder.state()?;
            let has_moved_it = job.is_some_and(|job| state.job.as_ref() == Some(&job.identity.id));
            if is_finished {
                // The run that finished the job may have been killed just after that.
                return if has_moved_it { folder.forget_changes().map(|()| None) } else { Ok(None) };
            }
            let key = &crawler.settings.item_key;
            ensure!(
                state.key == key.0 || !folder.has_items()?,
                "its items have the key {}, and ITEM_KEY is {:?}; set that as it was, or remove the folder to begin again",
                state.key.join(","),
                key.to_string()
            );
            match (job, base) {
                (Some(job), None) if job.progress.start_cursor > 0 || job.counts()?.items > 0 => {
                    bail!("the job began without a HISTORY_DIR; leave that out, or use --restart")
                }
                (Some(job), None) => job.keep_visits().and_then(|()| job.set_fact(BASE_OF_JOB, &state.id))?,
                (Some(_), Some(base)) => ensure!(
                    base == state.id || has_moved_it,
                    "it is not as it was when the job began, so the job's items are out of date; use --restart"
                ),
                (None, _) => {}
            }
            let outbox = (content == FeedContent::Changes).then(|| folder.outbox(&crawler.name)).transpose()?;
            Ok(Some(Self { folder, outbox }))
        };
        open().with_context(|| format!("cannot use the history in {}", path.display()))
    }

    /// Returns the job that remembers the feeds, if they are to get changes.
    pub fn outbox(&self) -> Option<&JobFolder> {
        self.outbox.as_ref()
    }

    /// Returns the middleware that asks for pages conditionally. With the HTTP cache on, that is left to the cache.
    pub fn revalidator(&self, crawler: &std::sync::Arc<Crawler>) -> Result<Option<Revalidator>> {
        let is_wanted = crawler.settings.history_revalidate && !crawler.settings.httpcache_enabled;
        is_wanted.then(|| Ok(Revalidator::new(crawler.clone(), self.folder.connect()?))).transpose()
    }
}
