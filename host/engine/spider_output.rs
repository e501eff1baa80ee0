//! From a call's output to a commit: its requests through the gate, and its items through the pipelines.

use super::failure_log::{Fate, Miss};
use super::visit::{Outcome, Parts};
use crate::context::{Outgoing, Output, Signal, SignalKind};
use crate::model::{Cause, Refusal, Request};

impl Parts {
    /// Start requests, and those that answer a signal, have no parent.
    pub async fn gather(&self, output: Output, parent: Option<&Request>) -> Outcome {
        let is_start = parent.is_none();
        let depth = parent.map_or(0, |parent| parent.depth.saturating_add(1));
        let demotion = self.crawler.settings.depth_priority.saturating_mul(depth.try_into().unwrap_or(i32::MAX));
        let mut outcome = Outcome::default();
        outcome.misses.extend(output.bad_links.into_iter().map(|link| Miss {
            url: Err(link),
            failure: Refusal::BadUrl.into(),
            is_start,
            fate: Fate::Final,
        }));
        outcome.commit.requests.reserve(output.requests.len());
        for Outgoing { request, declined } in output.requests {
            self.admit(
                Request { depth, priority: request.priority.saturating_sub(demotion), ..request },
                declined,
                is_start,
                &mut outcome,
            );
        }
        outcome.commit.stores = output.stores;
        if self.pipelines.is_empty() {
            outcome.commit.items = output.items;
        } else {
            Box::pin(self.pipe_all(output.items, parent, &mut outcome)).await;
        }
        outcome
    }

    pub(super) fn admit(
        &self,
        request: Request,
        declined: bool,
        is_start: bool,
        outcome: &mut Outcome,
    ) -> Option<Refusal> {
        let (refusal, request) =
            self.gate.admit(request, declined).map(|request| outcome.commit.requests.push(request)).err()?;
        self.crawler.signals.send(SignalKind::RequestDropped, || {
            Signal::RequestDropped(request.clone(), Cause::Refused(refusal).about().name)
        });
        outcome.misses.push(Miss { url: Ok(request.url), failure: refusal.into(), is_start, fate: Fate::Final });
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
                    Err(fault) => {
                        errors += 1;
                        self.crawler.stats.increment("component_errors/count");
                        self.crawler.log.error(format_args!("{} failed: {fault}", signal.kind().name()));
                    }
                }
            }
        }
        let outcome = self.gather(all, None).await;
        Outcome { errors: outcome.errors + errors, ..outcome }
    }
}
