//! The choice of the feeds that a run writes, given its settings and what its job remembers.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::Feed;
use super::checkpoint::FeedCheckpoint;
use crate::context::Crawler;
use crate::job::Collecting;
use crate::job::folder::JobFolder;
use crate::model::Resume;
use crate::settings::{Encoding, FeedSetting};

fn parse(setting: &FeedSetting, crawler: &Crawler, time: Timestamp) -> Result<Feed> {
    let settings = &crawler.settings;
    let feed = Feed::parse(setting, &settings.feed_export_fields, &crawler.name, time).map_err(anyhow::Error::msg)?;
    Ok(Feed { has_bom: settings.feed_export_encoding == Encoding::Utf8WithBom, ..feed })
}

/// Returns the feeds that the settings name, with this time in their names.
pub fn named(crawler: &Crawler, time: Timestamp) -> Result<Vec<Feed>> {
    crawler.settings.feeds.0.iter().map(|setting| parse(setting, crawler, time)).collect()
}

/// Returns what a Redis job must know of the feeds of its collector.
pub fn collecting(feeds: &[Feed]) -> Collecting {
    let mut folders = feeds.iter().filter_map(|feed| feed.destination.path()?.parent());
    Collecting {
        beside: folders.find(|folder| !folder.starts_with("/dev")).map(Path::to_path_buf),
        replaces: feeds.iter().any(|feed| feed.replace),
    }
}

/// Returns the feeds that a run of a job writes, under the names that the job first gave them.
pub fn to_write(crawler: &Crawler, job: &JobFolder, resume: Resume, time: Timestamp) -> Result<Vec<Feed>> {
    let mut feeds = Vec::new();
    for setting in &crawler.settings.feeds.0 {
        let known = FeedCheckpoint::of(job, &parse(setting, crawler, time)?)?;
        let feed =
            parse(setting, crawler, known.as_ref().map_or(Ok(time), |known| Timestamp::from_second(known.time))?)?;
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
