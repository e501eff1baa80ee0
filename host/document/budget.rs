//! A budget limits the time and memory that the host spends on behalf of one call into a plugin.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::clock::Deadline;

/// Reading the clock costs about as much as twenty steps, so it is read this seldom.
const STEPS_BETWEEN_CLOCK_READS: u64 = 4096;

/// This error says which part of a budget ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Spent {
    #[error("out of time (PLUGIN_TIMEOUT)")]
    Time,
    #[error("out of memory (PLUGIN_MEMORY_LIMIT)")]
    Memory,
}

/// Returns the steps that one pass over this much text takes.
#[inline]
pub const fn steps_for(bytes: usize) -> usize {
    bytes / 16
}

#[derive(Debug)]
pub struct Budget {
    deadline: Deadline,
    bytes: Cell<usize>,
    steps: Cell<u64>,
    /// The clock is read again once the count of steps passes this.
    next_read: Cell<u64>,
    late: Cell<bool>,
    /// Past this step, work fails as it does past the deadline.
    last_step: Cell<u64>,
}

/// While this lives, a budget has only a few more steps.
pub struct StepLimit<'a>(&'a Budget);

impl Drop for StepLimit<'_> {
    fn drop(&mut self) {
        self.0.last_step.set(u64::MAX);
        self.0.late.set(self.0.late.get() && self.0.deadline.has_passed());
    }
}

impl Budget {
    pub fn new(deadline: impl Into<Deadline>, bytes: usize) -> Self {
        Self {
            deadline: deadline.into(),
            bytes: Cell::new(bytes),
            steps: Cell::new(0),
            next_read: Cell::new(STEPS_BETWEEN_CLOCK_READS),
            late: Cell::new(false),
            last_step: Cell::new(u64::MAX),
        }
    }

    pub fn deadline(&self) -> Deadline {
        self.deadline
    }

    pub fn postpone(&mut self, deadline: Deadline) {
        self.deadline = deadline;
    }

    /// Counts work, where a step is about one node visited. Once it fails it always fails.
    #[inline]
    pub fn work(&self, steps: usize) -> Result<(), Spent> {
        self.steps.set(self.steps.get() + steps as u64);
        if self.steps.get() > self.next_read.get() {
            self.next_read.set(self.steps.get() + STEPS_BETWEEN_CLOCK_READS);
            self.late.set(self.steps.get() > self.last_step.get() || self.deadline.has_passed());
        }
        if self.late.get() { Err(Spent::Time) } else { Ok(()) }
    }

    /// Bounds work that may never be needed, so that it cannot use up the call's time.
    pub fn limit_steps(&self, more: u64) -> StepLimit<'_> {
        self.last_step.set(self.steps.get() + more);
        StepLimit(self)
    }

    /// Returns the work that has been counted so far.
    #[cfg(test)]
    pub fn steps_in_all(&self) -> u64 {
        self.steps.get()
    }

    /// Returns whether work that cannot be interrupted, and takes at worst this long, would end in time.
    pub fn affords(&self, worst: Duration) -> bool {
        worst < Duration::from_millis(1) || worst < self.deadline.instant().saturating_duration_since(Instant::now())
    }

    /// Checks that there is room for something that is freed before the next step.
    #[inline]
    pub fn fits(&self, bytes: usize) -> Result<(), Spent> {
        if bytes <= self.bytes.get() { Ok(()) } else { Err(Spent::Memory) }
    }

    /// Returns how many more bytes may be taken.
    pub fn room(&self) -> usize {
        self.bytes.get()
    }

    /// Takes room for something that is kept until the call ends.
    pub fn keep(&self, bytes: usize) -> Result<(), Spent> {
        self.fits(bytes)?;
        self.bytes.set(self.bytes.get() - bytes);
        Ok(())
    }
}

#[cfg(test)]
#[test]
fn work_goes_on_once_a_limit_of_steps_is_lifted() {
    let budget = Budget::ample();
    let limit = budget.limit_steps(10_000);
    assert_eq!([budget.work(9_000), budget.work(9_000), budget.work(1)], [Ok(()), Err(Spent::Time), Err(Spent::Time)]);
    drop(limit);
    assert_eq!([budget.work(1), budget.work(90_000)], [Ok(()), Ok(())]);
}

#[cfg(test)]
impl Budget {
    pub fn ample() -> Self {
        Self::new(Instant::now() + Duration::from_secs(3600), 1 << 30)
    }
}
