//! Downloads that take far longer than the others. They give up their concurrency slots, so that
//! hosts which hang or trickle do not keep healthy ones out.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Notify;

/// A download stalls after this many times the usual latency, within these bounds.
const FACTOR: u32 = 8;
const SOONEST: Duration = Duration::from_secs(1);
const LATEST: Duration = Duration::from_secs(5);
/// There may be this many stalled downloads for each concurrency slot.
const FOR_EACH_SLOT: usize = 16;

pub struct Stalls {
    count: AtomicUsize,
    slots: usize,
    most: usize,
    /// A moving average of the time to a reply's head, in microseconds. It is 0 before the first.
    latency: AtomicU64,
    begun: Notify,
}

/// One download that is stalled, until this is dropped.
pub struct Stall<'a>(&'a Stalls);

impl Stalls {
    /// Returns the limits for this many concurrency slots. A download takes a socket and perhaps a temporary
    /// file. Those with slots and the stalled ones may each take a third of `open_files`, which leaves a
    /// third for idle connections.
    pub fn new(slots: usize, open_files: usize) -> Self {
        let slots = slots.min(open_files / 6).max(1);
        let most = slots.saturating_mul(FOR_EACH_SLOT).min(open_files / 6);
        Self { count: AtomicUsize::new(0), slots, most, latency: AtomicU64::new(0), begun: Notify::new() }
    }

    /// Returns `CONCURRENT_REQUESTS`, or fewer if the limit on open files calls for that.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Returns how many of the downloads in progress hold no slot.
    pub fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed).min(self.most)
    }

    /// Resolves when a download has given up its slot.
    pub async fn begun(&self) {
        self.begun.notified().await;
    }

    /// Waits for something other than a download. After a while that gives up the concurrency slot too.
    pub(super) async fn idle<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut wait = std::pin::pin!(wait);
        if let Ok(value) = tokio::time::timeout(self.threshold(), &mut wait).await {
            return value;
        }
        let _stall = self.begin();
        wait.await
    }

    pub(super) fn begin(&self) -> Stall<'_> {
        self.count.fetch_add(1, Ordering::Relaxed);
        self.begun.notify_one();
        Stall(self)
    }

    /// Returns the time that a reply's head usually takes, once there has been one.
    pub(super) fn latency(&self) -> Option<Duration> {
        Some(self.latency.load(Ordering::Relaxed)).filter(|&micros| micros > 0).map(Duration::from_micros)
    }

    pub(super) fn threshold(&self) -> Duration {
        self.latency().map_or(LATEST, |latency| (FACTOR * latency).clamp(SOONEST, LATEST))
    }

    pub(super) fn note_latency(&self, latency: Duration) {
        let latency = latency.min(LATEST);
        let average = self.latency().map_or(latency, |average| (15 * average + latency) / 16);
        self.latency.store((average.as_micros() as u64).max(1), Ordering::Relaxed);
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.0.count.fetch_sub(1, Ordering::Relaxed);
    }
}
