//! Which of a page's requests it is waited for. Polling is told from loading by what repeats.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use foldhash::{HashMap, HashSet};
use tokio::time::Instant;
use url::{Position, Url};

use crate::model::{Fingerprint, Request, Response};

/// The browser does not always say that a request has ended, so one that is not with the host counts only this long.
const GRACE: Duration = Duration::from_secs(1);
/// A request is polling once it has been answered this often, or its path has given the same body this often in a row.
const SAME_REQUEST: u32 = 2;
const SAME_BODY: u32 = 5;
/// A path is a long poll once this many pages were complete without its answer.
const PAGES_HELD: u32 = 2;
const MAX_LONG_POLLS: usize = 10_000;

enum RequestStage {
    /// The request is on its way to the host, or its answer is on its way back.
    InTransit(Instant),
    Downloading(Url),
    Ignored,
}

/// What a page is waited for.
pub enum Holdup {
    Nothing,
    Until(Instant),
    Download(Url),
}

#[derive(Default)]
pub struct Activity {
    /// The requests that have not ended, by the browser's ids.
    open: HashMap<String, RequestStage>,
    /// The number of requests that have been waited for.
    pub started: u64,
    answers: HashMap<Fingerprint, u32>,
    /// The hash of each path's latest body, and how often in a row it has come.
    bodies: HashMap<String, (blake3::Hash, u32)>,
    answered_paths: HashSet<String>,
}

fn path(url: &Url) -> &str {
    &url[..Position::AfterPath]
}

/// Returns a request's fingerprint, less the times and random fractions that keep its URL out of caches.
pub fn steady_fingerprint(request: &Request) -> Fingerprint {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let is_volatile = |pair: &&str| {
        let value = pair.rsplit('=').next().unwrap_or_default();
        let is_recent = |seconds: f64| (seconds - now).abs() < 3600.0;
        value.len() >= 10
            && value.parse().is_ok_and(|n: f64| (0.0..1.0).contains(&n) || is_recent(n) || is_recent(n / 1e3))
    };
    let mut steady = request.clone();
    let pairs: Vec<_> = request.url.query().unwrap_or_default().split('&').filter(|pair| !is_volatile(pair)).collect();
    steady.url.set_query(Some(&pairs.join("&")));
    Fingerprint::of(&steady)
}

impl Activity {
    pub fn note_announced(&mut self, id: String) {
        if let stage @ RequestStage::InTransit(_) =
            self.open.entry(id).or_insert(RequestStage::InTransit(Instant::now()))
        {
            *stage = RequestStage::InTransit(Instant::now());
        }
    }

    pub fn note_download(&mut self, id: String, url: &Url) {
        self.started += 1;
        self.open.insert(id, RequestStage::Downloading(url.clone()));
    }

    pub fn note_ignored(&mut self, id: String) {
        self.open.insert(id, RequestStage::Ignored);
    }

    pub fn note_answered(&mut self, id: &str) {
        if let Some(stage @ RequestStage::Downloading(_)) = self.open.get_mut(id) {
            *stage = RequestStage::InTransit(Instant::now());
        }
    }

    pub fn note_finished(&mut self, id: &str) {
        self.open.remove(id);
    }

    /// Notes a new document, whose request has this id. The old document's requests will never end.
    pub fn note_document(&mut self, id: Option<&str>) {
        self.open.retain(|known, _| Some(known.as_str()) == id);
        self.forget_repeats();
    }

    /// Notes the reply to a script's request.
    pub fn note_data(&mut self, response: &Response) {
        self.answered_paths.insert(path(response.url()).into());
        if (200..300).contains(&response.status) && response.request.options.method != http::Method::OPTIONS {
            *self.answers.entry(steady_fingerprint(&response.request)).or_default() += 1;
            let body = blake3::hash(&response.body);
            let latest = self.bodies.entry(path(response.url()).into()).or_insert((body, 0));
            *latest = (body, if latest.0 == body { latest.1 + 1 } else { 1 });
        }
    }

    /// Starts to count afresh, since a step may well ask again for what it asked for before.
    pub fn forget_repeats(&mut self) {
        self.answers.clear();
        self.bodies.clear();
    }

    pub fn is_polling(&self, request: &Request) -> bool {
        self.answers.get(&steady_fingerprint(request)).is_some_and(|&times| times >= SAME_REQUEST)
            || self.bodies.get(path(&request.url)).is_some_and(|&(_, times)| times >= SAME_BODY)
    }

    pub fn has_ignored(&self) -> bool {
        self.open.values().any(|stage| matches!(stage, RequestStage::Ignored))
    }

    pub fn holdup(&self) -> Holdup {
        let mut last = None;
        for stage in self.open.values() {
            match stage {
                RequestStage::Downloading(url) => return Holdup::Download(url.clone()),
                RequestStage::InTransit(since) => last = last.max(Some(*since + GRACE)),
                RequestStage::Ignored => {}
            }
        }
        last.filter(|&end| end > Instant::now()).map_or(Holdup::Nothing, Holdup::Until)
    }

    /// Stops waiting for the downloads in progress. Those whose paths never answered are noted as long polls.
    pub fn give_up_waiting(&mut self, long_polls: &LongPolls) {
        for stage in self.open.values_mut() {
            if let RequestStage::Downloading(url) = std::mem::replace(stage, RequestStage::Ignored)
                && !self.answered_paths.contains(path(&url))
            {
                long_polls.note(&url);
            }
        }
    }
}

/// The paths that have kept a crawl's pages waiting in vain, each with the number of times.
#[derive(Default)]
pub struct LongPolls(Mutex<HashMap<String, u32>>);

impl LongPolls {
    fn note(&self, url: &Url) {
        let mut paths = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if paths.len() < MAX_LONG_POLLS {
            *paths.entry(path(url).into()).or_default() += 1;
        }
    }

    /// Notes that a path does answer.
    pub fn forget(&self, url: &Url) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(path(url));
    }

    pub fn include(&self, url: &Url) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(path(url)).is_some_and(|&times| times >= PAGES_HELD)
    }
}
