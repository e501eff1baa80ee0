//! One page in one tab: it is opened, waited for until its data has come, taken through its steps, and read.

use std::fmt::Arguments;
use std::time::Duration;

use http::header::{ACCEPT_LANGUAGE, USER_AGENT};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use url::{Position, Url};

use super::activity::{BRIEF_WAIT, Holdup};
use super::browser::{ProtocolError, Session};
use super::tab;
use super::traffic::Traffic;
use crate::document::{is_still_shell, is_unfilled};
use crate::download::cookies::browser::WebStorage;
use crate::download::pace::DownloadSlot;
use crate::download::{Fetcher, headers};
use crate::model::{Cause, Failure, Response};
use crate::secrets::Redacted;

/// A page that still looks empty is given this long for its timers, polls and workers to fill it.
const PATIENCE: Duration = Duration::from_secs(5);
pub(super) const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A page may take this much longer than `RENDER_MAX_WAIT` to answer the host, before its script counts as endless.
const LEEWAY: Duration = Duration::from_secs(10);

pub struct PageLoad<'a> {
    pub fetcher: &'a Fetcher,
    /// The page as its server sent it.
    pub first: &'a Response,
    pub slot: &'a DownloadSlot,
    pub session: &'a Session,
    pub frame: &'a str,
    pub loads_media: bool,
    /// The time that the page may take, and the instant by which its waits must end for it to be read within that.
    pub time_limit: Duration,
    pub last_moment: Instant,
    pub traffic: watch::Sender<Traffic>,
}

/// A page at one moment.
#[derive(Deserialize)]
pub struct Snapshot {
    pub url: String,
    /// The document's markup, unless it is too long.
    pub markup: Option<String>,
    pub storage: WebStorage,
}

/// What came of evaluating an expression in a page.
pub enum Evaluation<T> {
    Value(T),
    Threw(String),
    /// The document was replaced meanwhile.
    Navigated,
}

impl From<ProtocolError> for Failure {
    fn from(error: ProtocolError) -> Self {
        Self::new(Cause::Render, error)
    }
}

impl PageLoad<'_> {
    pub(super) fn note<T>(&self, change: impl FnOnce(&mut Traffic) -> T) -> T {
        let mut result = None;
        self.traffic.send_modify(|traffic| result = Some(change(traffic)));
        result.expect("the change has been made")
    }

    /// Warns of something about this page, unless another page has had a warning on the topic.
    pub(super) fn warn_once(&self, topic: &str, message: Arguments<'_>) {
        self.fetcher.warn_once(topic, format_args!("{}: {message}", Redacted(self.first.url())));
    }

    pub(super) fn max_wait(&self) -> Duration {
        self.fetcher.crawler.settings.render_max_wait.seconds()
    }

    /// Sends the tab to the page. `last` is where it has been, and `storage` a script that must run first.
    pub(super) async fn open(&self, last: Option<&Url>, storage: Option<String>) -> Result<(), Failure> {
        let (session, url) = (self.session, self.first.request.url_with_route());
        let sent = headers::of(&self.first.request, &self.fetcher.crawler.settings);
        let [agent, language] =
            [USER_AGENT, ACCEPT_LANGUAGE].map(|name| sent.get(name).and_then(|value| value.to_str().ok()));
        // The browser adds the weights itself.
        let languages: Vec<_> = language.unwrap_or("en").split(',').filter_map(|one| one.split(';').next()).collect();
        let identity = json!({ "userAgent": agent.unwrap_or("wasmcrawl"), "acceptLanguage": languages.join(",") });
        session.send("Emulation.setUserAgentOverride", identity);
        // Going to another fragment of the same document would not load it again.
        if url.fragment().is_some()
            && last.is_some_and(|last| last[..Position::AfterQuery] == url[..Position::AfterQuery])
        {
            self.navigate("about:blank").await?;
        }
        let script = match storage {
            Some(source) => {
                Some(tab::create(session, "Page.addScriptToEvaluateOnNewDocument", json!({ "source": source })).await?)
            }
            None => None,
        };
        self.navigate(url.as_str()).await?;
        if let Some(id) = script {
            // The script runs when the new document first needs a context, which may be well after the answer.
            self.answered(async { _ = self.traffic.subscribe().wait_for(|traffic| traffic.is_shown).await }).await?;
            self.answered(self.evaluate::<IgnoredAny>("0")).await??;
            session.send("Page.removeScriptToEvaluateOnNewDocument", json!({ "identifier": id }));
        }
        Ok(())
    }

    async fn navigate(&self, url: &str) -> Result<(), Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Navigation {
            error_text: Option<String>,
        }
        let referrer = headers::of(&self.first.request, &self.fetcher.crawler.settings).remove(http::header::REFERER);
        let referrer = referrer.as_ref().and_then(|value| value.to_str().ok()).unwrap_or_default();
        let Navigation { error_text } =
            self.answered(self.session.call("Page.navigate", json!({ "url": url, "referrer": referrer }))).await??;
        error_text.map_or(Ok(()), |error| Err(Failure::new(Cause::Render, format_args!("the browser says {error}"))))
    }

    /// Waits for something that a page does at once, unless its script never ends.
    pub(super) async fn answered<T>(&self, answer: impl Future<Output = T>) -> Result<T, Failure> {
        let limit = self.max_wait() + LEEWAY;
        let endless =
            || Failure::new(Cause::Render, format_args!("its script has not paused for {} s", limit.as_secs()));
        let mut answer = std::pin::pin!(answer);
        loop {
            let navigations = |traffic: &Traffic| (traffic.navigations, traffic.is_navigating);
            let before = navigations(&self.traffic.borrow());
            match timeout(limit, &mut answer).await {
                Ok(answer) => return Ok(answer),
                Err(_) if before.1 || before != navigations(&self.traffic.borrow()) => {}
                Err(_) => return Err(endless()),
            }
        }
    }

    pub(super) async fn evaluate<T: DeserializeOwned>(&self, expression: &str) -> Result<Evaluation<T>, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Evaluated {
            result: RemoteValue,
            exception_details: Option<IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct RemoteValue {
            value: Option<Box<serde_json::value::RawValue>>,
            description: Option<String>,
        }
        let parameters = json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let evaluated = self.session.call("Runtime.evaluate", parameters).await;
        // The events that came before the answer are to be handled before it.
        tokio::task::yield_now().await;
        let Evaluated { result: RemoteValue { value, description }, exception_details } = match evaluated {
            Ok(evaluated) => evaluated,
            Err(ProtocolError::Refused(why))
                if ["context", "navigated", "collected"].iter().any(|word| why.contains(word)) =>
            {
                return Ok(Evaluation::Navigated);
            }
            Err(error) => return Err(error.into()),
        };
        let json = value.as_ref().map_or("null", |value| value.get());
        Ok(match (exception_details, serde_json::from_str(json)) {
            (Some(_), _) => Evaluation::Threw(
                description.as_deref().unwrap_or(json).lines().next().unwrap_or_default().chars().take(500).collect(),
            ),
            (None, Ok(value)) => Evaluation::Value(value),
            (None, Err(error)) => Evaluation::Threw(error.to_string()),
        })
    }

    /// Calls a function of `scripts/page.js`, in whichever document the tab comes to have.
    pub(super) async fn ask<T: DeserializeOwned>(&self, call: &str) -> Result<T, Failure> {
        loop {
            match self.answered(self.evaluate(&format!("__wasmcrawl.{call}"))).await?? {
                Evaluation::Value(value) => return Ok(value),
                Evaluation::Threw(error) => {
                    return Err(Failure::new(Cause::Render, format_args!("it cannot be read: {error}")));
                }
                Evaluation::Navigated => sleep(LOOK_EVERY / 10).await,
            }
        }
    }

    pub(super) async fn snapshot(&self) -> Result<Snapshot, Failure> {
        self.ask(&format!("read({})", self.fetcher.crawler.settings.download_maxsize.0)).await
    }

    async fn requests_ended(&self) {
        let mut changes = self.traffic.subscribe();
        loop {
            let holdup = changes.borrow_and_update().activity.holdup();
            match holdup {
                Holdup::Nothing => return,
                Holdup::Until(end) => _ = timeout_at(end, changes.changed()).await,
                Holdup::Download(_) => _ = changes.changed().await,
            }
        }
    }

    /// Waits until the page has no request open and nothing to do. Returns whether it may change even so.
    async fn become_quiet(&self) -> Result<bool, Failure> {
        let (mut changes, mut largest) = (self.traffic.subscribe(), 0);
        loop {
            self.requests_ended().await;
            let started = self.traffic.borrow().activity.started;
            let (has_work, elements): (bool, u64) = self.ask("quiet()").await?;
            let answered_polls = {
                let activity = &self.traffic.borrow().activity;
                if activity.started != started || !matches!(activity.holdup(), Holdup::Nothing) {
                    continue;
                } else if activity.polls == activity.answered_polls || elements <= largest {
                    return Ok(has_work || activity.has_background());
                }
                activity.answered_polls
            };
            // A request that repeats is no mere poll while each answer adds to the page.
            largest = elements;
            _ = timeout(BRIEF_WAIT, changes.wait_for(|traffic| traffic.activity.answered_polls > answered_polls)).await;
            sleep(LOOK_EVERY).await;
        }
    }

    /// Waits until the page is quiet, or for `RENDER_MAX_WAIT` if it has content by then. Returns whether it may still change.
    pub(super) async fn settle(&self) -> Result<bool, Failure> {
        loop {
            if let Ok(quiet) =
                timeout_at(self.last_moment.min(Instant::now() + self.max_wait()), self.become_quiet()).await
            {
                return quiet;
            }
            if self.traffic.borrow().is_navigating && Instant::now() < self.last_moment {
                continue;
            }
            let looks_empty = self.snapshot().await?.markup.is_some_and(|markup| is_still_shell(self.first, &markup));
            let holdup = self.traffic.borrow().activity.holdup();
            let what = match holdup {
                Holdup::Download(url) if looks_empty && Instant::now() >= self.last_moment => {
                    return Err(Failure::new(
                        Cause::Render,
                        format_args!("it is empty, and {} has not come", Redacted(&url)),
                    ));
                }
                Holdup::Download(_) if looks_empty => continue,
                Holdup::Download(url) => format!("waited for {}", Redacted(&url)),
                Holdup::Until(_) | Holdup::Nothing => "was busy".into(),
            };
            self.fetcher.crawler.stats.increment("render/max_wait_count");
            let topic = format!("busy {}", self.first.request.host());
            self.warn_once(&topic, format_args!("after RENDER_MAX_WAIT it still {what}, and is taken as it is"));
            self.note(|traffic| {
                traffic.is_incomplete = true;
                traffic.activity.give_up_waiting(&self.fetcher.renderer.long_polls);
            });
            return Ok(false);
        }
    }

    /// Reads the page once it has settled, and has been filled if it is going to be.
    pub(super) async fn read_when_complete(&self) -> Result<Snapshot, Failure> {
        let mut patience = None;
        loop {
            let may_change = self.settle().await?;
            let snapshot = self.snapshot().await?;
            let end =
                *patience.get_or_insert_with(|| self.last_moment.min(Instant::now() + PATIENCE.min(self.max_wait())));
            if !may_change || Instant::now() >= end || !snapshot.markup.as_deref().is_some_and(is_unfilled) {
                return Ok(snapshot);
            }
            sleep_until(end.min(Instant::now() + 2 * LOOK_EVERY)).await;
        }
    }
}
