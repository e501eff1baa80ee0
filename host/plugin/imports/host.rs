//! This module implements the `host` interface: the log, the time, random numbers, stats, arguments and start URLs.

use std::sync::PoisonError;
use std::time::SystemTime;

use wasmtime::Result;

use super::wit::host::{Host, Level};
use crate::context::{Fault, Traceback};
use crate::plugin::call::{CallState, PluginStats};

impl Host for CallState {
    fn log(&mut self, level: Level, message: String) -> Result<()> {
        let level = match level {
            Level::Debug => log::Level::Debug,
            Level::Info => log::Level::Info,
            Level::Warning => log::Level::Warn,
            Level::Error => log::Level::Error,
        };
        Ok(self.log.write(level, message)?)
    }

    fn abort(&mut self, message: String) -> Result<()> {
        Err(Fault::new(message).into())
    }

    fn traceback(&mut self, text: String) -> Result<()> {
        self.traceback = Traceback::new(text);
        Ok(())
    }

    fn now(&mut self) -> Result<u64> {
        Ok(self
            .config
            .inputs
            .time
            .unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)))
    }

    fn random(&mut self) -> Result<f64> {
        Ok(self.random.f64())
    }

    fn argument(&mut self, name: String) -> Result<Result<Option<String>, String>> {
        Ok(self
            .config
            .inputs
            .arguments
            .get(&name)
            .cloned()
            .ok_or_else(|| format!("the plugin declares no argument or setting named {name}")))
    }

    fn arguments(&mut self) -> Result<Vec<(String, String)>> {
        let declared = self.config.inputs.arguments.iter();
        Ok(declared.filter_map(|(name, value)| Some((name.clone(), value.clone()?))).collect())
    }

    fn count(&mut self, key: String, amount: u64) -> Result<()> {
        const MAX_KEYS: usize = 10_000;
        const MAX_LENGTH: usize = 300;
        let Some(PluginStats { stats, prefix, keys }) = self.config.counter.as_deref() else { return Ok(()) };
        let mut keys = keys.lock().unwrap_or_else(PoisonError::into_inner);
        if !keys.contains(&key) && (key.len() > MAX_LENGTH || keys.len() == MAX_KEYS) {
            return Err(Fault::new(format!(
                "a plugin may have {MAX_KEYS} stats, with keys of up to {MAX_LENGTH} bytes"
            ))
            .into());
        }
        stats.add(&format!("{prefix}/{key}"), amount.try_into().unwrap_or(usize::MAX));
        keys.insert(key);
        Ok(())
    }

    fn operators_urls(&mut self) -> Result<Vec<String>> {
        Ok(self.config.inputs.start_urls.clone())
    }

    fn start_urls(&mut self, skip: u64, limit: u32) -> Result<Vec<String>> {
        let urls = Some(&self.config.inputs.start_urls)
            .filter(|urls| !urls.is_empty())
            .unwrap_or(&self.config.details.start_urls);
        Ok(urls.iter().skip(usize::try_from(skip)?).take(limit as usize).cloned().collect())
    }
}
