//! Runs all the spiders of the project in the current folder at once, each with a job and a feed of its own.
//!
//! A second run continues the jobs, and retries the requests that failed.

use wasmcrawl::Resume;
use wasmcrawl::project::Project;
use wasmcrawl::runner::{CrawlOptions, Runner};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let runner = Runner::new(Project::find()?, &[("JOBDIR", "jobs/%(name)s"), ("FEEDS", "%(name)s.jsonl")])?;
    let spiders = runner.all_spiders().await?.into_iter().map(|(_, spider)| spider).collect::<Result<Vec<_>, _>>()?;
    let mut options = CrawlOptions::default();
    options.resume = Resume::RetryFailed;
    for (spider, report) in spiders.iter().zip(runner.group(&spiders, &options)?.run().await) {
        match report {
            Ok(report) => println!("{}: {} items", spider.name(), report.stats.items()),
            Err(error) => eprintln!("{}: {error:#}", spider.name()),
        }
    }
    Ok(())
}
