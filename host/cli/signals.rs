//! Ctrl-C, SIGTERM and SIGHUP: the first lets the crawl finish what is in flight, and the second drops that.
//!
//! They are handled on a thread of their own, since a log that nobody reads can block every other.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use wasmcrawl::Stop;
use wasmcrawl::os::OsSignals;

use super::console;

/// After the second signal, the process exits once a write to standard error has been blocked for this long.
const BLOCKED_LOG: Duration = Duration::from_secs(10);

/// The handler that shuts the crawls down when the process gets a signal.
#[derive(Clone)]
pub struct ShutdownSignals {
    stop: Stop,
    code: Arc<AtomicU8>,
}

impl ShutdownSignals {
    pub fn listen(stop: Stop) -> io::Result<Self> {
        let signals = Self { stop, code: Arc::default() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _entered = runtime.enter();
            OsSignals::new()
        };
        let own = signals.clone();
        match listener {
            Ok(listener) => {
                std::thread::Builder::new()
                    .name("signals".into())
                    .spawn(move || runtime.block_on(own.handle(listener)))?;
                Ok(signals)
            }
            Err(error) => {
                runtime.shutdown_background();
                Err(error)
            }
        }
    }

    async fn handle(self, mut listener: OsSignals) {
        let code = listener.next().await;
        self.code.store(code, Ordering::Relaxed);
        self.stop.gently();
        tokio::task::spawn_blocking(|| {
            console::line("Finishing the requests in flight. Press Ctrl-C again to drop them.")
        });
        listener.next().await;
        self.stop.now();
        tokio::task::spawn_blocking(|| console::line("Writing out the items so far."));
        let is_log_free = || tokio::time::timeout(BLOCKED_LOG, tokio::task::spawn_blocking(console::wait_until_free));
        while is_log_free().await.is_ok() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        std::process::exit(code.into());
    }

    /// Returns the exit code of the first signal, if there was one.
    pub fn code(&self) -> Option<u8> {
        Some(self.code.load(Ordering::Relaxed)).filter(|&code| code != 0)
    }
}
