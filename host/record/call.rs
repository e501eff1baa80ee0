//! One call to a callback or an errback, as it is stored. The body is kept beside it.

use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::context::{Fault, Output, Spider};
use crate::model::{Admitted, Cause, Failure, Options, Rendering, Request, Response};
use crate::secrets::is_secret_header;

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedCall {
    pub url: Url,
    /// The options hold only what a callback can see: not the request's headers, cookies or body.
    options: Options,
    depth: u32,
    redirects: Vec<Url>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    redirect_statuses: Vec<u16>,
    /// The failure is present if the call is to an errback.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<(Cause, String)>,
    status: Option<u16>,
    /// Each header is `name: value`, with the value's bytes as Latin-1.
    headers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rendering: Option<SavedRendering>,
}

/// What the browser added to a response. A picture cannot be scrubbed, so a blank one stands for each screenshot.
#[derive(Debug, Serialize, Deserialize)]
struct SavedRendering {
    data: Rendering,
    screenshots: usize,
}

impl SavedRendering {
    fn of(rendering: &Rendering) -> Self {
        let data = Rendering { screenshots: Vec::new(), ..rendering.clone() };
        Self { data, screenshots: rendering.screenshots.len() }
    }

    fn restore(&self) -> Arc<Rendering> {
        let mut blank = std::io::Cursor::new(Vec::new());
        image::RgbImage::new(1, 1).write_to(&mut blank, image::ImageFormat::Png).expect("memory takes any file");
        let screenshots = vec![blank.into_inner().into(); self.screenshots.min(u16::MAX.into())];
        Arc::new(Rendering { screenshots, ..self.data.clone() })
    }
}

impl SavedCall {
    /// Returns the call, and the body of its response.
    pub fn of(request: &Request, response: Option<&Response>, failure: Option<&Failure>) -> (Self, Bytes) {
        let headers =
            response.iter().flat_map(|response| &response.headers).filter(|(name, _)| !is_secret_header(name.as_str()));
        let call = Self {
            url: request.url.clone(),
            options: Options {
                headers: Default::default(),
                cookies: Vec::new(),
                set_cookies: Vec::new(),
                proxy: None,
                key: None,
                steps: Vec::new(),
                body: Bytes::new(),
                ..Options::clone(&request.options)
            },
            depth: request.depth,
            redirects: request.redirects.clone(),
            redirect_statuses: request.redirect_statuses.clone(),
            failure: failure.map(|failure| (failure.cause, failure.detail.clone())),
            status: response.map(|response| response.status),
            headers: headers.map(|(name, value)| format!("{name}: {}", decode_latin1(value.as_bytes()))).collect(),
            rendering: response.and_then(Response::rendering).map(SavedRendering::of),
        };
        (call, response.map(|response| response.body.clone()).unwrap_or_default())
    }

    /// Returns the name of what was called.
    pub fn handler(&self) -> &str {
        self.options.errback.as_deref().filter(|_| self.failure.is_some()).unwrap_or(self.options.handler())
    }

    pub async fn run(&self, spider: &dyn Spider, body: Bytes) -> Result<Output, Fault> {
        let request = Request {
            url: self.url.clone(),
            depth: self.depth,
            redirects: self.redirects.clone(),
            redirect_statuses: self.redirect_statuses.clone(),
            ..Request::new(self.url.clone(), Arc::new(self.options.clone()))
        };
        let header = |line: &String| {
            let (name, value) = line.split_once(": ")?;
            Some((name.parse::<HeaderName>().ok()?, HeaderValue::from_bytes(&encode_latin1_lossy(value)).ok()?))
        };
        let headers = self.headers.iter().filter_map(header).collect();
        let mut response = self
            .status
            .map(|status| Response::new(Arc::new(Admitted::unchecked(request.clone())), status, headers, body));
        response.iter_mut().for_each(|it| it.exchange.rendering = self.rendering.as_ref().map(SavedRendering::restore));
        match (&self.failure, response) {
            (Some((cause, detail)), response) => {
                spider
                    .errback(&request, &Failure { response: response.map(Box::new), ..Failure::new(*cause, detail) })
                    .await
            }
            (None, Some(response)) => spider.callback(&response).await,
            (None, None) => Err(Fault::new("the saved call has neither a response nor a failure")),
        }
    }
}
