//! This module holds what callbacks and errbacks are handed.

use crate::imports::{extract, response};
use crate::messages::{FailureView, ResponseDetails};
use crate::{Error, Link, Request, Result, Selection, Value};

/// A response is a downloaded page. Its body stays in the host until it is asked for.
#[derive(Debug)]
pub struct Response {
    pub(crate) url: String,
    pub(crate) status: u16,
}

fn details() -> ResponseDetails {
    serde_json::from_str(&response::details()).expect("the host sends valid details")
}

impl Response {
    /// Returns the URL after all redirects.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn status(&self) -> u16 {
        self.status
    }

    /// Returns the first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<String> {
        self.headers().into_iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn headers(&self) -> Vec<(String, String)> {
        response::headers()
    }

    /// Returns the bytes, decompressed.
    pub fn body(&self) -> Vec<u8> {
        response::body()
    }

    /// Returns the body, decoded as a browser would.
    pub fn text(&self) -> String {
        response::text()
    }

    /// Selects with CSS. `::text` and `::attr(name)` at the end select texts and attributes.
    #[track_caller]
    pub fn css(&self, query: &str) -> Result<Selection<'_>> {
        Selection::css_in(&[0], query)
    }

    /// Selects with XPath 1.0. A string, a number or a boolean is a selection of one value.
    #[track_caller]
    pub fn xpath(&self, query: &str) -> Result<Selection<'_>> {
        Selection::xpath_in(&[0], query, None)
    }

    /// `variables` is an object with a value for each `$name`.
    #[track_caller]
    pub fn xpath_with(&self, query: &str, variables: Value) -> Result<Selection<'_>> {
        Selection::xpath_in(&[0], query, Some(variables))
    }

    /// Returns the matches of a regular expression in the body: each one's groups if it has any.
    #[track_caller]
    pub fn re(&self, pattern: &str) -> Result<Vec<String>> {
        Error::from_host(extract::re(&[0], pattern))
    }

    /// Returns the absolute URL of a link.
    #[track_caller]
    pub fn urljoin(&self, link: &str) -> Result<String> {
        Error::from_host(response::urljoin(link))
    }

    /// Returns a request for a link of this page.
    pub fn follow(&self, link: impl Link) -> Request {
        Request::following([link])
    }

    /// Makes requests for several links of this page, all with the same options.
    pub fn follow_all(&self, links: impl IntoIterator<Item: Link>) -> Request {
        Request::following(links)
    }

    /// Returns how many links lie between a start request and this page.
    pub fn depth(&self) -> u32 {
        details().depth
    }

    /// Returns the method of the request that this answers.
    pub fn method(&self) -> String {
        details().method
    }

    /// Returns the name of the encoding that the text was read in.
    pub fn encoding(&self) -> String {
        details().encoding
    }

    /// Returns the URLs that redirected here, the one that was asked for first.
    pub fn redirects(&self) -> Vec<String> {
        details().redirects
    }
}

/// A failure is a request that failed for good.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    pub url: String,
    /// The cause is a short name to match on, such as `status`, `timeout`, `dns` or `robots_forbidden`.
    pub cause: String,
    pub message: String,
    /// The response is there if the cause is `status`.
    pub response: Option<Response>,
}

impl Failure {
    pub(crate) fn parse(json: &str) -> Result<Self> {
        let FailureView { url, cause, message, status } = serde_json::from_str(json)?;
        Ok(Self { response: status.map(|status| Response { url: url.clone(), status }), url, cause, message })
    }

    pub fn status(&self) -> Option<u16> {
        self.response.as_ref().map(Response::status)
    }
}
