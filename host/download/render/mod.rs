//! Rendering: reading a downloaded page in a browser, whose every request the host answers.
//!
//! The browser has no network. A request that is not answered here fails, and cannot leak.

mod activity;
mod answers;
mod browser;
mod lifecycle;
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

use self::activity::LongPolls;
use self::browser::Browser;
use self::pool::TabPool;
use self::shared::SharedResources;
use super::pace::DownloadSlot;
use super::{Fetcher, redirect};
use crate::document::is_empty_shell;
use crate::model::{Cause, ContentType, Failure, Media, Render, Request, Response, Step};
use crate::secrets::Redacted;
use crate::settings::Settings;

const MAX_WARNINGS: usize = 1000;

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
                    let mut page = page;
                    page.exchange.is_incomplete = true;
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
}

/// Returns a response that is not rendered. Its route would have meant something only to a script, so a request with
/// one is led to the URL without it, which the dupefilter may know.
fn as_it_came(page: Response) -> Result<Response, Failure> {
    if page.request.route.is_some() { verdict::redirect(&page, page.url()) } else { Ok(page) }
}
