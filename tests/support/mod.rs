mod feeds;
mod folder;
mod language;
mod postgres;
mod redis;
mod secure;
mod site;

pub use self::postgres::*;
pub use self::redis::*;
pub use feeds::*;
pub use folder::*;
pub use language::*;
pub use secure::*;
pub use serde_json::{Value, json};
pub use site::*;
