//! This module holds the calls that bring a new instance to the state in which a crawl expects it.

use std::sync::{Mutex, PoisonError};

use super::instance::Instance;
use super::pool::Hooks;
use crate::context::Fault;

/// One call of a hook. Its input may hold secrets, so it is never shown or stored.
#[derive(Clone, PartialEq, Eq)]
pub struct HookCall {
    pub hook: &'static str,
    pub input: String,
}

impl HookCall {
    /// Makes the call. An inner error is the plugin's own, and an outer one is a trap.
    pub async fn make(&self, instance: &mut Instance) -> Result<Result<String, Fault>, Fault> {
        instance.call().begin(None, None);
        let answer = Hooks::of(instance)?.call(instance, self.hook, self.input.clone()).await;
        instance.call().end();
        let answer = answer.map_err(|fault| instance.traced(fault))?;
        Ok(answer.map_err(|message| instance.traced(Fault::new(message))))
    }
}

/// The calls that every instance of a plugin starts with, and perhaps an instance that has had them already.
pub struct Startup {
    pub calls: Vec<HookCall>,
    ready: Mutex<Option<Instance>>,
}

impl Startup {
    pub fn new(calls: Vec<HookCall>, ready: Option<Instance>) -> Self {
        Self { calls, ready: Mutex::new(ready) }
    }

    pub fn take_ready(&self) -> Option<Instance> {
        self.ready.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
