//! A history on the feeds' thread: it stages each group of commits, and moves on when the feeds are closed.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::History;
use super::compare::Comparison;
use super::folder::HistoryFolder;
use super::lineage::{PageGraph, RunExtent};
use super::staging::Staging;
use crate::context::Crawler;
use crate::feeds::FeedContent;
use crate::feeds::set::{Closing, FeedSet, FeedSetConfig, Withheld};
use crate::feeds::writer::{CommitGroup, CommitTarget};
use crate::frontier::journal::Journal;
use crate::job::folder::JobFolder;
use crate::text::counted;

/// A history with a run that is being staged.
struct StagedHistory {
    crawler: Arc<Crawler>,
    folder: HistoryFolder,
    staging: Staging,
    job: Option<String>,
}

/// The feeds that get changes, behind the outbox.
struct ChangeFeeds {
    set: Box<FeedSet>,
    /// The number of the queued changes that the outbox had when it was opened.
    had: u64,
}

struct HistoryWriter {
    history: StagedHistory,
    /// This set has the crawl's job, and counts its items. It has the feeds unless they are to get changes.
    items: Box<FeedSet>,
    changes: Option<ChangeFeeds>,
}

impl History {
    /// Opens the feeds behind the history, which is given all that the job has committed.
    pub fn into_target(
        self,
        crawler: Arc<Crawler>,
        job: Option<JobFolder>,
        mut config: FeedSetConfig,
        time: jiff::Timestamp,
    ) -> Result<Box<dyn CommitTarget>> {
        let Self { folder, outbox } = self;
        let mut staging = Staging::open(&folder, crawler.settings.item_key.clone())?;
        if let Some(job) = &job {
            job.each_batch(|items| staging.add(&folder.connection, &items, &[]))?;
            job.each_visit_batch(|visits| staging.add(&folder.connection, &[], &visits))?;
        }
        let open_changes = |outbox: JobFolder| {
            if let queued @ 1.. = folder.queued_changes()? {
                let queued = counted(queued, "change");
                crawler.log.info(format_args!(
                    "an earlier run was cut off as it wrote {queued}; each feed gets those it lacks"
                ));
            }
            let (had, feeds, stream) =
                (outbox.counts()?.items, std::mem::take(&mut config.feeds), config.stream.take());
            let (stdout, stop, is_busy) = (config.stdout, config.stop.clone(), watch::Sender::new(false));
            let config = FeedSetConfig { content: FeedContent::Changes, feeds, stdout, stream, stop, is_busy };
            anyhow::Ok(ChangeFeeds { set: Box::new(FeedSet::open(crawler.clone(), Some(outbox), config, time)?), had })
        };
        let changes = outbox.map(open_changes).transpose()?;
        let id = job.as_ref().map(|job| job.identity.id.clone());
        let items = Box::new(FeedSet::open(crawler.clone(), job, config, time)?);
        Ok(Box::new(HistoryWriter { history: StagedHistory { crawler, folder, staging, job: id }, items, changes }))
    }
}

impl StagedHistory {
    fn failure(&self) -> String {
        format!("cannot write to the history in {}", self.folder.path.display())
    }

    /// Makes the run the last good one, in one transaction. A run with no items does not replace one that had some.
    fn move_on(&self, closing: Closing, content: FeedContent) -> Result<Option<Withheld>> {
        let (connection, Crawler { settings, stats, .. }) = (&self.folder.connection, &*self.crawler);
        if !self.staging.has_items(connection)? && self.folder.has_items()? {
            return Ok(Some(Withheld { feed: format!("the history in {}", self.folder.path.display()), aside: None }));
        }
        let extent = if closing.finishes_job { RunExtent::Whole } else { RunExtent::CutOff };
        let transaction = connection.unchecked_transaction()?;
        let graph = PageGraph::of_run(connection)?;
        graph.store_pages(extent)?;
        let comparison = Comparison { connection, ignored: &settings.history_ignore_fields, content, stats };
        comparison.take_new_and_changed()?;
        if extent == RunExtent::Whole {
            graph.keep_what_is_hidden()?;
            comparison.take_gone()?;
        }
        self.folder.set_state(self.job.clone(), settings.item_key.0.clone())?;
        transaction.commit()?;
        for change in ["new", "changed", "gone"].into_iter().filter(|_| settings.item_key.is_set()) {
            stats.raise_to(&format!("{}{change}", super::STAT_PREFIX), 0);
        }
        Ok(None)
    }

    /// Moves the history on if the result is good, gives the feeds all that is queued, and closes them.
    fn deliver(&self, ChangeFeeds { mut set, had }: ChangeFeeds, closing: Closing) -> Result<Vec<Withheld>> {
        let mut fill = || {
            let withheld = self.move_on(closing, FeedContent::Changes).with_context(|| self.failure())?;
            let group = |items| CommitGroup { journal: Some(Journal::default()), items, visits: Vec::new() };
            if withheld.is_none() {
                self.folder.each_change_batch(had, |changes| set.commit(group(changes)))?;
            }
            anyhow::Ok(withheld)
        };
        match closing.is_good.then(&mut fill) {
            None => set.close(closing),
            Some(Ok(None)) => set.close(Closing { is_good: true, finishes_job: true }),
            Some(unmoved) => set.close(Closing::default()).and(unmoved.map(Vec::from_iter)),
        }
    }
}

impl CommitTarget for HistoryWriter {
    fn commit(&mut self, group: CommitGroup) -> Result<()> {
        self.items.mark_busy();
        let history = &mut self.history;
        history
            .staging
            .add(&history.folder.connection, &group.items, &group.visits)
            .with_context(|| history.failure())?;
        self.items.commit(group)
    }

    fn is_unread(&self) -> bool {
        self.items.is_unread()
    }

    fn close(self: Box<Self>, closing: Closing) -> Result<Vec<Withheld>> {
        let Self { history, items, changes } = *self;
        let _busy = items.stay_busy();
        let is_delivered = |closed: &Result<Vec<_>>| closing.is_good && closed.as_ref().is_ok_and(Vec::is_empty);
        let Some(changes) = changes else {
            let mut closed = items.close(closing);
            // A trial that a limit has cut short must not use up the changes of the next night.
            let moves_on = |closed: &Result<Vec<_>>| closing.finishes_job && is_delivered(closed);
            if moves_on(&closed) {
                closed =
                    history.move_on(closing, FeedContent::Items).map(Vec::from_iter).with_context(|| history.failure());
            }
            history.staging.remove(&history.folder.connection);
            // Changes that an earlier run could not deliver are now out of date.
            if moves_on(&closed) {
                history.folder.forget_changes()?;
            }
            return closed;
        };
        let delivered = history.deliver(changes, closing);
        history.staging.remove(&history.folder.connection);
        items.close(if is_delivered(&delivered) { closing } else { Closing::default() })?;
        // This comes last, so that a run which is killed before it can say that it has ended well has delivered nothing.
        if is_delivered(&delivered) {
            history.folder.forget_changes()?;
        }
        delivered
    }
}
