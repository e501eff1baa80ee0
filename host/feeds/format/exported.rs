//! The format whose bytes one of a Scrapy project's exporters makes.
//!
//! The exporter lives in the spider's instance, which a timeout or a forced stop can end. So the items are also
//! kept aside, and a new exporter is taken through them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use crate::feeds::output::FeedOutput;
use crate::feeds::project::{ITEMS_A_CALL, ProjectFeed, Returned};
use crate::feeds::spool::ItemSpool;
use crate::feeds::{Delivery, Feed, Quality, Sink};
use crate::model::Item;

const REPLAYED_BYTES: usize = 4 << 20;
const EXPORTER_LOST: &str = "the spider's instance keeps ending, and the exporter with it";

/// The calls that an exporter gets, in their order.
#[derive(Serialize)]
#[serde(tag = "step", rename_all = "snake_case")]
enum ExportStep<'a> {
    Begin { offset: u64 },
    Write { items: Vec<Returned<'a>> },
    Finish,
}

impl<'a> ExportStep<'a> {
    fn writing(items: &'a [Item]) -> Self {
        Self::Write { items: items.iter().map(Returned).collect() }
    }

    /// Returns the bytes that the step makes, unless the exporter is gone.
    fn run(&self, project: &ProjectFeed) -> Result<Option<Vec<u8>>> {
        let answer: Option<String> = project.ask("feed_export", self)?;
        Ok(answer.map(|text| BASE64_STANDARD.decode(text)).transpose()?)
    }
}

pub struct ExportedFeed {
    output: FeedOutput,
    project: Arc<ProjectFeed>,
    /// The length of the old content.
    offset: u64,
    written: ItemSpool,
}

impl ExportedFeed {
    pub fn open(output: FeedOutput, feed: &Feed) -> Result<Self> {
        let (project, offset) = (feed.project.clone().context("it has no exporter")?, output.len()?);
        ensure!(
            offset == 0 || project.plan.exporter.as_ref().is_some_and(|exporter| exporter.can_append),
            "its exporter writes one whole document, and cannot append to it; replace it with -O"
        );
        ExportStep::Begin { offset }.run(&project)?;
        Ok(Self { written: ItemSpool::new(output.scratch_file()?), output, project, offset })
    }

    /// Brings a new exporter to where the lost one was. A plain file gets its bytes, in case those differ.
    fn replace_exporter(&mut self) -> Result<()> {
        let Self { output, project, offset, written } = self;
        let is_rewritten = !output.is_stream() && !output.is_compressed();
        if is_rewritten {
            output.keep_only(*offset)?;
        }
        ExportStep::Begin { offset: *offset }.run(project)?;
        written.each_batch(REPLAYED_BYTES, |items| {
            items.chunks(ITEMS_A_CALL).try_for_each(|items| {
                let bytes = ExportStep::writing(items).run(project)?.context(EXPORTER_LOST)?;
                if is_rewritten {
                    output.append(&bytes, b"")?;
                }
                Ok(())
            })
        })
    }

    fn take(&mut self, step: &ExportStep<'_>) -> Result<()> {
        let bytes = match step.run(&self.project)? {
            Some(bytes) => bytes,
            None => {
                self.replace_exporter()?;
                step.run(&self.project)?.context(EXPORTER_LOST)?
            }
        };
        Ok(self.output.append(&bytes, b"")?)
    }
}

impl Sink for ExportedFeed {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        items.chunks(ITEMS_A_CALL).try_for_each(|items| {
            self.take(&ExportStep::writing(items))?;
            self.written.push(items.iter().map(Item::line))
        })
    }

    fn close(mut self: Box<Self>, quality: Quality) -> Result<Delivery> {
        if quality == Quality::Good || !self.written.is_empty() {
            self.take(&ExportStep::Finish)?;
        }
        self.output.sync()?;
        Ok(Delivery::Delivered)
    }
}
