//! `wasmcrawl check`

use std::io::Write;

use anyhow::{Result, bail, ensure};
use similar::TextDiff;
use wasmcrawl::runner::OnDifference;
use wasmcrawl::text::{Printable, counted};

use super::flags::SettingFlags;

/// Only this many differences are shown, because one changed selector changes every page alike.
const SHOWN_DIFFERENCES: usize = 5;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The spiders to check. Without any, all that have a recording
    names: Vec<String>,
    /// Keep what the spiders give now as what they should give
    #[arg(long)]
    accept: bool,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: CheckArgs) -> Result<()> {
    let runner = arguments.overrides.runner()?;
    let folder = runner.project()?.checks();
    let names = if arguments.names.is_empty() { runner.recorded_spiders()? } else { arguments.names };
    let on_difference = if arguments.accept { OnDifference::Accept } else { OnDifference::Report };
    let cure = "record a crawl with `wasmcrawl crawl NAME --record -s CLOSESPIDER_PAGECOUNT=20`";
    ensure!(!names.is_empty(), "there is nothing to check; {cure}");

    let mut differing = 0;
    for name in &names {
        let spider = runner.spider(name).await?;
        let Some(replay) = runner.check(&spider, on_difference).await? else {
            bail!("{name} has no recording in {}; {cure}", folder.join(spider.name()).display());
        };
        let mut out = std::io::stdout().lock();
        for difference in replay.differences.iter().take(SHOWN_DIFFERENCES) {
            writeln!(out, "{name}: {} differs from {}", Printable(&difference.call), difference.file.display())?;
            let diff = TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(&difference.expected, &difference.found);
            writeln!(out, "{}", diff.unified_diff().context_radius(2).header("recorded", "now"))?;
        }
        let verdict = match (replay.differences.len(), arguments.accept) {
            (0, _) => "all as recorded".into(),
            (count, true) => format!("{count} accepted"),
            (count, false) => format!("{count} different"),
        };
        writeln!(out, "{name}: the start and {} checked, {verdict}", counted(replay.calls as u64, "call"))?;
        differing += usize::from(!replay.differences.is_empty() && !arguments.accept);
    }
    ensure!(
        differing == 0,
        "the output of {} has changed; if that is meant, run `wasmcrawl check --accept`",
        counted(differing as u64, "spider")
    );
    Ok(())
}
