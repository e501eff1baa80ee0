//! Diagnosis decides whose fault a failed try is: its page's, its host's or this machine's. Only the first
//! uses up a try.
//!
//! A request fails for good only once its host has been seen to work since, by another request or by a probe.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::record::Inquiry;
use super::symptom::{Observation, Symptom};
use super::{Evidence, Health, Probe};
use crate::clock::Deadline;
use crate::download::pace::DownloadSlot;
use crate::download::retry::{self, RetryDecision, Tries};
use crate::download::{Fetcher, Purpose};
use crate::model::{Cause, Failure, Request, Response};

const LEAST_PATIENCE: Duration = Duration::from_millis(50);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(365 * 24 * 3600);

/// One try that has ended.
pub struct Attempt<'a> {
    pub origin: &'a str,
    pub request: &'a Request,
    pub purpose: Purpose,
    pub result: &'a Result<Response, Failure>,
    pub sent: Deadline,
}

enum Blame {
    Page,
    Host,
    /// The crawl is ending, and does not wait to find out.
    Unknown,
}

impl Attempt<'_> {
    pub(super) fn asked_wait(&self) -> Option<Duration> {
        self.result.as_ref().ok().and_then(retry::asked_wait)
    }

    pub(super) fn status(&self) -> Option<u16> {
        self.result.as_ref().ok().map(|response| response.status)
    }

    fn evidence(&self, symptom: &Symptom, probe: Probe) -> Evidence {
        let reason = match (symptom, self.result) {
            (Symptom::Redirect(target), _) => format!("its pages redirect to {target}"),
            (_, Ok(response)) => Failure::from(Cause::Status(response.status)).to_string(),
            (_, Err(failure)) => failure.to_string(),
        };
        Evidence {
            symptom: symptom.clone(),
            probe,
            reason: if self.purpose == Purpose::Robots { format!("robots.txt: {reason}") } else { reason },
            not_before: self.asked_wait().map(not_before),
        }
    }
}

pub(super) fn not_before(wait: Duration) -> SystemTime {
    SystemTime::now() + wait.min(LONGEST_RETRY_AFTER)
}

impl Health {
    /// Returns whose fault it was, if other requests have shown that.
    fn known_blame(&self, attempt: &Attempt<'_>, symptom: &Symptom, ended: Instant) -> Option<Blame> {
        let state = &mut *self.state();
        if let Some(probe) = state.outages.get(attempt.origin).map(|outage| outage.evidence.probe) {
            self.park(state, attempt.origin, attempt.evidence(symptom, probe));
            return Some(Blame::Host);
        }
        let known = state.origin(attempt.origin);
        let leads_elsewhere = |(target, sent): &(String, Instant)| {
            *sent > ended && matches!(symptom, Symptom::Redirect(own) if own != target)
        };
        if known.recovered > Some(attempt.sent.instant()) {
            Some(Blame::Host)
        } else {
            (known.last_success > Some(ended) || known.last_redirect.as_ref().is_some_and(leads_elsewhere))
                .then_some(Blame::Page)
        }
    }

    fn inquiry(&self, origin: &str) -> Arc<Inquiry> {
        self.state().origin(origin).inquiry.get_or_insert_default().clone()
    }
}

impl Fetcher {
    /// Notes what a try says of its host, and decides what becomes of its request.
    pub(in crate::download) async fn judge(&self, attempt: Attempt<'_>, slot: &mut DownloadSlot) -> RetryDecision {
        let Attempt { request, result, .. } = attempt;
        let settings = &self.crawler.settings;
        let is_web = matches!(request.url.scheme(), "http" | "https");
        match (Observation::of(result, settings), result) {
            (_, Err(failure @ Failure { cause: Cause::Machine, .. })) => {
                return retry::interrupted(request)
                    .map_or_else(|| RetryDecision::Fatal(failure.clone()), RetryDecision::PutBack);
            }
            _ if !is_web => {}
            (Observation::Healthy, Ok(response))
                if !slot.has_sent() && self.downloader.backends.cache().is_some() && response.status / 100 != 3 =>
            {
                self.health.note_cached(&attempt, response);
            }
            // What a middleware makes up says nothing about a host.
            _ if !slot.has_sent() => {}
            // Only the end of its redirects shows that robots.txt can be had.
            (Observation::Healthy, Ok(response))
                if attempt.purpose == Purpose::Robots && response.status / 100 == 3 => {}
            (Observation::Healthy, Ok(response)) => self.health.note_success(&attempt, response),
            (Observation::Suspect(symptom), _) => {
                let verdict = Box::pin(self.judge_symptom(&attempt, &symptom, slot)).await;
                // The cache would otherwise answer the page with the redirect to a maintenance page for good.
                if let (RetryDecision::PutBack(_), Symptom::Redirect(_), Some(cache), Ok(response)) =
                    (&verdict, symptom, self.downloader.backends.cache(), result)
                {
                    cache.forget_redirects_to(&Request {
                        redirects: vec![request.url.clone()],
                        ..Request::clone(&response.request)
                    });
                }
                return verdict;
            }
            (Observation::Healthy | Observation::Neutral, _) => {}
        }
        retry::judge(request, result, Tries::Usual, settings)
    }

    async fn judge_symptom(&self, attempt: &Attempt<'_>, symptom: &Symptom, slot: &mut DownloadSlot) -> RetryDecision {
        let (health, settings, ended) = (&self.health, &self.crawler.settings, Instant::now());
        let Attempt { origin, request, result, purpose, .. } = *attempt;
        let Some(suspicion) = health.note_symptom(attempt, symptom) else { return RetryDecision::Keep };
        let verdict = retry::judge(request, result, suspicion.tries, settings);
        let park = |probe| health.park(&mut health.state(), origin, attempt.evidence(symptom, probe));

        // Any other status may be about this one page.
        let is_about_host = matches!(attempt.status(), Some(403 | 429)) || purpose == Purpose::Robots;
        if is_about_host && attempt.asked_wait() > Some(settings.download_max_wait) {
            park(suspicion.probe.unwrap_or(Probe::Robots));
        }
        let may_repeat = retry::is_allowed(request, settings);
        if may_repeat && *symptom == Symptom::Unreachable && attempt.sent.has_moved() {
            return retry::interrupted(request).map_or(verdict, RetryDecision::PutBack);
        }
        let (was_down, has_tries) = (slot.is_trial(), matches!(verdict, RetryDecision::Again(_)));
        let blame = match (health.known_blame(attempt, symptom, ended), suspicion.probe) {
            (Some(blame), _) => blame,
            (None, None) => Blame::Page,
            (None, Some(Probe::Rules)) => {
                park(Probe::Rules);
                Blame::Host
            }
            // One fault says little, and the request has tries to spare, or can have no other.
            (None, Some(probe)) if (has_tries || !may_repeat) && (!suspicion.is_streak || probe == Probe::Network) => {
                Blame::Page
            }
            // The host has said so itself, and may not be probed before its time.
            (None, Some(probe)) if has_tries && attempt.asked_wait().is_some_and(|wait| !wait.is_zero()) => {
                park(probe);
                Blame::Host
            }
            (None, Some(probe)) => tokio::select! {
                blame = self.investigate(attempt, symptom, ended, probe, slot) => blame,
                () = health.closing.cancelled() => Blame::Unknown,
            },
        };
        let may_go_again = matches!(symptom, Symptom::Forbidden | Symptom::Redirect(_))
            && purpose == Purpose::Page
            && request.options.method.is_safe()
            && suspicion.probe.is_some()
            && retry::times(request, settings) > 0;
        match blame {
            _ if !may_repeat && purpose == Purpose::Page => verdict,
            Blame::Page if may_go_again && health.state().origin(origin).grant_another_try(request, ended) => {
                retry::interrupted(request).map_or(verdict, RetryDecision::PutBack)
            }
            Blame::Page => {
                if let (RetryDecision::Again(again), Some(429)) = (&verdict, attempt.status()) {
                    slot.pause_host(again.time_to_wait());
                }
                verdict
            }
            Blame::Host if was_down || purpose == Purpose::Robots => RetryDecision::PutBack(retry::again(request)),
            // A request that is there whenever its host falls may well be the cause.
            Blame::Host => retry::interrupted(request)
                .map_or(verdict, |again| RetryDecision::PutBack(Request { retries: 0, not_before: None, ..again })),
            Blame::Unknown => RetryDecision::PutBack(retry::again(request)),
        }
    }

    /// Waits for the host's other requests to show whether it works, and probes it if they do not.
    async fn investigate(
        &self,
        attempt: &Attempt<'_>,
        symptom: &Symptom,
        ended: Instant,
        probe: Probe,
        slot: &mut DownloadSlot,
    ) -> Blame {
        let (health, settings, origin) = (&self.health, &self.crawler.settings, attempt.origin);
        let (inquiry, known_blame) = (health.inquiry(origin), || health.known_blame(attempt, symptom, ended));
        // The host stays held if this download slot was for its robots.txt.
        slot.close_download();
        let others = async {
            loop {
                let news = inquiry.news.notified();
                let patience = LEAST_PATIENCE + 2 * self.stalls.latency().unwrap_or_default();
                let quiet = slot.next_start(settings) + patience;
                if known_blame().is_some()
                    || health.state().origin(origin).is_streak()
                    || tokio::time::timeout_at(quiet, news).await.is_err()
                {
                    break inquiry.probe.lock().await;
                }
            }
        };
        let _only_probe = self.stalls.idle(others).await;
        if known_blame().is_none() && probe != Probe::Network {
            self.stalls.idle(slot.wait_to_probe(settings)).await;
        }
        if let Some(blame) = known_blame() {
            return blame;
        }
        let (evidence, sent) = (attempt.evidence(symptom, probe), Instant::now());
        let is_name_unknown = matches!(attempt.result, Err(Failure { cause: Cause::Dns, .. }));
        let evidence = match probe {
            Probe::Network if is_name_unknown && !self.resolver_works().await => Some(evidence),
            Probe::Network => (!self.network_works(ended, slot).await).then_some(evidence),
            Probe::Page | Probe::Robots | Probe::Rules => self.probe(origin, evidence, slot).await,
        };
        let state = &mut *health.state();
        if let Some(evidence) = evidence {
            health.park(state, origin, evidence);
            return Blame::Host;
        }
        if probe != Probe::Network {
            let known = state.origin(origin);
            (known.last_success, known.streak) = (known.last_success.max(Some(sent)), 0);
            known.false_alarms += 1;
        }
        Blame::Page
    }
}
