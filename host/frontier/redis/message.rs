//! The messages to and from `sync.lua`. Each operation's arguments are in the order that it reads them.

use std::time::Duration;

use redis::ToRedisArgs;
use serde::Deserialize;

use crate::context::Change;
use crate::frontier::{Commit, Lease, is_filtered_hop, start_key};
use crate::model::{Admitted, Fingerprint, HostPace, Item, Options};

/// The answer to an operation that changed nothing, as its lease or lock had gone.
pub const LATE: &str = "late";

#[derive(Default)]
pub struct ScriptArguments(pub Vec<Vec<u8>>);

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

impl ScriptArguments {
    pub fn of(operation: &str) -> Self {
        Self::default().with(operation)
    }

    pub fn with(mut self, values: impl ToRedisArgs) -> Self {
        values.write_redis_args(&mut self.0);
        self
    }

    pub fn list<T>(
        self,
        all: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        each: impl FnMut(Self, T) -> Self,
    ) -> Self {
        let all = all.into_iter();
        let counted = self.with(all.len());
        all.fold(counted, each)
    }

    pub fn request(self, request: &Admitted) -> Self {
        self.request_known_by(request, request.fingerprint())
    }

    fn start_request(self, request: &Admitted) -> Self {
        self.request_known_by(request, if request.skips_filter() { start_key(request) } else { request.fingerprint() })
    }

    fn request_known_by(self, request: &Admitted, fingerprint: Fingerprint) -> Self {
        let start = format!("{}\0{:08x}", request.host(), i32::MAX.abs_diff(request.priority));
        let kind = if request.skips_filter() {
            "u"
        } else if is_filtered_hop(request) {
            "h"
        } else {
            "n"
        };
        self.with((start, kind, &fingerprint.0[..], request.to_json(), millis(request.time_to_wait()).ceil()))
    }

    pub fn change(self, (store, key, value): &Change) -> Self {
        self.with((&**store, key, value.is_some(), value))
    }

    pub fn pace(self, pace: HostPace) -> Self {
        self.with((pace.has_sent, pace.throttle.map_or(-1.0, millis), millis(pace.crawl_delay), millis(pace.pause)))
    }

    pub fn commit(token: &str, lease: Option<&Lease>, commit: &Commit, changes: &[Change]) -> Self {
        let (cause, message) = commit.failed.as_ref().map_or(("", ""), |failed| (failed.cause, &failed.message));
        let ended = Self::of("commit").with(token).pace(lease.and_then(|lease| lease.pace).unwrap_or_default());
        let ended = ended.with((commit.redirects(), commit.delivered, cause, message));
        // A URL that is added to the job later goes where its first start request went.
        let template = commit.requests.first().filter(|_| commit.starts.is_some()).map(|first| Options {
            callback: first.options.callback.clone(),
            role: first.options.role,
            ..Options::default()
        });
        let starts = commit.starts.map(|starts| {
            (starts.from.map_or(String::new(), |from| from.to_string()), starts.count, starts.digest, starts.are_last)
        });
        let started = ended
            .with(starts.is_some())
            .with(starts.unwrap_or_default())
            .with(serde_json::json!(template.unwrap_or_default()).to_string());
        let lines = commit.items.iter().map(Item::line).collect::<Vec<_>>().join("\n");
        let new_request = if commit.starts.is_some() { Self::start_request } else { Self::request };
        let requested = started.list(&commit.next, Self::request).list(&commit.requests, new_request);
        requested.with((commit.items.len(), lines)).list(changes, Self::change).list(&commit.learnt, Self::change)
    }
}

pub type KeyChanges = Vec<(String, Option<String>)>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SyncReply {
    /// The worker was not among the job's, so whatever it held has gone to others.
    pub was_absent: bool,
    /// The answer to each operation. There are none if the message had been taken before.
    pub answers: Vec<String>,
    pub leases: Vec<Granted>,
    pub locked: Vec<Locked>,
    pub cookies: KeyChanges,
    pub health: Vec<(String, String)>,
    pub set_aside: Vec<String>,
    /// The milliseconds until a request may go that is waiting for a time.
    pub wait: Option<f64>,
    pub view: View,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Granted {
    pub token: String,
    pub json: String,
    pub is_duplicate: bool,
    pub is_suspect: bool,
    pub throttle: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Locked {
    pub store: String,
    pub version: u64,
    pub changes: KeyChanges,
}

/// The whole job, as of one reply.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// The requests that wait or are leased, but for the postponed ones.
    pub pending: usize,
    pub postponed: u64,
    pub delivered: u64,
    /// The digest of the start requests. It is text, since a number in Lua has too few bits.
    pub start_digest: Option<String>,
    pub workers: usize,
    pub start_cursor: u64,
    pub starts_done: bool,
    pub any_usable: bool,
    /// The bytes of the items that have not been collected.
    pub backlog: u64,
    pub last_item: Option<String>,
    pub has_collector: bool,
    pub is_collector: bool,
    pub cookie_version: u64,
}
