//! A Python prompt in the sandbox, for a Scrapy spider. It is a crawl that asks for a line whenever it is idle.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::launch::{DryRun, without_credentials};
use super::{LoadedPlugin, Runner};
use crate::builder::standard_output;
use crate::context::{Fault, Listener, Output, Signal, SignalKind, Stop};
use crate::plugin::{Attachment, WasmSpider};

/// The page that a shell opens with is here in the sandbox, if it is a file.
const PAGE_FILE: &str = "shell-page";

/// The page that a shell opens with.
#[derive(Clone, Debug)]
pub enum ShellPage {
    Url(Url),
    File(PathBuf),
}

/// What [`Runner::python_shell`] is given beside its spider.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PythonShellOptions {
    pub page: Option<ShellPage>,
    /// These are the spider's arguments, as `-a` gives them.
    pub arguments: Vec<(String, String)>,
    /// A redirect of the first page is returned, and not followed.
    pub dont_redirect: bool,
    /// This code is run and its value printed, in place of reading lines.
    pub code: Option<String>,
}

/// What a shell has to say. Its text is the sandbox's, so it must be escaped before a terminal shows it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ShellTurn {
    pub printed: String,
    /// These are the tracebacks of what has failed.
    pub errors: String,
    /// The shell wants a line if it has a prompt.
    pub prompt: Option<String>,
    /// These are the names that a line may be completed with.
    pub words: Vec<String>,
    has_ended: bool,
}

/// This function shows a turn. If that has a prompt, it returns the next line, or `None` at the end of input.
type Interaction = Box<dyn FnMut(ShellTurn) -> Option<String> + Send>;

struct PromptListener {
    spider: WasmSpider,
    interact: Mutex<Interaction>,
    has_ended: AtomicBool,
}

#[async_trait]
impl Listener for PromptListener {
    fn hears(&self) -> Vec<SignalKind> {
        vec![SignalKind::SpiderIdle]
    }

    /// Runs lines until one needs a download, or there are no more.
    async fn hear(&self, _: &Signal) -> Result<Output, Fault> {
        let mut input = json!({});
        loop {
            let (mut turn, output) = match self.spider.call_hook("shell", input.to_string()).await {
                Ok((answer, output)) => {
                    (serde_json::from_str(&answer).context("the shell's answer is malformed")?, output)
                }
                Err(fault) => {
                    let errors = format!("The shell has ended, since {fault}");
                    (ShellTurn { errors, has_ended: true, ..ShellTurn::default() }, Output::default())
                }
            };
            self.has_ended.store(turn.has_ended, Ordering::Relaxed);
            let has_effect = !output.requests.is_empty() || !output.stores.is_empty();
            turn.prompt.take_if(|_| has_effect);
            let wants_line = turn.prompt.is_some();
            let line = self.interact.lock().unwrap_or_else(PoisonError::into_inner)(turn);
            if !wants_line {
                return Ok(output);
            }
            input = json!({ "line": line });
        }
    }
}

impl Runner {
    /// Runs a Python prompt that has `response`, `fetch`, `spider` and `settings`, until its input ends.
    ///
    /// `interact` shows each turn. If that has a prompt, it returns the next line, or `None` at the end of input.
    pub async fn python_shell(
        &self,
        spider: &LoadedPlugin,
        options: PythonShellOptions,
        interact: impl FnMut(ShellTurn) -> Option<String> + Send + 'static,
    ) -> Result<()> {
        let PythonShellOptions { page, arguments, dont_redirect, code } = options;
        let (mut run, mut command) = (DryRun::default(), json!({"redirect": !dont_redirect, "code": code}));
        match page {
            Some(ShellPage::Url(url)) => {
                (command["url"], run.url) = (without_credentials(&url).as_str().into(), Some(url))
            }
            Some(ShellPage::File(path)) => {
                let file = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
                command["url"] =
                    Url::from_file_path(&file).ok().context("its path is not a valid URL")?.as_str().into();
                command["file"] = format!("/{PAGE_FILE}").into();
                run.inputs.files.push((PAGE_FILE.into(), Attachment::OnDisk(file)));
            }
            None => {}
        }
        run.inputs.command = json!({ "shell": command });
        let plan = self.dry_plan(Some(spider), &arguments, run).await?;
        let spider = plan.scrapy_spider.clone().context("only a Scrapy spider has a Python shell")?;
        let listener =
            Arc::new(PromptListener { spider, interact: Mutex::new(Box::new(interact)), has_ended: false.into() });
        plan.components.crawler.signals.connect(listener.clone());
        // A crawl that gets no page counts as failed, but a shell need not fetch any.
        let error = plan.start(standard_output, Stop::default()).await?.report().await?.error;
        error.filter(|_| !listener.has_ended.load(Ordering::Relaxed)).map_or(Ok(()), Err)
    }
}
