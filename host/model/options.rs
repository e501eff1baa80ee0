//! Parses and checks the options that a spider may set on a request.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::Method;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use super::{ProxyChoice, Render, Step};

/// The longest name of a cookie jar. Every request in a jar carries its name, and so does each site that has
/// cookies there.
const MAX_JAR_NAME: usize = 4096;

/// Headers from a spider or a setting. They cannot say where a request goes or how it is framed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headers(pub HeaderMap);

impl Headers {
    pub fn parse<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, String> {
        const MAX_HEADERS: usize = 1000;
        const RESERVED: [HeaderName; 7] = [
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
            if RESERVED.contains(&parsed) {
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

impl Serialize for Headers {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))))
    }
}

/// The host's own handling of a response, in addition to the spider's callback or instead of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Rules,
    CallbackAndRules,
    Sitemap,
    /// The response is for an item that waits in a pipeline. No plugin may ask for this.
    ForItem,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

macro_rules! options {
    ($($(#[$attribute:meta])* $field:ident: $kind:ty,)*) => {
        /// The options that a spider sets on a request: all but its URL. The links of one `follow_all` share them.
        /// The JSON form is part of the plugin interface: see `wit/plugin.wit`.
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct Options {
            $($(#[$attribute])* #[serde(skip_serializing_if = "is_default")] pub $field: $kind,)*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub state: Option<Box<RawValue>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub errback_state: Option<Box<RawValue>>,
            #[serde(skip_serializing_if = "Bytes::is_empty", deserialize_with = "base64", serialize_with = "write_base64")]
            pub body: Bytes,
        }
    };
}

options! {
    #[serde(deserialize_with = "method", serialize_with = "write_method")]
    method: Method,
    headers: Headers,
    callback: Option<String>,
    errback: Option<String>,
    role: Option<Role>,
    priority: i32,
    dont_filter: bool,
    allow_offsite: bool,
    dont_redirect: bool,
    dont_retry: bool,
    dont_cache: bool,
    accept_statuses: Vec<u16>,
    #[serde(deserialize_with = "cookies")]
    cookies: Vec<(String, String)>,
    /// The name of the cookie jar. `None` is the default jar.
    cookie_jar: Option<String>,
    #[serde(deserialize_with = "seconds", serialize_with = "write_seconds")]
    timeout: Option<Duration>,
    /// The number by which a Scrapy project knows a request that it holds in memory. It is told when that has ended.
    key: Option<u64>,
    /// The request is a Scrapy project's, so its redirects are as Scrapy's. The host sets this.
    as_in_scrapy: bool,
    /// A Scrapy project's middlewares have chosen the headers for this very hop. The host sets this.
    is_for_hop: bool,
    /// The request's depth, where that is not one more than its page's.
    depth: Option<u32>,
    /// The spider has its own dupefilter. Unlike `dont_filter`, this gives no leave to go offsite.
    is_filtered: bool,
    /// The request's own `RETRY_TIMES`.
    retry_times: Option<u32>,
    /// A limit on the body that is lower than `DOWNLOAD_MAXSIZE`.
    maxsize: Option<usize>,
    /// The request's own `DOWNLOAD_FAIL_ON_DATALOSS`.
    fail_on_dataloss: Option<bool>,
    /// The body is a file for `FILES_STORE`, so a large one goes there as it comes.
    for_files_store: bool,
    /// The request neither takes cookies from its jar nor adds any.
    dont_merge_cookies: bool,
    /// Cookies for the jar, each as a `Set-Cookie` header from the request's URL would give it.
    set_cookies: Vec<String>,
    /// The names of the headers that the host must not add by default.
    without_headers: Vec<String>,
    /// The request's own `RENDER`.
    render: Option<Render>,
    /// What to do in the browser before the page is read. A request with steps is always rendered.
    steps: Vec<Step>,
    /// Only the operator's own project may set this.
    dont_obey_robotstxt: bool,
    /// `timeout` counts even if it is longer than `DOWNLOAD_TIMEOUT`. Only the operator's own project may set this.
    extends_timeout: bool,
    /// Only the operator's own project may set this.
    proxy: Option<ProxyChoice>,
}

fn write_base64<S: Serializer>(body: &Bytes, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&BASE64_STANDARD.encode(body))
}

fn base64<'de, D: Deserializer<'de>>(input: D) -> Result<Bytes, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(input)?).map(Bytes::from).map_err(de::Error::custom)
}

fn write_method<S: Serializer>(method: &Method, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(method.as_str())
}

fn write_seconds<S: Serializer>(timeout: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
    timeout.map(|timeout| timeout.as_secs_f64()).serialize(out)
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
    pub(crate) fn parse(json: &str, body: Vec<u8>) -> Result<Self, String> {
        let options: Self = serde_json::from_str(json).map_err(|error| {
            let text = error.to_string();
            format!("bad request: {}", text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem))
        })?;
        if options.cookie_jar().len() > MAX_JAR_NAME {
            return Err(format!("bad request: the name of its cookie jar is longer than {MAX_JAR_NAME} bytes"));
        }
        if options.set_cookies.iter().any(|cookie| cookie.contains(char::is_control)) {
            return Err("bad request: one of its cookies holds a control character".into());
        }
        if !options.steps.is_empty() && options.render == Some(Render::Off) {
            return Err("bad request: it has steps for the browser, but `render` is off".into());
        }
        if options.role == Some(Role::ForItem) {
            return Err("bad request: the role for_item is the host's own".into());
        }
        Ok(Self { body: body.into(), as_in_scrapy: false, is_for_hop: false, ..options })
    }

    /// Returns about how many bytes the options hold on the heap.
    pub(crate) fn heap_bytes(&self) -> usize {
        const EACH_ENTRY: usize = 128;
        // Every field is named, so that a new one cannot be left out.
        let Self {
            method,
            headers,
            callback,
            errback,
            accept_statuses,
            cookies,
            cookie_jar,
            state,
            errback_state,
            body,
            role: _,
            priority: _,
            dont_filter: _,
            allow_offsite: _,
            dont_redirect: _,
            dont_retry: _,
            dont_cache: _,
            timeout: _,
            key: _,
            as_in_scrapy: _,
            is_for_hop: _,
            depth: _,
            is_filtered: _,
            retry_times: _,
            maxsize: _,
            fail_on_dataloss: _,
            for_files_store: _,
            dont_merge_cookies: _,
            set_cookies,
            without_headers,
            render: _,
            steps,
            dont_obey_robotstxt: _,
            extends_timeout: _,
            proxy,
        } = self;
        let lists = set_cookies.iter().chain(without_headers).map(|text| EACH_ENTRY + text.len());
        let proxy = proxy.iter().flat_map(|choice| &choice.0).map(|proxy| proxy.0.as_str().len());
        let headers = headers.0.iter().map(|(name, value)| EACH_ENTRY + name.as_str().len() + value.len());
        let cookies = cookies.iter().map(|(name, value)| EACH_ENTRY + name.len() + value.len());
        let names = [callback, errback, cookie_jar].into_iter().flatten().map(String::len);
        let states = [state, errback_state].into_iter().flatten().map(|state| state.get().len());
        method.as_str().len()
            + size_of_val(&accept_statuses[..])
            + body.len()
            + steps.iter().map(Step::bytes).sum::<usize>()
            + headers.chain(cookies).chain(names).chain(states).chain(lists).chain(proxy).sum::<usize>()
    }

    /// Returns the first option that is set and that only the operator's own project may set.
    pub(crate) fn operators_option(&self) -> Option<&'static str> {
        let is_set = [
            ("proxy", self.proxy.is_some()),
            ("dont_obey_robotstxt", self.dont_obey_robotstxt),
            ("extends_timeout", self.extends_timeout),
        ];
        is_set.into_iter().find_map(|(name, is_set)| is_set.then_some(name))
    }

    pub fn cookie_jar(&self) -> &str {
        self.cookie_jar.as_deref().unwrap_or_default()
    }

    /// Returns the callback's name, or `None` if the host alone handles the response.
    pub fn callback(&self) -> Option<&str> {
        matches!(self.role, None | Some(Role::CallbackAndRules)).then(|| self.callback.as_deref().unwrap_or("parse"))
    }

    /// Returns the name of what handles the response, for messages.
    pub(crate) fn handler(&self) -> &str {
        self.callback().unwrap_or(if self.role == Some(Role::Sitemap) {
            "the sitemap reader"
        } else {
            "the link rules"
        })
    }
}
