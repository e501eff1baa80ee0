//! The headers that a request is sent with.

use http::header::{
    ACCEPT_ENCODING, AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue, ORIGIN, REFERER, USER_AGENT,
};
use url::Url;

use super::cookies::is_same_site;
use crate::model::Request;
use crate::secrets::is_secret_header;
use crate::settings::Settings;

pub fn of(request: &Request, settings: &Settings) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(8);
    headers.insert(USER_AGENT, settings.user_agent.clone());
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(crate::model::compression::ACCEPTED));
    let left_origin = request.has_left_origin();
    for chosen in [&settings.default_request_headers.0, &request.options.headers.0] {
        for name in chosen.keys().filter(|name| !left_origin || crosses_origins(name, request)) {
            headers.remove(name);
            chosen.get_all(name).iter().for_each(|value| _ = headers.append(name, value.clone()));
        }
    }
    if let Some(referer) =
        request.referer.as_ref().filter(|_| settings.referer_enabled).and_then(|referer| referer.header(&request.url))
    {
        headers.entry(REFERER).or_insert(referer);
    }
    // Browsers say where a POST comes from, and defences against forgery look for that.
    if let Some(origin) = request
        .referer
        .as_ref()
        .filter(|_| !request.options.method.is_safe() && !left_origin)
        .and_then(|referer| referer.origin())
    {
        headers.entry(ORIGIN).or_insert(origin);
    }
    request.options.without_headers.iter().for_each(|name| _ = headers.remove(name));
    headers
}

/// Returns whether a header survives a redirect to another origin, where most may be credentials.
///
/// Scrapy keeps all but the two that surely are, and projects count on that from `example.com` to `www.example.com`.
/// Beyond the site, those that are named like secrets are dropped too.
pub fn crosses_origins(name: &HeaderName, request: &Request) -> bool {
    let is_downgrade = |from: &Url| from.scheme() == "https" && request.url.scheme() != "https";
    let keeps_site = || request.redirects.iter().all(|from| is_same_site(from, &request.url) && !is_downgrade(from));
    let is_credential = (name == AUTHORIZATION || name == COOKIE) && !request.options.is_for_hop;
    name == USER_AGENT
        || name.as_str().starts_with("accept")
        || name.as_str().starts_with("content-")
        || request.options.as_in_scrapy && !is_credential && (!is_secret_header(name.as_str()) || keeps_site())
}
