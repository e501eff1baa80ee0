//! Holds a response once its body has been read and decompressed.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{HeaderMap, HeaderValue};
use url::Url;

use super::{Admitted, ContentType, Media, Rendering};

/// A response whose body is whole and decompressed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    pub request: Arc<Admitted>,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub(crate) extent: Extent,
    pub(crate) exchange: Exchange,
}

/// What is known of the try that a response came of, beyond its request.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    /// The time until the head came, if it came from the site.
    pub latency: Option<Duration>,
    /// The `Cookie` header that was sent.
    pub cookie: Option<HeaderValue>,
    pub rendering: Option<Arc<Rendering>>,
    /// The page may lack what its scripts would have drawn, so a history takes nothing that is missing from it for gone.
    pub is_incomplete: bool,
}

/// The part of a response's body that its `body` holds.
#[derive(Clone, Debug, Default)]
pub enum Extent {
    #[default]
    Whole,
    /// The reply ended too soon, and `DOWNLOAD_FAIL_ON_DATALOSS` is off.
    CutShort,
    /// `body` holds nothing, because the body is a large file that waits in `FILES_STORE` for its name.
    OnDisk(Arc<tempfile::NamedTempFile>),
}

impl Response {
    pub(crate) fn new(request: Arc<Admitted>, status: u16, headers: HeaderMap, body: Bytes) -> Self {
        Self { request, status, headers, body, extent: Extent::Whole, exchange: Exchange::default() }
    }

    /// Returns what the browser has added, if the page was rendered.
    pub fn rendering(&self) -> Option<&Rendering> {
        self.exchange.rendering.as_deref()
    }

    pub fn url(&self) -> &Url {
        &self.request.url
    }

    /// Returns the `Content-Type` that counts. Of several it is the last that names a type, as in browsers.
    pub fn content_type(&self) -> &[u8] {
        ContentType::of(&self.headers).value
    }

    pub(crate) fn media(&self) -> Media {
        ContentType::of(&self.headers).media()
    }
}
