//! `wasmcrawl demo`: a real spider in Python, and a real crawl of a shop that the command serves itself.

mod shop;

use anyhow::{Context, Result};
use url::Url;
use wasmcrawl::project::{self, Language, NewSpider, Project, Template};

use super::{console, crawl};

const SPIDER: Template =
    Template::python_spider("shop-py", "an example", include_str!("../../../plugins/shop_py/main.py"));

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Only keep the shop open on this port, to try spiders of your own on it
    #[arg(long, value_name = "PORT")]
    serve: Option<u16>,
}

pub async fn run(arguments: DemoArgs) -> Result<u8> {
    if let Some(port) = arguments.serve {
        let port = shop::serve(port).await.with_context(|| format!("cannot serve on port {port}"))?;
        console::line(&format!("The shop is open at http://localhost:{port}/ until Ctrl-C."));
        return std::future::pending().await;
    }
    // The project is kept in the cache, where the user can read its spider.
    let root = project::cache_folder().context("the demo needs a home folder to build in")?.join("demo");
    let project =
        if Project::at(&root).settings_path().exists() { Project::at(&root) } else { Project::create(&root)? };
    let url: Url = format!("http://localhost:{}/", shop::serve(0).await?).parse()?;
    let source = NewSpider { name: SPIDER.name, url: Some(&url), template: &SPIDER, language: Language::Python }
        .write(&project)?;
    console::line(&format!(
        "A small shop is open at {url}. Some of its links lead to other sites, which the spider may not visit.\n\
         The spider is {}.\n",
        source.display()
    ));
    let arguments =
        crawl::CrawlArgs { targets: vec![SPIDER.name.into(), url.into()], ignore_proxies: true, ..Default::default() };
    let code = crawl::in_project(Some(project), arguments).await?;
    console::line(
        "\nNow crawl a site of your own, from an empty folder:\n\n    wasmcrawl genspider --lang python -t crawl mysite example.com\n    wasmcrawl crawl mysite -O items.jsonl\n",
    );
    Ok(code)
}
