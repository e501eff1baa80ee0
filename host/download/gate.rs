//! The one gate. Start URLs, links, redirects and retries all pass it, and nothing else makes an
//! [`Admitted`] request.

use crate::model::{Admitted, Domain, Domains, Grants, Refusal, Request};
use crate::settings::Settings;

/// Where a spider says that it goes.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Empty allows every host.
    pub domains: Vec<Domain>,
    pub may_leave_domains: bool,
}

impl Scope {
    /// The hosts of the operator's own URLs join the spider's domains, if it has any.
    pub fn add_hosts(&mut self, hosts: impl Iterator<Item = Domain>) {
        if !self.domains.is_empty() {
            self.domains.extend(hosts);
        }
    }
}

pub struct Gate {
    domains: Domains,
    may_leave_domains: bool,
    fence: Domains,
    grants: Grants,
    max_depth: u32,
    max_length: usize,
    /// Those that have download handlers.
    schemes: Vec<String>,
}

impl Gate {
    pub fn new(scope: Scope, settings: &Settings) -> Self {
        Self {
            domains: scope.domains.into_iter().collect(),
            may_leave_domains: scope.may_leave_domains,
            fence: settings.allowed_domains.iter().cloned().collect(),
            grants: Grants::new(&settings.allow_private_hosts),
            max_depth: Some(settings.depth_limit).filter(|&limit| limit > 0).unwrap_or(u32::MAX),
            max_length: settings.urllength_limit.0,
            schemes: Vec::new(),
        }
    }

    pub fn with_schemes(self, schemes: impl Iterator<Item = String>) -> Self {
        Self { schemes: schemes.collect(), ..self }
    }

    /// For a spider's request. `declined` is the answer of its `should_follow`.
    pub fn admit(&self, request: Request, declined: bool) -> Result<Admitted, (Refusal, Box<Request>)> {
        match self.check(&request).or(declined.then_some(Refusal::Declined)) {
            Some(refusal) => Err((refusal, Box::new(request))),
            None => Ok(Admitted::by_the_gate(request)),
        }
    }

    /// For a request that another worker's gate has admitted.
    pub fn check(&self, request: &Request) -> Option<Refusal> {
        self.refusal(request, self.may_leave_domains && (request.options.allow_offsite || request.options.dont_filter))
    }

    /// For robots.txt, whose redirects RFC 9309 follows to any host. The spider never sees the reply.
    pub fn admit_robots(&self, request: Request) -> Result<Admitted, Refusal> {
        self.refusal(&request, true).map_or_else(|| Ok(Admitted::by_the_gate(request)), Err)
    }

    fn refusal(&self, request: &Request, may_leave: bool) -> Option<Refusal> {
        let url = &request.url;
        let is_web = matches!(url.scheme(), "http" | "https");
        Some(if !is_web && !self.schemes.iter().any(|scheme| scheme == url.scheme()) {
            Refusal::Scheme
        } else if !self.fence.allow(url) {
            Refusal::Fenced
        } else if !may_leave && !self.domains.allow(url) {
            Refusal::Offsite
        } else if is_web && !self.grants.reach(url).may_include(url) {
            Refusal::Private
        } else if url.as_str().len() > self.max_length {
            Refusal::TooLong
        } else if request.depth > self.max_depth {
            Refusal::TooDeep
        } else {
            return None;
        })
    }
}
