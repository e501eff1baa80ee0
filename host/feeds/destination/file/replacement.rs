//! `-O` for a file. The items gather in `NAME.partial`, which replaces the file once the result is good.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::open_in_place;
use crate::feeds::filesystem::{self, Leftover, LockedFile};
use crate::feeds::format::records;
use crate::feeds::{Delivery, Feed, FeedContent, FeedContext, Quality, Sink};
use crate::model::Item;

pub struct Replacement {
    sink: Box<dyn Sink>,
    feed: Feed,
    /// The file's own name, past any links.
    path: PathBuf,
    /// The old content, which stays locked. With none to keep, the items go straight to the file, unless they
    /// are changes, of which a reader must never see only a part.
    old: Option<LockedFile>,
    partial: Leftover,
    has_items: bool,
}

impl Replacement {
    pub fn open(path: &Path, feed: &Feed, context: &FeedContext) -> Result<Self> {
        let has_content = path.metadata().is_ok_and(|found| found.len() > 0 || feed.content == FeedContent::Changes);
        let old = has_content.then(|| filesystem::open_locked(path)).transpose()?;
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let partial = Leftover(path.with_added_extension("partial"));
        let sink = match &old {
            None if feed.content == FeedContent::Changes => open_in_place(&partial.0, feed, context)?,
            None => open_in_place(&path, feed, context)?,
            Some(old) => {
                filesystem::open_beside(&old.0, &partial.0)?;
                context.log.info(format_args!(
                    "{feed} is replaced when the crawl has ended well; until then the items gather in {}",
                    partial.0.display()
                ));
                open_in_place(&partial.0, feed, context)?
            }
        };
        Ok(Self { sink, feed: feed.clone(), path, partial, old, has_items: false })
    }
}

impl Sink for Replacement {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        self.has_items |= !items.is_empty();
        self.sink.write(items)
    }

    fn pass_over(&mut self) {
        self.has_items = true;
    }

    fn holds_back(&self) -> bool {
        self.sink.holds_back()
    }

    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery> {
        let Self { sink, feed, path, old, partial, has_items } = *self;
        let Some(old) = old else {
            let delivery = sink.close(quality)?;
            match (feed.content, quality) {
                (FeedContent::Items, Quality::Good) => _ = std::fs::remove_file(&partial.0),
                (FeedContent::Items, Quality::Partial) => {}
                (FeedContent::Changes, Quality::Good) => {
                    std::fs::rename(&partial.0, &path)?;
                    filesystem::sync_name(&path);
                }
                (FeedContent::Changes, Quality::Partial) => return Ok(Delivery::Withheld(None)),
            }
            return Ok(delivery);
        };
        if quality == Quality::Partial || !has_items && records::holds_items(&path, &feed) {
            sink.close(Quality::Partial)?;
            return Ok(Delivery::Withheld(has_items.then(|| partial.0.display().to_string())));
        }
        sink.close(Quality::Good)?;
        filesystem::swap(&partial.0, &old.0, &path)
            .with_context(|| format!("the new items are in {}", partial.0.display()))?;
        Ok(Delivery::Delivered)
    }
}
