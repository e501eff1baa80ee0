//! What every part of a crawl is built from: its settings, stats, signals, log and stores.

mod components;
mod logging;
mod released;
mod signals;
mod spider;
mod stats;
mod stop;
mod store;
mod traceback;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

pub use self::components::{
    Action, DownloaderMiddleware, FromCrawler, ItemContext, ItemPipeline, Reply, SpiderMiddleware, Verdict,
};
pub use self::logging::{Event, Log, LogFormatter, Printable, shortened};
pub use self::released::Released;
pub use self::signals::{Listener, Signal, SignalKind, Signals};
pub use self::spider::{Control, Fault, Outgoing, Output, Spider};
pub use self::stats::Stats;
pub use self::stop::Stop;
pub use self::store::{Change, Keeper, Store, StoreChanges, Transaction, Update, Version};
pub use self::traceback::Traceback;
use crate::settings::Settings;

/// One spider's crawl, as its parts see it.
pub struct Crawler {
    pub name: String,
    pub settings: Settings,
    pub stats: Arc<Stats>,
    pub signals: Signals,
    pub log: Log,
    pub(crate) released: Released,
    stores: Mutex<BTreeMap<String, Store>>,
    keeper: Option<Arc<dyn Keeper>>,
}

impl Crawler {
    pub(crate) fn new(spider: &str, settings: Settings, stats: Arc<Stats>) -> Self {
        let log = Log::of(spider).down_to(settings.log_level);
        Self {
            name: spider.into(),
            settings,
            stats,
            signals: Signals::default(),
            log,
            released: Released::default(),
            stores: Mutex::default(),
            keeper: None,
        }
    }

    /// Makes the stores part of a job, which had left these values in them.
    pub(crate) fn with_stores(
        self,
        values: BTreeMap<String, BTreeMap<String, String>>,
        keeper: Arc<dyn Keeper>,
    ) -> Self {
        let stores = values
            .into_iter()
            .map(|(name, values)| (name.clone(), Store::of_a_job(&name, values, keeper.clone())))
            .collect();
        Self { stores: Mutex::new(stores), keeper: Some(keeper), ..self }
    }

    /// Returns the key-value store of this name. Each part uses a name of its own.
    pub fn store(&self, name: &str) -> Store {
        let new =
            || self.keeper.clone().map_or_else(Store::default, |keeper| Store::of_a_job(name, BTreeMap::new(), keeper));
        self.stores.lock().unwrap_or_else(PoisonError::into_inner).entry(name.into()).or_insert_with(new).clone()
    }
}
