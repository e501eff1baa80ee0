//! This module holds the trait that a pipeline, a middleware or an extension implements.

use serde::Serialize;

use crate::{Argument, Failure, Item, Outgoing, Output, Response, Result};

macro_rules! signals {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $kind:ty),*);)*) => {$(
        $(#[$doc])*
        fn $name(&mut self, $($parameter: $kind),*) -> Result<()> {
            Ok(())
        }
    )*};
}

/// A component implements this trait in a block marked [`#[component]`](crate::component). The `process_` methods that
/// the block has make it a pipeline, a downloader middleware or a spider middleware, and with none
/// it is an extension. Any kind may hear signals. What the block leaves out is never called.
#[allow(unused_variables)]
pub trait Component: Default + 'static {
    /// This is the name that settings such as `ITEM_PIPELINES` list it by.
    const NAME: &str;

    /// This declares what `[components.NAME]` may set. Read the values with [`setting`](crate::setting).
    const SETTINGS: &[Argument] = &[];

    /// Lets it run on all cores, each core with a value of its own.
    const STATELESS: bool = size_of::<Self>() == 0;

    /// Prepares a new value. `false` declines, and the crawl goes on without this component.
    fn init(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// This is a pipeline's hook.
    fn process_item(&mut self, item: &mut Item) -> Result<Verdict> {
        Ok(Verdict::Keep)
    }

    /// This is a downloader middleware's hook, before each try. A change of URL counts as a redirect.
    fn process_request(&mut self, request: &mut Outgoing) -> Result<Action> {
        Ok(Action::Continue)
    }

    /// This is a downloader middleware's hook, before retries and redirects are decided.
    fn process_response(&mut self, request: &Outgoing, page: &Response) -> Result<Action> {
        Ok(Action::Continue)
    }

    /// This is a downloader middleware's hook, for a try that got no response.
    fn process_failure(&mut self, request: &Outgoing, failure: &Failure) -> Result<Action> {
        Ok(Action::Continue)
    }

    /// This is a spider middleware's hook, before the callback.
    fn process_input(&mut self, page: &Response) -> Result<Verdict> {
        Ok(Verdict::Keep)
    }

    /// This is a spider middleware's hook, after the callback. Start requests have no page.
    fn process_output(&mut self, page: Option<&Response>, output: &mut Produced) -> Result<()> {
        Ok(())
    }

    signals! {
        fn engine_started();
        fn engine_stopped();
        /// This hook's requests go to the spider's `parse`.
        fn spider_opened(out: &mut Output);
        /// The spider is idle when nothing waits or is in progress. A new request keeps the crawl open.
        fn spider_idle(out: &mut Output);
        /// `reason` is the stat `finish_reason`.
        fn spider_closed(reason: &str, out: &mut Output);
        fn spider_error(url: &str, error: &str);
        fn request_scheduled(url: &str);
        /// `reason` is `duplicate`, or a refusal such as `offsite`.
        fn request_dropped(url: &str, reason: &str);
        fn response_received(url: &str, status: u16);
        fn item_scraped(item: &Item);
        fn item_dropped(item: &Item, reason: &str);
        fn item_error(item: &Item, error: &str);
    }
}

/// A verdict says what becomes of an item, or of a page on its way to a callback.
#[derive(Clone, Debug)]
pub enum Verdict {
    Keep,
    /// Drops it, for this reason.
    Drop(String),
}

/// An action is what a downloader middleware decides.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Continue,
    /// Fails the request, for this reason.
    Drop(String),
    /// Sends this instead, to the same callback. It counts as a redirect, and passes the gate.
    Reschedule(Outgoing),
    /// Uses this as the response.
    Respond {
        status: u16,
        headers: Vec<(String, String)>,
        body: String,
    },
}

impl Outgoing {
    /// Returns a new request, for the spider's `parse`.
    pub fn get(url: impl Into<String>) -> Self {
        Self { url: url.into(), method: "GET".into(), ..Self::default() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn set_header(&mut self, name: &str, value: impl Into<String>) {
        self.headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
        self.headers.push((name.into(), value.into()));
    }
}

/// This is what a callback gave, for a spider middleware to change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Produced {
    pub items: Vec<Item>,
    pub requests: Vec<Outgoing>,
}
