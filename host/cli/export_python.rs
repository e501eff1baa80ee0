//! `wasmcrawl export-python`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

#[derive(clap::Args)]
pub struct ExportPythonArgs {
    /// Where to write it. PREFIX/bin/wasmcrawl finds it in PREFIX/share/wasmcrawl, and then need not build it
    folder: PathBuf,
}

pub fn run(ExportPythonArgs { folder }: &ExportPythonArgs) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", wasmcrawl::project::export_interpreter(folder)?.display())?)
}
