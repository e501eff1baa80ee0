//! `wasmcrawl manpages`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

#[derive(clap::Args)]
pub struct ManpagesArgs {
    /// Where to write them, such as ~/.local/share/man/man1
    folder: PathBuf,
}

pub fn run(ManpagesArgs { folder }: &ManpagesArgs) -> Result<()> {
    let written =
        std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(super::Command::command(), folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}
