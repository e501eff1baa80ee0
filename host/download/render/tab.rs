//! A tab reads one page after another. It has a browser context of its own, and so its own process and cookies.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

use super::browser::{Browser, ProtocolError, Session};
use super::session_state::SessionState;

/// The size of the window, in CSS pixels.
const WINDOW: (u32, u32) = (1280, 720);

/// What two pages must have in common to be read in one tab.
#[derive(Clone, PartialEq)]
pub struct Profile {
    /// The name of the cookie jar, if the page has one.
    pub jar: Option<String>,
    pub loads_media: bool,
}

pub struct Tab {
    pub session: Session,
    /// The id of the main frame.
    pub frame: String,
    pub profile: Profile,
    /// The URL of the last page, if there was one.
    pub url: Option<Url>,
    pub pages: usize,
    pub state: SessionState,
    context: BrowserContext,
}

/// A browser context, which is closed with its tabs and their process when this is dropped.
struct BrowserContext {
    browser: Arc<Browser>,
    id: String,
}

impl Drop for BrowserContext {
    fn drop(&mut self) {
        self.browser.session.send("Target.disposeBrowserContext", json!({ "browserContextId": self.id }));
    }
}

#[derive(Deserialize)]
struct Created {
    #[serde(alias = "browserContextId", alias = "targetId", alias = "sessionId", alias = "identifier")]
    id: String,
}

/// Sends a command that makes something, and returns the id of that.
pub async fn create(session: &Session, method: &str, parameters: serde_json::Value) -> Result<String, ProtocolError> {
    Ok(session.call::<Created>(method, parameters).await?.id)
}

impl Tab {
    pub async fn open(browser: Arc<Browser>, profile: Profile) -> Result<Self, ProtocolError> {
        let id = create(&browser.session, "Target.createBrowserContext", json!({})).await?;
        let context = BrowserContext { browser, id };
        let (root, id, (width, height)) = (&context.browser.session, &context.id, WINDOW);
        root.send("Browser.setDownloadBehavior", json!({ "behavior": "deny", "browserContextId": id }));
        let blank = json!({ "url": "about:blank", "browserContextId": id, "width": width, "height": height });
        let frame = create(root, "Target.createTarget", blank).await?;
        let attached = create(root, "Target.attachToTarget", json!({ "targetId": frame, "flatten": true })).await?;
        let session = root.with_id(Some(attached));
        let commands = [
            ("Inspector.enable", json!({})),
            ("Page.enable", json!({})),
            ("Network.enable", json!({ "maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 0 })),
            ("Fetch.enable", json!({})),
            ("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })),
            ("Page.addScriptToEvaluateOnNewDocument", json!({ "source": include_str!("scripts/page.js") })),
        ];
        let calls = commands.map(|(method, parameters)| session.call::<IgnoredAny>(method, parameters));
        futures_util::future::try_join_all(calls).await?;
        Ok(Self { session, frame, profile, url: None, pages: 0, state: SessionState::default(), context })
    }

    pub fn is_in(&self, browser: &Arc<Browser>) -> bool {
        Arc::ptr_eq(&self.context.browser, browser)
    }
}
