//! `wasmcrawl runspider`

use anyhow::{Result, ensure};
use wasmcrawl::runner::UsageError;

use super::crawl::{self, CrawlArgs};

pub async fn run(arguments: CrawlArgs) -> Result<u8> {
    let file = arguments.targets.first().filter(|file| file.ends_with(".py"));
    let file =
        file.ok_or_else(|| UsageError("runspider takes a Python file, as in `wasmcrawl runspider shop.py`".into()))?;
    ensure!(std::path::Path::new(file).is_file(), "there is no file {file}");
    crawl::run(arguments).await
}
