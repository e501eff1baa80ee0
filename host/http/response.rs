//! A response whose body is whole and decompressed.

use std::sync::Arc;

use ::http::header::{CONTENT_TYPE, HeaderMap};
use bytes::Bytes;
use url::Url;

use super::Admitted;

/// Its body is whole and decompressed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    pub request: Arc<Admitted>,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Media {
    Html,
    Json,
    Xml,
    Other,
}

impl Response {
    pub fn url(&self) -> &Url {
        &self.request.url
    }

    /// Of several, the last counts, as in browsers.
    pub fn content_type(&self) -> &[u8] {
        self.headers.get_all(CONTENT_TYPE).iter().next_back().map_or(&[], |value| value.as_bytes())
    }

    pub(crate) fn media(&self) -> Media {
        let essence = self.content_type().split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii();
        let ends_with =
            |end: &[u8]| essence.len() >= end.len() && essence[essence.len() - end.len()..].eq_ignore_ascii_case(end);
        if ends_with(b"json") {
            Media::Json
        } else if essence.is_empty() || ends_with(b"/html") || ends_with(b"/xhtml+xml") {
            Media::Html
        } else if ends_with(b"xml") {
            Media::Xml
        } else {
            Media::Other
        }
    }
}
