//! The Python prompt of a Scrapy project.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use wasmcrawl::runner::{LoadedPlugin, PythonShellOptions, Runner, ShellTurn};
use wasmcrawl::text::Printable;

use super::editor::Editor;
use crate::cli::console;

fn escaped(text: &str) -> String {
    text.lines().map(|line| Printable(line.replace('\t', "    ")).to_string()).collect::<Vec<_>>().join("\n")
}

fn show(ShellTurn { printed, errors, .. }: &ShellTurn) -> std::io::Result<()> {
    let mut out = std::io::stdout();
    if out.is_terminal() && !printed.is_empty() {
        writeln!(out, "{}", escaped(printed))?;
    } else {
        out.write_all(printed.as_bytes())?;
    }
    if !errors.is_empty() {
        console::line(&escaped(errors));
    }
    out.flush()
}

pub async fn run(runner: &Runner, spider: &LoadedPlugin, options: PythonShellOptions) -> Result<()> {
    let mut editor = (options.code.is_none() && std::io::stdin().is_terminal()).then(Editor::new).transpose()?;
    if editor.is_some() {
        console::line("Python in the sandbox. `shelp()` lists what is here, Tab completes, and Ctrl-D leaves.");
    }
    let has_failed = Arc::new(AtomicBool::new(false));
    let failed = has_failed.clone();
    let interact = move |turn: ShellTurn| {
        failed.fetch_or(editor.is_none() && !turn.errors.is_empty(), Ordering::Relaxed);
        show(&turn).ok()?;
        let prompt = escaped(&turn.prompt?);
        match &mut editor {
            Some(editor) => editor.read_python(&prompt, turn.words).inspect_err(console::error).ok()?,
            None => std::io::stdin().lines().next()?.ok(),
        }
    };
    runner.python_shell(spider, options, interact).await?;
    ensure!(!has_failed.load(Ordering::Relaxed), "the code raised an exception");
    Ok(())
}
