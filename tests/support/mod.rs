mod folder;
mod site;

pub use folder::*;
pub use serde_json::{Value, json};
pub use site::*;
