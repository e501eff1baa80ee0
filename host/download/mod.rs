//! Fetching one response. [`Fetcher`] is the only entry point, and each policy that it applies has its own file.
//!
//! Nothing here follows a page's redirect or retries by itself. It says what should be requested
//! next, and the engine puts that in the frontier.

pub mod auth;
mod autothrottle;
mod backend;
mod body;
mod cookies;
pub mod dns;
mod downloader;
mod fetcher;
mod gate;
mod headers;
mod health;
mod httpcache;
mod machine;
mod middleware;
mod network;
mod next_step;
mod offsite;
pub mod pace;
mod proxy;
pub mod redirect;
mod refresh;
mod render;
mod retry;
pub mod robots;
mod spool;
mod stalls;
#[cfg(test)]
mod tests;
mod timer;
mod tls;
mod transport;

pub use self::backend::DownloadHandler;
pub use self::cookies::COOKIE_STORE;
pub use self::downloader::DownloaderConfig;
pub use self::fetcher::{Fetched, Fetcher, FetcherConfig, Reservation};
pub use self::gate::Gate;
pub use self::headers::crosses_origins;
pub use self::health::HEALTH_STORE;
pub use self::network::Network;
pub use self::next_step::NextStep;
pub use self::offsite::Scope;
pub use self::render::check_browser;
use self::transport::Transport;
use crate::settings::Settings;

/// The reason why a request is made. It decides where the request may go, which backend answers, and how much
/// of the reply is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The spider or a pipeline asked for the request.
    Page,
    /// A rendered page asked for the request, and not to navigate.
    Resource,
    /// The request is for a robots.txt, or for a redirect of one.
    Robots,
    /// The request finds out whether a host works.
    Probe,
    /// The request is for a certificate that a server left out of its chain.
    Issuer,
}

/// Finds what is wrong with the proxies or the certificates that a crawl would use.
pub fn check_proxies_and_trust(settings: &Settings) -> anyhow::Result<()> {
    proxy::Proxies::new(&settings.proxies, |name| std::env::var(name).ok()).and(tls::Trust::new(settings)).map(drop)
}
