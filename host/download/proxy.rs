//! Proxies: those in `PROXIES` in turn, or else the environment's. A request that should go through
//! a proxy never goes without one.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use super::Purpose;
use super::transport::TransportError;
use crate::model::{Cause, Failure, ProxyChoice, ProxyUrl, Request};

const FIRST_REST: Duration = Duration::from_secs(10);
const LONGEST_REST: Duration = Duration::from_secs(600);
/// A proxy rests once others have been this often where it failed, with no success of its own between.
const MAX_OUTDONE: u32 = 2;
const DOUBTED_HOSTS: usize = 16;

pub struct Proxy {
    pub url: ProxyUrl,
    record: Mutex<ProxyHealth>,
}

/// The record of a proxy since its last success.
#[derive(Default)]
struct ProxyHealth {
    /// The end of the proxy's rest, and that rest's length.
    rest: Option<(Instant, Duration)>,
    /// The latest hosts that it did not reach, which may be their fault.
    unreached: VecDeque<String>,
    /// The number of those hosts that another proxy has reached since.
    outdone: u32,
}

impl ProxyHealth {
    fn is_resting(&self) -> bool {
        self.rest.is_some_and(|(until, _)| until > Instant::now())
    }

    /// Starts a rest, and returns its length, unless the proxy is resting already.
    fn put_to_rest(&mut self) -> Option<Duration> {
        if self.is_resting() {
            return None;
        }
        let length = self.rest.map_or(FIRST_REST, |(_, last)| LONGEST_REST.min(2 * last));
        self.rest = Some((Instant::now() + length, length));
        Some(length)
    }

    fn did_not_reach(&mut self, host: &str) {
        self.unreached.truncate(DOUBTED_HOSTS - 1);
        self.unreached.push_front(host.into());
    }

    /// Notes that another proxy has reached a host. Returns the length of this one's rest, if that begins now.
    fn another_reached(&mut self, host: &str) -> Option<Duration> {
        self.unreached.remove(self.unreached.iter().position(|unreached| unreached == host)?);
        self.outdone += 1;
        if self.outdone >= MAX_OUTDONE { self.put_to_rest() } else { None }
    }
}

impl Proxy {
    fn new(url: ProxyUrl) -> Self {
        Self { url, record: Mutex::default() }
    }

    fn record(&self) -> MutexGuard<'_, ProxyHealth> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct Proxies {
    listed: Vec<Proxy>,
    rotation: AtomicUsize,
    /// The proxy that a request has chosen most recently.
    chosen: Mutex<Option<ProxyUrl>>,
    /// This proxy and the fields below come from the environment, if nothing is listed.
    http: Option<Proxy>,
    https: Option<Proxy>,
    unless_excepted: Option<Matcher>,
}

impl Proxies {
    pub fn new(listed: &[ProxyUrl], environment: impl Fn(&str) -> Option<String>) -> Result<Self> {
        if !listed.is_empty() {
            return Ok(Self { listed: listed.iter().cloned().map(Proxy::new).collect(), ..Self::default() });
        }
        let variable = |name: &str| {
            [name.into(), name.to_ascii_uppercase()]
                .into_iter()
                .find_map(|name| Some((environment(&name)?, name)))
                .filter(|(value, _)| !value.trim().is_empty())
        };
        // A value that cannot be read is an error, or requests would go directly.
        let proxy = |name| {
            let found = variable(name).or_else(|| variable("all_proxy"));
            found
                .map(|(value, name)| {
                    value.parse().map(Proxy::new).map_err(|problem| anyhow!("the environment's {name}: {problem}"))
                })
                .transpose()
        };
        let exceptions =
            variable("no_proxy").map(|(list, _)| if list.trim() == "*" { "*,0.0.0.0/0,::/0".into() } else { list });
        // The matcher is only asked whether a host is on the list, so its proxy is never used.
        let unless_excepted =
            exceptions.map(|list| Matcher::builder().all("http://proxy.invalid").no(list).build_lossy());
        Ok(Self { http: proxy("http_proxy")?, https: proxy("https_proxy")?, unless_excepted, ..Self::default() })
    }

    pub fn note_choice(&self, request: &Request) {
        if let Some(ProxyChoice(Some(proxy))) = &request.options.proxy {
            *self.chosen.lock().unwrap_or_else(PoisonError::into_inner) = Some(proxy.clone());
        }
    }

    /// Returns the choice that holds for a request, if one does. Once a spider has chosen a proxy, the host's own
    /// requests go through it too, or a robots.txt or a probe would show the site this machine's address.
    pub fn choice(&self, request: &Request, purpose: Purpose) -> Option<ProxyChoice> {
        self.note_choice(request);
        request.options.proxy.clone().or_else(|| {
            let latest = || self.chosen.lock().unwrap_or_else(PoisonError::into_inner).clone();
            (!matches!(purpose, Purpose::Page | Purpose::Resource))
                .then(latest)
                .flatten()
                .map(|proxy| ProxyChoice(Some(proxy)))
        })
    }

    /// Returns the proxies to try for a URL, the best first. With none, it is fetched directly.
    pub fn for_url(&self, url: &Url) -> Vec<&Proxy> {
        if self.listed.is_empty() {
            let excepted = |matcher: &Matcher| {
                url.origin().ascii_serialization().parse().is_ok_and(|uri| matcher.intercept(&uri).is_none())
            };
            let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
            return proxy.iter().filter(|_| !self.unless_excepted.as_ref().is_some_and(excepted)).collect();
        }
        let mut ready: Vec<_> = self.listed.iter().filter(|proxy| !proxy.record().is_resting()).collect();
        if ready.is_empty() {
            ready.extend(&self.listed);
        }
        let first = self.rotation.fetch_add(1, Ordering::Relaxed) % ready.len();
        ready.rotate_left(first);
        ready
    }

    /// Takes note of the status or the error that a request to a host came to. Returns the proxies
    /// that begin to rest because of it, each with the length of its rest.
    pub fn report<'a>(
        &'a self,
        proxy: &'a Proxy,
        host: &str,
        result: Result<u16, &TransportError>,
    ) -> Vec<(&'a ProxyUrl, Duration)> {
        let mut resting = Vec::new();
        match result {
            _ if self.listed.len() < 2 => {}
            Err(TransportError::Failed(Failure { cause: Cause::Proxy, .. })) => {
                resting.extend(proxy.record().put_to_rest().map(|rest| (&proxy.url, rest)));
            }
            Ok(502..=504)
            | Err(TransportError::NoTunnel(_))
            | Err(TransportError::Failed(Failure {
                cause: Cause::Timeout | Cause::Connect | Cause::BrokenReply,
                ..
            })) => {
                proxy.record().did_not_reach(host);
            }
            Err(TransportError::Failed(_) | TransportError::MissingIssuer(_)) => {}
            Ok(_) => {
                *proxy.record() = ProxyHealth::default();
                let outdone = |other: &'a Proxy| Some((&other.url, other.record().another_reached(host)?));
                resting.extend(self.listed.iter().filter_map(outdone));
            }
        }
        resting
    }
}
