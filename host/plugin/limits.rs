//! This module holds the limits on a plugin, and the words for each way in which a call into it can end badly.

use std::time::Duration;

use wasmtime::Trap;

use crate::context::Fault;
use crate::document::{self, Spent};
use crate::settings::{Settings, Size};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    pub memory: Size,
    /// This is what a compressed file may unpack to.
    pub unpacked: Size,
}

impl Limits {
    pub fn of(settings: &Settings) -> Self {
        Self {
            time: settings.plugin_timeout.seconds(),
            memory: settings.plugin_memory_limit,
            unpacked: settings.download_maxsize,
        }
    }

    pub fn fault(self, error: &wasmtime::Error) -> Fault {
        if let Some(fault) = error.downcast_ref::<Fault>() {
            return fault.clone();
        }
        let extraction = error
            .downcast_ref::<document::Error>()
            .cloned()
            .or_else(|| error.downcast_ref::<Spent>().map(|&spent| spent.into()));
        Fault::new(match extraction {
            Some(document::Error::Spent(Spent::Time)) => {
                format!("it ran past its time limit of {} s (PLUGIN_TIMEOUT)", self.time.as_secs_f64())
            }
            Some(document::Error::Spent(Spent::Memory)) => {
                format!("its output and queries passed the memory limit of {} (PLUGIN_MEMORY_LIMIT)", self.memory)
            }
            Some(document::Error::Invalid(problem)) => problem,
            None => match error.downcast_ref::<Trap>() {
                Some(Trap::StackOverflow) => "stack overflow".into(),
                // Rust keeps most of its stack in linear memory, at the bottom.
                Some(Trap::MemoryOutOfBounds) => "memory access out of bounds, most often a stack overflow".into(),
                _ => format!("{error:#}"),
            },
        })
    }
}
