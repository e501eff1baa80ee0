//! The network, which the crawls of one process can share.

use std::sync::Arc;

use super::Transport;
use super::dns::{Dns, Resolver, SystemResolver};
use super::pace::Pace;
use crate::settings::{Resolved, Settings};

/// A network holds the DNS cache, the connections and each host's pace.
#[derive(Clone)]
pub struct Network {
    pub(super) transport: Arc<Transport>,
    pub(super) pace: Arc<Pace>,
}

impl Default for Network {
    fn default() -> Self {
        Self::with_resolver(SystemResolver)
    }
}

impl Network {
    /// Returns a network that asks this resolver. The rule against private addresses holds for its answers too.
    pub fn with_resolver(resolver: impl Resolver + 'static) -> Self {
        Self::new(Arc::new(resolver), &Resolved::new([]).settings())
    }

    pub(crate) fn of(settings: &Settings) -> Self {
        Self::new(Arc::new(SystemResolver), settings)
    }

    pub(super) fn new(resolver: Arc<dyn Resolver>, settings: &Settings) -> Self {
        Self { transport: Arc::new(Transport::new(Dns::new(resolver, settings), settings)), pace: Arc::default() }
    }
}
