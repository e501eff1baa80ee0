//! What a frontier and the fetcher tell each other of a host's pace.

use std::time::Duration;

/// What one worker has learnt of a host, for the others that share its crawl.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostPace {
    /// The last download slot was used. One that was not does not delay the next.
    pub has_sent: bool,
    /// Autothrottle's delay, once the host has answered.
    pub throttle: Option<Duration>,
    pub crawl_delay: Duration,
    /// What is left of a pause that the host has asked for.
    pub pause: Duration,
}

/// Who decides whether a host has a download slot.
#[derive(Clone, Copy)]
pub enum Pacing {
    /// The pace in this process decides, where this many hosts have requests.
    AmongHosts(usize),
    /// A server has given the slot.
    Given(HostPace),
}
