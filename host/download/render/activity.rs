//! Which of a page's requests it is waited for. Polling is told from loading by what repeats.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use foldhash::{HashMap, HashSet};
use tokio::time::Instant;
use url::{Position, Url};

use crate::model::{Fingerprint, Request, Response};

/// The browser does not always say that a request has ended, so one that is not with the host counts only this long.
const GRACE: Duration = Duration::from_secs(1);
/// What may be a long poll is waited for this long.
pub const BRIEF_WAIT: Duration = Duration::from_secs(2);
/// A request is polling once it has been answered this often.
const SAME_REQUEST: u32 = 2;
/// A path may be a long poll once this many pages were complete without its answer.
const PAGES_HELD: u32 = 2;
/// Every so many times it is waited for in full even so, in case it was only slow.
const DOUBT_EVERY: u32 = 20;
const MAX_PATHS: usize = 10_000;
/// The libraries that fall back to long polls, as they must without WebSockets, have these in their URLs.
const LONG_POLL_MARKS: [&str; 6] =
    ["transport=polling", "transport=longPolling", "/sockjs", "/cometd", "/message-bus/", "/longpoll"];

/// How long a page is held for a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    UntilAnswered,
    Brief,
    None,
}

enum RequestStage {
    /// The request is on its way to the host, or its answer is on its way back.
    InTransit(Instant),
    /// The request is with the host, and holds the page until its answer.
    Awaited(Url),
    /// The request is with the host, and holds the page only until this time.
    Background(Instant),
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
    /// The number of polls that have begun, and of those that have been answered.
    pub polls: u64,
    pub answered_polls: u64,
    answers: HashMap<Fingerprint, u32>,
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
        let now = Instant::now();
        if let RequestStage::InTransit(since) = self.open.entry(id).or_insert(RequestStage::InTransit(now)) {
            *since = now;
        }
    }

    pub fn note_download(&mut self, id: String, url: &Url, patience: Patience) {
        *(if patience == Patience::None { &mut self.polls } else { &mut self.started }) += 1;
        let stage = match patience {
            Patience::UntilAnswered => RequestStage::Awaited(url.clone()),
            Patience::Brief => RequestStage::Background(Instant::now() + BRIEF_WAIT),
            Patience::None => RequestStage::Background(Instant::now()),
        };
        self.open.insert(id, stage);
    }

    pub fn note_answered(&mut self, id: &str, patience: Patience) {
        match self.open.get_mut(id) {
            _ if patience == Patience::None => self.answered_polls += 1,
            Some(stage) => *stage = RequestStage::InTransit(Instant::now()),
            None => {}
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
    pub fn note_data(&mut self, request: &Request, response: &Response) {
        if (200..300).contains(&response.status) && request.options.method != http::Method::OPTIONS {
            *self.answers.entry(steady_fingerprint(request)).or_default() += 1;
        }
    }

    /// Starts to count afresh, since a step may well ask again for what it asked for before.
    pub fn forget_repeats(&mut self) {
        self.answers.clear();
    }

    /// Returns how long the page is to be held for a script's request.
    pub fn patience_for(&self, request: &Request, long_polls: &LongPolls) -> Patience {
        if self.answers.get(&steady_fingerprint(request)).is_some_and(|&times| times >= SAME_REQUEST) {
            Patience::None
        } else if long_polls.suspect(&request.url) {
            Patience::Brief
        } else {
            Patience::UntilAnswered
        }
    }

    pub fn has_background(&self) -> bool {
        self.open.values().any(|stage| matches!(stage, RequestStage::Background(_)))
    }

    pub fn holdup(&self) -> Holdup {
        let mut last = None;
        for stage in self.open.values() {
            match stage {
                RequestStage::Awaited(url) => return Holdup::Download(url.clone()),
                RequestStage::InTransit(since) => last = last.max(Some(*since + GRACE)),
                RequestStage::Background(end) => last = last.max(Some(*end)),
            }
        }
        last.filter(|&end| end > Instant::now()).map_or(Holdup::Nothing, Holdup::Until)
    }

    /// Stops waiting for the downloads in progress, and notes that their paths have held a page in vain.
    pub fn give_up_waiting(&mut self, long_polls: &LongPolls) {
        let mut paths = HashSet::default();
        for stage in self.open.values_mut() {
            if let RequestStage::Awaited(url) = std::mem::replace(stage, RequestStage::Background(Instant::now())) {
                paths.insert(path(&url).to_owned());
            }
        }
        paths.into_iter().for_each(|path| long_polls.note(path, PathRecord::Silent(1)));
    }
}

/// What a crawl knows of the paths that its pages fetch data from.
#[derive(Default)]
pub struct LongPolls(Mutex<HashMap<String, PathRecord>>);

enum PathRecord {
    Answers,
    /// The path has never answered in time. It has held this many pages, or been passed over by them.
    Silent(u32),
}

impl LongPolls {
    fn paths(&self) -> MutexGuard<'_, HashMap<String, PathRecord>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, path: String, news: PathRecord) {
        let mut paths = self.paths();
        if paths.len() >= MAX_PATHS {
            paths.clear();
        }
        match (paths.entry(path).or_insert(PathRecord::Silent(0)), news) {
            (PathRecord::Silent(times), PathRecord::Silent(more)) => *times += more,
            (record, PathRecord::Answers) => *record = PathRecord::Answers,
            (PathRecord::Answers, PathRecord::Silent(_)) => {}
        }
    }

    pub fn note_answer(&self, url: &Url) {
        self.note(path(url).into(), PathRecord::Answers);
    }

    /// Returns whether a request is likely to be a long poll.
    fn suspect(&self, url: &Url) -> bool {
        LONG_POLL_MARKS.iter().any(|mark| url.as_str().contains(mark))
            || match self.paths().get_mut(path(url)) {
                Some(PathRecord::Silent(times)) if *times >= PAGES_HELD => {
                    *times += 1;
                    *times % DOUBT_EVERY != 0
                }
                Some(PathRecord::Silent(_) | PathRecord::Answers) | None => false,
            }
    }
}
