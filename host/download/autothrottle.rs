//! Autothrottle: a host's delay follows its latency, as in Scrapy, and also grows when it fails.

use std::time::Duration;

use crate::model::{Cause, Failure, Request};
use crate::settings::Settings;

/// The least delay after a sign of strain.
const STRAINED: Duration = Duration::from_millis(250);
/// A server error may be one page's fault, so errors alone slow a host no further than this.
const MAX_FOR_ERRORS: Duration = Duration::from_secs(5);

pub fn next_delay(
    delay: Duration,
    result: Result<(u16, Duration), &Failure>,
    request: &Request,
    settings: &Settings,
) -> Duration {
    let slower = || delay.mul_f64(1.5).clamp(STRAINED, MAX_FOR_ERRORS).max(delay);
    let next = match result.map_err(|failure| failure.cause) {
        Ok((429 | 503, _)) => (2 * delay).max(STRAINED),
        // A page that fails again says nothing new about its host.
        Ok((500.., _)) | Err(Cause::Timeout | Cause::BrokenReply) if request.retries == 0 => slower(),
        Ok((status, latency)) => {
            let target =
                Duration::try_from_secs_f64(latency.as_secs_f64() / settings.autothrottle_target_concurrency.0);
            let target = target.unwrap_or(Duration::MAX).min(settings.autothrottle_max_delay);
            // Error pages are quick because they are small, so they may not speed a host up.
            target.max(if status < 400 { (delay + target) / 2 } else { delay })
        }
        Err(_) => delay,
    };
    next.min(settings.autothrottle_max_delay)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(delay_ms: u64, status: u16, latency_ms: u64) -> u128 {
        let result = Ok((status, Duration::from_millis(latency_ms)));
        let settings = crate::settings::tests::with(json!({}));
        next_delay(Duration::from_millis(delay_ms), result, &Request::get("http://a.example/"), &settings).as_millis()
    }

    #[test]
    fn the_delay_rises_at_once_and_falls_by_halves() {
        assert_eq!(after(100, 200, 4000), 2000);
        assert_eq!(after(500, 200, 200), 300);
        assert_eq!(after(500, 404, 2), 500);
    }

    #[test]
    fn errors_slow_a_host_up_to_a_limit() {
        assert_eq!((after(0, 503, 2), after(1000, 429, 2), after(50_000, 429, 2)), (250, 2000, 60_000));
        assert_eq!((after(1000, 500, 2), after(4000, 500, 2), after(9000, 500, 2)), (1500, 5000, 9000));
    }
}
