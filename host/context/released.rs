//! The requests that have ended, for a spider that holds something in memory for each.

use std::sync::{Arc, Mutex, PoisonError};

use crate::model::Request;

/// A handle on the keys of the requests that have ended or were dropped, and that the spider has not yet been told of.
#[derive(Clone, Default)]
pub struct Released(Arc<Mutex<Vec<u64>>>);

impl Released {
    #[inline]
    pub fn add(&self, request: &Request) {
        self.add_key(request.options.key);
    }

    #[inline]
    pub fn add_key(&self, key: Option<u64>) {
        if let Some(key) = key {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(key);
        }
    }

    pub fn take(&self) -> Vec<u64> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
