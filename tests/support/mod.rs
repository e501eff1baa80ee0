mod folder;
mod secure;
mod site;

pub use folder::*;
pub use secure::*;
pub use serde_json::{Value, json};
pub use site::*;
