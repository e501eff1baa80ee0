//! `wasmcrawl job`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::summary::counted;
use crate::crawler::Printable;
use crate::frontier::job::Job;
use crate::http::link::Shown;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "JOBDIR")]
    folder: PathBuf,
    /// List the requests that failed for good: method, URL, cause and message, between tabs
    #[arg(long)]
    failed: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (job, mut out) = (Job::inspect(&arguments.folder)?, std::io::stdout().lock());
    if arguments.failed {
        return job.each_failure(|failure| {
            let request = &failure.request;
            Ok(writeln!(
                out,
                "{}\t{}\t{}\t{}",
                request.options.method,
                Shown(&request.url),
                Printable(&failure.cause),
                Printable(&failure.message)
            )?)
        });
    }
    let [waiting, failed, items] = job.counts()?;
    let state = if job.progress.finished { "has finished" } else { "is not finished" };
    writeln!(
        out,
        "The job of {} {state}: {}, {} waiting, {failed} failed.",
        Printable(&job.identity.spider),
        counted(items, "item"),
        counted(waiting, "request")
    )?;
    if failed > 0 {
        writeln!(out, "List those with --failed, and try them again by adding --retry-failed to the crawl command.")?;
    }
    Ok(())
}
