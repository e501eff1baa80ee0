//! Translates between the browser's requests and replies and the host's.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::json;
use url::Url;

use super::browser::{PausedRequest, Session};
use crate::download::cookies::is_same_site;
use crate::download::headers;
use crate::model::link::same_origin;
use crate::model::{Headers, Options, Request, Response};
use crate::settings::Settings;

/// A transparent GIF of one pixel. A picture that failed would make many pages change or remove its `src`.
const BLANK_PICTURE: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\0\0\0!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

/// These describe one connection or its encoding, which are the host's own.
const OF_THE_CONNECTION: [&str; 12] = [
    "host",
    "connection",
    "keep-alive",
    "upgrade",
    "te",
    "trailer",
    "transfer-encoding",
    "content-length",
    "accept-encoding",
    "proxy-authorization",
    "proxy-connection",
    "alt-svc",
];

/// What a page wants a request for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    /// The document of the tab itself.
    Page,
    Frame,
    /// A script or a style sheet.
    Code,
    /// Anything that a script fetches.
    Data,
    Picture,
    /// A font, a sound or a video.
    Media,
    /// A beacon, a report, a prefetch or an endless stream of events. No such request is sent.
    Needless,
}

impl ResourceKind {
    pub fn of(paused: &PausedRequest, main_frame: &str) -> Self {
        let says = |wanted: &str, start: &str| {
            paused
                .request
                .headers
                .iter()
                .any(|(name, value)| name.eq_ignore_ascii_case(wanted) && value.starts_with(start))
        };
        match paused.resource_type.as_str() {
            _ if says("sec-purpose", "prefetch") => Self::Needless,
            "Document" if paused.frame_id == main_frame => Self::Page,
            "Document" => Self::Frame,
            "Script" | "Stylesheet" => Self::Code,
            "Image" => Self::Picture,
            "Font" | "Media" | "TextTrack" => Self::Media,
            "Ping" | "CSPViolationReport" | "Prefetch" | "Manifest" | "EventSource" => Self::Needless,
            _ if says("accept", "text/event-stream") && paused.request.method == "GET" => Self::Needless,
            _ => Self::Data,
        }
    }
}

/// The page that a request comes from.
pub struct Asker<'a> {
    /// The page as its server sent it, and the URL of the document that its tab has now.
    pub first: &'a Response,
    pub document: &'a Url,
    pub is_in_frame: bool,
    pub kind: ResourceKind,
}

impl Asker<'_> {
    /// Returns whether a request may have the crawl's credentials for its site. Another site's page may only link there.
    fn may_speak_for(&self, url: &Url, method: &Method, headers: &HeaderMap) -> bool {
        let named = headers.get(header::ORIGIN).or(headers.get(header::REFERER));
        let is_own =
            |value: &HeaderValue| value.to_str().is_ok_and(|it| it.parse().is_ok_and(|from| is_same_site(&from, url)));
        self.kind == ResourceKind::Page && method.is_safe()
            || is_same_site(self.document, url) && named.map_or(!self.is_in_frame, is_own)
    }
}

/// Returns the host's request for one of the browser's. It has its page's proxy and cache rules, and at the page's own
/// origin also its headers. Its cookies are those that the browser chose.
pub fn request_of(paused: &PausedRequest, asker: &Asker<'_>, settings: &Settings) -> Option<Request> {
    let page = asker.first;
    let (asked, own) = (&paused.request, &page.request.options);
    let url: Url = [&*asked.url, &asked.url_fragment].concat().parse().ok()?;
    let is_sent = |name: &str| {
        let name = name.to_ascii_lowercase();
        !OF_THE_CONNECTION.contains(&&*name) && (name != "cookie" || settings.cookies_enabled)
    };
    let pairs: Vec<_> = asked.headers.iter().filter(|(name, _)| is_sent(name)).collect();
    let parts = asked.post_data_entries.iter().map(|part| BASE64_STANDARD.decode(&part.bytes).ok());
    let body = parts.collect::<Option<Vec<_>>>()?.concat();
    let Options { method, headers: Headers(mut sent), body, .. } =
        Options::parse(&json!({ "method": asked.method, "headers": pairs }).to_string(), body).ok()?;

    let is_trusted = asker.may_speak_for(&url, &method, &sent);
    let is_own_origin = is_trusted && same_origin(&url, page.url());
    for (name, value) in &headers::of(&page.request, settings) {
        let is_about_page = [header::REFERER, header::ORIGIN, header::RANGE].contains(name)
            || ["content-", "if-", "sec-"].iter().any(|start| name.as_str().starts_with(start))
            || name == header::COOKIE && settings.cookies_enabled;
        if name == header::ACCEPT_ENCODING || is_own_origin && !is_about_page {
            sent.entry(name).or_insert_with(|| value.clone());
        }
    }
    let added = settings.default_request_headers.0.keys().chain((!is_trusted).then_some(&header::AUTHORIZATION));
    let options = Options {
        without_headers: added.filter(|name| !sent.contains_key(*name)).map(HeaderName::to_string).collect(),
        method,
        headers: Headers(sent),
        body,
        dont_merge_cookies: true,
        cookie_jar: own.cookie_jar.clone(),
        proxy: own.proxy.clone(),
        dont_cache: own.dont_cache,
        allow_offsite: own.allow_offsite || own.dont_filter,
        dont_obey_robotstxt: own.dont_obey_robotstxt,
        ..Options::default()
    };
    Some(Request::new(url, Arc::new(options)))
}

/// The browser's side of one paused request.
pub struct Responder<'a> {
    pub session: &'a Session,
    pub id: &'a str,
}

impl Responder<'_> {
    pub fn fulfil(&self, status: u16, headers: &HeaderMap, body: &[u8]) {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Fulfilment<'a> {
            request_id: &'a str,
            response_code: u16,
            response_phrase: &'a str,
            binary_response_headers: String,
            body: String,
        }
        let is_passed =
            |name: &HeaderName| name != header::CONTENT_ENCODING && !OF_THE_CONNECTION.contains(&name.as_str());
        let lines = headers.iter().filter(|(name, _)| is_passed(name));
        let lines = lines.map(|(name, value)| [name.as_str().as_bytes(), b": ", value.as_bytes()].concat());
        let length = format!("content-length: {}", body.len()).into_bytes();
        let reason = http::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        let fulfilment = Fulfilment {
            request_id: self.id,
            response_code: status,
            response_phrase: reason.unwrap_or("Unknown"),
            binary_response_headers: BASE64_STANDARD.encode(lines.chain([length]).collect::<Vec<_>>().join(&0)),
            body: BASE64_STANDARD.encode(body),
        };
        self.session.send("Fetch.fulfillRequest", fulfilment);
    }

    pub fn give_blank_picture(&self) {
        let headers = [
            (header::CONTENT_TYPE, "image/gif"),
            (header::CACHE_CONTROL, "max-age=86400"),
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        ];
        let headers = headers.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect();
        self.fulfil(200, &headers, BLANK_PICTURE);
    }

    /// Fails the request. A navigation that ends so leaves its frame's document in place.
    pub fn abort(&self) {
        self.session.send("Fetch.failRequest", json!({ "requestId": self.id, "errorReason": "Aborted" }));
    }
}
