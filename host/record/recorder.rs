//! Recording a crawl. A secret may first be known for one after the page that holds it, so pages
//! wait in a private file until the crawl has ended.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use async_trait::async_trait;
use url::Url;

use super::SavedCall;
use super::recording::{OutputCounts, Recording, Replay, count_output};
use crate::context::{Action, DownloaderMiddleware, Fault, Log, Output, Spider};
use crate::model::{Failure, Request, Response};
use crate::plugin::Argument;
use crate::secrets::Secrets;
use crate::settings::Settings;

/// A handle on the calls that have been recorded so far.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<RecorderState>>);

struct RecorderState {
    recording: Recording,
    secrets: Secrets,
    /// Each call comes with the length of its body.
    calls: Vec<(SavedCall, usize)>,
    bodies: std::io::Result<File>,
    /// These count what each call gave.
    counts: Vec<OutputCounts>,
}

impl Recorder {
    pub fn new(
        folder: PathBuf,
        mut urls: Vec<Url>,
        arguments: &[(String, String)],
        declared: &[Argument],
        settings: &Settings,
    ) -> Self {
        let mut secrets = Secrets::default();
        for url in &mut urls {
            secrets.add(url.password().unwrap_or_default());
            _ = (url.set_username(""), url.set_password(None));
        }
        let mut recording = Recording::new(folder, urls.into_iter().map(String::from).collect());
        recording.arguments = secrets.take_arguments(arguments, &Argument::secret_names(declared));
        secrets.add(&settings.httpauth_pass.0);
        secrets.add(&format!("{}:{}", settings.httpauth_user.0, settings.httpauth_pass.0));
        secrets.learn_from_headers(&settings.default_request_headers.0);
        settings.proxies.iter().for_each(|proxy| secrets.add(proxy.0.password().unwrap_or_default()));
        Self(Arc::new(Mutex::new(RecorderState {
            recording,
            secrets,
            calls: Vec::new(),
            bodies: tempfile::tempfile(),
            counts: Vec::new(),
        })))
    }

    fn state(&self) -> MutexGuard<'_, RecorderState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(
        &self,
        request: &Request,
        response: Option<&Response>,
        failure: Option<&Failure>,
        result: &Result<Output, Fault>,
    ) {
        let state = &mut *self.state();
        let made = result.iter().flat_map(|output| &output.requests).map(|outgoing| &outgoing.request);
        made.chain([request]).for_each(|request| state.secrets.learn_from_request(request));
        response.inspect(|response| state.secrets.learn_from_response(response));
        let (call, body) = SavedCall::of(request, response, failure);
        if let Ok(Err(error)) = state.bodies.as_mut().map(|file| file.write_all(&body)) {
            state.bodies = Err(error);
        }
        state.counts.push(count_output(result));
        state.calls.push((call, body.len()));
    }

    /// Writes the calls, scrubbed, over an earlier recording. What they should give is not
    /// yet there: it must come from a run on the scrubbed pages.
    pub fn write(&self) -> Result<Recording> {
        let RecorderState { recording, secrets, calls, bodies, .. } = &mut *self.state();
        let bodies =
            bodies.as_mut().map_err(|error| anyhow::anyhow!("cannot keep the pages for the recording: {error}"))?;
        let scrubber = secrets.scrubber();
        recording.start_urls.iter_mut().for_each(|url| scrubber.text(url));
        recording.calls = calls.len();
        recording.begin()?;
        bodies.rewind()?;
        for (number, (call, length)) in (1..).zip(calls) {
            let mut body = vec![0; *length];
            bodies.read_exact(&mut body)?;
            let mut json = serde_json::to_value(&*call)?;
            for field in ["url", "redirects", "headers", "rendering"]
                .map(|name| format!("/{name}"))
                .into_iter()
                .chain(["/options/state".into(), "/options/errback_state".into()])
            {
                json.pointer_mut(&field).into_iter().for_each(|value| scrubber.json(value));
            }
            let call = serde_json::from_str(&json.to_string())
                .with_context(|| format!("a secret is part of the URL of call {number}"))?;
            recording.write_call(number, call, &scrubber.body(&body.into(), Secrets::MAX_UNPACKED))?;
        }
        Ok(recording.clone())
    }

    /// Warns if the spider does on the scrubbed pages what it did not do in the crawl.
    pub fn compare(&self, replay: &Replay) {
        let state = self.state();
        if let Some(position) = state.counts.iter().zip(&replay.counts).position(|(live, replayed)| live != replayed) {
            let file = state.recording.file(position + 1, "json");
            Log::general().warn(format_args!("{} does not give what the crawl did; a secret that was taken out of its page may be an ordinary word too", file.display()));
        }
    }
}

/// The recorder is a middleware because a session's cookie is most often set by a redirect, which no callback sees.
#[async_trait]
impl DownloaderMiddleware for Recorder {
    async fn process_response(&self, response: &Response) -> Result<Action, Fault> {
        self.state().secrets.learn_from_headers(&response.headers);
        Ok(Action::Continue)
    }
}

pub struct RecordingSpider {
    pub spider: Box<dyn Spider>,
    pub recorder: Recorder,
}

#[async_trait]
impl Spider for RecordingSpider {
    async fn start(&self, skip: u64, limit: u32) -> Result<(u32, Output), Fault> {
        let (count, output) = self.spider.start(skip, limit).await?;
        output.requests.iter().for_each(|outgoing| self.recorder.state().secrets.learn_from_request(&outgoing.request));
        Ok((count, output))
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        let result = self.spider.callback(response).await;
        self.recorder.add(&response.request, Some(response), None, &result);
        result
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        let result = self.spider.errback(request, failure).await;
        self.recorder.add(request, failure.response.as_deref(), Some(failure), &result);
        result
    }

    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        self.spider.should_follow(url).await
    }
}
