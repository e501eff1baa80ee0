//! Proxies: those in `PROXIES` in turn, or else the environment's. A request that should go through
//! a proxy never goes without one.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use crate::http::ProxyUrl;

const FIRST_REST: Duration = Duration::from_secs(10);
const LONGEST_REST: Duration = Duration::from_secs(600);

pub struct Proxy {
    pub url: ProxyUrl,
    /// Until when it rests, and for how long that was. Cleared by a success.
    rest: Mutex<Option<(Instant, Duration)>>,
}

impl Proxy {
    fn new(url: ProxyUrl) -> Self {
        Self { url, rest: Mutex::default() }
    }

    fn rest(&self) -> MutexGuard<'_, Option<(Instant, Duration)>> {
        self.rest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn resting_until(&self) -> Option<Instant> {
        self.rest().map(|(until, _)| until).filter(|until| *until > Instant::now())
    }

    pub fn worked(&self) {
        *self.rest() = None;
    }

    /// Returns the length of its rest, if it was not resting already.
    pub fn failed(&self) -> Option<Duration> {
        if self.resting_until().is_some() {
            return None;
        }
        let mut rest = self.rest();
        let length = rest.map_or(FIRST_REST, |(_, last)| LONGEST_REST.min(2 * last));
        *rest = Some((Instant::now() + length, length));
        Some(length)
    }
}

#[derive(Default)]
pub struct Proxies {
    listed: Vec<Proxy>,
    turn: AtomicUsize,
    /// The rest comes from the environment, if nothing is listed.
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
        // reqwest would pass over a value that it cannot read, and connect directly.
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

    /// The proxies to try for a URL, the best first. None means that it is fetched directly.
    pub fn for_url(&self, url: &Url) -> Vec<&Proxy> {
        if self.listed.is_empty() {
            let excepted = |matcher: &Matcher| {
                url.origin().ascii_serialization().parse().is_ok_and(|uri| matcher.intercept(&uri).is_none())
            };
            let proxy = if url.scheme() == "https" { &self.https } else { &self.http };
            return proxy.iter().filter(|_| !self.unless_excepted.as_ref().is_some_and(excepted)).collect();
        }
        let mut ready: Vec<_> = self.listed.iter().filter(|proxy| proxy.resting_until().is_none()).collect();
        if ready.is_empty() {
            ready.extend(&self.listed);
        }
        let first = self.turn.fetch_add(1, Ordering::Relaxed) % ready.len();
        ready.rotate_left(first);
        ready
    }
}
