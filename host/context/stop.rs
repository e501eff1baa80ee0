//! The handle that shuts a crawl down from outside.

use tokio_util::sync::CancellationToken;

/// A handle that ends a crawl from outside.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    pub(crate) gently: CancellationToken,
    pub(crate) now: CancellationToken,
}

impl Stop {
    /// Finishes what is in flight, and starts nothing more.
    pub fn gently(&self) {
        self.gently.cancel();
    }

    /// Drops what is in flight too. What was committed is still written.
    pub fn now(&self) {
        self.now.cancel();
    }

    /// Returns a handle that stops when this one does. Stopping it leaves this one running.
    pub(crate) fn child(&self) -> Self {
        Self { gently: self.gently.child_token(), now: self.now.child_token() }
    }
}
