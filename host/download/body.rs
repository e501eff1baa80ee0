//! Reading a body whole, within the limits on time, size and the memory of all bodies together.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::timer::Timer;
use super::transport;
use crate::http::compression::{self, Fault};
use crate::http::{Cause, Failure, Response};
use crate::settings::{Settings, Size};

/// Every request in work may hold this much. A larger body waits for room in the shared pool.
const OWN_BYTES: usize = 4 << 20;
/// The pool is counted in units of this size.
const UNIT: usize = 1 << 20;
const POOL_UNITS: usize = 256;

/// What becomes of a body that is too large.
#[derive(Clone, Copy)]
pub enum Limit {
    Refuse(Size),
    Truncate(Size),
}

pub struct Bodies {
    pool: Arc<Semaphore>,
}

/// A large body, which gives its room back when its last user lets go.
struct Pooled {
    bytes: Bytes,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Pooled {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn units(bytes: usize) -> u32 {
    bytes.div_ceil(UNIT).min(u32::MAX as usize >> 4) as u32
}

impl Bodies {
    pub fn new(settings: &Settings) -> Self {
        Self { pool: Arc::new(Semaphore::new(POOL_UNITS.max(units(settings.download_maxsize.0) as usize))) }
    }

    /// Room is taken for the most that the body can need, and none is held while waiting, so two bodies never wait for each
    /// other. The wait is not the server's fault, so it is not on the clock.
    async fn room(&self, bytes: usize, timer: &mut Timer<'_>) -> OwnedSemaphorePermit {
        timer.off_the_clock(self.pool.clone().acquire_many_owned(units(bytes))).await.expect("the pool is never closed")
    }

    /// Adds the bytes that came over the network to `received`.
    pub async fn read(
        &self,
        head: &Response,
        mut reply: reqwest::Response,
        limit: Limit,
        timer: &mut Timer<'_>,
        received: &mut usize,
    ) -> Result<Bytes, Failure> {
        let (Limit::Refuse(size) | Limit::Truncate(size)) = limit;
        let too_large = || Failure::new(Cause::TooLarge, format_args!("it is over {size}"));
        let declared = reply.content_length().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared > Some(size.0) && matches!(limit, Limit::Refuse(_)) {
            return Err(too_large());
        }
        let mut raw = Vec::with_capacity(declared.unwrap_or(0).min(OWN_BYTES));
        let (mut room, mut allowed) = (None, size.0.min(OWN_BYTES));
        // Such a body ends where its connection does. Browsers do not ask for TLS to end first.
        let ends_with_connection = reply.version() < http::Version::HTTP_2
            && declared.is_none()
            && !head.headers.contains_key(http::header::TRANSFER_ENCODING);
        while raw.len() <= size.0 {
            let chunk = match timer.limit(reply.chunk()).await? {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break,
                Err(error) if ends_with_connection && transport::is_unannounced_close(&error) => break,
                Err(error) => return Err(transport::failure(&error)),
            };
            *received += chunk.len();
            if room.is_none() && raw.len() + chunk.len() > OWN_BYTES {
                allowed = declared.unwrap_or(size.0).min(size.0);
                room = Some(self.room(allowed, timer).await);
            }
            raw.extend_from_slice(&chunk);
        }
        let whole = raw.len() <= size.0;
        if !whole && matches!(limit, Limit::Refuse(_)) {
            return Err(too_large());
        }

        let raw = Bytes::from(raw);
        let mut decoded = compression::decode(head, &raw, allowed);
        if allowed < size.0 && matches!(decoded, Err(Fault::TooLarge(_))) {
            drop(room);
            room = Some(self.room(size.0, timer).await);
            decoded = compression::decode(head, &raw, size.0);
        }
        let bytes = match (decoded, limit) {
            (Ok(bytes), _) => bytes,
            (Err(Fault::TooLarge(start)), Limit::Truncate(_)) => start.into(),
            (Err(Fault::CutOff(start)), Limit::Truncate(_)) if !whole => start.into(),
            (Err(Fault::TooLarge(_)), _) => return Err(too_large()),
            (Err(Fault::CutOff(_)), _) => {
                return Err(Failure::new(Cause::BrokenReply, "the compressed body ends too soon"));
            }
            (Err(Fault::Corrupt(problem)), _) => return Err(Failure::new(Cause::Undecodable, problem)),
        };
        Ok(match room.and_then(|mut room| room.split(room.num_permits().min(units(bytes.len()) as usize))) {
            Some(kept) => Bytes::from_owner(Pooled { bytes, _room: kept }),
            None => bytes,
        })
    }
}
