//! The command line: one file a command, arguments in and text out.
//!
//! It is a client of the library, and can use only its public items.
//! Items and a command's answer go to standard output. All else goes to standard error.

mod build;
mod check;
mod completions;
mod console;
mod crawl;
mod demo;
mod doctor;
mod edit;
mod export_python;
mod fetch;
mod flags;
mod genspider;
mod inspect;
mod job;
mod json_log;
mod list;
mod manpages;
mod parse;
mod progress;
mod runspider;
mod scrape;
mod settings;
mod shell;
mod signals;
mod startproject;
mod version;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use wasmcrawl::project::Project;
use wasmcrawl::runner::UsageError;

/// A fast, polite web crawler whose spiders are sandboxed WebAssembly plugins
#[derive(Parser)]
#[command(name = "wasmcrawl", version, max_term_width = 100, after_help = "New here? Try `wasmcrawl demo`.")]
enum Command {
    /// Turn pages or a whole site into Markdown, with no spider
    Scrape(scrape::ScrapeArgs),
    /// Make an empty project
    Startproject(startproject::StartprojectArgs),
    /// Write a new spider or component from a template
    Genspider(genspider::GenspiderArgs),
    /// Open a spider's source in your editor
    Edit(edit::EditArgs),
    /// Compile spiders, components or a Scrapy project to .wasm files
    Build(build::BuildArgs),
    /// Print the names of the project's spiders
    List(list::ListArgs),
    /// Show what a spider declares, and where it may go
    Inspect(inspect::InspectArgs),
    /// Run one spider or several
    Crawl(crawl::CrawlArgs),
    /// Run the Scrapy spider in one Python file
    #[command(mut_arg("targets", |targets| targets.value_name("FILE.py").help("The file, and any URLs to start from in place of its own")))]
    Runspider(crawl::CrawlArgs),
    /// Show how far a job has come; add URLs to a shared one, or delete it
    Job(job::JobArgs),
    /// Print a page as a spider would get it
    Fetch(fetch::FetchArgs),
    /// Open a page in your browser as a spider would get it
    View(fetch::PageFlags),
    /// Run one callback, and show its items and requests
    Parse(parse::ParseArgs),
    /// Try queries on a page, at a Python prompt in a Scrapy project
    Shell(shell::ShellArgs),
    /// Test spiders against their recordings, with no network, and test their contracts
    Check(check::CheckArgs),
    /// Look for what would stop a build or a crawl
    Doctor(doctor::DoctorArgs),
    /// Print a script that completes these commands in a shell
    Completions(completions::CompletionsArgs),
    /// Write a man page for each command
    Manpages(manpages::ManpagesArgs),
    /// Show each setting's value and where it came from
    Settings(settings::SettingsArgs),
    /// Crawl a small shop on this machine with an example spider
    Demo(demo::DemoArgs),
    /// Write the Python interpreter to a folder, for a package of wasmcrawl
    ExportPython(export_python::ExportPythonArgs),
    /// Print the version
    Version(version::VersionArgs),
    /// Scrapy has this command. Here it says what to use in its place.
    #[command(hide = true)]
    Bench(flags::SettingFlags),
}

const NO_BENCH: &str = "bench is not available; the summary of any crawl gives its pages a second, and bench/run.py in \
                        wasmcrawl's source compares it with Scrapy";

const NO_OWN_COMMANDS: &str = "The commands in a project's COMMANDS_MODULE do not run here; use `scrapy` for those. \
                               `wasmcrawl crawl --all` runs every spider.";

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const CALLBACK_FAILED: u8 = 3;
const INCOMPLETE: u8 = 4;

pub fn main() -> ExitCode {
    if flags::asks_for_json_log() {
        json_log::turn_on();
    }
    let _last_lines = json_log::LastLines;
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(error) if error.use_stderr() && json_log::is_on() => {
            json_log::write(&json_log::line(log::Level::Error, "", error.to_string().trim()));
            return WRONG_USAGE.into();
        }
        Err(error) if error.kind() == clap::error::ErrorKind::InvalidSubcommand && is_in_scrapy_project() => {
            console::line(&format!("{error}\n{NO_OWN_COMMANDS}"));
            return WRONG_USAGE.into();
        }
        Err(error) => error.exit(),
    };
    console::install();
    // The usual soft limit is there for programs that use `select`. If it stays, fewer connections are kept.
    _ = rlimit::increase_nofile_limit(16_384);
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
            code_of(&error).into()
        }
    }
}

fn is_in_scrapy_project() -> bool {
    Project::find().ok().flatten().is_some_and(|project| project.is_scrapy())
}

fn code_of(error: &anyhow::Error) -> u8 {
    if error.is::<UsageError>() { WRONG_USAGE } else { FAILED }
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
            Command::Scrape(arguments) => return scrape::run(arguments).await,
            Command::Runspider(arguments) => return runspider::run(arguments).await,
            Command::Demo(arguments) => return demo::run(arguments).await,
            Command::Parse(arguments) => return parse::run(arguments).await,
            Command::Fetch(arguments) => fetch::run(arguments).await,
            Command::View(arguments) => view::run(arguments).await,
            Command::Edit(arguments) => edit::run(arguments).await,
            Command::Version(arguments) => version::run(&arguments),
            Command::ExportPython(arguments) => export_python::run(&arguments),
            Command::Bench(_) => Err(UsageError(NO_BENCH.into()).into()),
            Command::Shell(arguments) => shell::run(arguments).await,
            Command::Check(arguments) => check::run(arguments).await,
            Command::Job(arguments) => job::run(arguments).await,
            Command::Doctor(arguments) => doctor::run(arguments).await,
            Command::Completions(arguments) => completions::run(&arguments),
            Command::Manpages(arguments) => manpages::run(&arguments),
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
