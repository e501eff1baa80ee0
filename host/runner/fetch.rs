//! Getting one page as a spider would get it.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use http::HeaderValue;
use serde_json::json;
use url::Url;

use super::launch::{DryRun, without_credentials};
use super::{LoadedPlugin, Runner};
use crate::context::{Fault, Output, Spider};
use crate::model::{Admitted, Options, Request, Response};
use crate::settings::Settings;

/// What [`Runner::fetch`] is given beside its URL.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FetchOptions {
    /// These are the spider's arguments, as `-a` gives them.
    pub arguments: Vec<(String, String)>,
    /// A redirect is returned, and not followed.
    pub dont_redirect: bool,
}

impl Runner {
    /// Downloads a URL as the spider would, whatever its status. It runs no callback.
    pub async fn fetch(&self, spider: Option<&LoadedPlugin>, url: &Url, options: &FetchOptions) -> Result<Response> {
        let mut run = DryRun::default();
        run.inputs.command = json!({"fetch": {"url": without_credentials(url), "redirect": !options.dont_redirect}});
        let (mut plan, request) = self.dry_run(spider, url, &options.arguments, run).await?;
        let statuses = request.options.accept_statuses.iter().copied().chain([300, 304]).chain(400..1000).collect();
        let options = Options {
            accept_statuses: statuses,
            dont_redirect: options.dont_redirect || request.options.dont_redirect,
            errback: None,
            ..Options::clone(&request.options)
        };
        let response = Arc::new(Mutex::new(None));
        plan.components.spider = Box::new(FetchSpider {
            request: Request { options: Arc::new(options), ..request },
            response: response.clone(),
        });
        plan.run().await?;
        response.lock().unwrap_or_else(PoisonError::into_inner).take().context("there was no response")
    }
}

/// Reads a file as if a server had sent it, with a content type that fits its name.
pub fn response_from_file(path: &Path, settings: &Settings) -> Result<Response> {
    ensure!(path.metadata()?.len() <= settings.download_maxsize.0 as u64, "it is larger than DOWNLOAD_MAXSIZE");
    let url = Url::from_file_path(std::path::absolute(path)?).ok().context("its path is not a valid URL")?;
    let media = match path.extension().and_then(|suffix| suffix.to_str()) {
        Some("xml" | "rss" | "atom") => "application/xml",
        Some("json") => "application/json",
        Some("csv" | "tsv" | "txt" | "js") => "text/plain",
        _ => "text/html",
    };
    let headers = [(http::header::CONTENT_TYPE, HeaderValue::from_static(media))].into_iter().collect();
    Ok(Response::new(
        Arc::new(Admitted::unchecked(Request::new(url, Arc::default()))),
        200,
        headers,
        std::fs::read(path)?.into(),
    ))
}

/// A spider that sends one request, and keeps its response.
struct FetchSpider {
    request: Request,
    response: Arc<Mutex<Option<Response>>>,
}

#[async_trait]
impl Spider for FetchSpider {
    async fn start(&self, _: u64, _: u32) -> Result<(u32, Output), Fault> {
        let mut output = Output::default();
        output.request(self.request.clone());
        Ok((1, output))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        self.response.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| response.clone());
        Ok(Output::default())
    }
}
