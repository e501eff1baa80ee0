//! `wasmcrawl job`

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

use super::summary::counted;
use super::workspace::{Overrides, Workspace};
use super::{Usage, console, launch};
use crate::context::{Printable, Stats};
use crate::frontier::redis::RedisJob;
use crate::job::folder::{JobCounts, JobFolder};
use crate::model::FailedRequest;
use crate::model::link::Redacted;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Arguments {
    /// A job's folder, or with REDIS_URL its name, which is by default its spider's
    #[arg(value_name = "JOBDIR|NAME")]
    job: String,
    /// List the requests that failed for good: method, URL, cause and message, between tabs
    #[arg(long, group = "action")]
    failed: bool,
    /// Add URLs to a job on a Redis server
    #[arg(long, group = "action", value_name = "URL", num_args = 1..)]
    add: Vec<String>,
    /// Delete a job on a Redis server, with the items that have not been collected
    #[arg(long, group = "action")]
    delete: bool,
    /// Let a new collector take the items that are left on the server, when the old one's folder is lost
    #[arg(long, group = "action")]
    forget_collector: bool,
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let settings = Workspace::open(&arguments.overrides)?.settings_of(&arguments.job);
    if settings.redis_url.is_some() && !JobFolder::is_in(Path::new(&arguments.job)) {
        return shared(&arguments, settings).await;
    }
    if arguments.delete || arguments.forget_collector || !arguments.add.is_empty() {
        Err(Usage("--add, --delete and --forget-collector are for a job on a Redis server; set REDIS_URL".into()))?;
    }
    let job = JobFolder::inspect(Path::new(&arguments.job))?;
    if arguments.failed {
        job.each_failure(show_failure)
    } else {
        show(&job.identity.spider, job.progress.finished, job.counts()?)
    }
}

async fn shared(arguments: &Arguments, settings: Settings) -> Result<()> {
    let mut job = RedisJob::find(&settings, &arguments.job).await?;
    ensure!(job.exists(), "{job} does not exist");
    if arguments.delete {
        console::line(&format!("Deleted {}", job.delete().await?));
        return Ok(());
    }
    if arguments.forget_collector {
        job.forget_collector().await?;
        console::line(&format!(
            "A worker with -o now gets the {} of items that are left. The {} before them are only in the old collector's feeds and folder",
            HumanBytes(job.backlog()),
            HumanBytes(job.number("collected_bytes"))
        ));
        return Ok(());
    }
    if !arguments.add.is_empty() {
        let added =
            job.add(arguments.add.iter().map(|url| launch::url(url)).collect::<Result<_, _>>()?, settings).await?;
        console::line(&format!(
            "Added {}; {} had been seen. One that the spider may not visit will be among the job's failures",
            counted(added as u64, "URL"),
            arguments.add.len() - added
        ));
        return Ok(());
    }
    let failures = job.failures().await?;
    if arguments.failed {
        return failures.into_iter().try_for_each(show_failure);
    }
    let (stats, mut out) = (job.stats().await?, std::io::stdout());
    show(
        &job.identity()?.spider,
        job.is_finished(),
        JobCounts {
            waiting: job.number("pending"),
            failed: failures.len() as u64,
            items: stats.get(Stats::SCRAPED).copied().unwrap_or(0),
        },
    )?;
    writeln!(out, "Items not yet collected: {}", HumanBytes(job.backlog()))?;
    for worker in job.workers().await? {
        writeln!(
            out,
            "worker {}: process {}, {}{}",
            Printable(worker.id),
            worker.process,
            counted(worker.pages, "page"),
            if worker.collects { ", collects the items" } else { "" }
        )?;
    }
    Ok(stats.iter().try_for_each(|(key, count)| writeln!(out, "{count:>12}  {}", Printable(key)))?)
}

fn show(spider: &str, has_finished: bool, JobCounts { waiting, failed, items }: JobCounts) -> Result<()> {
    let (state, mut out) = (if has_finished { "has finished" } else { "is not finished" }, std::io::stdout());
    writeln!(
        out,
        "The job of {} {state}: {}, {} waiting, {failed} failed.",
        Printable(spider),
        counted(items, "item"),
        counted(waiting, "request")
    )?;
    if failed > 0 {
        writeln!(out, "List those with --failed, and try them again by adding --retry-failed to the crawl command.")?;
    }
    Ok(())
}

fn show_failure(FailedRequest { request, cause, message }: FailedRequest) -> Result<()> {
    Ok(writeln!(
        std::io::stdout(),
        "{}\t{}\t{}\t{}",
        request.options.method,
        Redacted(&request.url),
        Printable(cause),
        Printable(message)
    )?)
}
