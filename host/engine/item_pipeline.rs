//! The item pipeline: taking items through each stage, and parking those that wait there for a download.

use std::sync::Arc;

use log::Level;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::spider_output::Lineage;
use super::visit::{Components, Outcome};
use crate::context::{Event, Fault, ItemContext, Signal, SignalKind, Transaction, Verdict, shortened};
use crate::frontier::journal::Failed;
use crate::job::visit_record::Coverage;
use crate::model::{Failure, Item, Options, Request, Response, Role};
use crate::pipelines::files;
use crate::secrets::Redacted;

/// An item that waits for a download. It travels as that request's state, so it holds no lease, and
/// a job keeps it as it keeps any request.
#[derive(Serialize, Deserialize)]
struct Parked {
    item: Box<RawValue>,
    pipeline: String,
    url: Url,
}

/// The state that the items of one request share on their pass through the pipelines.
struct PipelineRun<'a> {
    parent: Option<&'a Request>,
    context: ItemContext,
    outcome: &'a mut Outcome,
}

impl Components {
    /// Takes the items of one call through the pipelines.
    pub(super) async fn pipe_all(&self, items: Vec<Item>, parent: Option<&Request>, outcome: &mut Outcome) {
        let context = ItemContext { page: parent.map(|parent| parent.url.clone()), ..ItemContext::default() };
        self.pipe(items, 0, PipelineRun { parent, context, outcome }).await;
    }

    /// Resumes the item that a download was for.
    pub async fn unpark(&self, request: &Request, result: Result<&Response, &Failure>) -> Outcome {
        let mut outcome = Outcome::default();
        let parked = request.options.state.as_ref().and_then(|state| serde_json::from_str::<Parked>(state.get()).ok());
        let Some((Ok(item), name, url)) =
            parked.map(|parked| (Item::parse(parked.item.get().into()), parked.pipeline, parked.url))
        else {
            return outcome;
        };
        let is_file = name == files::NAME;
        // The item went on when its file first failed, so now only the file is wanted.
        let has_gone_on = is_file && request.errback_has_run;
        match self.pipelines.iter().position(|(known, _)| *known == name) {
            Some(stage) => {
                let mut run =
                    PipelineRun { parent: Some(request), context: ItemContext::default(), outcome: &mut outcome };
                let item = if has_gone_on { files::of_one(&url) } else { item };
                let (_, pipeline) = &self.pipelines[stage];
                let verdict = pipeline.fetched(&item, &url, result, &mut run.context).await;
                let goes_on = !has_gone_on && run.context.fatal.is_none();
                let kept = if goes_on { self.apply_verdict(verdict, item, stage, &mut run).await } else { None };
                self.pipe(kept.into_iter().collect(), stage + 1, run).await;
            }
            None if has_gone_on || is_file && files::is_batch(&item) => outcome.fatal = Some(files::no_store()),
            // If a job goes on without the pipeline, the item goes on as it is.
            None => outcome.commit.items.push(item),
        }
        outcome.commit.failed = (result.err().filter(|_| is_file))
            .map(|failure| Failed { cause: failure.cause.about().name, message: failure.to_string() });
        outcome
    }

    /// Takes items through the pipelines from `first_stage` on. All the items pass one pipeline before any meets the
    /// next. So every request locks the pipelines' stores in one order, and no two wait for each other.
    async fn pipe(&self, mut items: Vec<Item>, first_stage: usize, mut run: PipelineRun<'_>) {
        for (stage, (_, pipeline)) in self.pipelines.iter().enumerate().skip(first_stage) {
            let mut kept = Vec::with_capacity(items.len());
            for item in items {
                let verdict = pipeline.process_item(&item, &mut run.context).await;
                kept.extend(self.apply_verdict(verdict, item, stage, &mut run).await);
            }
            items = kept;
        }
        run.outcome.commit.items.extend(items);
        run.outcome.commit.stores.extend(run.context.transactions);
        run.outcome.fatal = run.outcome.fatal.take().or(run.context.fatal);
    }

    /// Applies a pipeline's verdict on an item. Returns the item if it goes on to the next pipeline.
    async fn apply_verdict(
        &self,
        mut verdict: Result<Verdict, Fault>,
        mut item: Item,
        stage: usize,
        PipelineRun { parent, context, outcome }: &mut PipelineRun<'_>,
    ) -> Option<Item> {
        let (name, pipeline) = &self.pipelines[stage];
        loop {
            let settle = if verdict.is_ok() { Transaction::savepoint } else { Transaction::roll_back };
            context.transactions.iter_mut().for_each(settle);
            match verdict {
                Ok(Verdict::Keep(kept)) => return Some(kept),
                Ok(Verdict::Fetch(parked, url)) => {
                    let refusal =
                        self.admit(parking(&parked, name, &url, *parent).into(), Lineage::Followed, outcome)?;
                    verdict = pipeline.fetched(&parked, &url, Err(&refusal.into()), context).await;
                    item = parked;
                    continue;
                }
                Ok(Verdict::Drop(reason)) => self.dropped(item, name, reason, context),
                Err(fault) => self.item_failed(item, name, fault, outcome),
            }
            return None;
        }
    }

    fn dropped(&self, item: Item, pipeline: &str, reason: String, context: &ItemContext) {
        let (crawler, stat) = (&self.crawler, format!("item_dropped_reasons_count/{pipeline}"));
        crawler.stats.increment("item_dropped_count");
        crawler.stats.increment(&stat);
        // The first few say what is going on, and the summary has the count.
        let level = if crawler.stats.count(&stat) <= 5 { Level::Warn } else { Level::Debug };
        let (from, reason) = (
            context.page.as_ref().map(|page| format!(" from {}", Redacted(page))).unwrap_or_default(),
            shortened(reason),
        );
        crawler.log.event(
            Event::Dropped(&item, &reason),
            level,
            format_args!("{pipeline} dropped an item{from}: {reason}"),
        );
        crawler.signals.send(SignalKind::ItemDropped, || Signal::ItemDropped(item, reason));
    }

    fn item_failed(&self, item: Item, pipeline: &str, fault: Fault, outcome: &mut Outcome) {
        self.crawler.stats.increment("item_error_count");
        outcome.errors += 1;
        outcome.coverage = outcome.coverage.max(Coverage::LacksItems);
        let message =
            format_args!("the pipeline {pipeline} failed: {fault}; the item was {}", shortened(item.json().into()));
        self.crawler.log.event(Event::ItemError(&item, &fault), Level::Error, message);
        self.crawler.signals.send(SignalKind::ItemError, || Signal::ItemError(item, fault));
    }
}

fn parking(item: &Item, pipeline: &str, url: &Url, parent: Option<&Request>) -> Request {
    let parked = RawValue::from_string(item.json().into()).map(|item| Parked {
        item,
        pipeline: pipeline.into(),
        url: url.clone(),
    });
    let options = Options {
        role: Some(Role::ForItem),
        callback: Some(pipeline.into()),
        state: parked.and_then(|parked| serde_json::value::to_raw_value(&parked)).ok(),
        // This counts only for a spider that may leave its domains.
        allow_offsite: true,
        cookie_jar: parent.and_then(|parent| parent.options.cookie_jar.clone()),
        // Finishing an item comes before finding more.
        priority: parent.map_or(0, |parent| parent.priority).saturating_add(1).max(1 << 20),
        ..Options::default()
    };
    Request {
        depth: parent.map_or(0, |parent| parent.depth),
        unfiltered: true,
        ..Request::new(url.clone(), Arc::new(options))
    }
}
