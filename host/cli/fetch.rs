//! `wasmcrawl fetch`

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use wasmcrawl::runner::FetchOptions;
use wasmcrawl::text::Printable;
use wasmcrawl::{Document, Response};

use super::flags::{SpiderFlags, configure_log, parse_url};

/// The arguments of the commands that get one page.
#[derive(clap::Args)]
pub struct PageFlags {
    /// The page to get
    url: String,
    /// Stop at a redirect
    #[arg(long)]
    no_redirect: bool,
    #[command(flatten)]
    flags: SpiderFlags,
}

impl PageFlags {
    pub async fn fetch(&self) -> Result<Response> {
        let (url, runner) = (parse_url(&self.url)?, self.flags.runner()?);
        let spider = self.flags.spider_or_default(&runner, Some(&url)).await?;
        let mut options = FetchOptions::default();
        options.arguments = self.flags.arguments()?;
        options.dont_redirect = self.no_redirect;
        configure_log(&runner, spider.as_ref())?;
        runner.fetch(spider.as_ref(), &url, &options).await
    }
}

pub fn check_status(response: &Response) -> Result<()> {
    ensure!(response.status < 400, "the status is {}, so a callback would not get this page", response.status);
    Ok(())
}

#[derive(clap::Args)]
pub struct FetchArgs {
    /// Print the status and the headers in place of the body
    #[arg(long)]
    headers: bool,
    #[command(flatten)]
    page: PageFlags,
}

pub async fn run(arguments: FetchArgs) -> Result<()> {
    let response = arguments.page.fetch().await?;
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
    check_status(&response)
}
