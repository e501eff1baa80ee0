//! Rendering: reading a downloaded page in a browser, whose every request the host answers.
//!
//! The browser has no network. A request that is not answered here fails, and cannot leak.

mod activity;
mod browser;
mod messages;
mod page;
mod pool;
mod session_state;
mod shared;
mod steps;
mod tab;
mod traffic;
mod verdict;

use std::fmt::Arguments;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use encoding_rs::Encoding;
use foldhash::HashSet;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_TYPE, HeaderMap};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use self::activity::LongPolls;
use self::browser::Browser;
use self::page::{PageLoad, Snapshot};
use self::pool::TabPool;
use self::shared::SharedResources;
use self::tab::{Profile, Tab};
use self::traffic::{Interruption, Traffic};
use super::pace::DownloadSlot;
use super::{Fetcher, redirect};
use crate::document::is_empty_shell;
use crate::model::link::Redacted;
use crate::model::{Cause, ContentType, Failure, Media, Render, Request, Response, Step};
use crate::settings::Settings;

const MAX_WARNINGS: usize = 1000;
/// A page's waits end this long before its time does, or a quarter of its time if that is less.
const TIME_TO_READ: Duration = Duration::from_secs(5);

/// What a crawl's rendered pages share.
pub struct Renderer {
    tabs: TabPool,
    shared: SharedResources,
    long_polls: LongPolls,
    warnings: Mutex<HashSet<String>>,
}

impl Renderer {
    /// Returns a renderer, or an error if every page would need a browser that is not there.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        if settings.render == Render::Always || settings.render == Render::Auto && settings.render_browser.is_some() {
            pool::program(settings).map_err(|problem| anyhow::anyhow!("RENDER needs a browser, but {problem}"))?;
        }
        let (shared, long_polls, warnings) = Default::default();
        Ok(Self { tabs: TabPool::new(settings), shared, long_polls, warnings })
    }
}

/// Starts the browser that a crawl would use. Returns its name, and each protection that it lacks.
pub async fn check_browser(settings: &Settings) -> Result<(String, Vec<&'static str>), String> {
    let program = pool::program(settings)?;
    let browser = Browser::start(&program).await?;
    Ok((format!("{} at {}", browser.product, program.display()), browser.weaknesses().collect()))
}

/// Returns whether a response is one that a browser shows as a web page. Many servers give JSON a web page's label.
fn is_web_page(response: &Response) -> bool {
    let start = response.body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&response.body).trim_ascii_start();
    response.media() == Media::Html
        && start
            .first()
            .is_some_and(|byte| *byte == b'<' || !b"{[".contains(byte) && !response.content_type().is_empty())
}

/// Returns a web page's headers, with a `Content-Type` that names this encoding.
fn labelled(page: &Response, encoding: &'static Encoding) -> HeaderMap {
    let kind = if ContentType::of(&page.headers).is_xhtml() { "application/xhtml+xml" } else { "text/html" };
    let mut headers = page.headers.clone();
    let label = format!("{kind}; charset={}", encoding.name().to_ascii_lowercase());
    headers.insert(CONTENT_TYPE, label.try_into().expect("an encoding's name is fit for a header"));
    headers
}

/// How a page's time in a tab has ended.
enum TabOutcome {
    Ended(Result<Response, Failure>),
    /// The fault was that of the tab's last page, or of the browser, and nothing was sent that cannot be sent again.
    NotItsFault(Failure),
}

impl Fetcher {
    /// Refuses a request whose steps its spider may not take. A script can send what it likes to any host.
    pub(super) fn check_steps(&self, request: &Request) -> Result<(), Failure> {
        let script = request.options.steps.iter().enumerate().find(|(_, step)| matches!(step, Step::Run { .. }));
        match script.filter(|_| !self.gate.may_leave_domains()) {
            Some((index, step)) => {
                Err(steps::named(index, step, "a spider that runs a script needs MAY_LEAVE_DOMAINS"))
            }
            None => Ok(()),
        }
    }

    /// Renders a response if it needs that. The future is boxed, since a page's navigations may fetch robots.txt.
    pub(super) fn render<'a>(
        &'a self,
        page: Response,
        time_limit: Duration,
        slot: &'a DownloadSlot,
    ) -> BoxFuture<'a, Result<Response, Failure>> {
        Box::pin(async move {
            let (settings, request) = (&self.crawler.settings, &page.request);
            let is_delivered =
                (200..300).contains(&page.status) || page.status >= 400 && redirect::is_asked_for(&page, settings);
            if !is_delivered || redirect::next(request, &page, settings).is_some_and(|hop| !hop.keeps_page) {
                return Ok(page);
            }
            let is_auto = request.render(settings.render) == Render::Auto;
            if !request.url.scheme().starts_with("http") || !is_web_page(&page) || is_auto && !is_empty_shell(&page) {
                return match request.options.steps.first() {
                    Some(step) => Err(steps::named(0, step, "the response is not a web page")),
                    None => as_it_came(page),
                };
            }
            match self.in_browser(&page, time_limit, slot).await {
                Err(Failure { cause: Cause::NoBrowser, detail, .. }) if is_auto => {
                    self.crawler.stats.increment("render/no_browser_count");
                    let url = Redacted(page.url());
                    self.warn_once(
                        "no browser",
                        format_args!("{url} has little text until a browser runs its scripts, but {detail}"),
                    );
                    as_it_came(page)
                }
                result => result,
            }
        })
    }

    fn warn_once(&self, topic: &str, message: Arguments<'_>) {
        let mut topics = self.renderer.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = topics.len() < MAX_WARNINGS && topics.insert(topic.into());
        self.crawler.log.write(if is_new { log::Level::Warn } else { log::Level::Debug }, message);
    }

    async fn in_browser(
        &self,
        page: &Response,
        time_limit: Duration,
        slot: &DownloadSlot,
    ) -> Result<Response, Failure> {
        let (tabs, options, settings) = (&self.renderer.tabs, &page.request.options, &self.crawler.settings);
        let profile = Profile {
            jar: (settings.cookies_enabled && !options.dont_merge_cookies).then(|| options.cookie_jar().into()),
            loads_media: settings.render_media
                || options.steps.iter().any(|step| matches!(step, Step::Screenshot { .. })),
        };
        let _permit = tabs.permit().await;
        let mut is_second_try = false;
        loop {
            let browser = tabs.browser(&self.crawler).await?;
            let tab = match tabs.take(&browser, &profile, page.url()).filter(|_| !is_second_try) {
                Some(tab) => Ok(tab),
                None => {
                    tokio::time::timeout(time_limit.max(browser::START_TIMEOUT), Tab::open(browser, profile.clone()))
                        .await
                        .map_or_else(|_| Err(Failure::new(Cause::Render, "the browser opens no tab")), |tab| Ok(tab?))
                }
            };
            let outcome = match tab {
                Ok(tab) => self.in_tab(tab, page, time_limit, slot).await,
                Err(failure) => TabOutcome::NotItsFault(failure),
            };
            match outcome {
                TabOutcome::Ended(result) => return result,
                TabOutcome::NotItsFault(failure) if is_second_try => return Err(failure),
                TabOutcome::NotItsFault(_) => is_second_try = true,
            }
        }
    }

    /// Reads a page in a tab, which goes back to the pool if it is fit for another.
    async fn in_tab(&self, mut tab: Tab, first: &Response, time_limit: Duration, slot: &DownloadSlot) -> TabOutcome {
        let Tab { session, frame, profile, state, url: last_url, .. } = &mut tab;
        let (mut events, end) = (session.listen(), Instant::now() + time_limit);
        let load = PageLoad {
            fetcher: self,
            first,
            slot,
            session,
            frame,
            loads_media: profile.loads_media,
            time_limit,
            last_moment: end - TIME_TO_READ.min(time_limit / 4),
            traffic: watch::Sender::new(Traffic::default()),
        };
        let jar = self.downloader.cookies.as_ref().zip(profile.jar.as_deref());
        let drive = async {
            state.give_cookies(session, jar, first).await?;
            load.open(last_url.as_ref(), state.storage_script(jar, first.url())).await?;
            let gathered = load.perform_steps().await?;
            Ok((gathered, load.read_when_complete().await?))
        };
        let work = async {
            tokio::select! {
                biased;
                interruption = load.serve(&mut events) => Err(interruption),
                read = drive => read.map_err(Interruption::Failed),
            }
        };
        let late = || Failure::new(Cause::Render, format_args!("it was not ready in {} s", time_limit.as_secs_f64()));
        let mut result = tokio::time::timeout_at(end, work).await.unwrap_or_else(|_| Err(Interruption::Failed(late())));

        // Even a page that leads elsewhere, or whose step fails, may have logged in.
        let save = async {
            let mut other: Snapshot;
            let snapshot = match &mut result {
                Ok((_, snapshot)) => snapshot,
                Err(Interruption::Failed(Failure { cause: Cause::Render, .. })) => return None,
                Err(Interruption::Redirect(_) | Interruption::Failed(_)) => {
                    other = load.ask("read(0)").await.ok()?;
                    &mut other
                }
            };
            session.send("Runtime.evaluate", json!({ "expression": "__wasmcrawl.halt()" }));
            let url = verdict::location(load.traffic.borrow().document.as_ref().unwrap_or(first), snapshot);
            state.take_changes(session, jar, (&url, std::mem::take(&mut snapshot.storage))).await.ok().map(|()| url)
        };
        let saved = tokio::time::timeout(TIME_TO_READ, save).await.ok().flatten();
        let traffic = load.traffic.send_replace(Traffic::default());
        let is_blameless = !traffic.has_posted && (tab.session.is_closed() || tab.pages > 0 && !traffic.is_shown);
        if saved.is_some() && !traffic.has_opened_window {
            (tab.url, tab.pages) = (saved, tab.pages + 1);
            self.renderer.tabs.put_back(tab);
        }
        TabOutcome::Ended(match result {
            Ok((gathered, snapshot)) => (self.final_response(first, traffic, snapshot, gathered))
                .inspect(|_| self.crawler.stats.increment("render/page_count")),
            Err(Interruption::Redirect(to)) => verdict::redirect(first, &to),
            Err(Interruption::Failed(failure)) if is_blameless => return TabOutcome::NotItsFault(failure),
            Err(Interruption::Failed(failure)) => Err(match (traffic.step, failure.cause) {
                (Some(index), Cause::Step) => steps::named(index, &first.request.options.steps[index], &failure.detail),
                _ => failure,
            }),
        })
    }
}

/// Returns a response that is not rendered. Its route would have meant something only to a script, so a request with
/// one is led to the URL without it, which the dupefilter may know.
fn as_it_came(page: Response) -> Result<Response, Failure> {
    if page.request.route.is_some() { verdict::redirect(&page, page.url()) } else { Ok(page) }
}
