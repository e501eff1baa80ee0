//! Provides time limits that stand still while the process is suspended, as by Ctrl-Z or a paused container.
//!
//! The system's clock runs on meanwhile, so a thread ticks, and a gap between two ticks counts as suspension.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(250);
/// A gap between ticks that is longer than this is no mere delay in scheduling.
const GAP: Duration = Duration::from_secs(1);

static START: LazyLock<Instant> = LazyLock::new(|| {
    let ticker = || {
        loop {
            std::thread::sleep(TICK);
            tick();
        }
    };
    std::thread::Builder::new().name("clock".into()).stack_size(64 << 10).spawn(ticker).expect("a thread can start");
    Instant::now()
});
/// The time of the last tick. This and `SUSPENDED` are in milliseconds.
static LAST_TICK: std::sync::Mutex<u64> = std::sync::Mutex::new(0);
static SUSPENDED: AtomicU64 = AtomicU64::new(0);

/// Records a tick, and any suspension since the last. Whoever finds a deadline passed ticks too, since the thread
/// may not be the first to wake.
fn tick() {
    let mut last = LAST_TICK.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let now = START.elapsed().as_millis() as u64;
    let gap = now - std::mem::replace(&mut *last, now);
    if gap > GAP.as_millis() as u64 {
        SUSPENDED.fetch_add(gap, Ordering::Relaxed);
    }
}

/// A point in time, which is postponed by the length of each suspension after it was set.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    at: Instant,
    suspended: u64,
}

impl From<Instant> for Deadline {
    fn from(at: Instant) -> Self {
        LazyLock::force(&START);
        Self { at, suspended: SUSPENDED.load(Ordering::Relaxed) }
    }
}

impl std::ops::Add<Duration> for Deadline {
    type Output = Self;

    fn add(self, more: Duration) -> Self {
        Self { at: self.at + more, ..self }
    }
}

impl Deadline {
    pub fn after(time: Duration) -> Self {
        (Instant::now() + time).into()
    }

    /// Returns the deadline by the system's clock, as far as suspensions are known.
    pub fn instant(self) -> Instant {
        self.at + Duration::from_millis(SUSPENDED.load(Ordering::Relaxed) - self.suspended)
    }

    pub fn has_passed(self) -> bool {
        let now = Instant::now();
        now >= self.at && {
            tick();
            now >= self.instant()
        }
    }

    /// Returns whether the process has been suspended since the deadline was set.
    pub fn has_moved(self) -> bool {
        tick();
        self.instant() > self.at
    }
}
