//! `wasmcrawl fetch`

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use url::Url;

use super::launch::{self, Flags};
use super::workspace::Workspace;
use crate::context::{Fault, Output, Printable, Spider};
use crate::model::{Options, Request, Response};
use crate::plugin::Plugin;

#[derive(clap::Args)]
pub struct Arguments {
    url: String,
    /// Print the status and the headers in place of the body
    #[arg(long)]
    headers: bool,
    /// Stop at a redirect
    #[arg(long)]
    no_redirect: bool,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let (url, workspace) = (launch::url(&arguments.url)?, Workspace::open(&arguments.flags.overrides)?);
    let plugin = arguments.flags.spider_if_any(&workspace, &url).await?;
    let response = one_response(&workspace, plugin.as_ref(), &arguments.flags, url, arguments.no_redirect).await?;
    let mut out = std::io::stdout().lock();
    if arguments.headers {
        writeln!(out, "{} {}", response.status, response.url())?;
        response.headers.iter().try_for_each(|(name, value)| {
            writeln!(out, "{name}: {}", Printable(String::from_utf8_lossy(value.as_bytes())))
        })?;
    } else if out.is_terminal() {
        let text = crate::Document::decode_body(&response);
        text.lines().try_for_each(|line| writeln!(out, "{}", Printable(line.replace('\t', "    "))))?;
    } else {
        out.write_all(&response.body)?;
    }
    out.flush()?;
    ensure!(response.status < 400, "the status is {}, so a callback would not get this page", response.status);
    Ok(())
}

/// Downloads a URL as the spider would, whatever its status.
pub async fn one_response(
    workspace: &Workspace,
    plugin: Option<&Plugin>,
    flags: &Flags,
    url: Url,
    no_redirect: bool,
) -> Result<Response> {
    let mut plan = launch::trial(workspace, plugin, &url, flags).await?;
    let request = launch::request_for(&*plan.components.spider, &url).await?;
    let statuses = request.options.accept_statuses.iter().copied().chain([300, 304]).chain(400..1000).collect();
    let options = Options {
        accept_statuses: statuses,
        dont_redirect: no_redirect || request.options.dont_redirect,
        errback: None,
        ..Options::clone(&request.options)
    };
    let caught = Arc::new(Mutex::new(None));
    plan.components.spider =
        Box::new(Catcher { request: Request { options: Arc::new(options), ..request }, caught: caught.clone() });
    launch::run_quietly(plan).await?;
    caught.lock().unwrap_or_else(PoisonError::into_inner).take().context("there was no response")
}

struct Catcher {
    request: Request,
    caught: Arc<Mutex<Option<Response>>>,
}

#[async_trait]
impl Spider for Catcher {
    async fn start(&self, _: u64, _: u32) -> Result<(u32, Output), Fault> {
        let mut output = Output::default();
        output.request(self.request.clone());
        Ok((1, output))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        self.caught.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| response.clone());
        Ok(Output::default())
    }
}
