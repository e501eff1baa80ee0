//! A folder with a Markdown file for each page. Writing a page again changes nothing, so after a kill the
//! folder is simply given all of its job's items.

mod ledger;
mod names;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};
use foldhash::HashMap;

use self::ledger::{OWN_FOLDER, PageLedger};
use super::{Destination, Recovered, Timing};
use crate::feeds::checkpoint::FeedCheckpoint;
use crate::feeds::format::markdown::MarkdownPage;
use crate::feeds::{Delivery, Feed, FeedContext, Quality, Sink};
use crate::job::folder::JobFolder;
use crate::model::Item;

#[derive(Debug)]
pub struct PageFolder(pub PathBuf);

/// Returns whether the path of a Markdown feed stands for a folder. One that is not there yet does, unless it has a suffix.
pub fn names_folder(path: &Path) -> bool {
    let has_slash = path.to_string_lossy().ends_with(std::path::is_separator);
    has_slash || path.metadata().map_or(path.extension().is_none(), |found| found.is_dir())
}

impl Destination for PageFolder {
    fn open(&self, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
        let ledger = PageLedger::open(&self.0, context.log.clone())?;
        let partial = self.0.join(OWN_FOLDER).join("partial");
        if feed.replace && partial.symlink_metadata().is_ok() {
            fs::remove_dir_all(&partial)?;
        }
        let partial = (feed.replace && ledger.has_pages()).then_some(partial);
        if let Some(partial) = &partial {
            context.log.info(format_args!(
                "the pages in {feed} are replaced when the crawl has ended well; until then the new ones gather in {}",
                partial.display()
            ));
        }
        let (counts, names) = Default::default();
        Ok(Box::new(FolderSink { ledger, partial, counts, names, is_of_job: context.job.is_some() }))
    }

    fn recover(&self, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered> {
        let sink = self.open(feed, context)?;
        FeedCheckpoint::earlier(job, feed, context)?.reopened(feed).save(job, feed)?;
        Ok(Recovered { sink, had: 0, timing: Timing::AsCommitted })
    }

    fn is_shareable(&self, _: &Feed) -> bool {
        false
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.0)
    }
}

impl fmt::Display for PageFolder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(out)
    }
}

struct FolderSink {
    ledger: PageLedger,
    /// The folder where the pages gather, if there are old ones to replace.
    partial: Option<PathBuf>,
    /// The number of items that each URL has had, by the stem of its name.
    counts: HashMap<String, u64>,
    /// The names of this crawl's pages.
    names: BTreeSet<String>,
    /// A job notes that the feed is whole, so the pages must be on disk by then.
    is_of_job: bool,
}

impl FolderSink {
    /// Returns the name of a URL's file. A spider's further items for one URL are numbered.
    fn name(&mut self, url: &url::Url) -> String {
        let stem = names::stem_of(url);
        let count = self.counts.entry(stem.clone()).or_default();
        *count += 1;
        if *count == 1 { format!("{stem}.md") } else { format!("{stem}+{count}.md") }
    }
}

impl Sink for FolderSink {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        for item in items {
            let page = MarkdownPage::of(item)?;
            let name = self.name(&page.url().context("an item has no URL in a field named `url`")?);
            match self.partial.as_ref().map(|partial| partial.join(&name)) {
                None => self.ledger.write(&name, page.with_front_matter().as_bytes())?,
                Some(path) => {
                    path.parent().map(fs::create_dir_all).transpose()?;
                    fs::write(path, page.with_front_matter())?;
                }
            }
            self.names.insert(name);
        }
        Ok(())
    }

    fn close(mut self: Box<Self>, quality: Quality) -> Result<Delivery> {
        if let Some(partial) = &self.partial {
            if quality == Quality::Partial || self.names.is_empty() {
                return Ok(Delivery::Withheld((!self.names.is_empty()).then(|| partial.display().to_string())));
            }
            for name in &self.names {
                let written = self.ledger.write(name, &fs::read(partial.join(name))?);
                written.with_context(|| format!("the new pages are in {}", partial.display()))?;
            }
            self.ledger.keep_only(&self.names)?;
            fs::remove_dir_all(partial)?;
        }
        if self.is_of_job {
            self.ledger.sync(self.names.iter())?;
        }
        Ok(Delivery::Delivered)
    }
}
