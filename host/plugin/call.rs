//! A call's state is what the host holds for one call into a plugin: its page, its budget, and its output so far.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::guest_log::GuestLog;
use super::imports::{EngineCall, EngineLink, ParsedDocuments};
use super::instance::PluginFiles;
use super::limits::Limits;
use super::manifest::Details;
use super::native::NativePipelines;
use crate::clock::Deadline;
use crate::context::{Log, Output, Stats, Store, Traceback, Transaction};
use crate::document::{Budget, CsvRows, Error, Extractor, Page, Spent};
use crate::model::{Domain, HtmlTree, Request, Response};
use crate::pipelines::images::Picture;
use crate::pipelines::media_store::{MediaStore, MediaStores};

/// Inputs are what the operator gives a spider.
#[derive(Default)]
pub struct Inputs {
    /// This map holds each declared argument, with its value if it has one.
    pub arguments: BTreeMap<String, Option<String>>,
    /// If there are none, the manifest's are used.
    pub start_urls: Vec<String>,
    /// The plugin is told this time in place of the real one, in milliseconds since the Unix epoch. It also seeds
    /// its random numbers.
    pub time: Option<u64>,
    /// The crawl is being recorded.
    pub is_recorded: bool,
}

/// A plugin's config is what every call into one plugin may know. An instance that amends its manifest gets a copy.
#[derive(Clone)]
pub struct PluginConfig {
    pub limits: Limits,
    pub log: Log,
    pub store: Store,
    pub inputs: Arc<Inputs>,
    pub details: Details,
    pub html_tree: HtmlTree,
    pub allowed_domains: Vec<Domain>,
    /// These are the domains of the instance that started first, which the gate keeps to.
    pub first_domains: Arc<OnceLock<Vec<Domain>>>,
    pub counter: Option<Arc<PluginStats>>,
    /// Only a Scrapy project's spider has this.
    pub engine: Option<EngineLink>,
    pub media_stores: MediaStores,
    /// This is `FILES_STORE`, in which any spider may save its screenshots under names that the host chooses.
    pub screenshot_store: Option<Arc<MediaStore>>,
    pub native: Option<Arc<NativePipelines>>,
    tbody_advice: Arc<Once>,
}

/// A plugin's own stats go under its prefix, so that it cannot forge the host's.
pub struct PluginStats {
    pub stats: Arc<Stats>,
    pub prefix: String,
    pub keys: Mutex<foldhash::HashSet<String>>,
}

impl PluginConfig {
    pub fn new(limits: Limits, log: Log, store: Store, inputs: Inputs, details: Details) -> Self {
        let (html_tree, allowed_domains, first_domains, counter, engine) = Default::default();
        let (inputs, tbody_advice) = (Arc::new(inputs), Arc::new(Once::new()));
        Self {
            limits,
            log,
            store,
            inputs,
            details,
            html_tree,
            allowed_domains,
            first_domains,
            counter,
            engine,
            media_stores: MediaStores::default(),
            screenshot_store: None,
            native: None,
            tbody_advice,
        }
    }

    /// Returns the config of an instance that is part of no crawl.
    pub fn bare(limits: Limits, log: Log) -> Self {
        Self::new(limits, log, Store::default(), Inputs::default(), Details::default())
    }

    pub fn with_stats(self, stats: Arc<Stats>, prefix: String) -> Self {
        Self { counter: Some(Arc::new(PluginStats { stats, prefix, keys: Mutex::default() })), ..self }
    }
}

pub struct CallState {
    pub config: Arc<PluginConfig>,
    pub files: Option<Arc<PluginFiles>>,
    /// The extractor holds the call's budget, and keeps compiled queries for the life of the instance.
    pub extractor: Extractor,
    pub clock: CallTimer,
    pub log: GuestLog,
    pub page: Option<Page>,
    /// This is the jar of the request being handled, which new requests inherit.
    pub cookie_jar: Option<String>,
    pub documents: ParsedDocuments,
    pub csv_readers: Vec<CsvRows>,
    pub engine: EngineCall,
    pub pictures: Vec<Arc<Picture>>,
    pub is_init: bool,
    pub is_start: bool,
    pub output: Output,
    /// This is the plugin's store, once the call has touched it.
    pub transaction: Option<Transaction>,
    pub random: fastrand::Rng,
    /// The plugin has given this for the error that the call ends with.
    pub traceback: Traceback,
}

impl CallState {
    pub fn new(config: Arc<PluginConfig>, files: Option<Arc<PluginFiles>>) -> Self {
        let deadline = Deadline::after(config.limits.time);
        let mut extractor = Extractor::new(Budget::new(deadline, config.limits.memory.0));
        extractor.set_namespaces(config.details.namespaces.clone());
        Self {
            extractor,
            clock: CallTimer(Arc::new(Mutex::new(deadline))),
            log: GuestLog::new(config.log.clone()),
            page: None,
            cookie_jar: None,
            documents: ParsedDocuments::default(),
            csv_readers: Vec::new(),
            engine: EngineCall::default(),
            pictures: Vec::new(),
            is_init: true,
            is_start: false,
            output: Output::default(),
            transaction: None,
            random: config.inputs.time.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed),
            traceback: Traceback::default(),
            config,
            files,
        }
    }

    pub fn begin(&mut self, request: Option<&Request>, response: Option<&Response>) {
        let deadline = Deadline::after(self.config.limits.time);
        self.extractor.budget = Budget::new(deadline, self.config.limits.memory.0);
        self.clock.set(deadline);
        self.log.reset();
        self.traceback = Traceback::default();
        self.page = response.map(|response| {
            Page::new(response.clone(), self.config.limits.unpacked.0).with_html_tree(self.config.html_tree)
        });
        if self.config.engine.is_some() {
            self.engine.request = request.filter(|_| response.is_none()).cloned();
        } else {
            self.cookie_jar = request.and_then(|request| request.options.cookie_jar.clone());
        }
        (self.is_init, self.is_start) = (false, false);
    }

    /// Frees the call's documents, and hands over its output.
    pub fn end(&mut self) -> Output {
        if let Some(advice) = self.extractor.take_advice() {
            self.config
                .tbody_advice
                .call_once(|| self.config.log.warn(format_args!("`{:.200}` {}", advice.query, advice.text)));
        }
        (self.page, self.documents, self.csv_readers, self.pictures, self.engine) = Default::default();
        std::mem::take(&mut self.output)
    }

    /// Reads options from the plugin. JSON can take many times its size once it is parsed.
    pub fn parse_json<T: DeserializeOwned>(&self, json: &str) -> Result<T, Error> {
        self.extractor.budget.fits(32 * json.len())?;
        serde_json::from_str(json).map_err(|error| Error::invalid(format_args!("bad options: {error}")))
    }

    /// Waits for something that another call holds or makes. That is no fault of this one, so its clock stops.
    pub async fn wait_untimed<T>(&mut self, wait: impl Future<Output = T>) -> T {
        const FAR_OFF: Duration = Duration::from_secs(365 * 24 * 3600);
        let left = self.extractor.budget.deadline().instant().saturating_duration_since(Instant::now());
        self.clock.set(Deadline::after(FAR_OFF));
        let value = wait.await;
        self.extractor.budget.postpone(Deadline::after(left));
        self.clock.set(self.extractor.budget.deadline());
        value
    }
}

/// A call's timer holds its deadline, for whoever awaits the call. Epochs stop a plugin that is busy; this stops
/// one that sleeps.
#[derive(Clone)]
pub struct CallTimer(Arc<Mutex<Deadline>>);

impl CallTimer {
    fn set(&self, deadline: Deadline) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = deadline;
    }

    pub async fn limit<T>(&self, call: impl Future<Output = wasmtime::Result<T>>) -> wasmtime::Result<T> {
        let mut call = pin!(call);
        // Whenever the call is not ready, the deadline is read again: the call may have moved it.
        let mut timer = None;
        std::future::poll_fn(|context| {
            if let ready @ std::task::Poll::Ready(_) = call.as_mut().poll(context) {
                return ready;
            }
            let deadline = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let timer = timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline.instant().into())));
            while !deadline.has_passed() {
                timer.as_mut().reset(deadline.instant().into());
                std::task::ready!(timer.as_mut().poll(context));
            }
            std::task::Poll::Ready(Err(Spent::Time.into()))
        })
        .await
    }
}
