//! `wasmcrawl build`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use wasmcrawl::Log;
use wasmcrawl::runner::UsageError;
use wasmcrawl::text::counted;

use super::console;
use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct BuildArgs {
    /// Spiders, components, or folders in plugins/. Without any, all are built
    names: Vec<String>,
    /// Where to write a Scrapy project's file, in place of PROJECT.wasm beside scrapy.cfg
    #[arg(short, long, value_name = "FILE.wasm", conflicts_with = "names")]
    output: Option<PathBuf>,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: BuildArgs) -> Result<()> {
    let runner = arguments.overrides.runner()?;
    if arguments.output.is_some() && !runner.is_scrapy() {
        Err(UsageError("--output is for a Scrapy project".into()))?;
    }
    let sources = match arguments.names.as_slice() {
        [] => runner.project()?.sources()?,
        names => runner.sources_named(names).await?,
    };
    let mut failed = 0;
    for source in &sources {
        match runner.build(source).await {
            Ok(plugin) => Log::general().info(format_args!(
                "Built the {} {} as {}",
                plugin.kind_name(),
                plugin.name(),
                source.wasm.display()
            )),
            Err(error) => {
                console::error(&error);
                failed += 1;
            }
        }
    }
    if runner.is_scrapy() && arguments.names.is_empty() {
        let built = runner.build_scrapy_project(arguments.output.as_deref()).await?;
        let count = counted(built.spiders.len() as u64, "spider");
        Log::general().info(format_args!("Built the Scrapy project as {}, with {count}", built.path.display()));
    } else if sources.is_empty() {
        Log::general()
            .info(format_args!("Nothing to build: plugins/ holds no source. `wasmcrawl genspider` writes some"));
    }
    ensure!(failed == 0, "{failed} of {} did not build", sources.len());
    Ok(())
}
