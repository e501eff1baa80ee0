//! Redirects: the request that a 3xx response asks for.

use std::sync::Arc;

use http::Method;
use http::header::LOCATION;
use percent_encoding::{AsciiSet, percent_encode};

use crate::http::{Cause, Failure, Options, Refusal, Request, Response};
use crate::settings::Settings;

/// As in Scrapy, a hop goes ahead of the requests that were its equals.
const PRIORITY_ADJUST: i32 = 2;

fn location(response: &Response) -> Option<&[u8]> {
    let location = response.headers.get(LOCATION).filter(|_| matches!(response.status, 301 | 302 | 303 | 307 | 308))?;
    Some(location.as_bytes()).filter(|location| !location.is_empty())
}

pub fn is_followed(response: &Response, settings: &Settings) -> bool {
    location(response).is_some() && settings.redirect_enabled && !is_asked_for(response, settings)
}

/// Whether the spider asked to be handed a response with this status, though it is not 2xx.
pub fn is_asked_for(response: &Response, settings: &Settings) -> bool {
    let options = &response.request.options;
    [&options.accept_statuses, &settings.httperror_allowed_codes].iter().any(|list| list.contains(&response.status))
        || options.dont_redirect && location(response).is_some()
}

/// The next hop, if the response is a redirect that is to be followed.
pub fn next(response: &Response, settings: &Settings) -> Option<Result<Request, Failure>> {
    let location = location(response).filter(|_| is_followed(response, settings))?;
    let method = &response.request.options.method;
    let becomes_get = match response.status {
        301 | 302 => method == Method::POST,
        303 => method != Method::GET && method != Method::HEAD,
        _ => false,
    };
    // Bytes that are not UTF-8 go back to the server as they came.
    let link = str::from_utf8(location)
        .map_or_else(|_| percent_encode(location, &AsciiSet::EMPTY).into(), std::borrow::Cow::Borrowed);
    Some(hop(&response.request, response.url().join(&link), becomes_get, settings))
}

fn hop(
    from: &Request,
    to: Result<url::Url, url::ParseError>,
    becomes_get: bool,
    settings: &Settings,
) -> Result<Request, Failure> {
    let mut url = to.map_err(|error| {
        Failure::new(Cause::Refused(Refusal::BadUrl), format_args!("it redirects to one with an {error}"))
    })?;
    if from.redirects.len() >= settings.redirect_max_times {
        return Err(Cause::TooManyRedirects.into());
    }
    url.set_fragment(None);
    let options = if becomes_get { Arc::new(as_get(&from.options)) } else { from.options.clone() };
    let redirects = from.redirects.iter().chain([&from.url]).cloned().collect();
    Ok(Request {
        url,
        options,
        redirects,
        priority: from.priority.saturating_add(PRIORITY_ADJUST),
        is_retry: false,
        not_before: None,
        ..from.clone()
    })
}

fn as_get(options: &Options) -> Options {
    let mut options = Options { method: Method::GET, body: Default::default(), ..options.clone() };
    let about_the_body: Vec<_> =
        options.headers.0.keys().filter(|name| name.as_str().starts_with("content-")).cloned().collect();
    about_the_body.iter().for_each(|name| _ = options.headers.0.remove(name));
    options
}
