//! Looking up host names, and keeping connections to the addresses that a request may reach.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lru::LruCache;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::model::{Cause, Failure, Reach, Refusal, is_localhost};
use crate::settings::Settings;

/// Behind a proxy this machine may have no DNS at all, so its answer is not waited for long.
const WAIT_BEHIND_PROXY: Duration = Duration::from_secs(2);

/// The addresses that a [`Resolver`] will find.
pub type Lookup = Pin<Box<dyn Future<Output = io::Result<Vec<IpAddr>>> + Send>>;

/// A resolver looks up host names, behind the DNS cache.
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

/// One lookup, which all who ask meanwhile share.
struct SharedLookup {
    asked: Instant,
    addresses: OnceCell<Result<Vec<IpAddr>, Failure>>,
}

/// The choices for a failed lookup that is in the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CachedFailure {
    /// The failure counts, since the caller can go on without an address.
    Accept,
    Retry,
}

pub struct Dns {
    resolver: Arc<dyn Resolver>,
    cache: Option<Mutex<LruCache<String, Arc<SharedLookup>>>>,
    max_age: Duration,
    timeout: Duration,
    /// The name that was last found.
    last_found: Mutex<Option<String>>,
}

impl Dns {
    pub fn new(resolver: Arc<dyn Resolver>, settings: &Settings) -> Self {
        let cache = settings.dnscache_enabled.then(|| Mutex::new(LruCache::sparse(settings.dnscache_size)));
        Self {
            resolver,
            cache,
            max_age: settings.dnscache_expiration_secs,
            timeout: settings.dns_timeout.seconds(),
            last_found: Mutex::default(),
        }
    }

    fn last_found(&self) -> MutexGuard<'_, Option<String>> {
        self.last_found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the name that was last found can be found again, or else that none ever was.
    pub async fn works(&self) -> bool {
        let Some(name) = self.last_found().clone() else { return true };
        matches!(tokio::time::timeout(self.timeout, self.resolver.lookup(&name)).await, Ok(Ok(_)))
    }

    /// Returns a name's addresses, from the cache if it has them.
    async fn addresses(
        &self,
        host: &str,
        timeout: Duration,
        cached_failure: CachedFailure,
    ) -> Result<Vec<IpAddr>, Failure> {
        if let Some(loopback) = is_localhost(host) {
            return Ok(loopback.to_vec());
        }
        let fresh = || Arc::new(SharedLookup { asked: Instant::now(), addresses: OnceCell::new() });
        let answer = self.cache.as_ref().map_or_else(fresh, |cache| {
            let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
            let answer = cache.get_or_insert_mut_ref(host, fresh);
            if answer.asked.elapsed() > self.max_age
                || cached_failure == CachedFailure::Retry && answer.addresses.get().is_some_and(Result::is_err)
            {
                *answer = fresh();
            }
            answer.clone()
        });
        let lookup = || async {
            let late = |_| Failure::new(Cause::Dns, format_args!("no answer in {} s", timeout.as_secs_f64()));
            let found = tokio::time::timeout(timeout, self.resolver.lookup(host)).await.map_err(late)?;
            let found = Some(found.map_err(|error| Failure::new(Cause::Dns, error))?).filter(|found| !found.is_empty());
            found.inspect(|_| *self.last_found() = Some(host.into())).ok_or(Cause::Dns.into())
        };
        answer.addresses.get_or_init(lookup).await.clone()
    }

    /// Returns those of a name's addresses that are in reach, of which there is at least one.
    pub async fn in_reach(&self, host: &str, reach: &Reach) -> Result<Vec<IpAddr>, Failure> {
        let mut addresses = self.addresses(host, self.timeout, CachedFailure::Retry).await?;
        let first = addresses[0];
        addresses.retain(|&address| reach.includes(address));
        if addresses.is_empty() { Err(private(host, first)) } else { Ok(addresses) }
    }

    /// Refuses a name that has an address out of reach. A proxy looks the name up for itself and may use any
    /// address, so none that is known here may be out of reach.
    pub async fn check_for_proxy(&self, host: &str, reach: &Reach) -> Result<(), Failure> {
        let known =
            self.addresses(host, self.timeout.min(WAIT_BEHIND_PROXY), CachedFailure::Accept).await.unwrap_or_default();
        known
            .into_iter()
            .find(|&address| !reach.includes(address))
            .map_or(Ok(()), |address| Err(private(host, address)))
    }
}

fn private(host: &str, address: IpAddr) -> Failure {
    Failure::new(Cause::Refused(Refusal::Private), format_args!("{host} is at {address}"))
}
