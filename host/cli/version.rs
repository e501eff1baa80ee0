//! `wasmcrawl version`

use std::env::consts::{ARCH, OS};
use std::io::Write;

use anyhow::Result;
use wasmcrawl::project::python_versions;

use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct VersionArgs {
    /// Also print the versions of Python and its packages that spiders see, and the platform
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub fn run(arguments: &VersionArgs) -> Result<()> {
    arguments.overrides.runner_with_outputs(None, Default::default())?;
    let (own, mut out) = (env!("CARGO_PKG_VERSION"), std::io::stdout());
    if !arguments.verbose {
        return Ok(writeln!(out, "wasmcrawl {own}")?);
    }
    let mut row = |name: &str, version: &str| writeln!(out, "{name:17} : {version}");
    row("wasmcrawl", own)?;
    python_versions().try_for_each(|(name, version)| row(name, version))?;
    Ok(row("Platform", &format!("{OS} on {ARCH}"))?)
}
