//! The operator's Basic credentials, and the only places that they go.

use anyhow::{Result, bail};
use base64::Engine;
use http::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::link::same_origin;
use crate::model::{Domain, Request};
use crate::settings::Settings;

enum Realm {
    Domain(Domain),
    Origin(Url),
}

#[derive(Default)]
pub struct Credentials(Vec<(Realm, HeaderValue)>);

fn basic(user: &[u8], password: &[u8]) -> HeaderValue {
    let encoded = base64::engine::general_purpose::STANDARD.encode([user, password].join(&b':'));
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).expect("Base64 is fit for a header");
    value.set_sensitive(true);
    value
}

impl Credentials {
    /// Takes the user and password out of the operator's URLs, so that the spider never sees them.
    pub fn new(settings: &Settings, operators_urls: &mut [Url]) -> Result<Self> {
        let mut all = Vec::new();
        for url in operators_urls.iter_mut().filter(|url| !url.username().is_empty() || url.password().is_some()) {
            let decoded = |text| percent_decode_str(text).collect::<Vec<u8>>();
            let value = basic(&decoded(url.username()), &decoded(url.password().unwrap_or_default()));
            _ = (url.set_username(""), url.set_password(None));
            all.push((Realm::Origin(url.clone()), value));
        }
        let (user, password) = (&settings.httpauth_user.0, &settings.httpauth_pass.0);
        if !user.is_empty() || !password.is_empty() {
            // The spider's own domains are no guide: a stranger's spider would list the stranger's.
            let realm = match (&settings.httpauth_domain, &*operators_urls) {
                (Some(domain), _) => Realm::Domain(domain.clone()),
                (None, [first, others @ ..]) if others.iter().all(|url| same_origin(url, first)) => {
                    Realm::Origin(first.clone())
                }
                _ => bail!(
                    "HTTPAUTH_USER and HTTPAUTH_PASS need HTTPAUTH_DOMAIN, the one domain that they may be sent to"
                ),
            };
            all.push((realm, basic(user.as_bytes(), password.as_bytes())));
        }
        Ok(Self(all))
    }

    /// Adds the credentials that are for the request's URL. A spider's own `Authorization` stays.
    pub fn add_to(&self, headers: &mut HeaderMap, request: &Request) {
        let url = &request.url;
        // A redirect may move within the domain, or up to https, but not to another service or down.
        let stays = |from: &Url| from.port() == url.port() && (url.scheme() == "https" || from.scheme() == "http");
        let upgrades = |from: &Url| from.host_str() == url.host_str() && stays(from);
        let found = self.0.iter().find(|(realm, _)| match realm {
            Realm::Domain(domain) => {
                domain.covers(url) && request.redirects.iter().filter(|from| domain.covers(from)).all(stays)
            }
            Realm::Origin(origin) => upgrades(origin),
        });
        if let Some((_, value)) = found {
            headers.entry(AUTHORIZATION).or_insert_with(|| value.clone());
        }
    }
}
