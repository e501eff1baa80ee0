//! Items on their way through the pipelines, and those that wait there for a download.

use std::sync::Arc;

use log::Level;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::visit::{Outcome, Parts};
use crate::crawler::{Event, Fault, ItemContext, Signal, SignalKind, Verdict, shortened};
use crate::http::link::Shown;
use crate::http::{Failure, Item, Options, Request, Response, Role};

/// An item that waits for a download. It travels as that request's state, so it holds no lease, and
/// a job keeps it as it keeps any request.
#[derive(Serialize, Deserialize)]
struct Parked {
    item: Box<RawValue>,
    pipeline: String,
    url: Url,
}

type Fetched<'a> = (Url, Result<&'a Response, &'a Failure>);

impl Parts {
    /// Takes the items of one call through the pipelines.
    pub(super) async fn pipe_all(&self, items: Vec<Item>, parent: Option<&Request>, outcome: &mut Outcome) {
        let mut context = ItemContext { page: parent.map(|parent| parent.url.clone()), ..ItemContext::default() };
        for item in items {
            self.pipe(item, 0, None, parent, &mut context, outcome).await;
        }
        outcome.commit.stores.extend(context.transactions);
    }

    /// Goes on with the item that a download was for.
    pub async fn unpark(&self, request: &Request, result: Result<&Response, &Failure>) -> Outcome {
        let (mut outcome, mut context) = (Outcome::default(), ItemContext::default());
        let parked = request.options.state.as_ref().and_then(|state| serde_json::from_str::<Parked>(state.get()).ok());
        if let Some((Ok(item), pipeline, url)) =
            parked.map(|parked| (Item::parse(parked.item.get().into()), parked.pipeline, parked.url))
        {
            // If a job goes on without the pipeline, the item goes on as it is.
            let stage = self.pipelines.iter().position(|(name, _)| *name == pipeline).unwrap_or(self.pipelines.len());
            self.pipe(item, stage, Some((url, result)), Some(request), &mut context, &mut outcome).await;
        }
        outcome.commit.stores = context.transactions;
        outcome
    }

    async fn pipe(
        &self,
        mut item: Item,
        mut stage: usize,
        mut fetched: Option<Fetched<'_>>,
        parent: Option<&Request>,
        context: &mut ItemContext,
        outcome: &mut Outcome,
    ) {
        let mut refused: Option<(Url, Failure)> = None;
        while let Some((name, pipeline)) = self.pipelines.get(stage) {
            let verdict = match (fetched.take(), refused.take()) {
                (Some((url, result)), _) => pipeline.fetched(&item, &url, result, context).await,
                (_, Some((url, failure))) => pipeline.fetched(&item, &url, Err(&failure), context).await,
                _ => pipeline.process_item(&item, context).await,
            };
            context.transactions.iter_mut().for_each(|transaction| transaction.settle(verdict.is_ok()));
            match verdict {
                Ok(Verdict::Keep(kept)) => (item, stage) = (kept, stage + 1),
                Ok(Verdict::Fetch(parked, url)) => {
                    match self.admit(parking(&parked, name, &url, parent), false, false, outcome) {
                        Some(refusal) => (item, refused) = (parked, Some((url, refusal.into()))),
                        None => return,
                    }
                }
                Ok(Verdict::Drop(reason)) => return self.dropped(item, name, reason, context),
                Err(fault) => return self.item_failed(item, name, fault, outcome),
            }
        }
        outcome.commit.items.push(item);
    }

    fn dropped(&self, item: Item, pipeline: &str, reason: String, context: &ItemContext) {
        let (crawler, stat) = (&self.crawler, format!("item_dropped_reasons_count/{pipeline}"));
        crawler.stats.increment("item_dropped_count");
        crawler.stats.increment(&stat);
        // The first few say what is going on, and the summary has the count.
        let level = if crawler.stats.count(&stat) <= 5 { Level::Warn } else { Level::Debug };
        let (from, reason) =
            (context.page.as_ref().map(|page| format!(" from {}", Shown(page))).unwrap_or_default(), shortened(reason));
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
