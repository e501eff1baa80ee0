//! This module runs a Scrapy project's downloader middlewares, which share their instance with its spider.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::messages::{FailureView, to_json};
use super::pool::{CallSubject, Hooks, InstancePool};
use super::spider::SpiderExports;
use crate::context::{Action, DownloaderMiddleware, Fault, Reply, Transaction};
use crate::download::NextStep;
use crate::model::{Failure, Options, Request, Response};
use crate::settings::Settings;

const PROCESS_REQUEST: &str = "process_request";
const PROCESS_RESPONSE: &str = "process_response";
const PROCESS_FAILURE: &str = "process_failure";

/// The whole chain of a project's downloader middlewares, as one.
pub struct DownloadHooks {
    pool: Arc<InstancePool<SpiderExports>>,
    settings: Settings,
}

/// A hook's answer, with what it gave the host to go with that.
#[derive(Default)]
struct DownloadAnswer {
    word: String,
    requests: Vec<Request>,
    /// This link was output, but is not a URL.
    bad_link: Option<String>,
    reply: Option<Reply>,
}

/// Returns the time that a hook asks for, within bounds that keep the crawl from spinning or from never asking again.
fn pause(seconds: &str) -> Duration {
    let asked = seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    asked.unwrap_or_default().clamp(Duration::from_millis(1), Duration::from_secs(5))
}

impl DownloadAnswer {
    fn action(self, about: &Request) -> Result<Action, Fault> {
        let Self { word, requests, bad_link, reply } = self;
        let placed = |request: Request| {
            let depth = request.options.depth.unwrap_or(about.depth);
            Request { depth, referer: None, ..request }
        };
        Ok(match (word.split_once(':').unwrap_or((&word, "")), bad_link, reply) {
            (("", _), ..) => Action::Continue,
            (("drop", reason), ..) => Action::Drop(reason.into()),
            (("respond", _), _, Some(reply)) => Action::Respond(reply),
            (("schedule" | "changed", _), Some(link), _) => {
                Action::Drop(format!("it gave the URL {link:.200}, which is not valid"))
            }
            (("wait", seconds), ..) => Action::Wait(pause(seconds), requests.into_iter().map(placed).collect()),
            (("schedule", _), None, _) => Action::Schedule(requests.into_iter().map(placed).collect()),
            ((other, _), ..) => {
                return Err(Fault::new(format!("it gave the answer {other:?}, or not what goes with it")));
            }
        })
    }
}

impl DownloadHooks {
    pub(super) fn of(pool: Arc<InstancePool<SpiderExports>>, settings: &Settings) -> Option<Self> {
        let details = &pool.config.details;
        let has_any = [PROCESS_REQUEST, PROCESS_RESPONSE, PROCESS_FAILURE].iter().any(|hook| details.has_hook(hook));
        (details.is_scrapy && has_any).then(|| Self { pool, settings: settings.clone() })
    }

    /// Calls a hook if the project has it. `given` returns its input and the step that would follow.
    async fn ask(
        &self,
        hook: &'static str,
        subject: CallSubject<'_>,
        given: impl FnOnce() -> (String, NextStep),
    ) -> Result<DownloadAnswer, Fault> {
        if !self.pool.config.details.has_hook(hook) {
            return Ok(DownloadAnswer::default());
        }
        let (input, next_step) = given();
        loop {
            let answer = self.call(hook, subject, input.clone(), next_step).await?;
            match answer.word.strip_prefix("sleep:") {
                Some(seconds) => tokio::time::sleep(pause(seconds)).await,
                None => return Ok(answer),
            }
        }
    }

    async fn call(
        &self,
        hook: &'static str,
        subject: CallSubject<'_>,
        input: String,
        next_step: NextStep,
    ) -> Result<DownloadAnswer, Fault> {
        let mut store = None;
        let called = self.pool.call(subject, &mut store, async move |instance, _| {
            instance.call().engine.next_step = next_step;
            let word = Hooks::of(instance)?.call(instance, hook, input).await?;
            Ok(word.map(|word| (word, instance.call().engine.reply.take())))
        });
        let ((word, reply), mut output) = called.await?;
        store.into_iter().for_each(Transaction::commit);
        let requests = output.requests.into_iter().map(|outgoing| outgoing.request).collect();
        Ok(DownloadAnswer { word, requests, bad_link: output.bad_links.pop(), reply })
    }
}

#[async_trait]
impl DownloaderMiddleware for DownloadHooks {
    fn sees_robots_txt(&self) -> bool {
        true
    }

    async fn process_request(&self, request: &mut Request) -> Result<Action, Fault> {
        let subject = CallSubject { request: Some(request), response: None };
        let mut answer = self.ask(PROCESS_REQUEST, subject, Default::default).await?;
        match answer.requests.pop_if(|_| answer.word == "changed") {
            Some(Request { url, options, .. }) => {
                let options = Options { is_for_hop: true, ..Arc::unwrap_or_clone(options) };
                (request.url, request.options) = (url, Arc::new(options));
            }
            None => return answer.action(request),
        }
        Ok(Action::Continue)
    }

    async fn process_response(&self, response: &Response) -> Result<Action, Fault> {
        let given =
            || (response.status.to_string(), NextStep::after(&response.request, &Ok(response.clone()), &self.settings));
        self.ask(PROCESS_RESPONSE, CallSubject::of(response), given).await?.action(&response.request)
    }

    async fn process_failure(&self, request: &Request, failure: &Failure) -> Result<Action, Fault> {
        let next_step = || NextStep::after(request, &Err(failure.clone()), &self.settings);
        let given = || (to_json(&FailureView::of(request, failure)), next_step());
        self.ask(PROCESS_FAILURE, CallSubject { request: Some(request), response: None }, given).await?.action(request)
    }
}
