//! A page's way through the browser: it is given a tab and its session, is read, and gives both back.

use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::page::{PageLoad, Snapshot};
use super::tab::{Profile, Tab};
use super::traffic::{Interruption, Traffic};
use super::{browser, steps, verdict};
use crate::download::Fetcher;
use crate::download::pace::DownloadSlot;
use crate::model::{Cause, Failure, Response, Step};

/// A page's waits end this long before its time does, or a quarter of its time if that is less.
const TIME_TO_READ: Duration = Duration::from_secs(5);

/// How a page's time in a tab has ended.
enum TabOutcome {
    Ended(Result<Response, Failure>),
    /// The fault was that of the tab's last page, or of the browser, and nothing was sent that cannot be sent again.
    NotItsFault(Failure),
}

impl Fetcher {
    pub(super) async fn in_browser(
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
