//! This module holds what a plugin can ask of the host: one file for each imported interface in `wit/`.
//!
//! An `Err` from any of these functions is a trap. Whatever a function keeps or does on a plugin's
//! behalf is charged to the call's budget.

mod browser;
mod bulk;
mod bytecode;
mod content;
mod declarations;
mod document;
mod elements;
mod engine;
mod extract;
mod feeds;
mod forms;
mod host;
mod images;
mod marshal;
mod media;
mod native_pipelines;
mod output;
mod response;
mod store;
mod urls;

pub use declarations::narrowed;
pub use document::ParsedDocuments;
pub use engine::{EngineCall, EngineLink};
pub use output::RequestFactory;

use crate::document::Error;

pub mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "all-imports",
        imports: {
            "wasmcrawl:plugin/browser": async | trappable,
            "wasmcrawl:plugin/bytecode": async | trappable,
            "wasmcrawl:plugin/images": async | trappable,
            "wasmcrawl:plugin/media": async | trappable,
            "wasmcrawl:plugin/native-pipelines": async | trappable,
            "wasmcrawl:plugin/store": async | trappable,
            default: trappable,
        },
    });
}

use bindings::wasmcrawl::plugin as wit;

/// A mistake is the plugin's to handle, but a spent budget ends the call.
fn answer<T>(result: Result<T, Error>) -> wasmtime::Result<Result<T, String>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Error::Invalid(problem)) => Ok(Err(problem)),
        Err(Error::Spent(spent)) => Err(spent.into()),
    }
}
