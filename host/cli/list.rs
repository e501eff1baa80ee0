//! `wasmcrawl list`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use wasmcrawl::text::Printable;

use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct ListArgs {
    /// A .wasm file whose spiders to list, in place of the project's
    #[arg(value_name = "FILE.wasm")]
    file: Option<PathBuf>,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: ListArgs) -> Result<()> {
    let runner = arguments.overrides.runner()?;
    let names = match &arguments.file {
        Some(file) => runner.spider_names_in(file).await?,
        None => runner.spider_names().await?,
    };
    let names: String = names.iter().map(|name| Printable(name).to_string() + "\n").collect();
    Ok(std::io::stdout().write_all(names.as_bytes())?)
}
