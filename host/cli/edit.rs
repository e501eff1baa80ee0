//! `wasmcrawl edit`

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasmcrawl::runner::Runner;

use super::flags::SettingFlags;

const SCRAPYS_DEFAULT: &str = "vi";

#[derive(clap::Args)]
#[command(after_help = "The editor is the one in the environment variable EDITOR.")]
pub struct EditArgs {
    /// The spider or the component
    name: String,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: EditArgs) -> Result<()> {
    let runner = arguments.overrides.runner()?;
    open(&runner, &runner.source_file(&arguments.name).await?).await
}

/// Opens a file in the user's editor, and waits until that ends.
pub async fn open(runner: &Runner, file: &Path) -> Result<()> {
    let editor = std::env::var("EDITOR").ok().filter(|editor| !editor.trim().is_empty());
    if editor.is_none()
        && let Some(spider) = runner.default_spider().await?
    {
        ensure!(
            runner.scrapy_setting(&spider, "get", "EDITOR").await?.is_none_or(|set| set == SCRAPYS_DEFAULT),
            "the setting EDITOR is not used, since a project may not start programs; set the environment variable"
        );
    }
    let editor = editor.as_deref().unwrap_or(wasmcrawl::os::EDITOR);
    let failure = || format!("cannot open {} with `{editor}`; name your editor in EDITOR", file.display());
    let words = shlex::split(editor).unwrap_or_default();
    let (program, flags) = words.split_first().with_context(failure)?;
    let status = Command::new(program).args(flags).arg(file).status().with_context(failure)?;
    ensure!(status.success(), "`{editor}` failed ({status})");
    Ok(())
}
