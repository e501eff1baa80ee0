//! Lists every reason for which a page is not fetched, with its name, its message and the setting that changes it.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Response;

/// The reason for which a request was refused before it was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    BadUrl,
    Scheme,
    TooLong,
    Fenced,
    Offsite,
    Private,
    TooDeep,
    Declined,
    /// The trap filter has given up on URLs like this one.
    Trap,
    /// The request would carry a secret to an origin that is not among the secret's.
    Secret,
}

/// The reason for which a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    Status(u16),
    Timeout,
    Dns,
    Connect,
    Tls,
    Proxy,
    BrokenReply,
    Undecodable,
    TooLarge,
    TooManyRedirects,
    LongWait,
    NotCached,
    RedirectedToSeen,
    RobotsUnreachable,
    RobotsForbidden,
    Dropped,
    Stopped,
    /// The host stayed unreachable for longer than `DOWNLOAD_MAX_WAIT`.
    HostDown,
    /// This machine ran out of a resource, such as file descriptors or disk space.
    Machine,
    /// TLS failed for a reason other than the certificate, such as having no cipher in common.
    Handshake,
    /// A file for the files pipeline is over `FILES_MAXSIZE`.
    FileTooLarge,
    /// The browser did not give the page, because its script never ended or its tab crashed.
    Render,
    /// One of the request's steps in the browser failed.
    Step,
    /// The page is to be rendered, and no browser can be started.
    NoBrowser,
    Refused(Refusal),
}

/// The texts that describe a cause to spiders, in stats and in the log.
pub struct CauseDescription {
    /// The name that an errback sees.
    pub name: &'static str,
    pub stat: &'static str,
    pub words: Cow<'static, str>,
    /// The setting that would change the outcome, if there is one.
    pub cure: &'static str,
}

impl Cause {
    /// Reads back the name and the message that a job keeps of a failure.
    pub(crate) fn from_stored(name: &str, message: &str) -> Option<Self> {
        use Refusal::*;
        let status = || message.split([' ', ':']).find_map(|word| word.parse().ok()).map(Self::Status);
        let refusals =
            [BadUrl, Scheme, TooLong, Fenced, Offsite, Private, TooDeep, Declined, Trap, Secret].map(Self::Refused);
        let by_name = || refusals.into_iter().chain(status()).find(|cause| cause.about().name == name);
        serde_json::from_value(name.into()).ok().or_else(by_name)
    }

    pub(crate) fn about(self) -> CauseDescription {
        use Refusal::*;
        let (name, stat, words, cure) = match self {
            Self::RedirectedToSeen => {
                ("redirected_to_seen", "dupefilter/filtered", "redirected to a page that was seen already", "")
            }
            Self::Status(408 | 429 | 500..) => ("status", "httperror/response_ignored_count", "", "RETRY_TIMES"),
            Self::Status(_) => ("status", "httperror/response_ignored_count", "", "HTTPERROR_ALLOWED_CODES"),
            Self::Dropped => ("dropped", "failed/dropped", "dropped by a middleware", ""),
            Self::Stopped => ("stopped", "failed/stopped", "the crawl was stopped", "JOBDIR"),
            Self::HostDown => ("host_down", "failed/host_down", "the host stayed unreachable", "DOWNLOAD_MAX_WAIT"),
            Self::Machine => ("machine", "failed/machine", "this machine ran out of a resource", ""),
            Self::Render => ("render", "failed/render", "could not be rendered", "DOWNLOAD_TIMEOUT"),
            Self::Step => ("step", "failed/step", "a step in the browser failed", ""),
            Self::NoBrowser => ("no_browser", "failed/no_browser", "it needs a browser", "RENDER_BROWSER"),
            Self::Timeout => ("timeout", "failed/timeout", "timed out", "DOWNLOAD_TIMEOUT"),
            Self::Dns => ("dns", "failed/dns", "host name not found", "DNS_TIMEOUT"),
            Self::Connect => ("connect", "failed/connect", "could not connect", "RETRY_TIMES"),
            Self::Tls => ("tls", "failed/tls", "TLS failed", "DOWNLOAD_CA_FILE"),
            Self::Handshake => ("tls", "failed/tls", "TLS failed", ""),
            Self::Proxy => ("proxy", "failed/proxy", "could not get through the proxy", "PROXIES"),
            Self::LongWait => {
                ("long_wait", "failed/long_wait", "the site asks for too long a wait", "DOWNLOAD_MAX_WAIT")
            }
            Self::NotCached => ("not_cached", "httpcache/ignore", "not in the cache", "HTTPCACHE_IGNORE_MISSING"),
            Self::BrokenReply => ("broken_reply", "failed/broken_reply", "reply cut off or malformed", "RETRY_TIMES"),
            Self::Undecodable => ("undecodable", "failed/undecodable", "body could not be decompressed", "RETRY_TIMES"),
            Self::TooLarge => ("too_large", "failed/too_large", "body too large", "DOWNLOAD_MAXSIZE"),
            Self::FileTooLarge => ("too_large", "failed/too_large", "file too large", "FILES_MAXSIZE"),
            Self::TooManyRedirects => {
                ("too_many_redirects", "failed/too_many_redirects", "too many redirects", "REDIRECT_MAX_TIMES")
            }
            Self::RobotsUnreachable => (
                "robots_unreachable",
                "robotstxt/unreachable",
                "robots.txt unreachable, which forbids the site",
                "ROBOTSTXT_OBEY",
            ),
            Self::RobotsForbidden => {
                ("robots_forbidden", "robotstxt/forbidden", "forbidden by robots.txt", "ROBOTSTXT_OBEY")
            }
            Self::Refused(BadUrl) => ("bad_url", "refused/bad_url", "not a valid URL", ""),
            Self::Refused(Scheme) => ("scheme", "refused/scheme", "not http or https", ""),
            Self::Refused(TooLong) => {
                ("url_too_long", "urllength/request_ignored_count", "URL too long", "URLLENGTH_LIMIT")
            }
            Self::Refused(Fenced) => {
                ("fenced", "offsite/filtered", "outside the domains that you allow", "ALLOWED_DOMAINS")
            }
            Self::Refused(Offsite) => ("offsite", "offsite/filtered", "offsite", "the spider's allowed_domains"),
            Self::Refused(Private) => {
                ("private_address", "refused/private_address", "private address", "ALLOW_PRIVATE_HOSTS")
            }
            Self::Refused(TooDeep) => ("too_deep", "refused/too_deep", "too deep", "DEPTH_LIMIT"),
            Self::Refused(Trap) => ("trap", "refused/trap", "part of a crawler trap", "TRAP_PATIENCE"),
            Self::Refused(Secret) => ("secret", "refused/secret", "it may not carry a secret there", "--secret-to"),
            Self::Refused(Declined) => {
                ("declined", "refused/declined", "declined by the spider", "the spider's should_follow")
            }
        };
        let words = if let Self::Status(status) = self { format!("HTTP status {status}").into() } else { words.into() };
        CauseDescription { name, stat, words, cure }
    }
}

/// The failure of a request, or of one attempt at it.
#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    /// The detail that the cause alone does not give. It may be empty.
    pub detail: String,
    /// The response, if the failure is about one.
    pub response: Option<Box<Response>>,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl fmt::Display) -> Self {
        Self { cause, detail: detail.to_string(), response: None }
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self::new(cause, "")
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Cause::Refused(refusal).into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause.about().words)?;
        if self.detail.is_empty() { Ok(()) } else { write!(out, ": {}", self.detail) }
    }
}
