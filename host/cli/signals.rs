//! Ctrl-C and SIGTERM: the first lets the crawl finish what is in flight, and the second quits.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use super::console;
use crate::engine::Stop;

const INTERRUPTED: u8 = 130;

/// After the second signal the feeds get this long to take what is committed. A pipe that nobody
/// reads would otherwise keep the process for ever.
const LAST_WRITES: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Signals {
    pub stop: Stop,
    code: Arc<AtomicU8>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let (stop, code) = (Stop::default(), Arc::new(AtomicU8::new(0)));
        let signals = Self { stop: stop.clone(), code: code.clone() };
        let mut listener = Listener::new()?;
        tokio::spawn(async move {
            code.store(listener.next().await, Ordering::Relaxed);
            stop.gently.cancel();
            console::line("Finishing the requests in flight. Press Ctrl-C again to quit at once.");
            listener.next().await;
            stop.now.cancel();
        });
        Ok(signals)
    }

    /// The exit code of the first signal, if there was one.
    pub fn code(&self) -> Option<u8> {
        Some(self.code.load(Ordering::Relaxed)).filter(|&code| code != 0)
    }

    /// Resolves when the crawl is not to be waited for any longer.
    pub async fn out_of_patience(&self) {
        self.stop.now.cancelled().await;
        tokio::time::sleep(LAST_WRITES).await;
    }
}

#[cfg(unix)]
struct Listener([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Listener {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) -> u8 {
        const TERMINATED: u8 = 143;
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => INTERRUPTED,
            _ = terminate.recv() => TERMINATED,
        }
    }
}

#[cfg(windows)]
struct Listener(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Listener {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> u8 {
        self.0.recv().await;
        INTERRUPTED
    }
}
