//! The store holds values that the host keeps for the spider, and that survive a crash of its instance.
//!
//! A callback's changes count only if it succeeds, and no other callback sees the store meanwhile.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::imports::store;
use crate::{Context, Result};

#[track_caller]
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    store::get(key)
        .map(|json| serde_json::from_str(&json))
        .transpose()
        .context(format_args!("the stored value of {key:?}"))
}

#[track_caller]
pub fn set(key: &str, value: impl Serialize) -> Result<()> {
    store::set(key, Some(&serde_json::to_string(&value)?));
    Ok(())
}

pub fn remove(key: &str) {
    store::set(key, None);
}

/// Returns the keys that start with `prefix`, in order.
pub fn keys(prefix: &str) -> Vec<String> {
    store::keys(prefix)
}
