//! The record of what is known of one origin, and how each try adds to it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::Method;
use tokio::sync::Notify;

use super::rate_limit::RateLimit;
use super::symptom::{Symptom, is_same_page};
use super::{Attempt, Health, Probe};
use crate::download::Purpose;
use crate::download::redirect::host_and_path;
use crate::download::retry::Tries;
use crate::model::{Options, Request, Response};

/// This many symptoms in a row call for a probe at once.
const STREAK: u32 = 3;
const MOST_DOUBLINGS: u32 = 3;
/// A retry that works outweighs this many first tries that do, and three such retries make a host flaky.
const RETRY_WEIGHT: u32 = 25;
const FLAKY: u32 = 2 * RETRY_WEIGHT + 1;
/// No more requests than this are sent a second time in vain to an origin that refuses many pages.
const MAX_SECOND_TRIES: u32 = 64;
/// For this long after an outage, a refusal may be the last of it.
const UNSTEADY: Duration = Duration::from_secs(5);
/// A page is no use as a probe if its URL and headers take more memory than this.
const MAX_PROBE_BYTES: usize = 8 << 10;
const LATEST_PAGE_AGE: Duration = Duration::from_secs(1);
/// A page that never failed may be a file that the outage spares, so it takes this many of those to end one.
const GOOD_TRIALS: u32 = 3;

#[derive(Default)]
pub struct OriginRecord {
    pub has_worked: bool,
    /// The origin's robots.txt showed no symptom, so one that it shows now is news.
    pub has_plain_robots: bool,
    /// The first page that worked.
    pub page: Option<Box<Request>>,
    /// A page that worked lately, and when. Whatever lets the first page in may have expired.
    pub latest_page: Option<(Box<Request>, Instant)>,
    /// The longest that a page which worked has taken.
    pub slowest: Duration,
    /// The time of sending of the latest request that worked.
    pub last_success: Option<Instant>,
    /// The tries that have shown symptoms since the last success.
    pub streak: u32,
    /// The probes that have found the origin healthy. Each doubles the streak that calls for the next.
    pub false_alarms: u32,
    /// A score that rises with each retry that works, and falls with each first try that does.
    pub flakiness: u32,
    /// The 403s and repeated redirects in the streak, which are not retried.
    refusals: u32,
    /// The time at which two or more refusals last came in a row. A ban may have begun and ended before any probe.
    last_refusals: Option<Instant>,
    /// The requests that were sent again because of such refusals, less those that then worked.
    second_tries: u32,
    /// The target of the latest suspect redirect, and when that request was sent.
    pub last_redirect: Option<(String, Instant)>,
    pub recovered: Option<Instant>,
    pub rate_limit: RateLimit,
    /// The retries and the interruptions of the request for the origin's robots.txt.
    pub robots_tries: RobotsTries,
    /// The inquiry into a failure that waits to be explained, if one does.
    pub inquiry: Option<Arc<Inquiry>>,
}

#[derive(Default)]
pub struct RobotsTries {
    pub retries: u32,
    pub interruptions: u32,
}

#[derive(Default)]
pub struct Inquiry {
    pub news: Notify,
    pub probe: tokio::sync::Mutex<()>,
}

/// The facts that were known of an origin when a try with a symptom ended.
pub struct Suspicion {
    pub probe: Option<Probe>,
    pub tries: Tries,
    pub is_streak: bool,
}

/// Returns a request for the same page, with only what it needs to be let in.
fn as_probe(response: &Response) -> Option<Box<Request>> {
    let (request, sent) = (&response.request, &response.request.options);
    let headers = if request.has_left_origin() { Default::default() } else { sent.headers.clone() };
    let bytes = request.url.as_str().len() + headers.0.values().map(|value| value.len()).sum::<usize>();
    let is_repeatable = sent.method == Method::GET && request.after.is_none() && !sent.dont_retry;
    ((200..300).contains(&response.status) && is_repeatable && bytes <= MAX_PROBE_BYTES).then(|| {
        let options = Options {
            headers,
            cookie_jar: sent.cookie_jar.clone(),
            dont_merge_cookies: sent.dont_merge_cookies,
            proxy: sent.proxy.clone(),
            ..Options::default()
        };
        Box::new(Request { referer: request.referer.clone(), ..Request::new(request.url.clone(), options.into()) })
    })
}

impl OriginRecord {
    /// Wakes the failures that wait to be explained.
    pub fn announce(&mut self) {
        self.inquiry.take_if(|inquiry| Arc::strong_count(inquiry) == 1);
        self.inquiry.iter().for_each(|inquiry| inquiry.news.notify_waiters());
    }

    /// Returns whether a request that was refused at this time is to be sent again.
    pub fn grant_another_try(&mut self, request: &Request, ended: Instant) -> bool {
        let is_unsteady = self.last_refusals >= Some(ended) || self.recovered.is_some_and(|end| ended < end + UNSTEADY);
        let is_second = request.interruptions == 0;
        let is_granted =
            (is_unsteady && is_second || self.rate_limit.is_known()) && self.second_tries < MAX_SECOND_TRIES;
        self.second_tries += u32::from(is_granted && is_second);
        is_granted
    }

    pub fn is_streak(&self) -> bool {
        self.streak >= STREAK << self.false_alarms.min(MOST_DOUBLINGS)
    }

    /// Notes that the origin has worked. Returns whether that is news to a job.
    fn note_working(&mut self, response: &Response, purpose: Purpose) -> bool {
        let before = (std::mem::replace(&mut self.has_worked, true), self.has_plain_robots, self.page.is_some());
        let request = &response.request;
        if purpose != Purpose::Page {
            self.has_plain_robots |= request.redirects.first().is_none_or(|first| is_same_page(first, &request.url));
        } else if self.page.is_none() {
            self.page = as_probe(response);
        }
        before != (true, self.has_plain_robots, self.page.is_some())
    }

    fn note_page(&mut self, request: &Request, response: &Response, sent: Instant) {
        let was_in_outage =
            |due: SystemTime| self.recovered.is_some_and(|end| due.elapsed().is_ok_and(|ago| ago > end.elapsed()));
        self.flakiness = match request.not_before.filter(|_| request.retries > 0) {
            Some(due) if !was_in_outage(due) => (self.flakiness + RETRY_WEIGHT).min(4 * FLAKY),
            Some(_) | None => self.flakiness.saturating_sub(1),
        };
        self.second_tries = self.second_tries.saturating_sub(u32::from(request.interruptions > 0));
        self.rate_limit.note_page();
        (self.refusals, self.last_success) = (0, self.last_success.max(Some(sent)));
        if self.page.is_some()
            && self.latest_page.as_ref().is_none_or(|(_, time)| sent > *time + LATEST_PAGE_AGE)
            && let Some(page) = as_probe(response)
        {
            self.latest_page = Some((page, sent));
        }
    }

    /// Returns how to find out whether a redirect is an outage, or nothing if it needs no explaining.
    fn note_redirect(&mut self, attempt: &Attempt<'_>, target: &str, page: Option<Probe>) -> Option<Option<Probe>> {
        let robots = self.has_plain_robots.then_some(Probe::Robots);
        let is_repeat = self.page.is_some() && self.last_redirect.as_ref().is_some_and(|(last, _)| last == target);
        // The next page that is redirected will show its first hop, so that is the one to compare with.
        if attempt.request.redirects.is_empty() {
            self.last_redirect = Some((target.into(), attempt.sent.instant()));
            self.announce();
        }
        if is_repeat {
            return Some(page.or(robots));
        }
        // Most redirects are just that, so until a target comes twice no page is asked for again.
        self.refusals = 0;
        let is_temporary = matches!(attempt.status(), Some(302 | 303 | 307)) && self.page.is_some();
        robots.filter(|_| is_temporary).map(Some)
    }
}

impl Health {
    /// Notes a reply from the cache. It shows that the origin has worked, though not that it still does.
    pub(super) fn note_cached(&self, attempt: &Attempt<'_>, response: &Response) {
        let mut state = self.state();
        if state.origin(attempt.origin).note_working(response, attempt.purpose) {
            state.mark_changed(attempt.origin);
        }
    }

    pub(super) fn note_success(&self, attempt: &Attempt<'_>, response: &Response) {
        let Attempt { origin, request, purpose, .. } = *attempt;
        let (state, sent) = (&mut *self.state(), attempt.sent.instant());
        state.last_reply = state.last_reply.max(Some(sent));
        // A maintenance page works while nothing else does.
        let is_target = |(target, _): &(String, Instant)| *target == host_and_path(&request.url);
        if !request.redirects.is_empty() && state.origin(origin).last_redirect.as_ref().is_some_and(is_target) {
            return;
        }
        if let Some(outage) = state.outages.get_mut(origin).filter(|outage| sent > outage.began.instant()) {
            let is_page = purpose == Purpose::Page && !request.is_for_item() && response.status / 100 == 2;
            if is_page {
                // The next trial follows at once.
                (outage.good_trials, outage.next_probe) = (outage.good_trials + 1, Instant::now());
            }
            let is_probe_in_doubt = outage.evidence.probe == Probe::Page;
            // robots.txt is often a file that outlasts the application behind it, so it says nothing of the pages.
            if !is_probe_in_doubt || request.is_retry || outage.good_trials >= GOOD_TRIALS {
                self.unpark(state, origin);
                state.origin(origin).page.take_if(|_| is_probe_in_doubt && is_page);
            }
        }
        let known = state.origin(origin);
        if purpose == Purpose::Page {
            known.note_page(request, response, sent);
        }
        let (took, is_news) = (sent.elapsed(), known.note_working(response, purpose));
        let is_slower = !request.is_for_item() && took > known.slowest.max(self.slow());
        if is_slower {
            known.slowest = took;
            self.note_slow_origin();
        }
        known.streak = 0;
        known.announce();
        if is_news || is_slower {
            state.mark_changed(origin);
        }
    }

    /// Notes a try that showed a symptom. Returns nothing if the symptom needs no explaining.
    pub(super) fn note_symptom(&self, attempt: &Attempt<'_>, symptom: &Symptom) -> Option<Suspicion> {
        let (state, sent, settings) = (&mut *self.state(), attempt.sent.instant(), &self.crawler.settings);
        state.last_reply = state.last_reply.max(attempt.result.is_ok().then_some(sent));
        let outage = state.outages.get_mut(attempt.origin);
        let is_outages = outage.is_some_and(|outage| {
            outage.good_trials = 0;
            outage.evidence.symptom == *symptom
        });
        let known = state.origin(attempt.origin);
        let is_page = attempt.purpose == Purpose::Page;
        // With no retries, no page is asked for twice.
        let page = (known.page.is_some() && settings.retry_enabled && settings.retry_times > 0).then_some(Probe::Page);
        let robots = known.has_plain_robots.then_some(Probe::Robots);
        let probe = match symptom {
            Symptom::Unreachable | Symptom::ServerError if known.has_worked => {
                Some(if is_page { page.unwrap_or(Probe::Robots) } else { Probe::Rules })
            }
            Symptom::Unreachable => Some(Probe::Network),
            Symptom::ServerError => None,
            Symptom::Forbidden | Symptom::Redirect(_) if !is_page => Some(robots.and(page).or(robots)?),
            Symptom::Redirect(target) if !is_outages => known.note_redirect(attempt, target, page)?,
            Symptom::Forbidden | Symptom::Redirect(_) => page.or(robots),
        };
        known.streak += 1;
        if matches!(symptom, Symptom::Forbidden | Symptom::Redirect(_)) {
            known.refusals += 1;
            known.last_refusals = known.last_refusals.max((known.refusals > 1).then(Instant::now));
        }
        known.announce();
        let is_busy = attempt.status() == Some(429) || attempt.asked_wait().is_some();
        let is_lenient =
            is_page && known.has_worked && (is_busy || known.flakiness >= FLAKY || known.rate_limit.is_known());
        let tries = if is_lenient { Tries::Extra } else { Tries::Usual };
        Some(Suspicion { probe, tries, is_streak: known.is_streak() })
    }
}
