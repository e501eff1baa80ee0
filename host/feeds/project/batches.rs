//! A feed with `batch_item_count`, which is a series of files. A job writes them all again in each run.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::ProjectFeed;
use crate::feeds::checkpoint::FeedCheckpoint;
use crate::feeds::destination::{Destination, Recovered, Timing};
use crate::feeds::{Delivery, Feed, FeedContext, Quality, Sink};
use crate::job::folder::JobFolder;
use crate::model::Item;

#[derive(Clone, Debug)]
pub struct BatchedDestination {
    pub project: Arc<ProjectFeed>,
    pub first: Feed,
    /// A job has this time in the name of every batch.
    pub time: Timestamp,
}

struct Batches {
    destination: BatchedDestination,
    context: FeedContext,
    /// The latest batch, whose number counts from 1.
    batch: Feed,
    number: u64,
    /// A full batch is closed at once, and the next is opened by its first item.
    sink: Option<Box<dyn Sink>>,
    items: usize,
}

impl Destination for BatchedDestination {
    fn open(&self, _: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
        let batch = self.first.clone();
        let sink = Some(batch.destination.open(&batch, context)?);
        Ok(Box::new(Batches { destination: self.clone(), context: context.clone(), batch, number: 1, sink, items: 0 }))
    }

    fn recover(&self, feed: &Feed, job: &JobFolder, context: &FeedContext) -> Result<Recovered> {
        ensure!(feed.replace, "a job cannot append to batches; use -O, or set \"overwrite\" in FEEDS");
        let sink = self.open(feed, context)?;
        FeedCheckpoint::earlier(job, feed, context)?.reopened(feed).save(job, feed)?;
        Ok(Recovered { sink, had: 0, timing: Timing::AsCommitted })
    }

    fn is_shareable(&self, _: &Feed) -> bool {
        false
    }

    fn path(&self) -> Option<&Path> {
        None
    }
}

impl fmt::Display for BatchedDestination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the batches from {} on", self.first)
    }
}

impl Batches {
    fn open_next(&mut self) -> Result<Box<dyn Sink>> {
        let time = if self.context.job.is_some() { self.destination.time } else { Timestamp::now() };
        let next = self.destination.project.batch(self.number + 1, time)?;
        ensure!(next.to_string() != self.batch.to_string(), "two batches are both named {next}");
        let sink = next.destination.open(&next, &self.context).with_context(|| format!("cannot open {next}"))?;
        (self.batch, self.number, self.items) = (next, self.number + 1, 0);
        Ok(sink)
    }
}

impl Sink for Batches {
    fn write(&mut self, mut items: &[Item]) -> Result<()> {
        let limit = self.destination.project.plan.batch_items;
        while !items.is_empty() {
            let mut sink = self.sink.take().map_or_else(|| self.open_next(), Ok)?;
            let (taken, rest) = items.split_at(items.len().min(limit - self.items));
            sink.write(taken)?;
            (items, self.items) = (rest, self.items + taken.len());
            if self.items == limit {
                sink.close(Quality::Good)?;
            } else {
                self.sink = Some(sink);
            }
        }
        Ok(())
    }

    fn pass_over(&mut self) {
        self.sink.iter_mut().for_each(|sink| sink.pass_over());
    }

    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery> {
        self.sink.map_or(Ok(Delivery::Delivered), |sink| sink.close(quality))
    }
}
