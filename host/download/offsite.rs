//! Offsite filtering: the spider's `allowed_domains`, and the operator's `ALLOWED_DOMAINS` around them.

use super::Purpose;
use crate::model::{Domain, Domains, Refusal, Request};
use crate::settings::Settings;

/// The domains that a spider says it stays in.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The spider's `allowed_domains`. An empty list allows every host.
    pub domains: Vec<Domain>,
    pub may_leave_domains: bool,
}

impl Scope {
    /// Adds the hosts of the operator's own URLs to the spider's domains, if it has any.
    pub fn add_hosts(&mut self, hosts: impl Iterator<Item = Domain>) {
        if !self.domains.is_empty() {
            self.domains.extend(hosts);
        }
    }
}

pub struct OffsiteFilter {
    domains: Domains,
    pub may_leave_domains: bool,
    /// The operator's domains, which no request may leave.
    fence: Domains,
}

impl OffsiteFilter {
    pub fn new(scope: Scope, settings: &Settings) -> Self {
        Self {
            domains: scope.domains.into_iter().collect(),
            may_leave_domains: scope.may_leave_domains,
            fence: settings.allowed_domains.iter().cloned().collect(),
        }
    }

    pub fn refusal(&self, request: &Request, purpose: Purpose) -> Option<Refusal> {
        let has_leave = self.may_leave_domains && (request.options.allow_offsite || request.options.dont_filter);
        let may_leave = match purpose {
            Purpose::Page => has_leave,
            // A first hop goes to an origin that the crawl has been to, perhaps with leave to go offsite.
            Purpose::Probe => has_leave || request.redirects.is_empty(),
            // RFC 9309 follows the redirects of robots.txt to any host. The spider sees neither reply.
            Purpose::Robots | Purpose::Issuer => true,
            // A page's scripts and data are often on other hosts.
            Purpose::Resource => true,
        };
        if !self.fence.allow(&request.url) {
            Some(Refusal::Fenced)
        } else {
            (!may_leave && !self.domains.allow(&request.url)).then_some(Refusal::Offsite)
        }
    }
}
