//! Signals: the events of a crawl, for the listeners that have connected to them.
//!
//! They are queued as they happen and delivered in that order, one at a time. One that has no
//! listener is never made.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use url::Url;

use super::{Fault, Output};
use crate::model::{Item, Request, Response};

macro_rules! signals {
    ($($(#[$doc:meta])* $text:literal $name:ident $(($($field:ty),*))?,)*) => {
        /// An event in a crawl, named as in Scrapy.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub enum Signal { $($(#[$doc])* $name $(($($field),*))?,)* }

        /// The kinds of [`Signal`], to connect to.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum SignalKind { $($name,)* }

        impl Signal {
            pub fn kind(&self) -> SignalKind {
                match self { $(Self::$name { .. } => SignalKind::$name,)* }
            }
        }

        impl SignalKind {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Returns the signal's name, such as `spider_idle`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => $text,)* }
            }
        }
    };
}

signals! {
    "engine_started" EngineStarted,
    "engine_stopped" EngineStopped,
    "spider_opened" SpiderOpened,
    /// No request is queued or in progress. A request in answer keeps the crawl open.
    "spider_idle" SpiderIdle,
    /// The spider has closed, with the value of the stat `finish_reason`. Items in answer are still written.
    "spider_closed" SpiderClosed(&'static str),
    "spider_error" SpiderError(Url, Fault),
    "request_scheduled" RequestScheduled(Box<Request>),
    /// A request was dropped by the gate or as a duplicate, with the name of the cause.
    "request_dropped" RequestDropped(Box<Request>, &'static str),
    "response_received" ResponseReceived(Response),
    "item_scraped" ItemScraped(Item),
    /// A pipeline dropped an item, with the pipeline's reason.
    "item_dropped" ItemDropped(Item, String),
    "item_error" ItemError(Item, Fault),
}

/// An extension, or any other part that receives signals. Its requests pass the gate, and its items
/// the pipelines.
#[async_trait]
pub trait Listener: Send + Sync {
    /// Returns the signals to receive. It is called once, when the listener connects.
    fn hears(&self) -> Vec<SignalKind>;

    async fn hear(&self, signal: &Signal) -> Result<Output, Fault>;
}

fn bit(kind: SignalKind) -> u16 {
    1 << kind as u16
}

/// The signal manager, to which listeners connect.
#[derive(Default)]
pub struct Signals {
    heard: AtomicU16,
    inner: Mutex<SignalsState>,
}

#[derive(Default)]
struct SignalsState {
    listeners: Vec<(u16, Arc<dyn Listener>)>,
    queued: Vec<Signal>,
}

impl Signals {
    fn inner(&self) -> MutexGuard<'_, SignalsState> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn connect(&self, listener: Arc<dyn Listener>) {
        let kinds = listener.hears().into_iter().fold(0, |kinds, kind| kinds | bit(kind));
        self.inner().listeners.push((kinds, listener));
        self.heard.fetch_or(kinds, Ordering::Relaxed);
    }

    /// Drops the listeners when the crawl ends, since they may hold the crawler that holds them.
    pub(crate) fn disconnect_all(&self) {
        self.heard.store(0, Ordering::Relaxed);
        *self.inner() = SignalsState::default();
    }

    #[inline]
    pub(crate) fn send(&self, kind: SignalKind, signal: impl FnOnce() -> Signal) {
        if self.heard.load(Ordering::Relaxed) & bit(kind) != 0 {
            self.inner().queued.push(signal());
        }
    }

    pub(crate) fn announce(&self, signal: Signal) {
        self.send(signal.kind(), || signal);
    }

    pub(crate) fn queued(&self) -> usize {
        if self.heard.load(Ordering::Relaxed) == 0 { 0 } else { self.inner().queued.len() }
    }

    /// Removes and returns each queued signal with its listeners, in order.
    pub(crate) fn take(&self) -> Vec<(Signal, Vec<Arc<dyn Listener>>)> {
        let SignalsState { listeners, queued } = &mut *self.inner();
        let of = |kind| {
            listeners.iter().filter(|(kinds, _)| kinds & bit(kind) != 0).map(|(_, listener)| listener.clone()).collect()
        };
        queued
            .drain(..)
            .map(|signal| (of(signal.kind()), signal))
            .map(|(listeners, signal)| (signal, listeners))
            .collect()
    }
}
