//! `wasmcrawl edit`

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasmcrawl::runner::Runner;

use super::flags::SettingFlags;

#[derive(clap::Args)]
#[command(
    after_help = "The editor is the one in the variable EDITOR, or else in a Scrapy project's setting of that name."
)]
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
    let editor = match std::env::var("EDITOR").ok().filter(|editor| !editor.trim().is_empty()) {
        Some(editor) => Some(editor),
        None => match runner.default_spider().await? {
            Some(spider) => runner.scrapy_setting(&spider, "get", "EDITOR").await?,
            None => None,
        },
    };
    let editor = editor.as_deref().unwrap_or(wasmcrawl::os::EDITOR);
    let failure = || format!("cannot open {} with `{editor}`; name your editor in EDITOR", file.display());
    let words = shlex::split(editor).unwrap_or_default();
    let (program, flags) = words.split_first().with_context(failure)?;
    let status = Command::new(program).args(flags).arg(file).status().with_context(failure)?;
    ensure!(status.success(), "`{editor}` failed ({status})");
    Ok(())
}
