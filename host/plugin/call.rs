//! What the host holds for one call into a plugin: its page, its budget, and its output so far.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::fault::Limits;
use super::guest_log::GuestLog;
use super::imports::{Documents, Page};
use crate::crawler::{Log, Store, Transaction};
use crate::http::{Item, Request, Response};
use crate::select::{Budget, Spent};

/// What every call into one plugin may know.
pub struct Setup {
    pub limits: Limits,
    pub log: Log,
    pub store: Store,
    /// Each declared argument, with its value if it has one.
    pub arguments: BTreeMap<String, Option<String>>,
    pub start_urls: Vec<String>,
    pub callbacks: Vec<String>,
}

/// All that a successful call asks the host to do.
#[derive(Debug, Default)]
pub struct Effects {
    pub items: Vec<Item>,
    pub requests: Vec<Outgoing>,
    /// Links that are not URLs.
    pub bad_links: Vec<String>,
    pub store: Option<Transaction>,
}

#[derive(Debug)]
pub struct Outgoing {
    pub request: Request,
    /// The spider's `should_follow` said no.
    pub declined: bool,
}

pub struct Call {
    pub setup: Arc<Setup>,
    pub budget: Budget,
    pub clock: Clock,
    pub log: GuestLog,
    pub page: Option<Page>,
    /// That of the request being handled, which new requests inherit.
    pub cookie_jar: Option<String>,
    pub documents: Documents,
    pub effects: Effects,
}

impl Call {
    pub fn new(setup: Arc<Setup>) -> Self {
        let deadline = Instant::now() + setup.limits.time;
        Self {
            budget: Budget::new(deadline, setup.limits.memory.0),
            clock: Clock(Arc::new(Mutex::new(deadline))),
            log: GuestLog::new(setup.log.clone()),
            page: None,
            cookie_jar: None,
            documents: Documents::default(),
            effects: Effects::default(),
            setup,
        }
    }

    pub fn begin(&mut self, response: Option<&Response>) {
        let deadline = Instant::now() + self.setup.limits.time;
        self.budget = Budget::new(deadline, self.setup.limits.memory.0);
        self.clock.set(deadline);
        self.log.reset();
        self.page = response.cloned().map(Page::new);
    }

    /// Frees the call's documents, and hands over its output.
    pub fn end(&mut self) -> Effects {
        (self.page, self.cookie_jar) = (None, None);
        self.documents.clear();
        std::mem::take(&mut self.effects)
    }

    /// Waits for something that another call holds. That is no fault of this one, so its clock stops.
    pub async fn off_the_clock<T>(&mut self, wait: impl Future<Output = T>) -> T {
        const FAR_OFF: Duration = Duration::from_secs(365 * 24 * 3600);
        let began = Instant::now();
        self.clock.set(began + FAR_OFF);
        let value = wait.await;
        self.budget.postpone(self.budget.deadline() + began.elapsed());
        self.clock.set(self.budget.deadline());
        value
    }
}

/// A call's deadline, for whoever awaits the call. Epochs stop a plugin that is busy; this stops
/// one that sleeps.
#[derive(Clone)]
pub struct Clock(Arc<Mutex<Instant>>);

impl Clock {
    fn set(&self, deadline: Instant) {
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
            let deadline = (*self.0.lock().unwrap_or_else(PoisonError::into_inner)).into();
            let timer = timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
            timer.as_mut().reset(deadline);
            timer.as_mut().poll(context).map(|()| Err(Spent::Time.into()))
        })
        .await
    }
}
