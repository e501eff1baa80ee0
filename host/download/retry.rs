//! Retries: which faults may pass, and how long to wait before the next try.

use std::time::{Duration, SystemTime};

use crate::http::{Cause, Failure, Request, Response};
use crate::settings::Settings;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// As in Scrapy, a retry goes behind the requests that were its equals.
const PRIORITY_ADJUST: i32 = -1;

pub enum Verdict {
    /// The result stands.
    Keep,
    Again(Request),
    /// The fault might have passed, but the tries are used up.
    GiveUp,
}

pub fn judge(request: &Request, result: &Result<Response, Failure>, settings: &Settings) -> Verdict {
    let may_pass = match result {
        Ok(response) => settings.retry_http_codes.contains(&response.status),
        Err(failure) => matches!(
            failure.cause,
            Cause::Timeout | Cause::Dns | Cause::Connect | Cause::BrokenReply | Cause::Undecodable
        ),
    };
    if !may_pass || !settings.retry_enabled || request.options.dont_retry {
        return Verdict::Keep;
    }
    if request.retries >= settings.retry_times {
        return Verdict::GiveUp;
    }
    Verdict::Again(Request {
        retries: request.retries + 1,
        is_retry: true,
        priority: request.priority.saturating_add(PRIORITY_ADJUST),
        not_before: Some(SystemTime::now() + backoff(request.retries)),
        ..request.clone()
    })
}

/// Doubles with each try. The jitter keeps requests that failed together from returning together.
fn backoff(retries: u32) -> Duration {
    FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(retries)).min(MAX_BACKOFF).mul_f64(0.5 + fastrand::f64() / 2.0)
}
