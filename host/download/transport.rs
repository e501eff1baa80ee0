//! reqwest, set up to carry bytes and decide nothing.

use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use http::HeaderMap;
use reqwest::Client;

use super::dns::{Carried, Guarded, Resolver};
use crate::http::{Admitted, Cause, Failure, Reach, Response};

const MAX_HEADERS: usize = 1000;
const MAX_HEADER_BYTES: u32 = 400 << 10;

/// reqwest's resolver sees neither the port nor the spider, and a pooled connection skips it. So
/// each reach has a client, and a pool, of its own.
pub struct Transport {
    resolver: Arc<dyn Resolver>,
    clients: Mutex<HashMap<Route, Client>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    reach: Reach,
    /// Reading the system's roots takes longer than a small crawl, so plain HTTP goes without.
    tls: bool,
}

impl Transport {
    pub fn new(resolver: Arc<dyn Resolver>) -> Self {
        Self { resolver, clients: Mutex::default() }
    }

    fn client(&self, route: Route) -> reqwest::Result<Client> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .referer(false)
            .no_decompression()
            .no_proxy()
            .http1_title_case_headers()
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http1_max_headers(MAX_HEADERS)
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .dns_resolver(Guarded { resolver: self.resolver.clone(), reach: route.reach.clone() });
        let client = if route.tls { builder } else { builder.tls_certs_only([]) }.build()?;
        Ok(clients.entry(route).or_insert(client).clone())
    }

    /// Sends a request and waits for the head of its reply.
    pub(super) async fn send(
        &self,
        request: &Admitted,
        headers: HeaderMap,
        reach: Reach,
    ) -> Result<reqwest::Response, Failure> {
        let client = self.client(Route { reach, tls: request.url.scheme() == "https" });
        let client = client.map_err(|error| Failure::new(Cause::Tls, root_cause(&error)))?;
        let options = &request.options;
        let mut outgoing = client.request(options.method.clone(), request.url.clone()).headers(headers);
        if !options.body.is_empty() {
            outgoing = outgoing.body(options.body.clone());
        } else if matches!(options.method.as_str(), "POST" | "PUT" | "PATCH") {
            outgoing = outgoing.header(http::header::CONTENT_LENGTH, 0);
        }
        outgoing.send().await.map_err(|error| failure(&error))
    }
}

/// The response without its body, and what to read the body from.
pub fn split(request: Arc<Admitted>, mut reply: reqwest::Response) -> (Response, reqwest::Response) {
    let headers = std::mem::take(reply.headers_mut());
    (Response { request, status: reply.status().as_u16(), headers, body: Default::default() }, reply)
}

/// An error and all that caused it. `io::Error::source` skips the error that it wraps.
fn causes<'a>(error: &'a reqwest::Error) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(error.source(), |&error: &&'a (dyn Error + 'static)| {
        match error.downcast_ref::<std::io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => error.source(),
        }
    })
}

/// reqwest's own message is left out, because it holds the whole URL.
fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

pub fn failure(error: &reqwest::Error) -> Failure {
    if let Some(Carried(failure)) = causes(error).find_map(|cause| cause.downcast_ref()) {
        return failure.clone();
    }
    let cause = if error.is_builder() {
        Cause::Refused(crate::http::Refusal::BadUrl)
    } else if causes(error).any(|cause| cause.is::<rustls::Error>()) {
        Cause::Tls
    } else if error.is_connect() {
        Cause::Connect
    } else {
        Cause::BrokenReply
    };
    Failure::new(cause, root_cause(error))
}
