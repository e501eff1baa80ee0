//! Write wasmcrawl spiders in Rust.
//!
//! A spider is a type that implements [`Spider`] in a block marked [`#[spider]`](spider). It has
//! no network, files or environment: it is handed a [`Response`], and gives items and further
//! requests to an [`Output`]. A pipeline, a middleware or an extension is a [`Component`].

#[cfg(all(feature = "allocator", target_arch = "wasm32", not(target_feature = "atomics")))]
mod allocator;
mod argument;
mod browser;
mod callback;
mod component;
mod content;
mod data;
mod error;
mod exports;
mod form;
mod hooks;
mod item;
pub mod log;
mod messages;
mod output;
mod request;
mod response;
mod rule;
mod selection;
mod spider;
pub mod store;

use std::time::{Duration, SystemTime};

pub use serde_json::{self, Value, json};
pub use wasmcrawl_sdk_macro::{component, spider};

pub use self::argument::{argument, optional_argument, setting};
pub use self::browser::{JsonReply, Render, Step};
pub use self::callback::{Callback, Errback, Needs, Ready};
pub use self::component::{Action, Component, Produced, Verdict};
pub use self::content::{DecimalMark, Price, parse_number, parse_price};
pub use self::data::{OpenGraph, Row, Rows};
pub use self::error::{Context, Error, Result};
pub use self::item::Item;
pub use self::messages::{Argument, Article, CsvLayout, Outgoing, Rule, SitemapEntry};
pub use self::output::Output;
pub use self::request::{Link, Request};
pub use self::response::{Failure, Response};
pub use self::selection::{Node, Selection, parse_html, parse_xml};
pub use self::spider::{Spider, StartUrls};

/// The prelude holds all that most spiders need.
pub mod prelude {
    pub use serde::{Deserialize, Serialize};

    pub use crate::{
        Action, Argument, Component, Context, CsvLayout, Error, Failure, Item, Node, Outgoing, Output, Produced,
        Render, Request, Response, Result, Rule, Selection, Spider, StartUrls, Step, Value, Verdict, argument, bail,
        component, count, debug, error, info, json, optional_argument, parse_html, parse_number, parse_price,
        parse_xml, setting, spider, store, warn,
    };
}

/// Returns the current time. `SystemTime::now()` panics in WebAssembly.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(imports::host::now())
}

/// Adds to one of the plugin's own stats: `spider/KEY`, or `component/NAME/KEY`.
pub fn count(key: &str, amount: u64) {
    imports::host::count(key, amount);
}

use self::__private::bindings::wasmcrawl::plugin as imports;

/// This module holds what the code that `#[spider]` writes refers to.
#[doc(hidden)]
pub mod __private {
    pub use crate::exports::{Dispatch, Event, Hooked, Plugin, state};
    pub use crate::hooks::ComponentPlugin;

    pub mod bindings {
        wit_bindgen::generate!({
            path: "../../wit",
            world: "plugin",
            pub_export_macro: true,
            export_macro_name: "__export_plugin",
        });
    }

    pub mod spider {
        wit_bindgen::generate!({
            path: "../../wit",
            world: "spider-exports",
            pub_export_macro: true,
            export_macro_name: "__export_spider",
        });
    }
}
