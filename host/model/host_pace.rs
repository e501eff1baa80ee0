//! What one worker has learnt of a host, for the others that share its crawl.

use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub struct HostPace {
    /// The last turn was used. One that was not does not delay the next.
    pub has_sent: bool,
    /// Autothrottle's delay, once the host has answered.
    pub throttle: Option<Duration>,
    pub crawl_delay: Duration,
    /// What is left of a pause that the host has asked for.
    pub pause: Duration,
}
