//! The time limits of one try, and the point at which it counts as stalled.

use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use super::stalls::{Stall, Stalls};
use crate::clock::Deadline;
use crate::model::{Cause, Failure};

/// The time limits of a try.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// The limit up to the head of the reply.
    pub first_byte: Duration,
    pub total: Duration,
}

pub struct Timer<'a> {
    began: Deadline,
    timeouts: Timeouts,
    stalls: &'a Stalls,
    stall: Option<Stall<'a>>,
}

impl<'a> Timer<'a> {
    pub fn start(timeouts: Timeouts, stalls: &'a Stalls) -> Self {
        Self { began: Instant::now().into(), timeouts, stalls, stall: None }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.instant().elapsed()
    }

    /// Returns whether the try has stalled. A stalled try holds no concurrency slot, so it must hold little memory too.
    pub fn is_stalled(&self) -> bool {
        self.stall.is_some()
    }

    /// Waits for the head of the reply.
    pub async fn head<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let Timeouts { first_byte, total } = self.timeouts;
        let head = self.within(first_byte.min(total), pin!(work)).await;
        head.inspect(|_| self.stalls.note_latency(self.elapsed())).ok_or_else(|| {
            Failure::new(Cause::Timeout, format_args!("no reply in {} s", first_byte.min(total).as_secs_f64()))
        })
    }

    /// Waits for the network, within the limit on the whole try.
    pub async fn limit<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let total = self.timeouts.total;
        let late = || Failure::new(Cause::Timeout, format_args!("no whole reply in {} s", total.as_secs_f64()));
        self.within(total, pin!(work)).await.ok_or_else(late)
    }

    /// Waits for something that is not the server's doing. The try holds its slot meanwhile, and its clock stops.
    pub async fn off_the_clock<T>(&mut self, wait: impl Future<Output = T>) -> T {
        self.stall = None;
        let spent = self.elapsed();
        let value = wait.await;
        self.began = (Instant::now() - spent).into();
        value
    }

    async fn within<T>(&mut self, limit: Duration, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        loop {
            let wait = if self.is_stalled() { limit } else { limit.min(self.stalls.threshold()) };
            let deadline = self.began + wait;
            match tokio::time::timeout_at(deadline.instant().into(), &mut work).await {
                Ok(value) => return Some(value),
                Err(_) if !deadline.has_passed() => {}
                Err(_) if wait == limit => return None,
                Err(_) => self.stall = Some(self.stalls.begin()),
            }
        }
    }
}
