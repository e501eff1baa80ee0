//! `wasmcrawl shell`: trying queries on a page, at a terminal or one line at a time from a pipe.

mod editor;
mod session;

use std::io::{BufRead, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http::HeaderValue;
use serde_json::Value;
use url::Url;

use self::session::Session;
use super::launch::{self, Flags};
use super::summary::counted;
use super::workspace::Workspace;
use super::{console, fetch};
use crate::context::Printable;
use crate::model::link::Redacted;
use crate::model::{Admitted, Request, Response, terminal_safe_json};

/// At a terminal, more results than this are only counted.
const SHOWN_RESULTS: usize = 50;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "URL|FILE")]
    target: String,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let shell = Shell { workspace: Workspace::open(&arguments.flags.overrides)?, flags: arguments.flags };
    let session = shell.open(&arguments.target).await?;
    if std::io::stdin().is_terminal() { shell.converse(session).await } else { shell.answer_lines(session).await }
}

struct Shell {
    workspace: Workspace,
    flags: Flags,
}

impl Shell {
    async fn open(&self, target: &str) -> Result<Session> {
        let url = target.contains("://").then(|| launch::url(target)).transpose()?;
        let plugin = match (&url, &self.flags.spider) {
            (Some(url), _) => self.flags.spider_if_any(&self.workspace, url).await?,
            (None, Some(word)) => Some(self.workspace.spider(word).await?),
            (None, None) => None,
        };
        let settings = self.workspace.settings(plugin.as_ref()).settings();
        let response = match url {
            Some(url) => fetch::one_response(&self.workspace, plugin.as_ref(), &self.flags, url, false).await?,
            None => {
                read(Path::new(target), settings.download_maxsize.0).with_context(|| format!("cannot read {target}"))?
            }
        };
        Ok(Session::new(
            response,
            settings,
            plugin.map(|plugin| plugin.manifest.details.namespaces).unwrap_or_default(),
        ))
    }

    async fn answer(&self, session: &mut Session, line: &str) -> Result<Vec<Value>> {
        let (command, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if command != "fetch" {
            return session.answer(command, argument.trim());
        }
        let is_local = session.response().url().scheme() == "file";
        let target =
            if is_local { argument.trim().into() } else { session.response().url().join(argument)?.to_string() };
        *session = self.open(&target).await?;
        Ok(vec![status(session.response()).into()])
    }

    /// Each line gets one JSON array, or `null` if it is wrong.
    async fn answer_lines(&self, mut session: Session) -> Result<()> {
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

    async fn converse(&self, mut session: Session) -> Result<()> {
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

/// A file as if a server had sent it, with a type that fits its name.
fn read(path: &Path, limit: usize) -> Result<Response> {
    ensure!(path.metadata()?.len() <= limit as u64, "it is larger than DOWNLOAD_MAXSIZE");
    let url = Url::from_file_path(std::path::absolute(path)?).ok().context("its path is not a valid URL")?;
    let media = match path.extension().and_then(|suffix| suffix.to_str()) {
        Some("xml" | "rss" | "atom") => "application/xml",
        Some("json") => "application/json",
        Some("csv" | "tsv" | "txt" | "js") => "text/plain",
        _ => "text/html",
    };
    let headers = [(http::header::CONTENT_TYPE, HeaderValue::from_static(media))].into_iter().collect();
    Ok(Response {
        request: Arc::new(Admitted::unchecked(Request::new(url, Arc::default()))),
        status: 200,
        headers,
        body: std::fs::read(path)?.into(),
        extent: Default::default(),
    })
}
