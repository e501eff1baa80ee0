//! Runs a spider plugin inside this program, with one more pipeline, and reads its items.
//!
//!     cargo run --example embed -- plugins/tree.wasm http://localhost:8000/ CLOSESPIDER_PAGECOUNT=20

use std::sync::Arc;

use anyhow::{Context, Result};
use wasmcrawl::{Crawl, Crawler, Fault, FromCrawler, Item, ItemContext, ItemPipeline, Verdict, async_trait};

/// Adds the spider's name to each item.
struct Source(String);

impl FromCrawler for Source {
    fn from_crawler(crawler: &Arc<Crawler>) -> Result<Option<Self>> {
        Ok(Some(Self(crawler.name.clone())))
    }
}

#[async_trait]
impl ItemPipeline for Source {
    async fn process_item(&self, item: &Item, _: &mut ItemContext) -> Result<Verdict, Fault> {
        let mut fields = item.fields();
        fields.insert("source".into(), self.0.clone().into());
        Item::new(&fields).map(Verdict::Keep).map_err(Fault::new)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let mut crawl = Crawl::plugin(arguments.next().context("give a .wasm file, URLs, and any NAME=VALUE settings")?);
    for argument in arguments {
        crawl = match argument.parse() {
            Ok(url) => crawl.start_url(url),
            Err(_) => {
                let (name, value) = argument.split_once('=').context("a setting is written as NAME=VALUE")?;
                crawl.set(name, value)
            }
        };
    }
    let mut running = crawl.item_pipeline(Source::from_crawler).stream().await?;
    while let Some(item) = running.next().await {
        println!("{}", item.json());
    }
    eprintln!("{} pages", running.finish().await?.stats.pages());
    Ok(())
}
