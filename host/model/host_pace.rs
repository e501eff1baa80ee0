//! Holds the throttling state of a host, which a frontier and the fetcher exchange.

use std::time::Duration;

/// The delays that one worker has learnt for a host, passed to the others that share its crawl.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostPace {
    /// The last download slot was used. One that was not does not delay the next.
    pub has_sent: bool,
    /// Autothrottle's delay, once the host has answered.
    pub throttle: Option<Duration>,
    pub crawl_delay: Duration,
    /// The remainder of a pause that the host has asked for.
    pub pause: Duration,
}

/// The party that decides whether a host has a download slot.
#[derive(Clone, Copy)]
pub enum Pacing {
    /// This process decides. The number counts the hosts that have requests.
    AmongHosts(usize),
    /// The Redis server has granted the slot.
    Given(HostPace),
}
