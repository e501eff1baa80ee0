//! Holds the plain types that all modules share: requests, responses, items, and the hosts that may be fetched.
//!
//! Nothing here does I/O.

mod address;
pub mod compression;
mod content;
mod content_type;
mod domains;
mod failure;
mod fingerprint;
mod host_pace;
mod html_tree;
mod item;
mod job;
pub(crate) mod json;
mod key_stroke;
pub mod link;
mod options;
mod proxy_url;
mod referer;
mod render;
mod request;
mod response;
mod typed_url;

pub use address::{Grant, Grants, Reach, is_localhost, needs_grant};
pub use content::{Indexing, PageContent, Trail};
pub use content_type::{ContentType, Media};
pub use domains::{Domain, Domains};
pub use failure::{Cause, Failure, Refusal};
pub use fingerprint::Fingerprint;
pub use host_pace::{HostPace, Pacing};
pub use html_tree::HtmlTree;
pub(crate) use item::JsonFidelity;
pub use item::{Item, terminal_safe_json};
pub use job::{FailedRequest, JobIdentity, Resume};
pub use key_stroke::KeyStroke;
pub use options::{Headers, Options, Role};
pub use proxy_url::{ProxyChoice, ProxyUrl};
pub use referer::Referer;
pub use render::{ElementState, JsonReply, Render, Rendering, Seconds, Step};
pub use request::{Admitted, Request};
pub use response::{Extent, Response};
pub use typed_url::{has_scheme, looks_like_url, parse_typed_url};
