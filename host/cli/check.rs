//! `wasmcrawl check`

use std::io::Write;

use anyhow::{Result, ensure};
use similar::TextDiff;

use super::launch;
use super::summary::counted;
use super::workspace::{Overrides, Workspace};
use crate::context::{Log, Printable};
use crate::plugin::Plugin;
use crate::record::{Recording, Replay};

/// One changed selector changes every page in the same way.
const SHOWN_DIFFERENCES: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// The spiders to check. Without any, all that have a recording
    names: Vec<String>,
    /// Keep what the spiders give now as what they should give
    #[arg(long)]
    accept: bool,
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let workspace = Workspace::open(&arguments.overrides)?;
    let folder = workspace.project()?.checks();
    let mut names = arguments.names;
    if names.is_empty() {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        names = entries
            .filter(|entry| Recording::exists(&entry.path()))
            .map(|entry| entry.file_name().display().to_string())
            .collect();
        names.sort();
    }
    let cure = "record a crawl with `wasmcrawl crawl NAME --record -s CLOSESPIDER_PAGECOUNT=20`";
    ensure!(!names.is_empty(), "there is nothing to check; {cure}");

    let mut differing = 0;
    for name in &names {
        let plugin = workspace.spider(name).await?;
        let folder = folder.join(&plugin.manifest.name);
        ensure!(Recording::exists(&folder), "{name} has no recording in {}; {cure}", folder.display());
        let mut recording = Recording::open(&folder)?;
        let replay = replay(&workspace, &plugin, &mut recording, arguments.accept).await?;
        let mut out = std::io::stdout().lock();
        for difference in replay.differences.iter().take(SHOWN_DIFFERENCES) {
            writeln!(out, "{name}: {} differs from {}", Printable(&difference.what), difference.file.display())?;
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
        writeln!(out, "{name}: the start and {} checked, {verdict}", counted(recording.calls as u64, "call"))?;
        differing += usize::from(!replay.differences.is_empty() && !arguments.accept);
    }
    ensure!(
        differing == 0,
        "the output of {} has changed; if that is meant, run `wasmcrawl check --accept`",
        counted(differing as u64, "spider")
    );
    Ok(())
}

pub async fn replay(workspace: &Workspace, plugin: &Plugin, recording: &mut Recording, accept: bool) -> Result<Replay> {
    let given: Vec<_> = recording.arguments.clone().into_iter().collect();
    let spider = launch::offline(workspace, plugin, &given, recording.start_urls.clone(), Some(recording.time))?;
    let replay = recording.replay(&spider, accept).await?;
    if accept && replay.failures > 0 {
        Log::general()
            .warn(format_args!("the recording now expects {} to fail", counted(replay.failures as u64, "call")));
    }
    Ok(replay)
}
