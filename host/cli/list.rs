//! `wasmcrawl list`

use std::io::Write;

use anyhow::Result;

use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: ListArgs) -> Result<()> {
    let names = arguments.overrides.runner()?.spider_names().await?;
    let names: String = names.iter().flat_map(|name| [name, "\n"]).collect();
    Ok(std::io::stdout().write_all(names.as_bytes())?)
}
