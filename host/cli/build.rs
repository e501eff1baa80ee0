//! `wasmcrawl build`

use anyhow::{Result, ensure};
use wasmcrawl::Log;

use super::console;
use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct BuildArgs {
    /// Spiders, components, or folders in plugins/. Without any, all are built
    names: Vec<String>,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: BuildArgs) -> Result<()> {
    let runner = arguments.overrides.runner()?;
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
    if sources.is_empty() {
        Log::general()
            .info(format_args!("Nothing to build: plugins/ holds no source. `wasmcrawl genspider` writes some"));
    }
    ensure!(failed == 0, "{failed} of {} did not build", sources.len());
    Ok(())
}
