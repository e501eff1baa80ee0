//! `wasmcrawl shell`: trying queries on a page, at a terminal or one line at a time from a pipe.

mod editor;
mod python;
mod session;

use std::io::{BufRead, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use url::Url;
use wasmcrawl::Response;
use wasmcrawl::runner::{FetchOptions, PythonShellOptions, Runner, ShellPage, UsageError, response_from_file};
use wasmcrawl::text::{Printable, Redacted, counted, terminal_safe_json};

use self::session::ShellSession;
use super::console;
use super::flags::{SpiderFlags, configure_log, names_file, parse_url};

/// At a terminal, more results than this are only counted.
const SHOWN_RESULTS: usize = 50;

#[derive(clap::Args)]
pub struct ShellArgs {
    /// The page to open. A Python prompt needs none
    #[arg(value_name = "URL|FILE")]
    target: Option<String>,
    /// Run this Python code, print its value, and exit
    #[arg(short, value_name = "CODE")]
    code: Option<String>,
    /// Use Scrapy's Python prompt outside a Scrapy project too
    #[arg(long)]
    python: bool,
    /// Stop at a redirect
    #[arg(long)]
    no_redirect: bool,
    #[command(flatten)]
    flags: SpiderFlags,
}

pub async fn run(arguments: ShellArgs) -> Result<()> {
    let ShellArgs { target, code, python, no_redirect, flags } = arguments;
    let (runner, wants_python) = (flags.runner()?, python || code.is_some());
    let page = target.as_deref().map(page_of).transpose()?;
    let url = match &page {
        Some(ShellPage::Url(url)) => Some(url.clone()),
        Some(ShellPage::File(_)) | None => None,
    };
    let spider = match flags.spider_or_default(&runner, url.as_ref()).await? {
        Some(spider) if spider.is_scrapy() => Some(spider),
        Some(_) if wants_python && flags.spider.is_some() => {
            Err(UsageError("only a Scrapy spider has a Python prompt".into()))?
        }
        Some(_) | None if wants_python => Some(runner.bare_scrapy_spider().await?),
        Some(_) | None => None,
    };
    if let Some(spider) = spider {
        let mut options = PythonShellOptions::default();
        options.page = page;
        (options.arguments, options.dont_redirect, options.code) = (flags.arguments()?, no_redirect, code);
        configure_log(&runner, Some(&spider))?;
        return python::run(&runner, &spider, options).await;
    }
    let page = page.ok_or_else(|| UsageError("name a URL or a file to open, or add --python".into()))?;
    let shell = Shell { runner, flags, no_redirect };
    let session = shell.open(page).await?;
    if std::io::stdin().is_terminal() { shell.interact(session).await } else { shell.answer_lines(session).await }
}

fn page_of(target: &str) -> Result<ShellPage, UsageError> {
    let file = Url::parse(target).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    match file {
        Some(file) => Ok(ShellPage::File(file)),
        None if names_file(target) => Ok(ShellPage::File(target.into())),
        None => parse_url(target).map(ShellPage::Url),
    }
}

/// Returns whether a link begins with what can only be a host. `a.example/b` could be a relative link too.
fn starts_with_address(link: &str) -> bool {
    let first = link.split(['/', '?', '#']).next().unwrap_or_default();
    let has_port = first.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    has_port || first == "localhost" || first.parse::<std::net::Ipv4Addr>().is_ok()
}

struct Shell {
    runner: Runner,
    flags: SpiderFlags,
    no_redirect: bool,
}

impl Shell {
    async fn open(&self, page: ShellPage) -> Result<ShellSession> {
        let plugin = match (&page, &self.flags.spider) {
            (ShellPage::Url(url), _) => self.flags.spider_for(&self.runner, url).await?,
            (ShellPage::File(_), Some(name_or_file)) => Some(self.runner.spider(name_or_file).await?),
            (ShellPage::File(_), None) => None,
        };
        let settings = self.runner.settings(plugin.as_ref());
        let response = match page {
            ShellPage::Url(url) => {
                let mut options = FetchOptions::default();
                options.arguments = self.flags.arguments()?;
                options.dont_redirect = self.no_redirect;
                configure_log(&self.runner, plugin.as_ref())?;
                self.runner.fetch(plugin.as_ref(), &url, &options).await?
            }
            ShellPage::File(path) => {
                response_from_file(&path, &settings).with_context(|| format!("cannot read {}", path.display()))?
            }
        };
        Ok(ShellSession::new(
            response,
            settings,
            plugin.map(|plugin| plugin.declarations().namespaces).unwrap_or_default(),
        ))
    }

    async fn answer(&self, session: &mut ShellSession, line: &str) -> Result<Vec<Value>> {
        let (command, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if command != "fetch" {
            return session.answer(command, argument.trim());
        }
        let (current, target) = (session.response().url(), argument.trim());
        let page = match current.scheme() {
            "file" => page_of(target)?,
            _ if starts_with_address(target) => ShellPage::Url(parse_url(target)?),
            _ => ShellPage::Url(current.join(target)?),
        };
        *session = self.open(page).await?;
        Ok(vec![status(session.response()).into()])
    }

    /// Answers each line of standard input with one JSON array, or with `null` if it is wrong.
    async fn answer_lines(&self, mut session: ShellSession) -> Result<()> {
        let mut mistakes = 0;
        for line in std::io::stdin().lock().lines() {
            let line = line?;
            let line = line.trim_start_matches('\u{FEFF}').trim();
            if !line.is_empty() {
                let answer =
                    self.answer(&mut session, line).await.inspect_err(console::error).map_or(Value::Null, Value::from);
                mistakes += u64::from(answer.is_null());
                writeln!(std::io::stdout(), "{}", terminal_safe_json(answer.to_string()))?;
            }
        }
        ensure!(mistakes == 0, "{} could not be answered", counted(mistakes, "line"));
        Ok(())
    }

    async fn interact(&self, mut session: ShellSession) -> Result<()> {
        console::line(&format!(
            "{}\nTry `css title::text`. Tab completes, `help` lists the commands, and Ctrl-D leaves.",
            status(session.response())
        ));
        let mut editor = editor::Editor::new()?;
        while let Some(line) =
            editor.read(session.vocabulary())?.filter(|line| !["exit", "quit"].contains(&line.as_str()))
        {
            let mut out = std::io::stdout();
            match self.answer(&mut session, &line).await {
                Err(error) => console::error(&error),
                Ok(lines) if ["help", "fetch", "headers"].iter().any(|command| line.starts_with(command)) => {
                    lines
                        .iter()
                        .try_for_each(|line| writeln!(out, "{}", Printable(line.as_str().unwrap_or_default())))?;
                }
                Ok(results) => {
                    results
                        .iter()
                        .take(SHOWN_RESULTS)
                        .try_for_each(|result| writeln!(out, "{}", terminal_safe_json(format!("{result:#}"))))?;
                    if results.len() != 1 {
                        writeln!(
                            out,
                            "({}{})",
                            counted(results.len() as u64, "result"),
                            if results.len() > SHOWN_RESULTS { ", not all shown" } else { "" }
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn status(response: &Response) -> String {
    format!("{} {} ({})", response.status, Redacted(response.url()), counted(response.body.len() as u64, "byte"))
}
