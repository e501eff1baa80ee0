//! `wasmcrawl startproject`

use std::path::PathBuf;

use anyhow::Result;
use wasmcrawl::project::Project;

use super::console;

#[derive(clap::Args)]
pub struct StartprojectArgs {
    /// The project's folder, which is made if it is missing
    folder: PathBuf,
}

pub fn run(arguments: &StartprojectArgs) -> Result<()> {
    Project::create(&arguments.folder)?;
    console::line(&format!(
        "Made a project in {}. In that folder, write a first spider with:\n\n    wasmcrawl genspider example example.com\n",
        arguments.folder.display()
    ));
    Ok(())
}
