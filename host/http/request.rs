//! A request: what the spider asked for, and the trail that the engine adds.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ::http::Method;
use ::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use url::Url;

use super::{Fingerprint, Referer};

/// Headers from a spider or a setting. They cannot say where a request goes or how it is framed.
#[derive(Clone, Debug, Default)]
pub struct Headers(pub HeaderMap);

impl Headers {
    pub fn parse<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, String> {
        const MAX_HEADERS: usize = 1000;
        const HOSTS_OWN: [HeaderName; 7] = [
            header::HOST,
            header::CONTENT_LENGTH,
            header::TRANSFER_ENCODING,
            header::UPGRADE,
            header::TE,
            header::TRAILER,
            header::PROXY_AUTHORIZATION,
        ];
        let mut headers = HeaderMap::new();
        for (name, value) in pairs {
            let parsed: HeaderName = name.parse().map_err(|_| format!("{name:?} is not a header name"))?;
            if HOSTS_OWN.contains(&parsed) {
                return Err(format!("the header {name} is set by wasmcrawl alone"));
            }
            if headers.len() == MAX_HEADERS {
                return Err(format!("there are more than {MAX_HEADERS} headers"));
            }
            let value = HeaderValue::from_bytes(value.as_bytes());
            headers.append(
                parsed,
                value.map_err(|_| format!("the header {name} holds a line break or another control character"))?,
            );
        }
        Ok(Self(headers))
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let pairs = Vec::<(String, String)>::deserialize(input)?;
        Self::parse(pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()))).map_err(de::Error::custom)
    }
}

/// All that a spider says of a request but its URL. The links of one `follow_all` share it.
/// The JSON form is part of the plugin interface: see `wit/plugin.wit`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    #[serde(deserialize_with = "method")]
    pub method: Method,
    pub headers: Headers,
    #[serde(skip)]
    pub body: Bytes,
    pub callback: Option<String>,
    pub state: Option<Box<RawValue>>,
    pub errback: Option<String>,
    pub errback_state: Option<Box<RawValue>>,
    pub priority: i32,
    pub dont_filter: bool,
    pub allow_offsite: bool,
    pub dont_redirect: bool,
    pub dont_retry: bool,
    pub accept_statuses: Vec<u16>,
    pub dont_cache: bool,
    #[serde(deserialize_with = "cookies")]
    pub cookies: Vec<(String, String)>,
    /// `None` is the default jar.
    pub cookie_jar: Option<String>,
    #[serde(deserialize_with = "seconds")]
    pub timeout: Option<Duration>,
}

fn method<'de, D: Deserializer<'de>>(input: D) -> Result<Method, D::Error> {
    let name = String::deserialize(input)?.to_ascii_uppercase();
    // CONNECT opens a tunnel, and TRACE echoes the operator's credentials back to the spider.
    let method = name.parse().ok().filter(|_| !["CONNECT", "TRACE", "TRACK"].contains(&name.as_str()));
    method.ok_or_else(|| de::Error::custom(format!("{name:?} is not a method that a spider may use")))
}

fn cookies<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(String, String)>, D::Error> {
    let cookies = Vec::<(String, String)>::deserialize(input)?;
    let breaks_out = |text: &str| text.contains(|c: char| c == ';' || c.is_control());
    match cookies
        .iter()
        .find(|(name, value)| name.is_empty() || name.contains('=') || breaks_out(name) || breaks_out(value))
    {
        Some((name, _)) => Err(de::Error::custom(format!(
            "the cookie {name:?} holds a `;` or a control character, or has no proper name"
        ))),
        None => Ok(cookies),
    }
}

fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    Option::<f64>::deserialize(input)?.map(Duration::try_from_secs_f64).transpose().map_err(de::Error::custom)
}

impl Options {
    pub fn parse(json: &str, body: Vec<u8>) -> Result<Self, String> {
        let options: Self = serde_json::from_str(json).map_err(|error| {
            let text = error.to_string();
            format!("bad request: {}", text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem))
        })?;
        Ok(Self { body: body.into(), ..options })
    }

    pub fn cookie_jar(&self) -> &str {
        self.cookie_jar.as_deref().unwrap_or_default()
    }

    pub fn callback(&self) -> &str {
        self.callback.as_deref().unwrap_or("parse")
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Never has a fragment.
    pub url: Url,
    pub options: Arc<Options>,
    /// Higher goes first.
    pub priority: i32,
    /// Links followed since a start request. Redirects and retries add nothing.
    pub depth: u32,
    /// Tries that have failed so far, over all its hops.
    pub retries: u32,
    /// It repeats the try before it, where a redirect would have moved on.
    pub is_retry: bool,
    /// The URLs that redirected here, the spider's own first.
    pub redirects: Vec<Url>,
    /// The page whose callback made the request.
    pub referer: Option<Arc<Referer>>,
    pub not_before: Option<SystemTime>,
}

impl Request {
    pub fn new(mut url: Url, options: Arc<Options>) -> Self {
        url.set_fragment(None);
        Self {
            url,
            priority: options.priority,
            options,
            depth: 0,
            retries: 0,
            is_retry: false,
            redirects: Vec::new(),
            referer: None,
            not_before: None,
        }
    }

    #[cfg(test)]
    pub fn get(url: &str) -> Self {
        Self::new(url.parse().unwrap(), Arc::default())
    }

    /// What pace and queues are kept by.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_end_matches('.')
    }

    /// Whether a redirect has led away from the origin that the spider's headers were meant for.
    pub fn has_left_origin(&self) -> bool {
        self.redirects.iter().any(|earlier| !super::link::same_origin(earlier, &self.url))
    }
}

/// A request that has passed the gate. The frontier and the downloader take no other kind.
#[derive(Clone, Debug)]
pub struct Admitted {
    request: Request,
    fingerprint: Fingerprint,
}

impl Admitted {
    /// For the gate alone to call.
    pub(crate) fn by_the_gate(request: Request) -> Self {
        Self { fingerprint: Fingerprint::of(&request), request }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }
}

impl Deref for Admitted {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}
