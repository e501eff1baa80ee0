//! What a page in the browser comes to: its final document, a redirect, or a failure that another try may cure.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{self, HeaderValue};
use url::Url;

use super::labelled;
use super::page::Snapshot;
use super::traffic::{Missing, Traffic};
use crate::document::is_still_shell;
use crate::download::cookies::is_same_site;
use crate::download::{Fetcher, Purpose, retry};
use crate::model::link::same_origin;
use crate::model::{Cause, Failure, Refusal, Rendering, Request, Response};
use crate::secrets::Redacted;

/// These describe the bytes that the server sent, or something that the browser has already acted on.
const OUTDATED: [header::HeaderName; 5] =
    [header::CONTENT_LENGTH, header::CONTENT_ENCODING, header::ETAG, header::LAST_MODIFIED, header::REFRESH];

/// Returns a script's redirect as a server's, so that the gate, robots.txt, the pace and the dupefilter all apply to it.
pub fn redirect(page: &Response, to: &Url) -> Result<Response, Failure> {
    // Without a fragment of its own, a redirect would keep the request's route.
    let to = if page.request.route.is_some() && to.fragment().is_none() { format!("{to}#") } else { to.to_string() };
    let mut response = Response { status: 302, body: Bytes::new(), ..page.clone() };
    OUTDATED.iter().for_each(|name| _ = response.headers.remove(name));
    response.headers.insert(header::LOCATION, HeaderValue::try_from(to).map_err(|_| Refusal::BadUrl)?);
    Ok(response)
}

/// Returns the URL that a page is at: its document's, as scripts have changed that within its origin.
pub fn location(document: &Response, snapshot: &Snapshot) -> Url {
    snapshot.url.parse().ok().filter(|url| same_origin(url, document.url())).unwrap_or_else(|| document.url().clone())
}

impl Fetcher {
    /// Returns the response for a page that has been read.
    pub(super) fn final_response(
        &self,
        first: &Response,
        traffic: Traffic,
        snapshot: Snapshot,
        rendering: Rendering,
    ) -> Result<Response, Failure> {
        let Traffic { document, file, replies, missing, has_posted_by_step, mut is_incomplete, .. } = traffic;
        let (url, last) = match file {
            Some(file) => (file.url().clone(), file),
            None => {
                let document = document.unwrap_or_else(|| first.clone());
                let (url, limit) = (location(&document, &snapshot), self.crawler.settings.download_maxsize);
                let markup = snapshot.markup.filter(|markup| markup.len() <= limit.0);
                let markup = markup
                    .ok_or_else(|| Failure::new(Cause::TooLarge, format_args!("rendered, it is over {limit}")))?;
                let (settings, request) = (&self.crawler.settings, &first.request);
                // What a step has sent may have been an order, which a broken widget is no reason to repeat.
                let may_repeat = retry::is_allowed(request, settings) && !has_posted_by_step;
                let tries_left =
                    if may_repeat { retry::times(request, settings).saturating_sub(request.retries) } else { 0 };
                is_incomplete |= self.judge_missing(first, missing.into_values().collect(), &markup, tries_left)?;
                (url, Response { headers: labelled(&document, encoding_rs::UTF_8), body: markup.into(), ..document })
            }
        };
        let mut response = Response { request: first.request.clone(), exchange: first.exchange.clone(), ..last };
        OUTDATED.iter().for_each(|name| _ = response.headers.remove(name));
        response.exchange.is_incomplete = is_incomplete;
        response.exchange.rendering =
            Some(Arc::new(Rendering { replies: replies.into_values().collect(), ..rendering }));
        let mut moved = Request::new(url, first.request.options.clone());
        moved = Request { url: moved.url_with_route(), route: None, ..Request::clone(&first.request) };
        if moved.url != first.request.url_with_route() {
            moved.redirects.push(first.request.url_with_route());
            moved.redirect_statuses.extend(moved.options.as_in_scrapy.then_some(0));
        }
        // The gate has admitted the document, so only a script's very long URL is refused here.
        if let Ok(moved) = self.gate.admit(moved, Purpose::Page) {
            response.request = moved.into();
        }
        Ok(response)
    }

    /// Decides whether a page counts without the scripts and data that it did not get, and returns whether it may then be incomplete.
    ///
    /// It is tried again if its own site failed it, or if anyone did and it is empty. On its last try it fails only if both
    /// are so, since many pages have a part that is broken for good.
    fn judge_missing(
        &self,
        first: &Response,
        mut missing: Vec<Missing>,
        markup: &str,
        tries_left: u32,
    ) -> Result<bool, Failure> {
        let page = &first.request;
        let is_own = |missing: &Missing| is_same_site(&missing.url, &page.url);
        // Many pages ask who is logged in, or for a file that may not be there.
        let is_usual = |missing: &Missing| matches!(missing.failure.cause, Cause::Status(401 | 404));
        missing
            .sort_by_key(|missing| (!missing.is_transient, is_usual(missing), !is_own(missing), missing.url.clone()));
        let is_empty = !missing.is_empty() && is_still_shell(first, markup);
        // A page that has its content can do without another site.
        missing.retain(|missing| is_empty || is_own(missing));
        let Some(worst @ Missing { url, failure, is_transient }) = missing.first() else { return Ok(false) };
        let what = format!("its request for {} failed: {failure}", Redacted(url));
        if *is_transient && (tries_left > 0 || is_empty && is_own(worst)) {
            return Err(Failure::new(Cause::Render, what));
        } else if failure.cause == Cause::NotCached && is_empty {
            return Err(Failure::new(Cause::NotCached, what));
        }
        let is_incomplete = is_empty || !is_usual(worst);
        if is_incomplete {
            let cure = Some(failure.cause.about().cure).filter(|_| matches!(failure.cause, Cause::Refused(_)));
            let cure = cure.filter(|cure| !cure.is_empty()).map(|cure| format!(" (see {cure})")).unwrap_or_default();
            self.crawler.stats.increment("render/incomplete_count");
            let topic = format!("missing {}", url.origin().ascii_serialization());
            self.warn_once(&topic, format_args!("{} may be incomplete, as {what}{cure}", Redacted(&page.url)));
        } else {
            self.crawler.log.debug(format_args!("{}: {what}", Redacted(&page.url)));
        }
        Ok(is_incomplete)
    }
}
