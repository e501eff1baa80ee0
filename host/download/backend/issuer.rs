//! Fetching a certificate that a server left out of its chain, from the URL that its own names.
//!
//! The server chose that URL, so it is held to the operator's fence and to the rule against private
//! addresses. It is sent no cookie, credential or header of the spider's.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{HeaderMap, LOCATION, USER_AGENT};
use url::Url;

use super::{Download, NetworkBackend};
use crate::download::Purpose;
use crate::download::timer::Timeouts;
use crate::model::{Cause, Failure, Refusal, link};
use crate::settings::Size;

pub const MAX_SIZE: Size = Size(64 << 10);
const MAX_HOPS: usize = 4;

impl NetworkBackend {
    pub(super) async fn fetch_issuer(&self, url: &Url, timeouts: Timeouts) -> Result<Bytes, Failure> {
        let headers = HeaderMap::from_iter([(USER_AGENT, self.crawler.settings.user_agent.clone())]);
        let timeouts = Timeouts { total: timeouts.total.min(timeouts.first_byte), ..timeouts };
        let mut url = url.clone();
        for _ in 0..MAX_HOPS {
            let request = Arc::new(self.gate.admit(url.into(), Purpose::Issuer).map_err(|(refusal, _)| refusal)?);
            let download = Download { request: &request, headers: headers.clone(), purpose: Purpose::Issuer, timeouts };
            let (response, _) = self.through_proxies(&download).await?;
            url = match (response.status, response.headers.get(LOCATION)) {
                (200, _) => return Ok(response.body),
                (300..400, Some(to)) => {
                    request.url.join(&link::from_header(to.as_bytes())).map_err(|_| Refusal::BadUrl)?
                }
                (status, _) => return Err(Cause::Status(status).into()),
            };
        }
        Err(Cause::TooManyRedirects.into())
    }
}
