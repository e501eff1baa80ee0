//! The command line: one file a command, arguments in and text out.
//!
//! Items and a command's answer go to standard output. All else goes to standard error.

mod build;
mod console;
mod crawl;
mod demo;
mod genspider;
mod inspect;
mod list;
mod progress;
mod settings;
mod signals;
mod startproject;
mod summary;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// A fast, polite web crawler whose spiders are sandboxed WebAssembly plugins
#[derive(Parser)]
#[command(name = "wasmcrawl", version, max_term_width = 100, after_help = "New here? Try `wasmcrawl demo`.")]
enum Command {
    /// Make an empty project
    Startproject(startproject::Arguments),
    /// Write a new spider from a template
    Genspider(genspider::Arguments),
    /// Compile spiders to .wasm files
    Build(build::Arguments),
    /// Print the names of the project's spiders
    List(list::Arguments),
    /// Show what a spider declares, and where it may go
    Inspect(inspect::Arguments),
    /// Run a spider
    Crawl(crawl::Arguments),
    /// Show each setting's value and where it came from
    Settings(settings::Arguments),
    /// Build an example spider and crawl a small shop on this machine
    Demo,
}

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const CALLBACK_FAILED: u8 = 3;

/// An error in the command's own words, as against one in the world.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub fn main() -> ExitCode {
    let command = Command::parse();
    console::install();
    match run(command) {
        Ok(code) => code.into(),
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            console::error(&error);
            if error.is::<Usage>() { WRONG_USAGE } else { FAILED }.into()
        }
    }
}

fn run(command: Command) -> Result<u8> {
    // With one core, a second thread would only add hand-overs.
    let mut builder = match std::thread::available_parallelism().map_or(1, usize::from) {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Crawl(arguments) => return crawl::run(arguments).await,
            Command::Demo => return demo::run().await,
            Command::Startproject(arguments) => startproject::run(&arguments),
            Command::Genspider(arguments) => genspider::run(arguments).await,
            Command::Build(arguments) => build::run(arguments).await,
            Command::List(arguments) => list::run(arguments).await,
            Command::Inspect(arguments) => inspect::run(arguments).await,
            Command::Settings(arguments) => settings::run(arguments).await,
        }
        .map(|()| 0)
    });
    // A lookup that hangs in the system's resolver must not keep the process alive.
    runtime.shutdown_background();
    result
}

/// Reads `NAME=VALUE`.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}
