//! `wasmcrawl build`

use anyhow::{Context, Result, ensure};

use super::console;
use super::workspace::{Overrides, Workspace};
use crate::context::Log;
use crate::project::Source;
use crate::suggest::did_you_mean;

#[derive(clap::Args)]
pub struct Arguments {
    /// Spiders, components, or folders in plugins/. Without any, all are built
    names: Vec<String>,
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let workspace = Workspace::open(&arguments.overrides)?;
    let mut sources = workspace.project()?.sources()?;
    if !arguments.names.is_empty() {
        sources = named(&workspace, &sources, &arguments.names).await?;
    }
    let mut failed = 0;
    for source in &sources {
        // Loading it finds a bad manifest now, and leaves its compiled code ready for the crawl.
        match async { source.build().map(|()| workspace.loader.load(&source.wasm))?.await }.await {
            Ok(plugin) => Log::general().info(format_args!(
                "Built the {} {} as {}",
                plugin.manifest.kind,
                plugin.manifest.name,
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

async fn named(workspace: &Workspace, sources: &[Source], names: &[String]) -> Result<Vec<Source>> {
    let (project, index) = (workspace.project()?, workspace.index().await?);
    let folders: Vec<_> = sources.iter().map(Source::folder_name).collect();
    let find = |name: &String| {
        let by_name = sources.iter().find(|source| index.named(name).iter().any(|plugin| plugin.path == source.wasm));
        let by_folder = || {
            sources
                .iter()
                .find(|source| source.folder_name() == *name || source.wasm == Source::for_name(project, name).wasm)
        };
        let hint = || did_you_mean(name, folders.iter().map(String::as_str));
        by_name.or_else(by_folder).cloned().with_context(|| format!("plugins/ holds no source for {name:?}{}", hint()))
    };
    names.iter().map(find).collect()
}
