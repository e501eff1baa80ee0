//! Whose fault a failed try is: its page's, its host's or this machine's. Only the first uses up a try.
//!
//! A request fails for good only once its host has been seen to work since, by another request or by a probe.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::Method;

use super::symptom::{Observation, Symptom, is_same_page};
use super::{Evidence, Health, Inquiry, Origin, Probe};
use crate::clock::Deadline;
use crate::download::pace::Permit;
use crate::download::retry::{self, Tries, Verdict};
use crate::download::{Downloader, Gate, Purpose};
use crate::http::{Cause, Failure, Options, Request, Response};

/// This many symptoms in a row call for a probe at once.
const STREAK: u32 = 3;
const MOST_DOUBLINGS: u32 = 3;
/// A retry that works outweighs this many first tries that do, and three such retries make a host flaky.
const RETRY_WEIGHT: u32 = 25;
const FLAKY: u32 = 2 * RETRY_WEIGHT + 1;
/// No more requests than this are sent a second time in vain to an origin that refuses many pages.
const MAX_SECOND_TRIES: u32 = 64;
/// A page is no use as a probe if its URL and headers take more memory than this.
const MAX_PROBE_BYTES: usize = 8 << 10;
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

/// What an origin knew as a try with a symptom ended.
struct Suspicion {
    probe: Option<Probe>,
    tries: Tries,
    is_streak: bool,
}

impl Attempt<'_> {
    fn asked_wait(&self) -> Option<Duration> {
        self.result.as_ref().ok().and_then(retry::asked_wait)
    }

    fn status(&self) -> Option<u16> {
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

/// Returns the URL of a page that can be asked for again, with the options that it needs for that.
fn as_probe(response: &Response) -> Option<(url::Url, Option<Arc<Options>>)> {
    let (request, sent) = (&response.request, &response.request.options);
    let headers = if request.has_left_origin() { Default::default() } else { sent.headers.clone() };
    let bytes = request.url.as_str().len() + headers.0.values().map(|value| value.len()).sum::<usize>();
    let is_plain = headers.0.is_empty() && sent.cookie_jar.is_none();
    let options = (!is_plain).then(|| Options { headers, cookie_jar: sent.cookie_jar.clone(), ..Options::default() });
    let is_repeatable = sent.method == Method::GET && request.after.is_none() && !sent.dont_retry;
    ((200..300).contains(&response.status) && is_repeatable && bytes <= MAX_PROBE_BYTES)
        .then(|| (request.url.clone(), options.map(Arc::new)))
}

impl Origin {
    fn note_page(&mut self, request: &Request) {
        let was_in_outage =
            |due: SystemTime| self.recovered.is_some_and(|end| due.elapsed().is_ok_and(|ago| ago > end.elapsed()));
        self.flakiness = match request.not_before.filter(|_| request.retries > 0) {
            Some(due) if !was_in_outage(due) => (self.flakiness + RETRY_WEIGHT).min(4 * FLAKY),
            Some(_) | None => self.flakiness.saturating_sub(1),
        };
        self.second_tries = self.second_tries.saturating_sub(u32::from(request.interruptions > 0));
        self.refusals = 0;
    }

    /// Returns whether a request that was refused at this time is to be sent once more.
    fn grant_second_try(&mut self, ended: Instant) -> bool {
        let is_granted = self.last_refusals >= Some(ended) && self.second_tries < MAX_SECOND_TRIES;
        self.second_tries += u32::from(is_granted);
        is_granted
    }

    fn is_streak(&self) -> bool {
        self.streak >= STREAK << self.false_alarms.min(MOST_DOUBLINGS)
    }
}

impl Health {
    fn note_success(&self, attempt: &Attempt<'_>, response: &Response) {
        let Attempt { origin, request, purpose, .. } = *attempt;
        let (state, sent) = (&mut *self.state(), attempt.sent.instant());
        state.last_reply = state.last_reply.max(Some(sent));
        // robots.txt is often a file that outlasts the application behind it, so it says nothing of the pages.
        let ends = |probe| purpose == Purpose::Page || probe != Probe::Page;
        let outage = state.outages.get(origin);
        let ended = outage.filter(|outage| sent > outage.began.instant()).map(|outage| outage.evidence.probe);
        if let Some(probe) = ended.filter(|&probe| ends(probe)) {
            self.unpark(state, origin);
            state.origin(origin).page.take_if(|_| probe == Probe::Page);
        }
        let known = state.origin(origin);
        let mut is_news = !std::mem::replace(&mut known.has_worked, true);
        if purpose == Purpose::Page {
            known.last_success = known.last_success.max(Some(sent));
            known.note_page(request);
            if known.page.is_none() {
                known.page = as_probe(response);
                is_news |= known.page.is_some();
            }
        } else if request.redirects.first().is_none_or(|first| is_same_page(first, &request.url)) {
            is_news |= !std::mem::replace(&mut known.has_plain_robots, true);
        }
        (known.streak, known.interruptions) = (0, 0);
        known.announce();
        if is_news {
            state.mark_changed(origin);
        }
    }

    /// Returns nothing if the symptom needs no explaining.
    fn note_symptom(&self, attempt: &Attempt<'_>, symptom: &Symptom) -> Option<Suspicion> {
        let (state, sent) = (&mut *self.state(), attempt.sent.instant());
        state.last_reply = state.last_reply.max(attempt.result.is_ok().then_some(sent));
        let is_down = state.outages.contains_key(attempt.origin);
        let known = state.origin(attempt.origin);
        let is_page = attempt.purpose == Purpose::Page;
        // With no retries, no page is asked for twice.
        let page = (known.page.is_some() && self.crawler.settings.retry_times > 0).then_some(Probe::Page);
        let robots = known.has_plain_robots.then_some(Probe::Robots);
        let mut is_refusal = *symptom == Symptom::Forbidden;
        let probe = match symptom {
            Symptom::Unreachable | Symptom::ServerError if known.has_worked => {
                Some(if is_page { page.unwrap_or(Probe::Robots) } else { Probe::Rules })
            }
            Symptom::Unreachable => Some(Probe::Network),
            Symptom::ServerError => None,
            Symptom::Forbidden | Symptom::Redirect(_) if !is_page => Some(robots.and(page).or(robots)?),
            Symptom::Forbidden => page.or(robots),
            Symptom::Redirect(target) => {
                let last = known.last_redirect.replace((target.clone(), sent));
                known.announce();
                // Most redirects are just that, so until a target comes twice no page is asked for again.
                let is_temporary = matches!(attempt.status(), Some(302 | 303 | 307)) && known.page.is_some();
                let is_repeat = last.is_some_and(|(last, _)| last == *target) && known.page.is_some();
                // The first of them counts, but only a repeat makes a row.
                (is_refusal, known.refusals) = (true, if is_repeat { known.refusals } else { 0 });
                if is_repeat || is_down { page.or(robots) } else { Some(robots.filter(|_| is_temporary)?) }
            }
        };
        known.streak += 1;
        if is_refusal {
            known.refusals += 1;
            known.last_refusals = known.last_refusals.max((known.refusals > 1).then(Instant::now));
        }
        known.announce();
        let is_busy = attempt.status() == Some(429) || attempt.asked_wait().is_some();
        let is_lenient = is_page && known.has_worked && (is_busy || known.flakiness >= FLAKY);
        Some(Suspicion {
            probe,
            tries: if is_lenient { Tries::Extra } else { Tries::Usual },
            is_streak: known.is_streak(),
        })
    }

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

impl Downloader {
    /// Notes what a try says of its host, and decides what becomes of its request. `gate` admits any probe.
    pub async fn judge(&self, attempt: Attempt<'_>, permit: &mut Permit, gate: Gate<'_>) -> Verdict {
        let Attempt { request, result, .. } = attempt;
        let settings = &self.crawler.settings;
        let is_web = matches!(request.url.scheme(), "http" | "https");
        match (Observation::of(result, settings), result) {
            (_, Err(failure @ Failure { cause: Cause::Machine, .. })) => {
                self.health.state().origin(attempt.origin).interruptions +=
                    u32::from(attempt.purpose == Purpose::Robots);
                return retry::interrupted(request).map_or_else(|| Verdict::Fatal(failure.clone()), Verdict::PutBack);
            }
            // The cache and the middlewares say nothing about a host.
            _ if !is_web || !permit.has_sent() => {}
            // Only the end of its redirects shows that robots.txt can be had.
            (Observation::Healthy, Ok(response))
                if attempt.purpose == Purpose::Robots && response.status / 100 == 3 => {}
            (Observation::Healthy, Ok(response)) => self.health.note_success(&attempt, response),
            (Observation::Suspect(symptom), _) => {
                return Box::pin(self.judge_symptom(&attempt, &symptom, permit, gate)).await;
            }
            (Observation::Healthy | Observation::Neutral, _) => {}
        }
        retry::judge(request, result, Tries::Usual, settings)
    }

    async fn judge_symptom(
        &self,
        attempt: &Attempt<'_>,
        symptom: &Symptom,
        permit: &mut Permit,
        gate: Gate<'_>,
    ) -> Verdict {
        let (health, settings, ended) = (&self.health, &self.crawler.settings, Instant::now());
        let Attempt { origin, request, result, purpose, .. } = *attempt;
        let Some(suspicion) = health.note_symptom(attempt, symptom) else { return Verdict::Keep };
        let verdict = retry::judge(request, result, suspicion.tries, settings);
        let park = |probe| health.park(&mut health.state(), origin, attempt.evidence(symptom, probe));

        // Any status but 429 may be about this one page.
        let is_about_host = attempt.status() == Some(429) || purpose == Purpose::Robots;
        if is_about_host && attempt.asked_wait() > Some(settings.download_max_wait) {
            park(suspicion.probe.unwrap_or(Probe::Robots));
        }
        if !retry::is_allowed(request, settings) {
            return verdict;
        }
        if *symptom == Symptom::Unreachable && attempt.sent.has_moved() {
            return retry::interrupted(request).map_or(verdict, Verdict::PutBack);
        }
        let was_down = permit.is_trial();
        let blame = match (health.known_blame(attempt, symptom, ended), suspicion.probe) {
            (Some(blame), _) => blame,
            (None, None) => Blame::Page,
            (None, Some(Probe::Rules)) => {
                park(Probe::Rules);
                Blame::Host
            }
            // One fault says little, and the request has tries to spare.
            (None, Some(probe))
                if matches!(verdict, Verdict::Again(_)) && (!suspicion.is_streak || probe == Probe::Network) =>
            {
                Blame::Page
            }
            (None, Some(probe)) => tokio::select! {
                blame = self.investigate(attempt, symptom, ended, probe, permit, gate) => blame,
                () = health.closing.cancelled() => Blame::Unknown,
            },
        };
        let may_go_twice = matches!(symptom, Symptom::Forbidden | Symptom::Redirect(_))
            && (purpose, request.interruptions) == (Purpose::Page, 0)
            && request.options.method.is_safe()
            && suspicion.probe.is_some()
            && settings.retry_times > 0;
        match blame {
            Blame::Page if may_go_twice && health.state().origin(origin).grant_second_try(ended) => {
                retry::interrupted(request).map_or(verdict, Verdict::PutBack)
            }
            Blame::Page => {
                if let (Verdict::Again(again), Some(429)) = (&verdict, attempt.status()) {
                    permit.pause_host(again.time_to_wait());
                }
                verdict
            }
            Blame::Host if was_down || purpose == Purpose::Robots => Verdict::PutBack(retry::again(request)),
            // A request that is there whenever its host falls may well be the cause.
            Blame::Host => retry::interrupted(request)
                .map_or(verdict, |again| Verdict::PutBack(Request { retries: 0, not_before: None, ..again })),
            Blame::Unknown => Verdict::PutBack(retry::again(request)),
        }
    }

    /// Waits for the host's other requests to show whether it works, and probes it if they do not.
    async fn investigate(
        &self,
        attempt: &Attempt<'_>,
        symptom: &Symptom,
        ended: Instant,
        probe: Probe,
        permit: &mut Permit,
        gate: Gate<'_>,
    ) -> Blame {
        let (health, settings, origin) = (&self.health, &self.crawler.settings, attempt.origin);
        let (inquiry, known_blame) = (health.inquiry(origin), || health.known_blame(attempt, symptom, ended));
        permit.end_turn();
        if attempt.purpose == Purpose::Robots {
            permit.hold_host();
        }
        let others = async {
            loop {
                let news = inquiry.news.notified();
                let patience = LEAST_PATIENCE + 2 * self.stalls.latency().unwrap_or_default();
                let quiet = permit.next_start(settings) + patience;
                if known_blame().is_some()
                    || health.state().origin(origin).is_streak()
                    || tokio::time::timeout_at(quiet, news).await.is_err()
                {
                    break inquiry.probe.lock().await;
                }
            }
        };
        let _only_probe = self.idle(others).await;
        if known_blame().is_none() && probe != Probe::Network {
            self.idle(permit.take_turn_for_probe(settings)).await;
        }
        if let Some(blame) = known_blame() {
            return blame;
        }
        let (evidence, sent) = (attempt.evidence(symptom, probe), Instant::now());
        let is_name_unknown = matches!(attempt.result, Err(Failure { cause: Cause::Dns, .. }));
        let evidence = match probe {
            Probe::Network if is_name_unknown && !self.resolver_works().await => Some(evidence),
            Probe::Network => (!self.network_works(ended, permit, gate).await).then_some(evidence),
            Probe::Page | Probe::Robots | Probe::Rules => self.probe(origin, evidence, permit, gate).await,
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
