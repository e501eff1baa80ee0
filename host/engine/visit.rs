//! A visit takes one leased request from its fetch to the commit that ends it.
//!
//! Visits run side by side and change nothing: all that one finds is in the [`Outcome`] it returns.

use std::sync::Arc;
use std::time::Duration;

use log::Level;
use url::Url;

use super::failure_log::{Disposition, RequestFailure};
use super::spider_output::Lineage;
use super::visit_log::{coverage_of_failure, coverage_of_status};
use crate::context::{
    Crawler, Event, Fault, ItemPipeline, Outgoing, Output, Signal, SignalKind, Spider, SpiderMiddleware,
};
use crate::download::redirect::{self, Hop};
use crate::download::{Fetched, Fetcher, Reservation};
use crate::frontier::journal::Failed;
use crate::frontier::{Commit, Lease};
use crate::history::without_conditions;
use crate::job::visit_record::{Coverage, PageId};
use crate::model::{Cause, Extent, Failure, Refusal, Request, Response};
use crate::secrets::Redacted;
use crate::traps::TrapFilter;

/// The components that every visit uses.
pub struct Components {
    pub crawler: Arc<Crawler>,
    pub fetcher: Fetcher,
    pub spider: Box<dyn Spider>,
    pub spider_middlewares: Vec<Box<dyn SpiderMiddleware>>,
    /// The item pipelines, each with its name.
    pub pipelines: Vec<(String, Box<dyn ItemPipeline>)>,
    pub trap_filter: Option<TrapFilter>,
    /// A history is told of every commit.
    pub has_history: bool,
}

#[derive(Default)]
pub struct Outcome {
    pub commit: Commit,
    pub failures: Vec<RequestFailure>,
    /// The request ended in a response, of any status.
    pub answered: bool,
    /// The number of callbacks and components that failed.
    pub errors: usize,
    /// A fault of this machine, which ends the crawl. Nothing else of the outcome counts, so a job keeps the request.
    pub fatal: Option<anyhow::Error>,
    /// The spider has closed itself, with this reason.
    pub close: Option<String>,
    /// The spider keeps the crawl open, and is to hear `spider_idle` again after this time.
    pub stay_open: Option<Duration>,
    pub coverage: Coverage,
    /// The links that `DEPTH_LIMIT` has refused, if there is a history to tell.
    pub too_deep: Vec<PageId>,
}

impl Components {
    /// Visits a leased request. Returns nothing if the request was not sent, and is to wait again.
    pub async fn visit(&self, lease: &Lease, mut reservation: Reservation) -> Option<Outcome> {
        let request = &lease.request;
        if lease.is_duplicate && !request.brings_cookie && reservation.is_for_request() {
            return Some(duplicate(request));
        }
        if let Some(filter) = self.trap_filter.as_ref().filter(|_| reservation.is_for_request())
            && let Some(reason) = Box::pin(filter.refusal(request)).await
        {
            return Some(self.cut_off(request, reason));
        }
        let fetched = self.fetcher.fetch(request, &mut reservation).await;
        drop(reservation);
        Some(match fetched {
            Fetched::NotSent => return None,
            Fetched::Response(response) => self.respond(lease, without_conditions(response)).await,
            Fetched::Failed(failure) => Box::pin(self.fail(request, failure)).await,
            Fetched::Retry(again) => Box::pin(self.go_on(Outgoing::from(*again))).await,
            Fetched::Rescheduled(other) => Box::pin(self.reschedule(request, *other)).await,
            Fetched::Replaced(again, others) => Box::pin(self.replace(again, others)).await,
            Fetched::Postponed(failure) => Box::pin(self.postpone(request, failure)).await,
            Fetched::MiddlewareFailed(fault) => self.report("a downloader middleware", &request.url, fault),
        })
    }

    /// Ends a request that leads into a trap. As with any refusal, its errback is not called.
    fn cut_off(&self, request: &Request, reason: String) -> Outcome {
        let failure = Failure::new(Cause::Refused(Refusal::Trap), reason);
        let name = failure.cause.about().name;
        self.crawler.signals.send(SignalKind::RequestDropped, || Signal::RequestDropped(request.boxed(), name));
        let entry =
            RequestFailure { url: Ok(request.url.clone()), failure, is_start: false, disposition: Disposition::Final };
        Outcome { failures: vec![entry], coverage: Coverage::Skipped, ..Outcome::default() }
    }

    /// Follows a response's redirect, or delivers it.
    async fn respond(&self, lease: &Lease, response: Response) -> Outcome {
        let request = &lease.request;
        let refresh = match redirect::next(request, &response, &self.crawler.settings) {
            Some(Hop { request: Ok(hop), keeps_page: false }) => return Box::pin(self.redirect(hop)).await,
            Some(Hop { request: Err(failure), keeps_page: false }) => {
                return Box::pin(self.fail(request, failure)).await;
            }
            _ if lease.is_duplicate => return duplicate(request),
            hop => hop.and_then(|hop| hop.request.ok()).filter(|_| !request.is_for_item()),
        };
        // The spider is asked first, as the page's outcome may keep its store locked.
        let onward = match refresh {
            Some(hop) => Some(Box::pin(self.refresh(hop)).await),
            None => None,
        };
        let mut outcome = Outcome { answered: !request.is_for_item(), ..self.deliver(response).await };
        if let Some(onward) = onward {
            outcome.commit.next = onward.commit.next;
            outcome.failures.extend(onward.failures);
            outcome.errors += onward.errors;
            outcome.coverage = outcome.coverage.max(onward.coverage);
        }
        outcome
    }

    /// Ends a request whose host is not waited for any longer. A job keeps it for its next run.
    async fn postpone(&self, request: &Request, failure: Failure) -> Outcome {
        let entry = RequestFailure {
            url: Ok(request.url.clone()),
            failure,
            is_start: false,
            disposition: Disposition::Postponed,
        };
        if self.crawler.settings.is_job() {
            let commit = Commit { is_postponed: true, ..Commit::default() };
            return Outcome { commit, failures: vec![entry], ..Outcome::default() };
        }
        let mut outcome = self.fail(request, entry.failure).await;
        outcome.failures.last_mut().into_iter().for_each(|entry| entry.disposition = Disposition::Postponed);
        outcome
    }

    /// Follows the refresh of a page that counts too. Its request has not failed if that is refused.
    async fn refresh(&self, hop: Request) -> Outcome {
        let mut outcome = Outcome::default();
        match self.spider.should_follow(&hop.url).await {
            Ok(follow) => _ = self.admit(Outgoing { request: hop, declined: !follow }, Lineage::Followed, &mut outcome),
            Err(fault) => return self.report("should_follow", &hop.url, fault),
        }
        outcome.commit.next = outcome.commit.requests.pop();
        outcome
    }

    async fn reschedule(&self, from: &Request, to: Request) -> Outcome {
        let mut options = to.options;
        // A middleware's new request must not lose the item that waits for this one.
        if from.is_for_item() {
            let (own, waiting) = (Arc::make_mut(&mut options), &from.options);
            (own.role, own.callback, own.state) = (waiting.role, waiting.callback.clone(), waiting.state.clone());
        }
        match redirect::hop(from, to.url, options, &self.crawler.settings) {
            Ok(hop) => self.redirect(Request { referer: from.referer.clone(), ..hop }).await,
            Err(failure) => self.fail(from, failure).await,
        }
    }

    async fn replace(&self, again: Option<Box<Request>>, others: Vec<Request>) -> Outcome {
        let mut outcome = match again {
            Some(again) => self.go_on(Outgoing::from(*again)).await,
            None if others.is_empty() => Outcome { coverage: Coverage::Skipped, ..Outcome::default() },
            None => Outcome::default(),
        };
        others.into_iter().for_each(|other| _ = self.admit(other.into(), Lineage::Followed, &mut outcome));
        outcome
    }

    async fn redirect(&self, hop: Request) -> Outcome {
        match if hop.is_for_item() { Ok(true) } else { self.spider.should_follow(&hop.url).await } {
            Ok(follow) => self.go_on(Outgoing { request: hop, declined: !follow }).await,
            Err(fault) => self.report("should_follow", &hop.url, fault),
        }
    }

    async fn go_on(&self, next: Outgoing) -> Outcome {
        match self.pass_gate(next) {
            Ok(next) => Outcome { commit: Commit { next: Some(next), ..Commit::default() }, ..Outcome::default() },
            Err((refusal, next)) => self.fail(&next, refusal.into()).await,
        }
    }

    async fn deliver(&self, response: Response) -> Outcome {
        let Crawler { settings, stats, signals, .. } = &*self.crawler;
        stats.increment("response_received_count");
        signals.send(SignalKind::ResponseReceived, || Signal::ResponseReceived(response.clone()));
        let request = response.request.clone();
        if !(200..300).contains(&response.status)
            && (request.is_for_item() || !redirect::is_asked_for(&response, settings))
        {
            let failure =
                Failure { response: Some(Box::new(response.clone())), ..Cause::Status(response.status).into() };
            return Box::pin(self.fail(&request, failure)).await;
        }
        if request.is_for_item() {
            return Box::pin(self.unpark(&request, Ok(&response))).await;
        }
        for middleware in &self.spider_middlewares {
            match middleware.process_input(&response).await {
                Ok(None) => {}
                Ok(Some(reason)) => return Box::pin(self.fail(&request, Failure::new(Cause::Dropped, reason))).await,
                Err(fault) => return self.report("a spider middleware", &request.url, fault),
            }
        }
        let called = self.spider.callback(&response).await;
        let mut outcome = self.conclude(called, request.options.handler(), &request, Some(&response)).await;
        outcome.commit.delivered = true;
        let is_whole = matches!(response.extent, Extent::Whole) && !response.exchange.is_incomplete;
        outcome.coverage =
            outcome.coverage.max(if is_whole { coverage_of_status(response.status) } else { Coverage::Failed });
        outcome
    }

    pub async fn fail(&self, request: &Request, mut failure: Failure) -> Outcome {
        if matches!(failure.cause, Cause::Machine | Cause::NoBrowser) {
            let error = anyhow::anyhow!("cannot download {}: {failure}", Redacted(&request.url));
            return Outcome { fatal: Some(error), ..Outcome::default() };
        }
        let mut outcome = match request.options.errback.as_ref().filter(|_| !request.errback_has_run) {
            _ if request.is_for_item() => self.unpark(request, Err(&failure)).await,
            None => self.note_missing(&failure).await,
            Some(name) => {
                self.conclude(self.spider.errback(request, &failure).await, name, request, failure.response.as_deref())
                    .await
            }
        };
        self.fetcher.note_failure(request, failure.cause);
        failure.response = None;
        outcome.coverage = outcome.coverage.max(coverage_of_failure(request, failure.cause));
        // An errback that has failed is to be called again, so its failure is the one that a job lists.
        if !request.is_for_item() && outcome.commit.failed.is_none() {
            outcome.commit.failed = Some(Failed { cause: failure.cause.about().name, message: failure.to_string() });
        }
        outcome.failures.push(RequestFailure {
            url: Ok(request.url.clone()),
            failure,
            is_start: request.depth == 0 && !request.is_for_item(),
            disposition: if outcome.commit.failed.as_ref().is_some_and(|failed| failed.cause != "callback") {
                Disposition::Listed
            } else {
                Disposition::Final
            },
        });
        outcome
    }

    /// Tells the trap filter of a linked page that is not there, if no errback's output will.
    async fn note_missing(&self, failure: &Failure) -> Outcome {
        let mut output = Output::default();
        let missing = failure.response.as_deref().filter(|response| matches!(response.status, 404 | 410));
        if let Some((filter, response)) = self.trap_filter.as_ref().zip(missing) {
            Box::pin(filter.judge(response, &mut output)).await;
        }
        Outcome { commit: Commit { stores: output.stores, ..Commit::default() }, ..Outcome::default() }
    }

    /// Takes a call's output back through the spider middlewares.
    pub async fn filtered(&self, mut output: Output, response: Option<&Response>) -> Result<Output, Fault> {
        for middleware in self.spider_middlewares.iter().rev() {
            middleware.process_output(response, &mut output).await?;
        }
        Ok(output)
    }

    async fn conclude(
        &self,
        called: Result<Output, Fault>,
        handler: &str,
        request: &Request,
        response: Option<&Response>,
    ) -> Outcome {
        match called {
            Err(fault) => self.report(handler, &request.url, fault),
            Ok(output) => match self.filtered(output, response).await {
                Ok(mut output) => {
                    let items = output.items.len();
                    if let Some((filter, response)) = self.trap_filter.as_ref().zip(response) {
                        Box::pin(filter.judge(response, &mut output)).await;
                    }
                    // Which of two like pages the trap filter leaves out depends on their order, so neither is gone.
                    let coverage = if output.items.len() < items { Coverage::LacksItems } else { Coverage::Whole };
                    let outcome = self.process_output(output, Some(request)).await;
                    Outcome { coverage: outcome.coverage.max(coverage), ..outcome }
                }
                Err(fault) => self.report("a spider middleware", &request.url, fault),
            },
        }
    }

    fn report(&self, what: &str, url: &Url, fault: Fault) -> Outcome {
        if fault.is_fatal() {
            return Outcome { fatal: Some(fault.into()), ..Outcome::default() };
        }
        let Crawler { stats, log, signals, .. } = &*self.crawler;
        stats.increment("spider_exceptions/count");
        log.event(
            Event::SpiderError(url, &fault),
            Level::Error,
            format_args!("{what} failed on {}: {fault}", Redacted(url)),
        );
        let failed = Some(Failed { cause: "callback", message: format!("{what} failed: {fault}") });
        signals.send(SignalKind::SpiderError, || Signal::SpiderError(url.clone(), fault));
        let commit = Commit { failed, ..Commit::default() };
        Outcome { errors: 1, commit, coverage: Coverage::Failed, ..Outcome::default() }
    }
}

/// Returns the outcome of a redirect to a page that was seen. It is reported under the URL that the spider asked for.
fn duplicate(request: &Request) -> Outcome {
    let failure = Failure::new(Cause::RedirectedToSeen, Redacted(&request.url));
    let url = Ok(request.redirects.first().unwrap_or(&request.url).clone());
    Outcome {
        failures: vec![RequestFailure { url, failure, is_start: false, disposition: Disposition::Final }],
        ..Outcome::default()
    }
}
