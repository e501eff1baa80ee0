//! What crawls can share, and what can stand in for the network.

use std::sync::Arc;

use async_trait::async_trait;
use http::HeaderMap;

use super::Transport;
use super::dns::{Dns, Resolver, SystemResolver};
use super::pace::Pace;
use crate::context::Reply;
use crate::model::{Failure, Request};
use crate::settings::{Resolved, Settings};

/// The DNS cache, the connections and each host's pace.
#[derive(Clone)]
pub struct Network {
    pub(crate) transport: Arc<Transport>,
    pub(crate) pace: Arc<Pace>,
}

impl Default for Network {
    fn default() -> Self {
        Self::with_resolver(SystemResolver)
    }
}

impl Network {
    /// The rule against private addresses holds for this resolver's answers too.
    pub fn with_resolver(resolver: impl Resolver + 'static) -> Self {
        Self::new(Arc::new(resolver), &Resolved::new([]).settings())
    }

    pub(crate) fn of(settings: &Settings) -> Self {
        Self::new(Arc::new(SystemResolver), settings)
    }

    fn new(resolver: Arc<dyn Resolver>, settings: &Settings) -> Self {
        Self { transport: Arc::new(Transport::new(Dns::new(resolver, settings), settings)), pace: Arc::default() }
    }
}

/// Downloads the URLs of one scheme. Pace, retries, redirects, cookies and the cache still apply.
#[async_trait]
pub trait DownloadHandler: Send + Sync {
    /// `headers` are all that would be sent.
    async fn download(&self, request: &Request, headers: HeaderMap) -> Result<Reply, Failure>;
}
