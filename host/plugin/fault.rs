//! The limits on a plugin, and the ways in which a call into it can fail.

use std::time::Duration;

use wasmtime::Trap;

use crate::select::Spent;
use crate::settings::{Settings, Size};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    pub memory: Size,
}

impl Limits {
    pub fn of(settings: &Settings) -> Self {
        Self { time: settings.plugin_timeout.seconds(), memory: settings.plugin_memory_limit }
    }
}

/// Why a call failed. Its text may come from the plugin, so it must be escaped before it is shown.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self(shortened(message.into()))
    }

    pub(super) fn of(error: &wasmtime::Error, limits: Limits) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        Self::new(match (error.downcast_ref::<Spent>(), error.downcast_ref::<Trap>()) {
            (Some(Spent::Time), _) => {
                format!("it ran past its time limit of {} s (PLUGIN_TIMEOUT)", limits.time.as_secs_f64())
            }
            (Some(Spent::Memory), _) => {
                format!("its output and queries passed the memory limit of {} (PLUGIN_MEMORY_LIMIT)", limits.memory)
            }
            (_, Some(Trap::StackOverflow)) => "stack overflow".into(),
            // Rust keeps most of its stack in linear memory, at the bottom.
            (_, Some(Trap::MemoryOutOfBounds)) => "memory access out of bounds, most often a stack overflow".into(),
            _ => format!("{error:#}"),
        })
    }
}

/// Cuts the middle out of a long text from a plugin. Its end often names the file and line.
pub fn shortened(text: String) -> String {
    const KEPT_AT_EACH_END: usize = 4096;
    if text.len() <= 2 * KEPT_AT_EACH_END {
        return text;
    }
    let (head, tail) =
        (text.floor_char_boundary(KEPT_AT_EACH_END), text.ceil_char_boundary(text.len() - KEPT_AT_EACH_END));
    format!("{} […] {}", &text[..head], &text[tail..])
}
