//! The instances of one plugin, and running a call on one of them.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::Semaphore;
use wasmtime::component::{InstancePre, TypedFunc};

use super::call::Setup;
use super::instance::{self, Instance, Sandbox};
use crate::context::{Fault, Output, Transaction};
use crate::model::{Request, Response};

pub type Answer<T> = (Result<T, String>,);

/// A plugin's exports of one kind, looked up on each new instance.
pub trait Exports: Sized + Send {
    /// Also has the plugin prepare itself.
    fn open(instance: &mut Instance) -> impl Future<Output = Result<Self, Fault>> + Send;
}

/// The `hooks` interface.
#[derive(Clone, Copy)]
pub struct Hooks(TypedFunc<(String, String), Answer<String>>);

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

/// What a call is about.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    pub request: Option<&'a Request>,
    pub response: Option<&'a Response>,
}

impl<'a> Subject<'a> {
    pub fn of(response: &'a Response) -> Self {
        Self { request: Some(&response.request), response: Some(response) }
    }
}

/// Instances are made as they are needed, up to the number of turns.
pub struct Pool<E> {
    code: InstancePre<Sandbox>,
    pub setup: Arc<Setup>,
    turns: Semaphore,
    idle: Mutex<Vec<(Instance, E)>>,
}

impl<E: Exports> Pool<E> {
    pub fn new(code: InstancePre<Sandbox>, setup: Arc<Setup>, on_all_cores: bool) -> Arc<Self> {
        let size = std::thread::available_parallelism().ok().filter(|_| on_all_cores).map_or(1, usize::from);
        Arc::new(Self { code, setup, turns: Semaphore::new(size), idle: Mutex::default() })
    }

    pub fn imports(&self, interface: &str) -> bool {
        instance::imports(&self.code, interface)
    }

    /// Runs `act` as one call. An inner error is the plugin's own, and its instance lives on. An
    /// outer one is a trap, and the instance is dropped. Either way the output is.
    ///
    /// `store` is the plugin's store if the caller holds it already, and afterwards if the call took it.
    pub async fn call<T>(
        &self,
        subject: Subject<'_>,
        store: &mut Option<Transaction>,
        act: impl AsyncFnOnce(&mut Instance, &E) -> Result<Result<T, String>, Fault>,
    ) -> Result<(T, Output), Fault> {
        let _turn = self.turns.acquire().await.expect("the semaphore is never closed");
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let (mut instance, exports) = match idle {
            Some((instance, exports)) => (instance, Some(exports)),
            None => (Box::pin(Instance::new(&self.code, self.setup.clone())).await?, None),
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
        let (answer, exports) = called?;
        let output = instance.call().end();
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push((instance, exports));
        answer.map(|value| (value, output)).map_err(Fault::new)
    }
}
