//! The choice of the feeds that a run writes, given its settings and what its job remembers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::checkpoint::FeedCheckpoint;
use super::project::{FeedHooks, ProjectFeed};
use super::{Feed, FeedContent, Format};
use crate::context::Crawler;
use crate::job::Collecting;
use crate::job::folder::JobFolder;
use crate::model::Resume;
use crate::settings::{CHANGE_FIELD, Encoding, FeedSetting, Settings};

/// One feed of a run, whose name still lacks its time.
enum FeedEntry {
    Setting(FeedSetting),
    Project(Arc<ProjectFeed>),
}

impl FeedEntry {
    fn feed(&self, crawler: &Crawler, content: FeedContent, time: Timestamp) -> Result<Feed> {
        let Crawler { settings, name, .. } = crawler;
        let mut feed = match self {
            Self::Setting(setting) => {
                let feed =
                    Feed::parse(setting, &settings.feed_export_fields, name, time).map_err(anyhow::Error::msg)?;
                Feed { has_bom: settings.feed_export_encoding == Encoding::Utf8WithBom, ..feed }
            }
            Self::Project(project) => project.feed(name, time)?,
        };
        if content == FeedContent::Changes {
            ensure!(
                feed.format != Format::Markdown,
                "{feed} is Markdown, which cannot say what is gone; with --changes, name a feed such as -O changes.jsonl"
            );
            if !feed.fields.is_empty() && !feed.fields.iter().any(|field| field == CHANGE_FIELD) {
                feed.fields.insert(0, CHANGE_FIELD.into());
            }
        }
        Ok(Feed { content, key: settings.item_key.clone(), ..feed })
    }
}

/// All the feeds that a run is asked for.
pub struct FeedList {
    entries: Vec<FeedEntry>,
    content: FeedContent,
}

impl FeedList {
    pub fn of_settings(settings: &Settings, content: FeedContent) -> Self {
        Self { entries: settings.feeds.0.iter().cloned().map(FeedEntry::Setting).collect(), content }
    }

    /// Asks the operator's own Scrapy project what the feeds in the settings stand for.
    pub async fn of_trusted_project(hooks: Arc<dyn FeedHooks>, content: FeedContent) -> Result<Self> {
        let feeds = ProjectFeed::of_trusted(hooks, content).await?;
        Ok(Self { entries: feeds.into_iter().map(FeedEntry::Project).collect(), content })
    }

    /// Asks a Scrapy project in a `.wasm` file, which cannot name files.
    pub async fn of_untrusted_project(
        hooks: Arc<dyn FeedHooks>,
        settings: &Settings,
        content: FeedContent,
    ) -> Result<Self> {
        let feeds = ProjectFeed::of_untrusted(hooks, &settings.feeds.0, content).await?;
        Ok(Self { entries: feeds.into_iter().map(FeedEntry::Project).collect(), content })
    }

    /// Returns the feeds, with this time in their names.
    pub fn named(&self, crawler: &Crawler, time: Timestamp) -> Result<Vec<Feed>> {
        self.entries.iter().map(|entry| entry.feed(crawler, self.content, time)).collect()
    }

    /// Returns the feeds that a run of a job writes, under the names that the job first gave them.
    pub fn to_write(&self, crawler: &Crawler, job: &JobFolder, resume: Resume, time: Timestamp) -> Result<Vec<Feed>> {
        let mut feeds = Vec::new();
        for entry in &self.entries {
            let known = FeedCheckpoint::of(job, &entry.feed(crawler, self.content, time)?)?;
            let mut feed = entry.feed(crawler, self.content, time)?;
            // Each night's changes get that night's name, since the file of an earlier one may have been loaded.
            if let Some(known) = known.as_ref().filter(|_| !(feed.replace && self.content == FeedContent::Changes)) {
                feed = entry.feed(crawler, self.content, Timestamp::from_second(known.time)?)?;
            }
            let has_old_items =
                !feed.replace && !feed.is_standard_output() && feed.destination.path().is_none_or(Path::exists);
            if resume == Resume::Restart && has_old_items {
                crawler.log.warn(format_args!(
                    "{feed} keeps the items of the old job, and gets them again; -O would replace them"
                ));
            }
            // A finished job leaves alone the feeds that have all its items.
            let items = job.counts()?.items;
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

/// Returns what a Redis job must know of the feeds of its collector.
pub fn collecting(feeds: &[Feed]) -> Collecting {
    let mut folders = feeds.iter().filter_map(|feed| feed.destination.path()?.parent());
    Collecting {
        beside: folders.find(|folder| !folder.starts_with("/dev")).map(Path::to_path_buf),
        replaces: feeds.iter().any(|feed| feed.replace),
    }
}

/// Returns the same for a Scrapy project, whose feeds have their full names only once its spider has started.
pub fn collecting_for_project(feeds: &[FeedSetting]) -> Collecting {
    let is_file = |name: &&str| !name.contains(':') && *name != "-" && !name.starts_with("/dev/");
    let known_folder = |name: &str| {
        let known = name.split_once("%(").map_or(name, |(start, _)| start);
        PathBuf::from(known.rfind('/').map_or("", |end| &known[..=end]))
    };
    Collecting {
        beside: feeds.iter().map(|feed| feed.name.trim_start_matches("file://")).find(is_file).map(known_folder),
        replaces: feeds.iter().any(|feed| feed.overwrite),
    }
}
