//! The one gate. Start URLs, links, redirects, retries and the fetcher's own requests all pass it.

use super::Purpose;
use super::offsite::{OffsiteFilter, Scope};
use crate::model::{Admitted, Grants, Refusal, Render, Request};
use crate::settings::Settings;

pub struct Gate {
    offsite: OffsiteFilter,
    pub grants: Grants,
    max_depth: u32,
    max_length: usize,
    render: Render,
    /// The schemes that have download handlers.
    schemes: Vec<String>,
}

impl Gate {
    pub fn new(scope: Scope, schemes: Vec<String>, settings: &Settings) -> Self {
        Self {
            offsite: OffsiteFilter::new(scope, settings),
            grants: Grants::new(&settings.allow_private_hosts),
            max_depth: Some(settings.depth_limit).filter(|&limit| limit > 0).unwrap_or(u32::MAX),
            max_length: settings.urllength_limit.0,
            render: settings.render,
            schemes,
        }
    }

    /// Admits a request, or gives it back with the reason why not.
    pub fn admit(&self, mut request: Request, purpose: Purpose) -> Result<Admitted, (Refusal, Box<Request>)> {
        request.route = request.route.take().filter(|_| request.render(self.render) != Render::Off);
        match self.refusal(&request, purpose) {
            Some(refusal) => Err((refusal, Box::new(request))),
            None => Ok(Admitted::by_the_gate(request)),
        }
    }

    pub fn may_leave_domains(&self) -> bool {
        self.offsite.may_leave_domains
    }

    pub fn refusal(&self, request: &Request, purpose: Purpose) -> Option<Refusal> {
        let url = &request.url;
        let is_web = matches!(url.scheme(), "http" | "https");
        let has_handler = || {
            !matches!(purpose, Purpose::Issuer | Purpose::Resource)
                && self.schemes.iter().any(|scheme| scheme == url.scheme())
        };
        Some(if !is_web && !has_handler() {
            Refusal::Scheme
        } else if let Some(refusal) = self.offsite.refusal(request, purpose) {
            refusal
        } else if is_web && !self.grants.reach(url).may_include(url) {
            Refusal::Private
        } else if purpose != Purpose::Issuer
            && url.as_str().len() + request.route.as_deref().map_or(0, str::len) > self.max_length
        {
            Refusal::TooLong
        } else if request.depth > self.max_depth {
            Refusal::TooDeep
        } else {
            return None;
        })
    }
}
