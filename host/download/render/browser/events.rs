//! The events of the DevTools protocol that a page is followed by.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

pub enum PageEvent {
    /// The browser holds a request until the host answers it.
    Paused(Box<PausedRequest>),
    /// The page has begun the request with this id. That comes in order with its other messages, unlike `Paused`.
    Announced(String),
    /// The page has the whole reply to the request with this id, or has given it up.
    Finished(String),
    /// The frame with this id is about to navigate.
    WillNavigate(String),
    /// The frame with this id has a new document.
    Navigated(String),
    OpenedWindow,
    Crashed,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PausedRequest {
    pub request_id: String,
    /// The id by which `Announced` and `Finished` know the request.
    pub network_id: Option<String>,
    pub frame_id: String,
    pub resource_type: String,
    pub request: BrowserRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrowserRequest {
    pub url: String,
    #[serde(default)]
    pub url_fragment: String,
    pub method: String,
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub post_data_entries: Vec<BodyPart>,
}

#[derive(Deserialize)]
pub struct BodyPart {
    /// The part's bytes, in Base64.
    #[serde(default)]
    pub bytes: String,
}

/// The ids that the other events have.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EventIds {
    request_id: String,
    frame_id: String,
    id: String,
    frame: Option<Box<EventIds>>,
}

impl PageEvent {
    /// Reads an event, if it is one that matters.
    pub fn parse(method: &str, parameters: &RawValue) -> Option<Self> {
        let ids = || serde_json::from_str::<EventIds>(parameters.get()).ok();
        Some(match method {
            "Fetch.requestPaused" => Self::Paused(serde_json::from_str(parameters.get()).ok()?),
            "Network.requestWillBeSent" => Self::Announced(ids()?.request_id),
            "Network.loadingFinished" | "Network.loadingFailed" => Self::Finished(ids()?.request_id),
            "Page.frameRequestedNavigation" => Self::WillNavigate(ids()?.frame_id),
            "Page.frameNavigated" => Self::Navigated(ids()?.frame?.id),
            "Page.windowOpen" => Self::OpenedWindow,
            "Inspector.targetCrashed" | "Inspector.detached" => Self::Crashed,
            _ => return None,
        })
    }
}
