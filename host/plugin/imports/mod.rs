//! What a plugin can ask of the host: one file for each imported interface in `wit/`.
//!
//! An `Err` from any of these functions is a trap. Whatever a function keeps or does on a plugin's
//! behalf is charged to the call's budget.

mod document;
mod host;
mod output;
mod response;
mod store;

pub use document::Documents;
pub use response::Page;

pub mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "imports",
        imports: { "wasmcrawl:plugin/store": async | trappable, default: trappable },
    });
}

use bindings::wasmcrawl::plugin as wit;
