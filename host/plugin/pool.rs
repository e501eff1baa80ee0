//! This module keeps the instances of one plugin, and runs a call on one of them.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;
use wasmtime::component::TypedFunc;

use super::call::PluginConfig;
use super::instance::{Instance, PluginCode};
use crate::context::{Fault, Output, Transaction};
use crate::model::{Request, Response};

const LOST_WITH_A_PROJECT: &str = "the project starts afresh, and loses what it held in memory, such as sleeping callbacks and, \
    outside a job, the items that waited for files";

pub type ExportResult<T> = (Result<T, String>,);

/// This trait stands for a plugin's exports of one kind, looked up on each new instance.
pub trait Exports: Sized + Send {
    /// Looks up the exports, and has the plugin prepare itself.
    fn open(instance: &mut Instance) -> impl Future<Output = Result<Self, Fault>> + Send;
}

/// This handle calls the `hooks` interface.
#[derive(Clone, Copy)]
pub struct Hooks(TypedFunc<(String, String), ExportResult<String>>);

impl Hooks {
    pub fn of(instance: &mut Instance) -> Result<Self, Fault> {
        instance.function("hooks", "call").map(Self)
    }

    pub async fn call(
        self,
        instance: &mut Instance,
        hook: &str,
        input: String,
    ) -> Result<Result<String, String>, Fault> {
        Ok(instance.run(self.0, (hook.to_owned(), input)).await?.0)
    }
}

/// A subject is what a call is about.
#[derive(Clone, Copy, Default)]
pub struct CallSubject<'a> {
    pub request: Option<&'a Request>,
    pub response: Option<&'a Response>,
}

impl<'a> CallSubject<'a> {
    pub fn of(response: &'a Response) -> Self {
        Self { request: Some(&response.request), response: Some(response) }
    }
}

/// A pool makes instances as they are needed, up to its number of slots.
pub struct InstancePool<E> {
    code: PluginCode,
    pub config: Arc<PluginConfig>,
    slots: Semaphore,
    idle: Mutex<Vec<(Instance, E)>>,
}

impl<E: Exports> InstancePool<E> {
    /// Makes a pool with an instance for each core if the plugin is stateless, and with one otherwise.
    pub fn new(code: PluginCode, config: Arc<PluginConfig>) -> Arc<Self> {
        let cores = std::thread::available_parallelism().ok().filter(|_| config.details.stateless);
        Self::with_size(code, config, cores.map_or(1, usize::from))
    }

    pub fn with_size(code: PluginCode, config: Arc<PluginConfig>, size: usize) -> Arc<Self> {
        Arc::new(Self { code, config, slots: Semaphore::new(size), idle: Mutex::default() })
    }

    pub fn imports(&self, interface: &str) -> bool {
        self.code.imports(interface)
    }

    /// Runs `act` as one call. An inner error is the plugin's own, and its instance lives on. An
    /// outer one is a trap, and the instance is dropped. Either way the output is.
    ///
    /// `store` is the plugin's store if the caller holds it already, and afterwards if the call took it.
    pub async fn call<T>(
        &self,
        subject: CallSubject<'_>,
        store: &mut Option<Transaction>,
        act: impl AsyncFnOnce(&mut Instance, &E) -> Result<Result<T, String>, Fault>,
    ) -> Result<(T, Output), Fault> {
        let _slot = self.slots.acquire().await.expect("the semaphore is never closed");
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let (mut instance, exports) = match idle {
            Some((instance, exports)) => (instance, Some(exports)),
            None => (Box::pin(Instance::new(&self.code, self.config.clone())).await?, None),
        };
        instance.call().transaction = store.take();
        let called = async {
            // What a new instance writes to the store as it prepares is part of its first call.
            let exports = if let Some(exports) = exports { exports } else { Box::pin(E::open(&mut instance)).await? };
            instance.call().begin(subject.request, subject.response);
            act(&mut instance, &exports).await.map(|answer| (answer, exports))
        }
        .await;
        *store = instance.call().transaction.take();
        let (answer, exports) = called.map_err(|fault| match instance.traced(fault) {
            fault if self.config.engine.is_some() => fault.reworded(format!("{fault}; {LOST_WITH_A_PROJECT}")),
            fault => fault,
        })?;
        let answer = answer.map_err(|message| instance.traced(Fault::new(message)));
        let output = instance.call().end();
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push((instance, exports));
        answer.map(|value| (value, output))
    }
}
