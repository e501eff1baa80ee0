//! Write wasmcrawl spiders in Rust.
//!
//! A spider is a type that implements [`Spider`] in a block marked [`#[spider]`](spider). It has
//! no network, files or environment: it is handed a [`Response`], and gives items and further
//! requests to an [`Output`].

mod argument;
mod callback;
mod data;
mod error;
mod exports;
mod form;
pub mod log;
mod output;
mod request;
mod response;
mod rule;
mod selection;
mod spider;
pub mod store;

use std::time::{Duration, SystemTime};

pub use serde_json::{self, Value, json};
pub use wasmcrawl_sdk_macro::spider;

pub use self::argument::{Argument, argument, optional_argument};
pub use self::callback::{Callback, Errback, Needs, Ready};
pub use self::data::{CsvLayout, OpenGraph, Row, Rows, SitemapEntry};
pub use self::error::{Context, Error, Result};
pub use self::output::Output;
pub use self::request::{Link, Request};
pub use self::response::{Failure, Response};
pub use self::rule::Rule;
pub use self::selection::{Node, Selection, parse_html, parse_xml};
pub use self::spider::{Spider, StartUrls};

/// All that most spiders need.
pub mod prelude {
    pub use serde::{Deserialize, Serialize};

    pub use crate::{
        Argument, Context, CsvLayout, Error, Failure, Node, Output, Request, Response, Result, Rule, Selection, Spider,
        StartUrls, Value, argument, bail, debug, error, info, json, optional_argument, parse_html, parse_xml, spider,
        store, warn,
    };
}

/// The current time. `SystemTime::now()` panics in WebAssembly.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(imports::host::now())
}

use self::__private::bindings::wasmcrawl::plugin as imports;

/// What the code that `#[spider]` writes refers to.
#[doc(hidden)]
pub mod __private {
    pub use crate::exports::{Dispatch, Event, Plugin, state};

    pub mod bindings {
        wit_bindgen::generate!({
            path: "../../wit",
            world: "spider-plugin",
            pub_export_macro: true,
            export_macro_name: "__export_spider",
        });
    }

    pub mod link_filter {
        wit_bindgen::generate!({
            path: "../../wit",
            world: "link-filter-hook",
            pub_export_macro: true,
            export_macro_name: "__export_link_filter",
        });
    }
}
