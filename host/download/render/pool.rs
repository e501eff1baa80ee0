//! The browser and its tabs: started when first needed, used again, and replaced before they grow.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use super::browser::{Browser, find_browser};
use super::tab::{Profile, Tab};
use crate::context::Crawler;
use crate::model::link::same_origin;
use crate::model::{Cause, Failure};
use crate::settings::Settings;

/// A tab's process and the browser's both keep a little of every page, so each is replaced after this many.
const PAGES_A_TAB: usize = 100;
const PAGES_A_BROWSER: usize = 5000;

pub struct TabPool {
    permits: Semaphore,
    running: tokio::sync::Mutex<BrowserState>,
    /// The tabs that wait for a page, the longest unused first.
    idle: Mutex<Vec<Tab>>,
}

enum BrowserState {
    NotStarted,
    /// The browser has been given this many pages.
    Started(Arc<Browser>, usize),
    Unavailable(String),
}

/// Returns the browser's program, or the failure of any page that needs it.
pub fn program(settings: &Settings) -> Result<PathBuf, String> {
    find_browser(settings.render_browser.as_deref())
}

impl TabPool {
    pub fn new(settings: &Settings) -> Self {
        let permits = Semaphore::new(settings.render_tabs.get().min(Semaphore::MAX_PERMITS));
        Self { permits, running: BrowserState::NotStarted.into(), idle: Mutex::default() }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Tab>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until fewer than `RENDER_TABS` pages are in the browser.
    pub async fn permit(&self) -> SemaphorePermit<'_> {
        self.permits.acquire().await.expect("the semaphore is never closed")
    }

    /// Returns the browser for one more page, and starts it if need be.
    pub async fn browser(&self, Crawler { settings, log, stats, .. }: &Crawler) -> Result<Arc<Browser>, Failure> {
        let mut state = self.running.lock().await;
        loop {
            let known = match &mut *state {
                BrowserState::Started(browser, pages)
                    if *pages == 0 || *pages < PAGES_A_BROWSER && !browser.session.is_closed() =>
                {
                    *pages += 1;
                    return Ok(browser.clone());
                }
                BrowserState::Unavailable(problem) => return Err(Failure::new(Cause::NoBrowser, problem)),
                BrowserState::NotStarted => None,
                BrowserState::Started(browser, _) => Some(browser.weaknesses().count()),
            };
            *state = match async { Browser::start(&program(settings)?).await }.await {
                Ok(browser) => {
                    stats.increment("render/browser_starts");
                    if known != Some(browser.weaknesses().count()) {
                        log.debug(format_args!("started the browser, {}", browser.product));
                        browser.weaknesses().for_each(|weakness| log.warn(format_args!("{weakness}")));
                    }
                    BrowserState::Started(browser.into(), 0)
                }
                // A browser that has run before may start for the next try.
                Err(problem) if known.is_some() => return Err(Failure::new(Cause::Render, problem)),
                Err(problem) => BrowserState::Unavailable(problem),
            };
        }
    }

    /// Returns the idle tab that suits a page best, if one does. The caller has a permit.
    pub fn take(&self, browser: &Arc<Browser>, profile: &Profile, page: &Url) -> Option<Tab> {
        let mut idle = self.idle();
        idle.retain(|tab| tab.is_in(browser));
        let suitable = (0..idle.len()).filter(|&index| idle[index].profile == *profile);
        match suitable.max_by_key(|&index| idle[index].url.as_ref().is_some_and(|last| same_origin(last, page))) {
            Some(index) => Some(idle.remove(index)),
            None => {
                // The caller opens a tab, for which there must be room.
                let excess = idle.len().saturating_sub(self.permits.available_permits());
                idle.drain(..excess);
                None
            }
        }
    }

    /// Takes back a tab that is fit for another page.
    pub fn put_back(&self, tab: Tab) {
        if tab.pages < PAGES_A_TAB {
            self.idle().push(tab);
        }
    }
}
