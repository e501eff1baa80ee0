//! Describing each commit to the history, if the crawl has one.

use super::visit::Outcome;
use crate::history::series_of;
use crate::job::visit_record::{Coverage, SIGNALS, STARTS, VisitRecord, page_id};
use crate::model::{Admitted, Cause, Refusal, Request};

/// Returns how much a response with this status says of its page.
pub fn coverage_of_status(status: u16) -> Coverage {
    if matches!(status, ..400 | 404 | 410) { Coverage::Whole } else { Coverage::Failed }
}

/// Returns how much is known of a page whose request has ended with this cause.
pub fn coverage_of_failure(request: &Request, cause: Cause) -> Coverage {
    match cause {
        _ if request.is_for_item() => Coverage::Skipped,
        Cause::Status(404 | 410) | Cause::Refused(Refusal::Declined) => Coverage::Whole,
        Cause::RobotsForbidden | Cause::Dropped => Coverage::Skipped,
        _ => Coverage::Failed,
    }
}

/// Returns the record of a commit, unless that only puts its request back.
pub fn record_of(request: Option<&Admitted>, outcome: &Outcome) -> Option<VisitRecord> {
    let commit = &outcome.commit;
    let is_empty = commit.requests.is_empty() && commit.items.is_empty();
    if commit.is_postponed || is_empty && commit.next.as_ref().is_some_and(|next| next.is_retry) {
        return None;
    }
    let id = |request: &Admitted| page_id(request.fingerprint());
    let target = commit.next.as_ref().filter(|next| !next.is_retry).map(id);
    let (series, is_numbered) = request.map(|request| series_of(&request.url)).unwrap_or_default();
    Some(VisitRecord {
        page: request.map_or(if commit.starts.is_some() { STARTS } else { SIGNALS }, id),
        coverage: outcome.coverage,
        series,
        is_numbered,
        target,
        links: commit.requests.iter().map(id).chain(target).chain(outcome.too_deep.iter().copied()).collect(),
        is_at_depth_limit: !outcome.too_deep.is_empty(),
        items: commit.items.len() as u32,
    })
}
