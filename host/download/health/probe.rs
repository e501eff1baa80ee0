//! Probes: asking for something that has worked before, to find out whether a host, or any host, still works.
//!
//! A probe bypasses the cache and the middlewares, and no spider sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use url::Url;

use super::diagnosis::not_before;
use super::symptom::{Observation, Symptom, is_same_page};
use super::{Evidence, Probe, origin};
use crate::download::pace::DownloadSlot;
use crate::download::{Fetcher, Purpose, redirect, retry};
use crate::model::{Admitted, Failure, Request, Response};

const MAX_HOPS: usize = 5;
/// The network is down if this many of the origins that have worked cannot be reached.
const NETWORK_PROBES: usize = 3;
const NETWORK_CANDIDATES: usize = 32;

fn robots_txt(origin: &str) -> Option<Request> {
    format!("{origin}/robots.txt").parse::<Url>().ok().map(Request::from)
}

impl Fetcher {
    /// Admits a probe that the gate allows, and robots.txt too as far as it is known.
    fn admit_probe(&self, probe: Request) -> Result<Admitted, Failure> {
        let rules = self.robots.as_ref().and_then(|robots| robots.known(&probe.url));
        rules.map_or(Ok(()), |rules| rules.judge(&probe.url))?;
        self.gate.admit(probe, Purpose::Probe).map_err(|(refusal, _)| refusal.into())
    }

    async fn send_probe(&self, request: Admitted, slot: &mut DownloadSlot) -> Result<Response, Failure> {
        let (request, sent) = (Arc::new(request), Instant::now());
        self.crawler.stats.increment("outage/probe_count");
        slot.mark_sent();
        let response = self.download(&request, Purpose::Probe, slot).await?;
        let mut state = self.health.state();
        state.last_reply = state.last_reply.max(Some(sent));
        Ok(response)
    }

    /// Returns the evidence, brought up to date, if the probe fails too.
    pub(super) async fn probe(
        &self,
        origin: &str,
        mut evidence: Evidence,
        slot: &mut DownloadSlot,
    ) -> Option<Evidence> {
        let (first, latest) = {
            let mut state = self.health.state();
            let known = state.origin(origin);
            let first = known.page.clone().filter(|_| evidence.probe == Probe::Page);
            let is_other = |latest: &&Request| first.as_ref().is_some_and(|first| first.url != latest.url);
            let latest = known.latest_page.as_ref().map(|(page, _)| &**page).filter(is_other).cloned();
            (first, latest)
        };
        let first = first.map(|page| *page).or_else(|| robots_txt(origin))?;
        if !self.fails(first, &mut evidence, slot).await {
            return None;
        }
        // The first page may be refused only because its token has expired, or redirect only because it is a login form.
        if let Some(latest) = latest.filter(|_| matches!(evidence.symptom, Symptom::Forbidden | Symptom::Redirect(_))) {
            self.stalls.idle(slot.wait_to_probe(&self.crawler.settings)).await;
            return self.fails(latest, &mut evidence, slot).await.then_some(evidence);
        }
        Some(evidence)
    }

    async fn fails(&self, probe: Request, evidence: &mut Evidence, slot: &mut DownloadSlot) -> bool {
        let Ok(probe) = self.admit_probe(probe) else { return false };
        let is_down = self.health.state().outages.contains_key(&*origin(&probe.url));
        let result = self.send_probe(probe, slot).await;
        let Observation::Suspect(symptom) = Observation::of(&result, &self.crawler.settings) else { return false };
        evidence.not_before = evidence.not_before.max(result.as_ref().ok().and_then(retry::asked_wait).map(not_before));
        // A site that comes back from one fault often shows a maintenance page first.
        if is_down && evidence.probe == Probe::Page {
            evidence.symptom = symptom.clone();
        }
        match (&symptom, result) {
            (Symptom::Unreachable | Symptom::ServerError, _) => true,
            (Symptom::Redirect(_), Ok(response)) if symptom == evidence.symptom => {
                !self.leads_back(response, slot).await
            }
            (Symptom::Forbidden | Symptom::Redirect(_), _) => symptom == evidence.symptom,
        }
    }

    /// Returns whether a redirect only passes through another page, such as one that sets a cookie.
    async fn leads_back(&self, mut response: Response, slot: &mut DownloadSlot) -> bool {
        let asked = response.url().clone();
        for _ in 0..MAX_HOPS {
            let Some(hop) = redirect::next(&response.request, &response, &self.crawler.settings) else {
                return is_same_page(&asked, response.url());
            };
            self.downloader.cookies.iter().for_each(|cookies| cookies.take_from(&response));
            let Some(hop) = hop.request.ok().and_then(|hop| self.admit_probe(hop).ok()) else { return false };
            // Two probes that each held a download slot at the other's host could wait for ever.
            slot.close_download();
            let mut other = slot.for_host(hop.host());
            self.stalls.idle(other.wait_to_probe(&self.crawler.settings)).await;
            let Ok(next) = self.send_probe(hop, &mut other).await else { return false };
            response = next;
        }
        false
    }

    /// Probes an origin that is down, and then lets its requests go on, wait longer, or be given up.
    pub(in crate::download) async fn probe_outage(&self, url: &Url, slot: &mut DownloadSlot) {
        let (health, origin) = (&self.health, origin(url));
        let Some(evidence) = health.state().outages.get(&*origin).map(|outage| outage.evidence.clone()) else { return };
        let probed = async {
            match evidence.probe {
                Probe::Page | Probe::Robots | Probe::Rules => self.probe(&origin, evidence, slot).await,
                Probe::Network => {
                    slot.close_download();
                    let works = self.resolver_works().await && self.network_works(Instant::now(), slot).await;
                    (!works).then_some(evidence)
                }
            }
        };
        let Some(evidence) = health.closing.run_until_cancelled(probed).await else { return };
        let (state, max_wait) = (&mut *health.state(), self.crawler.settings.download_max_wait);
        let Some(evidence) = evidence else { return health.unpark(state, &origin) };
        // A request that was in flight may have ended the outage meanwhile.
        if let Some(outage) = state.outages.get_mut(&*origin) {
            outage.schedule_probe(max_wait);
            outage.evidence.symptom = evidence.symptom.clone();
            health.park(state, &origin, evidence);
        }
    }

    /// Returns whether a name that was found before can still be.
    pub(super) async fn resolver_works(&self) -> bool {
        let works = self.stalls.idle(self.dns.works()).await;
        if !works {
            self.note_network_down();
        }
        works
    }

    /// Returns whether any host has replied since this time, or does now. If no host has ever replied, the
    /// network counts as working.
    pub(super) async fn network_works(&self, since: Instant, slot: &DownloadSlot) -> bool {
        let (health, settings) = (&self.health, &self.crawler.settings);
        let _only_probe = self.stalls.idle(health.network_probe.lock()).await;
        let has_replied = || health.state().last_reply > Some(since);
        if !has_replied() && health.state().network_down.is_some_and(|(_, found)| found > since) {
            return false;
        }
        let (mut others, is_in_doubt) = {
            let state = health.state();
            let worked = || state.origins.iter().filter(|(_, known)| known.has_worked).map(|(origin, _)| origin);
            let up = worked().filter(|origin| !state.outages.contains_key(origin.as_str()));
            let others: Vec<_> = up.take(NETWORK_CANDIDATES).filter_map(|origin| robots_txt(origin)).collect();
            let is_unreachable = |origin: &String| {
                state.outages.get(origin.as_str()).is_none_or(|outage| outage.evidence.symptom == Symptom::Unreachable)
            };
            (others, worked().next().is_some() && worked().take(NETWORK_PROBES).all(is_unreachable))
        };
        // All other failures wait for this, so hosts that are in a pause go last.
        let soon = tokio::time::Instant::now() + Duration::from_secs(1);
        others.sort_by_cached_key(|request| slot.for_host(request.host()).next_start(settings).max(soon));
        for request in others.into_iter().take(NETWORK_PROBES).filter_map(|request| self.admit_probe(request).ok()) {
            if has_replied() {
                break;
            }
            let mut slot = slot.for_host(request.host());
            self.stalls.idle(slot.wait_to_probe(settings)).await;
            if !has_replied() {
                _ = self.send_probe(request, &mut slot).await;
            }
        }
        let works = has_replied() || !is_in_doubt;
        if !works {
            self.note_network_down();
        }
        works
    }

    fn note_network_down(&self) {
        let (mut state, now) = (self.health.state(), Instant::now());
        if state.network_down.is_none() {
            self.crawler
                .log
                .warn(format_args!("this machine's network seems to be down, so new hosts are waited for too"));
        }
        state.network_down = Some((state.network_down.map_or(now.into(), |(began, _)| began), now));
    }
}
