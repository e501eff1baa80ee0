//! `wasmcrawl startproject`

use std::path::PathBuf;

use anyhow::Result;
use wasmcrawl::project::Project;
use wasmcrawl::runner::UsageError;

use super::console;
use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct StartprojectArgs {
    /// The project's folder, which is made if it is missing. It also names a Scrapy project's package
    name: PathBuf,
    /// Make a Scrapy project in this folder, in place of one that has the project's name
    folder: Option<PathBuf>,
    /// Make a Scrapy project, with scrapy.cfg and a package, in place of a project of plugins
    #[arg(long)]
    scrapy: bool,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub fn run(StartprojectArgs { name, folder, scrapy, overrides }: &StartprojectArgs) -> Result<()> {
    overrides.runner_with_outputs(None, Default::default())?;
    let root = folder.as_ref().unwrap_or(name);
    let made = if *scrapy || folder.is_some() {
        let package = name.file_name().and_then(|name| name.to_str()).filter(|name| is_package_name(name));
        let rule = "a Scrapy project's name must start with a letter, and have only letters, digits and underscores";
        Project::create_scrapy(root, package.ok_or_else(|| UsageError(rule.into()))?)?;
        format!("Made a Scrapy project in {}.", root.display())
    } else {
        Project::create(root)?;
        format!("Made a project of plugins in {}; --scrapy would make a Scrapy project.", root.display())
    };
    console::line(&format!(
        "{made} In that folder, write a first spider with:\n\n    wasmcrawl genspider example example.com\n"
    ));
    Ok(())
}

fn is_package_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
