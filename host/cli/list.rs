//! `wasmcrawl list`

use std::io::Write;

use anyhow::Result;

use super::workspace::{Overrides, Workspace};
use crate::context::Log;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let workspace = Workspace::open(&arguments.overrides)?;
    let index = workspace.index().await?;
    workspace.warn(&index);
    for twins in index.names().filter_map(|name| index.get(name).err()) {
        Log::general().warn(format_args!("{twins}"));
    }
    for source in workspace.project()?.sources()?.iter().filter(|source| !source.wasm.exists()) {
        Log::general()
            .warn(format_args!("{} is not listed until it is built; run `wasmcrawl build`", source.folder.display()));
    }
    let names: String = index.spiders().flat_map(|name| [name, "\n"]).collect();
    Ok(std::io::stdout().write_all(names.as_bytes())?)
}
