//! `wasmcrawl check`

mod contracts;

use std::io::Write;

use anyhow::{Result, bail, ensure};
use similar::TextDiff;
use wasmcrawl::runner::{ContractOptions, OnDifference, Runner, UsageError};
use wasmcrawl::text::{Printable, counted};

use super::flags::{SettingFlags, pairs};

/// Only this many differences are shown, because one changed selector changes every page alike.
const SHOWN_DIFFERENCES: usize = 5;

const CURE: &str = "record a crawl with `wasmcrawl crawl NAME --record -s CLOSESPIDER_PAGECOUNT=20`";

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The spiders to check. Without any, all that have a recording or contracts
    names: Vec<String>,
    /// Keep what the spiders give now as what they should give
    #[arg(long)]
    accept: bool,
    /// List the callbacks that have contracts, and test nothing
    #[arg(short, long, conflicts_with = "accept")]
    list: bool,
    /// Print a line for each contract
    #[arg(short, long)]
    verbose: bool,
    /// Give the spiders an argument while their contracts are tested
    #[arg(short = 'a', value_name = "NAME=VALUE")]
    arguments: Vec<String>,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: CheckArgs) -> Result<()> {
    let runner = arguments.overrides.runner()?;
    let tested = runner.tested_spiders(&arguments.names).await?;
    if arguments.list {
        return contracts::list(tested);
    }
    let mut options = ContractOptions::default();
    (options.arguments, options.is_verbose) = (pairs("-a", &arguments.arguments)?, arguments.verbose);
    let recorded = runner.recorded_spiders()?;
    let mut names = if arguments.names.is_empty() { recorded.clone() } else { arguments.names };
    if tested.is_empty() && !runner.is_scrapy() {
        if !options.arguments.is_empty() {
            Err(UsageError("-a is for a Scrapy spider's contracts; a recording has its own arguments".into()))?;
        }
        ensure!(!names.is_empty(), "there is nothing to check; {CURE}");
    }
    // A Scrapy spider need not have a recording, and one with a recording is checked offline if it has no contracts.
    names.retain(|name| recorded.contains(name) || !tested.iter().flatten().any(|spider| spider.name == *name));
    let has_contracts = tested.iter().any(|spider| !spider.as_ref().is_ok_and(|spider| spider.callbacks.is_empty()));
    let on_difference = if arguments.accept { OnDifference::Accept } else { OnDifference::Report };
    let replayed = replay(&runner, &names, on_difference).await;
    if names.is_empty() || has_contracts && !arguments.accept {
        if arguments.overrides.loglevel.is_none() {
            log::set_max_level(log::max_level().min(log::LevelFilter::Error));
        }
        let unmet = contracts::test(&runner, tested, &options).await?;
        replayed?;
        ensure!(unmet == 0, "{} did not pass", counted(unmet, "check"));
        return Ok(());
    }
    replayed
}

async fn replay(runner: &Runner, names: &[String], on_difference: OnDifference) -> Result<()> {
    let (folder, accepts) = (runner.project()?.checks(), on_difference == OnDifference::Accept);
    let mut differing = 0;
    for name in names {
        let spider = runner.spider(name).await?;
        let Some(replay) = runner.check(&spider, on_difference).await? else {
            bail!("{name} has no recording in {}; {CURE}", folder.join(spider.name()).display());
        };
        let mut out = std::io::stdout().lock();
        for difference in replay.differences.iter().take(SHOWN_DIFFERENCES) {
            writeln!(out, "{name}: {} differs from {}", Printable(&difference.call), difference.file.display())?;
            let diff = TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(&difference.expected, &difference.found);
            writeln!(out, "{}", diff.unified_diff().context_radius(2).header("recorded", "now"))?;
        }
        let verdict = match (replay.differences.len(), accepts) {
            (0, _) => "all as recorded".into(),
            (count, true) => format!("{count} accepted"),
            (count, false) => format!("{count} different"),
        };
        writeln!(out, "{name}: the start and {} checked, {verdict}", counted(replay.calls as u64, "call"))?;
        differing += usize::from(!replay.differences.is_empty() && !accepts);
    }
    ensure!(
        differing == 0,
        "the output of {} has changed; if that is meant, run `wasmcrawl check --accept`",
        counted(differing as u64, "spider")
    );
    Ok(())
}
