//! Looking up host names, and keeping connections to the addresses that a request may reach.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::http::{Cause, Failure, Reach, Refusal, is_localhost};

pub type Lookup = Pin<Box<dyn Future<Output = io::Result<Vec<IpAddr>>> + Send>>;

pub trait Resolver: Send + Sync {
    fn lookup(&self, host: &str) -> Lookup;
}

/// The operating system's resolver.
pub struct SystemResolver;

impl Resolver for SystemResolver {
    fn lookup(&self, host: &str) -> Lookup {
        let host = host.to_owned();
        Box::pin(async move { Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect()) })
    }
}

/// A failure on its way up through reqwest's errors.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Carried(pub Failure);

/// Gives reqwest only the addresses in reach, so the address that was checked is the one used.
#[derive(Clone)]
pub struct Guarded {
    pub resolver: Arc<dyn Resolver>,
    pub reach: Reach,
}

impl Guarded {
    async fn addresses(&self, host: &str) -> Result<Vec<IpAddr>, Failure> {
        let mut found = match is_localhost(host) {
            Some(loopback) => loopback.to_vec(),
            None => self.resolver.lookup(host).await.map_err(|error| Failure::new(Cause::Dns, error))?,
        };
        let first = *found.first().ok_or(Cause::Dns)?;
        found.retain(|&address| self.reach.includes(address));
        if found.is_empty() {
            return Err(Failure::new(Cause::Refused(Refusal::Private), format_args!("{host} is at {first}")));
        }
        Ok(found)
    }
}

impl Resolve for Guarded {
    fn resolve(&self, name: Name) -> Resolving {
        let guarded = self.clone();
        Box::pin(async move {
            let addresses = guarded.addresses(name.as_str()).await.map_err(Carried)?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
