//! Taking up a job in a folder.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use crate::context::Stats;
use crate::download::health::HEALTH_STORE;
use crate::engine::{Misses, Parts};
use crate::frontier::Local;
use crate::job::folder::{Job, Journal, Resume};
use crate::model::link::Shown;
use crate::model::{Cause, Request};
use crate::plugin::Plugin;

/// Puts back all that the job had committed. Its requests pass the gate again, as the operator may
/// have changed what it allows. Returns whether it is done: finished, with no feed to write.
pub fn take_up(
    job: &mut Job,
    frontier: &mut Local,
    parts: &mut Parts,
    resume: Resume,
    plugin: Option<&Plugin>,
    has_feeds: bool,
) -> Result<bool> {
    let (crawler, place) = (parts.crawler.clone(), job.path().display().to_string());
    // A job that never got a page would otherwise have nothing left to try.
    let retries = resume == Resume::RetryFailed || !job.progress.any_usable;
    let check = |request: &Request| {
        let named = [request.options.callback(), request.options.errback.as_deref()].into_iter().flatten();
        match named.into_iter().find(|name| plugin.is_some_and(|plugin| !plugin.manifest.details.has_callback(name))) {
            Some(name) => bail!(
                "the job in {place} has a request for `{name}`, which the spider no longer has; put that callback back, or begin again with --restart"
            ),
            None => Ok(()),
        }
    };
    if retries {
        job.each_failure(|failure| check(&failure.request))?;
        job.each_request(|(_, request)| check(&request))?;
        job.retry_failures()?;
    }
    let [waiting, failed, items] = job.counts()?;
    crawler.stats.restore(&job.progress.counts);
    let is_done = job.progress.finished && !has_feeds;
    if job.progress.finished {
        crawler.signals.disconnect_all();
        crawler.stats.add(Stats::SCRAPED, if is_done { items as usize } else { 0 });
        crawler.log.info(format_args!(
            "the job in {place} has already finished, with {items} items and {failed} failures; --restart begins again"
        ));
    } else if job.progress.start_cursor > 0 {
        crawler
            .log
            .info(format_args!("going on with the job in {place}: {items} items so far, and {waiting} requests wait"));
    }
    job.each_request(|(number, request)| {
            check(&request)?;
            // A job need not have the health of every origin that it has been to.
            request.referer.iter().for_each(|referer| parts.downloader.health.note_earlier_page(referer.page()));
            let request = parts.gate.admit(request, false).map_err(|(refusal, request)| {
                let about = Cause::Refused(refusal).about();
                anyhow!("the job in {place} has a request that is now refused, for {}: {}; restore {}, or begin again with --restart", Shown(&request.url), about.words, about.cure)
            });
            frontier.restore(number, Arc::new(request?))
        })?;
    if !is_done {
        let misses = parts.earlier_misses.insert(Misses::new(crawler.clone()));
        misses.restore_unlisted(job.progress.missed.clone());
        job.each_failure(|failure| {
            misses.restore_listed(&failure);
            Ok(())
        })?;
        job.each_value(HEALTH_STORE, |(origin, json)| Ok(parts.downloader.health.learn(&origin, &json)?))?;
        job.each_mark(|mark, fingerprint| frontier.mark(mark, fingerprint).map(drop))?;
    }
    (frontier.journal, frontier.progress) = (Some(Journal::default()), job.progress.clone());
    Ok(is_done)
}
