//! Retry: which faults are transient, and how long to wait before the next try.

use std::time::{Duration, SystemTime};

use http::header::{DATE, RETRY_AFTER};
use jiff::Timestamp;

use super::redirect;
use crate::model::{Cause, Failure, Request, Response};
use crate::settings::Settings;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// As in Scrapy, a retry goes behind the requests that were its equals.
const PRIORITY_ADJUST: i32 = -1;
const EXTRA_TRIES: u32 = 8;
const MAX_EXTRA_BACKOFF: Duration = Duration::from_secs(5);
/// A request may be cut off this often by faults that are not its own.
const MAX_INTERRUPTIONS: u32 = 7;

pub enum RetryDecision {
    /// The result stands.
    Keep,
    Again(Request),
    /// The fault was not the page's, so the request goes again with no try used up.
    PutBack(Request),
    /// The fault is transient, but the tries are used up.
    GiveUp,
    /// The server asks for a longer wait than the operator allows.
    Postpone(Failure),
    /// This machine has a fault that is not transient.
    Fatal(Failure),
}

/// The allowances of tries that a request can get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tries {
    Usual,
    /// The request's host says that it is busy, or fails at random, so a few failures say little about the page.
    Extra,
}

/// Returns whether a request may be sent more than once.
pub fn is_allowed(request: &Request, settings: &Settings) -> bool {
    settings.retry_enabled && !request.options.dont_retry
}

/// Returns how many more tries a request gets after its first.
pub fn times(request: &Request, settings: &Settings) -> u32 {
    request.options.retry_times.unwrap_or(settings.retry_times)
}

/// Returns whether another try may cure a fault.
pub fn is_transient(cause: Cause) -> bool {
    use Cause::{BrokenReply, Connect, Dns, Proxy, Render, Timeout, Undecodable};
    matches!(cause, Timeout | Dns | Connect | Proxy | BrokenReply | Undecodable | Render)
}

/// Decides on a result whose fault, if it has one, is the page's own.
pub fn judge(
    request: &Request,
    result: &Result<Response, Failure>,
    tries: Tries,
    settings: &Settings,
) -> RetryDecision {
    let is_transient = match result {
        // That is how some APIs say that a rate limit is used up.
        Ok(response @ Response { status: 403, .. }) if asked_wait(response).is_some() => {
            !redirect::is_asked_for(response, settings)
        }
        Ok(response) => settings.retry_http_codes.contains(&response.status),
        Err(failure) => is_transient(failure.cause),
    };
    if !is_transient || !is_allowed(request, settings) {
        return RetryDecision::Keep;
    }
    let asked = result.as_ref().ok().and_then(asked_wait).unwrap_or_default();
    let extra = request.retries.checked_sub(times(request, settings));
    // Extra tries end where the waits that were asked for add up to too much.
    if asked.saturating_mul(extra.map_or(1, |_| request.retries + 1)) > settings.download_max_wait {
        return RetryDecision::Postpone(Failure::new(
            Cause::LongWait,
            format_args!("Retry-After is {} s", asked.as_secs()),
        ));
    }
    let has_extra = tries == Tries::Extra && times(request, settings) > 0;
    let wait = match extra {
        None => backoff(request.retries),
        Some(extra) if has_extra && extra < EXTRA_TRIES => backoff(request.retries).min(MAX_EXTRA_BACKOFF),
        Some(_) => return RetryDecision::GiveUp,
    };
    RetryDecision::Again(Request {
        retries: request.retries + 1,
        priority: request.priority.saturating_add(PRIORITY_ADJUST),
        not_before: Some(SystemTime::now() + wait.max(asked)),
        ..again(request)
    })
}

/// Returns the same request, to go again at once.
pub fn again(request: &Request) -> Request {
    Request { is_retry: true, not_before: None, ..request.clone() }
}

/// Returns the same request after a fault that was not its own, unless it has had too many.
pub fn interrupted(request: &Request) -> Option<Request> {
    (request.interruptions < MAX_INTERRUPTIONS).then(|| Request {
        interruptions: request.interruptions + 1,
        not_before: Some(SystemTime::now() + backoff(request.interruptions)),
        ..again(request)
    })
}

/// Returns a wait that doubles with each try. The jitter keeps requests that failed together from returning together.
fn backoff(retries: u32) -> Duration {
    FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(retries)).min(MAX_BACKOFF).mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Returns what an error's `Retry-After` asks for. A date is read against the server's own clock.
pub fn asked_wait(response: &Response) -> Option<Duration> {
    let header = |name| Some(response.headers.get(name)?.to_str().ok()?.trim());
    let text = header(RETRY_AFTER).filter(|_| response.status >= 400)?;
    if let Some(seconds) = text.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0) {
        return Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    let date = |text| {
        let standard = httpdate::parse_http_date(text).ok().and_then(|time| Timestamp::try_from(time).ok());
        standard.or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok())
    };
    date(text)?.duration_since(header(DATE).and_then(date).unwrap_or_else(Timestamp::now)).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_with_jitter_up_to_a_limit() {
        for (retries, longest) in [(0, 500), (1, 1000), (3, 4000), (u32::MAX, 60_000)] {
            let waits: std::collections::BTreeSet<_> = (0..50).map(|_| backoff(retries).as_millis()).collect();
            assert!(waits.len() > 1 && waits.iter().all(|wait| (longest / 2..=longest).contains(wait)), "{waits:?}");
        }
    }
}
