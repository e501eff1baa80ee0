//! `wasmcrawl fetch`

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use wasmcrawl::Document;
use wasmcrawl::runner::FetchOptions;
use wasmcrawl::text::Printable;

use super::flags::{SpiderFlags, configure_log, parse_url};

#[derive(clap::Args)]
pub struct FetchArgs {
    url: String,
    /// Print the status and the headers in place of the body
    #[arg(long)]
    headers: bool,
    /// Stop at a redirect
    #[arg(long)]
    no_redirect: bool,
    #[command(flatten)]
    flags: SpiderFlags,
}

pub async fn run(arguments: FetchArgs) -> Result<()> {
    let (url, runner) = (parse_url(&arguments.url)?, arguments.flags.runner()?);
    let spider = arguments.flags.spider_or_default(&runner, Some(&url)).await?;
    let mut options = FetchOptions::default();
    options.arguments = arguments.flags.arguments()?;
    options.dont_redirect = arguments.no_redirect;
    configure_log(&runner, spider.as_ref())?;
    let response = runner.fetch(spider.as_ref(), &url, &options).await?;
    let mut out = std::io::stdout().lock();
    if arguments.headers {
        writeln!(out, "{} {}", response.status, response.url())?;
        response.headers.iter().try_for_each(|(name, value)| {
            writeln!(out, "{name}: {}", Printable(String::from_utf8_lossy(value.as_bytes())))
        })?;
    } else if out.is_terminal() {
        let text = Document::decode_body(&response);
        text.lines().try_for_each(|line| writeln!(out, "{}", Printable(line.replace('\t', "    "))))?;
    } else {
        out.write_all(&response.body)?;
    }
    out.flush()?;
    ensure!(response.status < 400, "the status is {}, so a callback would not get this page", response.status);
    Ok(())
}
