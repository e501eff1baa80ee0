//! A running Chromium: finding it, starting it with no network, and talking to it. Nothing here knows of crawls.

mod connection;
mod events;
mod find;
mod process;

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

pub use self::connection::{ProtocolError, Session};
pub use self::events::{PageEvent, PausedRequest};
pub use self::find::find_browser;
use self::process::BrowserProcess;
use crate::os::Isolation;

/// A browser must answer within this time of its start.
pub const START_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Browser {
    pub session: Session,
    /// The browser's name and version.
    pub product: String,
    isolation: Isolation,
    _process: BrowserProcess,
}

impl Browser {
    /// Starts a browser with as much isolation as this machine allows. The error says why it does not start.
    pub async fn start(program: &Path) -> Result<Self, String> {
        let mut problem = String::new();
        for isolation in Isolation::strongest_first() {
            match tokio::time::timeout(START_TIMEOUT, Self::start_with(program, isolation)).await {
                Ok(Ok(browser)) => return Ok(browser),
                Ok(Err(latest)) => problem = latest,
                Err(_) => {
                    problem = format!("it gave no answer in {} s", START_TIMEOUT.as_secs());
                    break;
                }
            }
        }
        Err(format!("{} does not start as Chromium does: {problem}", program.display()))
    }

    async fn start_with(program: &Path, isolation: Isolation) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Version {
            product: String,
        }
        let (process, channel) = BrowserProcess::spawn(program, isolation).map_err(|error| error.to_string())?;
        let session = Session::over(channel);
        match session.call("Browser.getVersion", json!({})).await {
            Ok(Version { product }) => Ok(Self { session, product, isolation, _process: process }),
            Err(_) => Err(process.last_words().await),
        }
    }

    /// Returns a sentence for each protection that the browser had to be started without.
    pub fn weaknesses(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.isolation.weaknesses()
    }
}
