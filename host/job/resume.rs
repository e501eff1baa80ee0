//! Job resume: putting what a job's folder holds back into a crawl.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::folder::{JobCounts, JobFolder};
use crate::context::{Crawler, Stats};
use crate::download::{Fetcher, HEALTH_STORE};
use crate::frontier::LocalFrontier;
use crate::frontier::journal::Journal;
use crate::model::{Cause, Request, Resume};
use crate::secrets::Redacted;

/// The crawl that a job is resumed into.
pub struct Resuming<'a> {
    pub fetcher: &'a Fetcher,
    /// The function that says whether the spider has a callback of this name.
    pub has_callback: &'a dyn Fn(&str) -> bool,
    /// Some feed is to be written, even if the job has finished.
    pub has_feeds: bool,
}

/// Puts back all that the job had committed. Its requests pass the gate again, as the operator may
/// have changed what it allows. Returns whether it is done: finished, with no feed to write.
pub fn from_folder(
    job: &mut JobFolder,
    frontier: &mut LocalFrontier,
    crawler: &Crawler,
    resume: Resume,
    &Resuming { fetcher, has_callback, has_feeds }: &Resuming<'_>,
) -> Result<bool> {
    let path = job.path().display().to_string();
    // A job that never got a page would otherwise have nothing left to try.
    let retries = resume == Resume::RetryFailed || !job.progress.any_usable;
    let check = |request: &Request| {
        let named = [request.options.callback(), request.options.errback.as_deref()].into_iter().flatten();
        match named.into_iter().find(|name| !has_callback(name)) {
            Some(name) => bail!(
                "the job in {path} has a request for `{name}`, which the spider no longer has; put that callback back, or begin again with --restart"
            ),
            None => Ok(()),
        }
    };
    if retries {
        job.each_failure(|failure| check(&failure.request))?;
        job.each_request(|(_, request)| check(&request))?;
        job.retry_failures()?;
    }
    let JobCounts { waiting, failed, items } = job.counts()?;
    crawler.stats.restore(&job.progress.counts);
    let is_done = job.progress.finished && !has_feeds;
    if job.progress.finished {
        crawler.signals.disconnect_all();
        crawler.stats.add(Stats::SCRAPED, if is_done { items as usize } else { 0 });
        crawler.log.info(format_args!(
            "the job in {path} has already finished, with {items} items and {failed} failures; --restart begins again"
        ));
    } else if job.progress.start_cursor > 0 {
        crawler
            .log
            .info(format_args!("going on with the job in {path}: items so far: {items}, requests waiting: {waiting}"));
    }
    job.each_request(|(number, request)| {
            check(&request)?;
            // A job need not have the health of every origin that it has been to.
            request.referer.iter().for_each(|referer| fetcher.note_earlier_page(referer.page()));
            let request = fetcher.admit(request).map_err(|(refusal, request)| {
                let about = Cause::Refused(refusal).about();
                anyhow!("the job in {path} has a request that is now refused, for {}: {}; restore {}, or begin again with --restart", Redacted(&request.url), about.words, about.cure)
            });
            frontier.restore(number, Arc::new(request?))
        })?;
    if !is_done {
        job.each_value(HEALTH_STORE, |(origin, json)| fetcher.learn_health(&origin, &json))?;
        job.each_mark(|mark, fingerprint| frontier.mark(mark, fingerprint).map(drop))?;
    }
    (frontier.journal, frontier.progress) = (Some(Journal::default()), job.progress.clone());
    Ok(is_done)
}
