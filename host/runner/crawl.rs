//! One of the spiders of a `crawl` command, from its plan to its summary.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use url::Url;

use super::Arguments;
use crate::builder::Plan;
use crate::cli::signals::Signals;
use crate::cli::summary::{self, counted};
use crate::cli::workspace::Workspace;
use crate::cli::{CALLBACK_FAILED, INCOMPLETE, Usage, check, console, launch, progress};
use crate::context::{Crawler, Log, Stats};
use crate::download::Network;
use crate::engine::Reason;
use crate::feeds::Feed;
use crate::model::Resume;
use crate::plugin::Plugin;
use crate::record::{FailureSaver, Recorder, Tape};

/// What the command's spiders have in common.
pub struct Shared<'a> {
    pub workspace: &'a Workspace,
    pub arguments: &'a Arguments,
    pub plugins: &'a [Plugin],
    pub urls: Vec<Url>,
    /// How many of the last of them are from `--urls`.
    pub listed_urls: usize,
    pub given: Vec<(String, String)>,
    /// There if they are several.
    pub network: Option<Network>,
}

fn takes(plugin: &Plugin, name: &str) -> bool {
    plugin.manifest.details.arguments.iter().any(|argument| argument.name == name)
}

impl Shared<'_> {
    /// Refuses what would have several spiders spoil each other's work.
    pub fn check(&self) -> Result<(), Usage> {
        if self.network.is_none() {
            return Ok(());
        }
        if let Some((name, _)) =
            self.given.iter().find(|(name, _)| !self.plugins.iter().any(|plugin| takes(plugin, name)))
        {
            return Err(Usage(format!("none of the spiders has an argument {name:?}")));
        }
        let mut taken: Vec<(Feed, &str)> = Vec::new();
        for plugin in self.plugins {
            let name = plugin.manifest.name.as_str();
            let settings = self.workspace.settings(Some(plugin)).settings();
            for feed in settings.feeds.0.iter().filter_map(|feed| Feed::parse(feed, &[], name, Default::default()).ok())
            {
                if let Some((_, other)) = taken.iter().find(|(earlier, _)| earlier.clashes_with(&feed)) {
                    return Err(Usage(format!(
                        "{other} and {name} would both write to {feed}; %(name)s in its name gives each spider its own"
                    )));
                }
                taken.push((feed, name));
            }
        }
        Ok(())
    }
}

pub struct Member {
    plan: Plan,
    after: Ended,
}

/// What is left to do when a spider's crawl has ended.
pub struct Ended {
    plugin: Plugin,
    stats: Arc<Stats>,
    tape: Option<Tape>,
    reason: Reason,
}

impl Member {
    pub async fn new(shared: &Shared<'_>, plugin: Plugin, stats: Arc<Stats>) -> Result<Self> {
        let Shared { workspace, arguments, urls, network, .. } = shared;
        let (name, declared) = (&plugin.manifest.name, &plugin.manifest.details.arguments);
        let given: Vec<_> =
            shared.given.iter().filter(|(name, _)| network.is_none() || takes(&plugin, name)).cloned().collect();
        let mut crawl = launch::crawl(workspace, Some(&plugin), urls, &given).await?;
        (crawl.project.stats, crawl.project.ignore_proxies) = (stats.clone(), arguments.ignore_proxies);
        crawl.project.listed_urls = shared.listed_urls;
        crawl.resume = match arguments {
            Arguments { restart: true, .. } => Resume::Restart,
            Arguments { retry_failed: true, .. } => Resume::RetryFailed,
            _ => Resume::GoOn,
        };
        let settings = workspace.settings(Some(&plugin)).settings();
        if settings.feeds.0.is_empty() && settings.redis_url.is_none() {
            crawl = crawl.set("FEEDS", "-");
        }
        if let Some(network) = network {
            crawl = crawl.network(network);
            let is_shared = |folder: &_| {
                shared.plugins.iter().any(|other| {
                    other.manifest.name != *name
                        && workspace.settings(Some(other)).settings().jobdir.as_ref() == Some(folder)
                })
            };
            if let Some(folder) = settings
                .jobdir
                .as_ref()
                .filter(|folder| !folder.to_string_lossy().contains("%(name)s") && is_shared(folder))
            {
                crawl = crawl.set("JOBDIR", folder.join(name).to_string_lossy());
            }
        }

        let checks =
            arguments.record.then(|| workspace.project()).transpose()?.map(|project| project.checks().join(name));
        let tape = checks.map(|folder| Tape::new(folder, urls, &given, declared, &settings));
        if let Some(tape) = tape.clone() {
            crawl = crawl.downloader_middleware(|_| Ok(Some(tape)));
        }
        let mut plan = crawl.plan().await?;
        if let Some(tape) = tape.clone() {
            plan.components.spider = Box::new(Recorder { spider: plan.components.spider, tape });
        }
        let word = if workspace.holds(&plugin) {
            name.clone()
        } else {
            std::path::absolute(&plugin.path)?.display().to_string()
        };
        let failures = workspace.scratch().join("failures").join(name);
        plan.components.spider = Box::new(FailureSaver::new(plan.components.spider, failures, word, &given, declared));
        Ok(Self {
            after: Ended { plugin, stats, tape: tape.filter(|_| !plan.is_done()), reason: Reason::Finished },
            plan,
        })
    }

    pub fn crawler(&self) -> Arc<Crawler> {
        self.plan.components.crawler.clone()
    }

    pub async fn run(self, signals: Signals) -> Result<Ended> {
        let (crawler, feeds, began) = (self.crawler(), self.plan.feeds.clone(), Instant::now());
        let is_done = self.plan.is_done();
        let running = match self.plan.start(console::items, signals.stop.child()).await {
            Err(error) if signals.stop.now.is_cancelled() => {
                crawler.log.warn(format_args!("{error:#}"));
                crawler.stats.finish(Reason::Shutdown.name());
                return Ok(Ended { tape: None, ..self.after });
            }
            started => started?,
        };
        if is_done {
            return Ok(self.after);
        }
        crawler.log.info(format_args!("spider opened"));
        let report = tokio::select! {
            report = running.report() => report?,
            never = progress::logged(&crawler) => match never {},
        };
        summary::show(&crawler, &report, &feeds, began.elapsed());
        report
            .error
            .map_or(Ok(Ended { reason: report.reason, ..self.after }), |error| Err(error.context(crawler.name.clone())))
    }
}

impl Ended {
    /// Returns the spider's exit code.
    pub async fn conclude(self, workspace: &Workspace) -> Result<u8> {
        if let Some(tape) = self.tape {
            let mut recording = tape.write()?;
            tape.compare(&check::replay(workspace, &self.plugin, &mut recording, true).await?);
            Log::general().info(format_args!(
                "Recorded {} in checks/{}; `wasmcrawl check` runs them again",
                counted(recording.calls as u64, "call"),
                self.plugin.manifest.name
            ));
        }
        Ok(if self.reason == Reason::Incomplete {
            INCOMPLETE
        } else if self.stats.errors() > 0 {
            CALLBACK_FAILED
        } else {
            0
        })
    }
}
