//! What every part of a crawl is built from: its settings, stats, log and key-value store.

mod logging;
mod spider;
mod stats;
mod store;

use std::sync::Arc;

pub use self::logging::{Log, Printable, shortened};
pub use self::spider::{Fault, Outgoing, Output, Spider};
pub use self::stats::Stats;
pub use self::store::{Store, Transaction};
use crate::settings::Settings;

/// One spider's crawl, as its parts see it.
#[derive(Debug)]
pub struct Crawler {
    pub settings: Settings,
    pub stats: Arc<Stats>,
    pub log: Log,
    pub store: Store,
}

impl Crawler {
    pub fn new(spider: &str, settings: Settings, stats: Arc<Stats>) -> Self {
        Self { settings, stats, log: Log::of(spider), store: Store::default() }
    }
}
