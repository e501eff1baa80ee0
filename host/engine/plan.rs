//! All that a crawl needs, and putting its parts together.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use http::HeaderValue;

use super::Engine;
use super::gate::{Gate, Scope};
use super::visit::Parts;
use crate::crawler::{Crawler, Spider};
use crate::download::auth::Credentials;
use crate::download::dns::{Dns, SystemResolver};
use crate::download::robots::Robots;
use crate::download::{Downloader, Surroundings, Transport};
use crate::items::{Feed, Stdout, Writer};

pub struct Plan {
    pub crawler: Arc<Crawler>,
    pub spider: Box<dyn Spider>,
    pub scope: Scope,
    pub credentials: Credentials,
    /// The `USER_AGENT` that there would be without the spider's own.
    pub operators_agent: HeaderValue,
    pub cache_folder: PathBuf,
    /// Reads the variables that name proxies.
    pub environment: fn(&str) -> Option<String>,
}

impl Plan {
    /// Opens the feeds, and sends nothing yet.
    pub fn engine(self, feeds: &[Feed], stdout: Stdout) -> Result<Engine> {
        let Self { crawler, spider, scope, credentials, operators_agent, cache_folder, environment } = self;
        let settings = &crawler.settings;
        let transport = Arc::new(Transport::new(Dns::new(Arc::new(SystemResolver), settings)));
        let parts = Parts {
            gate: Gate::new(scope, settings),
            downloader: Downloader::new(
                crawler.clone(),
                Surroundings { transport, credentials, cache_folder, environment },
            )?,
            robots: settings.robotstxt_obey.then(|| Robots::new(settings, &operators_agent)),
            spider,
            crawler: crawler.clone(),
        };
        Ok(Engine::new(parts, Arc::default(), Writer::open(feeds, stdout, crawler)?))
    }
}
