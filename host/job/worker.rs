//! Becoming a worker of a job on a Redis server.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::context::{Crawler, Log};
use crate::frontier::journal::Collected;
use crate::frontier::redis::{Collector, Mailbox, ONE_COLLECTOR, RedisFrontier, RedisJob, UNCOLLECTED};
use crate::job::folder::JobFolder;
use crate::model::{JobIdentity, Resume};
use crate::settings::Settings;

/// The fact in a collector's folder which says that an earlier collector has taken the job's first items.
const LACKS_FIRST_ITEMS: &str = "lacks_first_items";

/// The facts that a Redis job needs about its collector's feeds.
pub struct Collecting {
    /// The folder of the first feed that is a file.
    pub beside: Option<PathBuf>,
    /// Some feed has `-O`.
    pub replaces: bool,
}

/// Finds or makes the job, and refuses a crawl that is not the same as its other workers'.
pub async fn open(
    settings: &Settings,
    resume: Resume,
    spider: &str,
    build: &str,
    start_urls: &[String],
    arguments: &impl Serialize,
) -> Result<RedisJob> {
    let mut job = RedisJob::find(settings, &settings.redis_job.replace("%(name)s", spider)).await?;
    job.check_server(&Log::of(spider).down_to(settings.log_level)).await?;
    if resume == Resume::Restart {
        ensure!(
            job.workers().await?.is_empty(),
            "{job} has workers, so it cannot be restarted; stop them, and give --restart only to the first that you start"
        );
        job = job.delete().await?;
    }
    job = job.create(&JobIdentity::new(spider, start_urls, arguments)?, build).await?;
    job.identity()?.check(spider, start_urls, arguments, "REDIS_JOB").with_context(|| format!("cannot join {job}"))?;
    if job.fact("build") != build {
        let may_replace = resume == Resume::RetryFailed && job.workers().await?.is_empty();
        ensure!(
            may_replace,
            "{job} runs another build of {spider}; copy that .wasm file here, or stop all its workers and start this one with --retry-failed"
        );
        job.set_build(build).await?;
    }
    Ok(job)
}

/// Returns where a collector keeps the items until its feeds are whole: in `JOBDIR`, or beside its first file.
fn folder(job: &RedisJob, crawler: &Crawler, feeds: &Collecting) -> PathBuf {
    let parent = crawler.settings.jobdir.as_deref().or(feeds.beside.as_deref()).unwrap_or(Path::new(""));
    parent.join(format!("wasmcrawl-collector-{:.8}", job.fact("id")))
}

/// Joins the job, as its collector if there are feeds, and then with a folder. `None` means that nothing is left to do.
pub async fn join(
    job: RedisJob,
    mailbox: Arc<Mailbox>,
    crawler: &Arc<Crawler>,
    resume: Resume,
    feeds: Option<&Collecting>,
) -> Result<Option<(RedisFrontier, Option<JobFolder>)>> {
    // A job that never got a page would otherwise have nothing left to try.
    let retries = resume == Resume::RetryFailed || job.is_finished() && job.number("any_usable") == 0;
    let path = feeds.map(|feeds| folder(&job, crawler, feeds));
    let is_new = !path.as_deref().is_some_and(JobFolder::is_in);
    let is_delivered = job.fact("last_item") == job.fact("delivered");
    if job.is_finished() && !retries && (feeds.is_none() || is_new && is_delivered && !job.fact("collector").is_empty())
    {
        if job.backlog() > 0 {
            crawler.log.warn(format_args!("{job} has already finished, but {UNCOLLECTED}"));
        } else {
            crawler.log.info(format_args!("{job} has already finished; --restart begins again"));
        }
        return Ok(None);
    }
    let own = path
        .as_ref()
        .map(|path| JobFolder::open(path, Resume::Continue, &crawler.name, &[], &job.fact("id")))
        .transpose();
    let own = own.with_context(|| format!("a job has one collector; if that is another process, {ONE_COLLECTOR}"))?;
    crawler.log.info(format_args!(
        "joining {job}{}",
        if own.is_some() { " as its collector" } else { "; its items go to the worker that has -o or -O" }
    ));
    let collector = own.as_ref().zip(feeds).map(|(own, feeds)| collector(&job, own, feeds)).transpose();
    let resume = if retries { Resume::RetryFailed } else { Resume::Continue };
    let joined = async { RedisFrontier::join(job, mailbox, crawler.clone(), collector?, resume).await }.await;
    if let (Err(_), Some(path), true) = (&joined, path, is_new) {
        JobFolder::remove(&path);
    }
    Ok(Some((joined?, own)))
}

fn collector(job: &RedisJob, own: &JobFolder, feeds: &Collecting) -> Result<Collector> {
    // The server drops each item that the folder has, so the folder must not lose one.
    own.wait_for_disk()?;
    let lacks_first_items = own.fact(LACKS_FIRST_ITEMS)?.unwrap_or(!job.fact("delivered").is_empty());
    own.set_fact(LACKS_FIRST_ITEMS, &lacks_first_items)?;
    ensure!(
        !lacks_first_items || !feeds.replaces,
        "the earlier items of {job} have been collected, and -O would replace them; use -o"
    );
    let from_server = Collected { id: job.fact("collected").into(), bytes: job.number("collected_bytes") };
    let read = Some(own.progress.collected.clone()).filter(|read| !read.id.is_empty()).unwrap_or(from_server);
    Ok(Collector { id: own.identity.id.clone(), read, count: own.counts()?.items })
}
