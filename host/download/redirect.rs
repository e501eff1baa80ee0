//! Redirects: the request that a 3xx response or a refresh asks for.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::{LOCATION, SET_COOKIE};
use url::Url;

use super::refresh;
use crate::model::{Cause, Failure, Fingerprint, Options, Referer, Refusal, Request, Response, link};
use crate::settings::Settings;

/// As in Scrapy, a hop goes ahead of the requests that were its equals.
const PRIORITY_ADJUST: i32 = 2;
/// A page that refreshes within this time is only there to point to another.
const SIGNPOST: Duration = Duration::from_secs(10);

fn location(response: &Response) -> Option<&[u8]> {
    let location = response.headers.get(LOCATION).filter(|_| matches!(response.status, 301 | 302 | 303 | 307 | 308))?;
    Some(location.as_bytes()).filter(|location| !location.is_empty())
}

pub fn is_followed(response: &Response, settings: &Settings) -> bool {
    location(response).is_some() && settings.redirect_enabled && !is_asked_for(response, settings)
}

/// Returns where a 3xx response leads, if it is to be followed.
pub fn target(response: &Response, settings: &Settings) -> Option<Url> {
    let location = location(response).filter(|_| is_followed(response, settings))?;
    response.url().join(&link::from_header(location)).ok()
}

/// Returns a URL's host and path.
pub fn host_and_path(url: &Url) -> String {
    format!("{}{}", url.host_str().unwrap_or_default(), url.path())
}

/// Returns whether a response is a temporary redirect to a page that is named as notices of maintenance are.
pub fn is_to_maintenance_page(response: &Response, settings: &Settings) -> bool {
    const NAMES: [&str; 5] = ["maintenance", "maint", "offline", "unavailable", "503"];
    let is_named = |url: Url| {
        let [name, own] = [&url, response.url()].map(|url| host_and_path(url).to_ascii_lowercase());
        let has = |text: &str, word| text.split(|c: char| !c.is_ascii_alphanumeric()).any(|part| part == word);
        NAMES.into_iter().any(|word| has(&name, word) && !has(&own, word))
    };
    matches!(response.status, 302 | 303 | 307) && target(response, settings).is_some_and(is_named)
}

/// Returns whether the spider asked to be handed a response with this status, though it is not 2xx.
pub fn is_asked_for(response: &Response, settings: &Settings) -> bool {
    let options = &response.request.options;
    [&options.accept_statuses, &settings.httperror_allowed_codes].iter().any(|list| list.contains(&response.status))
        || options.dont_redirect && location(response).is_some()
}

pub struct Hop {
    pub request: Result<Request, Failure>,
    /// The response is a page that a person would read before it refreshes, so it counts too.
    pub keeps_page: bool,
}

/// Returns the next hop, if the response is a redirect that is to be followed. `from` is the request as it
/// waited: what a middleware changed holds for one try, and may be a secret that no job should keep.
pub fn next(from: &Request, response: &Response, settings: &Settings) -> Option<Hop> {
    let method = &response.request.options.method;
    let (to, becomes_get, referer, delay) = if is_followed(response, settings) {
        let becomes_get = match response.status {
            301 | 302 => method == Method::POST,
            303 => method != Method::GET && method != Method::HEAD,
            _ => false,
        };
        let referer = match &from.referer {
            _ if from.options.as_in_scrapy => Some(Referer::as_in_scrapy(response)),
            referer => referer.as_ref().and_then(|referer| referer.after_redirect(response)),
        };
        (response.url().join(&link::from_header(location(response)?)), becomes_get, referer, Duration::ZERO)
    } else if response.request.options.dont_redirect {
        return None;
    } else {
        let (delay, to) = refresh::target(response, settings)?;
        (Ok(to), true, Some(Referer::of(response, None)), delay)
    };
    let status = if is_followed(response, settings) { response.status } else { 0 };
    let statuses = from.redirect_statuses.iter().copied().chain([status]).filter(|_| from.options.as_in_scrapy);
    let options = if becomes_get { Arc::new(as_get(&from.options)) } else { from.options.clone() };
    let to =
        to.map_err(|error| Failure::new(Cause::Refused(Refusal::BadUrl), format_args!("its Location header: {error}")));
    // As in a browser, a fragment stays unless the redirect has its own.
    let keeps_route = status != 0 && to.as_ref().is_ok_and(|url| url.fragment().is_none());
    let request = to.and_then(|url| hop(from, url, options, settings)).map(|hop| Request {
        route: if keeps_route { from.route.clone() } else { hop.route },
        referer: referer.map(Arc::new),
        redirect_statuses: statuses.collect(),
        after: from.after.or((becomes_get && !method.is_safe()).then(|| Fingerprint::with_session(from))),
        brings_cookie: response.headers.contains_key(SET_COOKIE),
        ..hop
    });
    let keeps_page = delay > SIGNPOST && !from.options.as_in_scrapy;
    Some(Hop { request: request.map(|hop| if keeps_page { after_kept_page(hop) } else { hop }), keeps_page })
}

/// Returns the hop that follows a page which counts too. A row of pages that each count, such as a slide
/// show, is limited by depth and not by `REDIRECT_MAX_TIMES`. One URL stays for each origin that it has
/// passed, since those decide where credentials may go.
fn after_kept_page(mut hop: Request) -> Request {
    for url in std::mem::take(&mut hop.redirects) {
        if !hop.redirects.iter().any(|known| link::same_origin(known, &url)) {
            hop.redirects.push(url);
        }
    }
    Request {
        depth: hop.depth.saturating_add(1),
        priority: hop.priority - PRIORITY_ADJUST,
        retries: 0,
        after: None,
        ..hop
    }
}

/// Makes the request that replaces another at a new URL. A redirect, a refresh and a middleware all move one this way.
pub fn hop(from: &Request, url: Url, options: Arc<Options>, settings: &Settings) -> Result<Request, Failure> {
    if from.redirects.len() >= settings.redirect_max_times {
        return Err(Cause::TooManyRedirects.into());
    }
    let redirects = from.redirects.iter().chain([&from.url]).cloned().collect();
    Ok(Request {
        redirects,
        priority: from.priority.saturating_add(PRIORITY_ADJUST),
        depth: from.depth,
        retries: from.retries,
        interruptions: from.interruptions,
        unfiltered: from.unfiltered,
        errback_has_run: from.errback_has_run,
        trail: from.trail,
        ..Request::new(url, options)
    })
}

fn as_get(options: &Options) -> Options {
    let mut options = Options { method: Method::GET, body: Default::default(), ..options.clone() };
    let about_the_body: Vec<_> =
        options.headers.0.keys().filter(|name| name.as_str().starts_with("content-")).cloned().collect();
    about_the_body.iter().for_each(|name| _ = options.headers.0.remove(name));
    options
}
