//! `wasmcrawl job`

use std::io::Write;

use anyhow::Result;
use indicatif::HumanBytes;
use wasmcrawl::runner::{FailedRequest, JobStatus, LocalJob, SharedJob, UsageError};
use wasmcrawl::text::{Printable, Redacted, counted};

use super::console;
use super::flags::{SettingFlags, parse_url};

#[derive(clap::Args)]
pub struct JobArgs {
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
    overrides: SettingFlags,
}

pub async fn run(arguments: JobArgs) -> Result<()> {
    if let Some(job) = arguments.overrides.runner()?.shared_job(&arguments.job).await? {
        return shared(&arguments, job).await;
    }
    if arguments.delete || arguments.forget_collector || !arguments.add.is_empty() {
        Err(UsageError(
            "--add, --delete and --forget-collector are for a job on a Redis server; set REDIS_URL".into(),
        ))?;
    }
    let job = LocalJob::open(&arguments.job)?;
    if arguments.failed { job.for_each_failure(show_failure) } else { show(job.status()?) }
}

async fn shared(arguments: &JobArgs, mut job: SharedJob) -> Result<()> {
    if arguments.delete {
        let deleted = format!("Deleted {job}");
        job.delete().await?;
        console::line(&deleted);
        return Ok(());
    }
    if arguments.forget_collector {
        job.forget_collector().await?;
        console::line(&format!(
            "A worker with -o now gets the {} of items that are left. The {} before them are only in the old collector's feeds and folder",
            HumanBytes(job.uncollected_bytes()),
            HumanBytes(job.collected_bytes())
        ));
        return Ok(());
    }
    if !arguments.add.is_empty() {
        let added = job.add(arguments.add.iter().map(|url| parse_url(url)).collect::<Result<_, _>>()?).await?;
        console::line(&format!(
            "Added {}; {} had been seen. One that the spider may not visit will be among the job's failures",
            counted(added as u64, "URL"),
            arguments.add.len() - added
        ));
        return Ok(());
    }
    if arguments.failed {
        return job.failures().await?.into_iter().try_for_each(show_failure);
    }
    let (status, stats, mut out) = (job.status().await?, job.stats().await?, std::io::stdout());
    show(status)?;
    writeln!(out, "Items not yet collected: {}", HumanBytes(job.uncollected_bytes()))?;
    for worker in job.workers().await? {
        writeln!(
            out,
            "worker {}: process {}, {}{}",
            Printable(worker.id),
            worker.process_id,
            counted(worker.pages, "page"),
            if worker.is_collector { ", collects the items" } else { "" }
        )?;
    }
    Ok(stats.iter().try_for_each(|(key, count)| writeln!(out, "{count:>12}  {}", Printable(key)))?)
}

fn show(JobStatus { spider, is_finished, items, waiting, failed, .. }: JobStatus) -> Result<()> {
    let (state, mut out) = (if is_finished { "has finished" } else { "is not finished" }, std::io::stdout());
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

fn show_failure(FailedRequest { request, cause, message, .. }: FailedRequest) -> Result<()> {
    Ok(writeln!(
        std::io::stdout(),
        "{}\t{}\t{}\t{}",
        request.options.method,
        Redacted(&request.url),
        Printable(cause),
        Printable(message)
    )?)
}
