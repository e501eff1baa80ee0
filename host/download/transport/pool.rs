//! The connections that wait for another request. Their number is bounded over all hosts together.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use lru::LruCache;
use tokio::io::{AsyncRead, ReadBuf};

use super::{Connection, PoolKey, Stream, http2};

/// Routers forget a connection that is quiet for long, and tell nobody.
const MAX_IDLE: Duration = Duration::from_secs(90);

pub struct ConnectionPool {
    most: usize,
    inner: Mutex<PoolState>,
}

struct PoolState {
    keys: LruCache<PoolKey, IdleConnections>,
    count: usize,
}

/// The connections of one route.
struct IdleConnections {
    /// The HTTP/1 connections, each with the time at which it became idle. The latest is last.
    http1: Vec<(Stream, Instant)>,
    http2: Option<http2::Http2Connection>,
    used: Instant,
}

impl IdleConnections {
    fn count(&self) -> usize {
        self.http1.len() + usize::from(self.http2.is_some())
    }
}

/// Returns whether the server has neither closed the connection nor sent anything unasked.
fn is_quiet(stream: &mut Stream) -> bool {
    Pin::new(stream).poll_read(&mut Context::from_waker(Waker::noop()), &mut ReadBuf::new(&mut [0])).is_pending()
}

impl ConnectionPool {
    pub fn new(most: usize) -> Self {
        Self { most, inner: Mutex::new(PoolState { keys: LruCache::unbounded(), count: 0 }) }
    }

    fn inner(&self) -> MutexGuard<'_, PoolState> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a connection for a route. An HTTP/2 connection stays in the pool, for others to share.
    pub fn take(&self, key: &PoolKey) -> Option<Connection> {
        let now = Instant::now();
        loop {
            let (mut stream, since) = {
                let PoolState { keys, count } = &mut *self.inner();
                let idle = keys.get_mut(key).filter(|idle| now - idle.used < MAX_IDLE)?;
                idle.used = now;
                if let Some(handle) = &idle.http2 {
                    return Some(Connection::Http2(handle.clone()));
                }
                idle.http1.pop().inspect(|_| *count -= 1)?
            };
            if now - since < MAX_IDLE && is_quiet(&mut stream) {
                return Some(Connection::Http1(stream));
            }
        }
    }

    /// Adds a connection, and makes room by closing the connections of the routes that were used longest ago.
    pub fn put(&self, key: PoolKey, connection: Connection) {
        // This outlives the lock, so that nobody waits while sockets are closed.
        let mut closing = Vec::new();
        let (now, mut inner) = (Instant::now(), self.inner());
        let PoolState { keys, count } = &mut *inner;
        let idle = keys.get_or_insert_mut(key, || IdleConnections { http1: Vec::new(), http2: None, used: now });
        *count -= idle.count();
        match connection {
            Connection::Http1(stream) => {
                // The route has gone over to HTTP/1, so its HTTP/2 connection has ended.
                idle.http2 = None;
                idle.http1.push((stream, now));
            }
            Connection::Http2(handle) => idle.http2 = Some(handle),
        }
        idle.used = now;
        *count += idle.count();
        while keys.len().max(*count) > self.most
            || keys.peek_lru().is_some_and(|(_, oldest)| now - oldest.used > MAX_IDLE)
        {
            closing.extend(keys.pop_lru().inspect(|(_, oldest)| *count -= oldest.count()));
        }
    }

    pub fn close(&self, key: &PoolKey) {
        let PoolState { keys, count } = &mut *self.inner();
        *count -= keys.pop(key).map_or(0, |idle| idle.count());
    }

    pub fn close_all(&self) {
        *self.inner() = PoolState { keys: LruCache::unbounded(), count: 0 };
    }
}
