//! The browser's process: its switches, its environment and its end.
//!
//! Chromium exits when its channel closes, so even a crawl that is killed leaves no process behind.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::os::{BrowserChannel, Isolation, kill_group};

/// These keep the browser off the network where it has no namespace. The proxy's name cannot be resolved.
const NO_NETWORK: [&str; 6] = [
    "--proxy-server=socks5://no-network.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
];

const SWITCHES: [&str; 21] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--hide-scrollbars",
    "--block-new-web-contents",
    "--disable-gpu",
    // A container's /dev/shm is too small.
    "--disable-dev-shm-usage",
    // Every tab works as if it were in front.
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    // A page's frames stay in its process, where the host sees their requests. No tab holds another crawl's data.
    "--disable-site-isolation-trials",
    // The next page then takes over its tab's process and frame, which is much cheaper than making new ones.
    "--disable-features=BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess,\
     IsolateSandboxedIframes,OriginAgentClusterDefaultEnable,PaintHolding,MediaRouter,HttpsUpgrades,Translate",
    "--js-flags=--max-old-space-size=1024",
];

/// The only variables that the browser is given. Others may hold secrets.
const VARIABLES: [&str; 7] = ["PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH"];

pub struct BrowserProcess {
    child: Option<Child>,
    /// The start of what the browser writes to standard error, once it has stopped writing.
    errors: oneshot::Receiver<String>,
    _home: TempDir,
}

impl BrowserProcess {
    /// Starts the browser, and returns it with the channel for its protocol.
    pub fn spawn(program: &Path, isolation: Isolation) -> io::Result<(Self, BrowserChannel)> {
        let home = TempDir::with_prefix("wasmcrawl-browser-")?;
        let mut command = Command::new(program);
        command.args(SWITCHES).args(NO_NETWORK).args((!isolation.has_sandbox).then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", home.path().join("profile").display()));
        command.env_clear().envs(VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("HOME", home.path()).env("TMPDIR", home.path()).current_dir(home.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let (mut child, channel) = isolation.spawn(&mut command, home.path())?;
        let (stderr, (sender, errors)) = (child.stderr.take(), oneshot::channel());
        let process = Self { child: Some(child), errors, _home: home };
        std::thread::Builder::new().name("browser".into()).spawn(move || {
            let (mut stderr, mut start) = (stderr.expect("it is piped"), Vec::new());
            _ = (stderr.by_ref().take(4096).read_to_end(&mut start), io::copy(&mut stderr, &mut io::sink()));
            _ = sender.send(String::from_utf8_lossy(&start).into_owned());
        })?;
        Ok((process, channel))
    }

    /// Ends a browser that has failed to start, and returns the line in which it says why.
    pub async fn last_words(mut self) -> String {
        self.child.take().iter_mut().for_each(kill_group);
        let errors = (&mut self.errors).await.unwrap_or_default();
        let mut lines = errors.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.clone().find(|line| line.contains("FATAL")).or(lines.next()).unwrap_or("it ended at once").into()
    }
}

impl Drop for BrowserProcess {
    fn drop(&mut self) {
        self.child.iter_mut().for_each(kill_group);
    }
}
