//! Symptoms: what one try may say about its host.

use http::Method;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::download::redirect::{self, host_and_path};
use crate::model::{Cause, Failure, Response};
use crate::settings::Settings;

/// A result that every page of a site gives during some kind of outage. One page may give it for reasons of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    /// There was no whole reply.
    Unreachable,
    /// The status was 5xx, 408 or 429.
    ServerError,
    Forbidden,
    /// The request led to this host and path, which has nothing of the page's own in it.
    Redirect(String),
}

pub enum Observation {
    Healthy,
    Suspect(Symptom),
    /// The result says nothing about the host, or the spider has asked to handle it.
    Neutral,
}

impl Observation {
    pub fn of(result: &Result<Response, Failure>, settings: &Settings) -> Self {
        use Cause::{BrokenReply, Connect, Dns, Handshake, Proxy, Timeout, Tls};
        let response = match result {
            Ok(response) => response,
            Err(Failure { cause: Timeout | Dns | Connect | Tls | Handshake | Proxy | BrokenReply, .. }) => {
                return Self::Suspect(Symptom::Unreachable);
            }
            Err(_) => return Self::Neutral,
        };
        let (status, request) = (response.status, &response.request);
        let is_spiders = || redirect::is_asked_for(response, settings) && !settings.retry_http_codes.contains(&status);
        let is_plain_get = request.options.method == Method::GET && request.after.is_none();
        match status {
            200..300 => Self::Healthy,
            403 | 408 | 429 | 500.. if is_spiders() => Self::Neutral,
            403 => Self::Suspect(Symptom::Forbidden),
            408 | 429 | 500.. => Self::Suspect(Symptom::ServerError),
            _ => match redirect::target(response, settings).filter(|to| !is_same_page(&request.url, to)) {
                // A form is expected to lead elsewhere, and a round trip to come back.
                Some(to) if is_plain_get && request.redirects.iter().all(|earlier| earlier.path() != to.path()) => {
                    Self::Suspect(Symptom::Redirect(host_and_path(&to)))
                }
                Some(_) => Self::Neutral,
                None => Self::Healthy,
            },
        }
    }
}

/// Returns whether a redirect only gives the page's path another origin, prefix or ending.
pub fn is_same_page(from: &Url, to: &Url) -> bool {
    let [from, to] = [from, to].map(|url| url.path().trim_end_matches('/').to_ascii_lowercase());
    let is_extended = || to.strip_prefix(&from).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    from == to || !from.is_empty() && (to.ends_with(&from) || is_extended())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_that_keeps_the_path_is_no_symptom() {
        let from: Url = "http://a.example/main".parse().unwrap();
        let keeps = |to| is_same_page(&from, &from.join(to).unwrap());
        assert_eq!(["https://www.a.example/Main/", "/en/main", "/main/tea", "/main.html"].map(keeps), [true; 4]);
        assert_eq!(["/maintenance", "/", "/down?from=/main"].map(keeps), [false; 3]);
    }
}
