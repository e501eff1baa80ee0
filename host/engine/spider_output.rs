//! From a call's output to a commit: its requests through the gate, and its items through the pipelines.

use super::failure_log::{Disposition, RequestFailure};
use super::visit::{Components, Outcome};
use crate::context::{Control, Outgoing, Output, Signal, SignalKind};
use crate::job::visit_record::{Coverage, page_id};
use crate::model::{Admitted, Cause, Fingerprint, Refusal, Request};

/// The lineage of a request says whether another request has led to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lineage {
    /// The request is a start request, or answers a signal.
    Start,
    /// Another request has led to this one.
    Followed,
}

fn coverage_after(errors: usize) -> Coverage {
    if errors > 0 { Coverage::Failed } else { Coverage::Whole }
}

impl Components {
    /// Turns a call's output into an outcome. Start requests, and those that answer a signal, have no parent.
    pub async fn process_output(&self, output: Output, parent: Option<&Request>) -> Outcome {
        let lineage = parent.map_or(Lineage::Start, |_| Lineage::Followed);
        let depth = parent.map_or(0, |parent| parent.depth.saturating_add(1));
        let Control { errors, close, fatal, stay_open, before_stay_open: _ } = output.control;
        let mut outcome =
            Outcome { errors: errors.len(), close, stay_open, fatal: fatal.map(Into::into), ..Outcome::default() };
        outcome.coverage = coverage_after(errors.len());
        outcome.failures.extend(output.bad_links.into_iter().map(|link| RequestFailure {
            url: Err(link),
            failure: Refusal::BadUrl.into(),
            is_start: lineage == Lineage::Start,
            disposition: Disposition::Final,
        }));
        outcome.commit.requests.reserve(output.requests.len());
        for Outgoing { request, declined } in output.requests {
            let depth = request.options.depth.unwrap_or(depth);
            let demotion = self.crawler.settings.depth_priority.saturating_mul(depth.try_into().unwrap_or(i32::MAX));
            let request = Request { depth, priority: request.priority.saturating_sub(demotion), ..request };
            self.admit(Outgoing { request, declined }, lineage, &mut outcome);
        }
        outcome.commit.stores = output.stores;
        if self.pipelines.is_empty() {
            outcome.commit.items = output.items;
        } else {
            Box::pin(self.pipe_all(output.items, parent, &mut outcome)).await;
        }
        outcome
    }

    /// Admits a request that the gate allows and that the spider's `should_follow` has not declined.
    pub(super) fn pass_gate(
        &self,
        Outgoing { request, declined }: Outgoing,
    ) -> Result<Admitted, (Refusal, Box<Request>)> {
        let admitted = self.fetcher.admit(request)?;
        if declined { Err((Refusal::Declined, admitted.boxed())) } else { Ok(admitted) }
    }

    /// Adds a request to the outcome, or notes why it is refused and returns that.
    pub(super) fn admit(&self, outgoing: Outgoing, lineage: Lineage, outcome: &mut Outcome) -> Option<Refusal> {
        let (refusal, request) = self.pass_gate(outgoing).map(|request| outcome.commit.requests.push(request)).err()?;
        let is_start = lineage == Lineage::Start;
        self.crawler.released.add(&request);
        if refusal == Refusal::TooDeep && self.has_history {
            outcome.too_deep.push(page_id(Fingerprint::of(&request)));
        }
        if refusal == Refusal::TooLong {
            outcome.coverage = outcome.coverage.max(Coverage::Skipped);
        }
        self.crawler.signals.send(SignalKind::RequestDropped, || {
            Signal::RequestDropped(request.clone(), Cause::Refused(refusal).about().name)
        });
        outcome.failures.push(RequestFailure {
            url: Ok(request.url),
            failure: refusal.into(),
            is_start,
            disposition: Disposition::Final,
        });
        Some(refusal)
    }

    /// Delivers the signals that are queued, and gathers what their listeners give. The items in
    /// answer to the `muted` ones belong to another run of the job, and are left out.
    pub async fn deliver_signals(&self, muted: &[SignalKind]) -> Outcome {
        let (mut all, mut errors) = (Output::default(), 0);
        for (signal, listeners) in self.crawler.signals.take() {
            for listener in listeners {
                match listener.hear(&signal).await {
                    Ok(output) if output.items.is_empty() || !muted.contains(&signal.kind()) => all.extend(output),
                    // It may have taken the items out of its store, so that change is undone with them.
                    Ok(_) if matches!(signal, Signal::SpiderClosed(_) | Signal::EngineStopped) => {}
                    Ok(output) => all.extend(Output { items: Vec::new(), ..output }),
                    Err(fault) if fault.is_fatal() => {
                        return Outcome { fatal: Some(fault.into()), ..Outcome::default() };
                    }
                    Err(fault) => {
                        errors += 1;
                        self.crawler.stats.increment("component_errors/count");
                        let message = format_args!("{} failed: {fault}", signal.kind().name());
                        self.crawler.log.traced(log::Level::Error, message, fault.traceback());
                    }
                }
            }
        }
        let outcome = self.process_output(all, None).await;
        Outcome { errors: outcome.errors + errors, coverage: outcome.coverage.max(coverage_after(errors)), ..outcome }
    }
}
