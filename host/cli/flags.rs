//! The flags that several commands share, and what they select.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use url::Url;
use wasmcrawl::project::Project;
use wasmcrawl::runner::{
    CrawlOptions, DEFAULT_SPIDER, LoadedPlugin, Runner, UrlListFormat, UsageError, check_feed_name, has_scheme,
    looks_like_url, parse_typed_url, read_url_column, read_url_list,
};
use wasmcrawl::{Log, Resume, SecretArgument};

use super::{console, json_log};

/// Returns whether `-s` or else the environment turns `LOG_JSON` on. That is needed before anything can fail.
pub fn asks_for_json_log() -> bool {
    let value_in = |word: std::ffi::OsString| {
        let pair = word.to_str()?.trim_start_matches("--set=").trim_start_matches("-s");
        pair.strip_prefix("LOG_JSON=").map(String::from)
    };
    let value =
        std::env::args_os().filter_map(value_in).next_back().or_else(|| std::env::var("WASMCRAWL_LOG_JSON").ok());
    value.is_some_and(|value| ["true", "1"].iter().any(|yes| value.trim().eq_ignore_ascii_case(yes)))
}

#[derive(Default, clap::Args)]
pub struct SettingFlags {
    /// Set a setting, over all other sources
    #[arg(short = 's', long = "set", value_name = "NAME=VALUE")]
    pub settings: Vec<String>,
    /// DEBUG, INFO, WARNING or ERROR
    #[arg(short = 'L', long, value_name = "LEVEL", overrides_with = "loglevel")]
    pub loglevel: Option<String>,
    /// Append a spider's log to a file, in place of standard error
    #[arg(long, value_name = "FILE", overrides_with = "logfile")]
    pub logfile: Option<String>,
    /// Log nothing
    #[arg(long, overrides_with = "nolog")]
    pub nolog: bool,
    /// Write the process's ID to a file
    #[arg(long, value_name = "FILE")]
    pidfile: Option<PathBuf>,
    /// Scrapy has these two flags. Here each says what to use in its place.
    #[arg(long, hide = true)]
    profile: Option<PathBuf>,
    #[arg(long, hide = true)]
    pdb: bool,
}

impl SettingFlags {
    /// Opens the project that the current folder is in, if there is one.
    pub fn runner(&self) -> Result<Runner> {
        self.runner_in(Project::find()?)
    }

    /// Opens a project, and applies its `LOG_LEVEL` to the process.
    pub fn runner_in(&self, project: Option<Project>) -> Result<Runner> {
        let runner = self.runner_with_outputs(project, Map::new())?;
        if !runner.is_scrapy() {
            runner.check_overrides()?;
        }
        Ok(runner)
    }

    /// Opens a project for a spider that may be in a Scrapy project's `.wasm` file, and so may take any setting.
    pub fn runner_with_outputs(&self, project: Option<Project>, outputs: Map<String, Value>) -> Result<Runner> {
        if self.profile.is_some() {
            let cure = "use `--stats-file FILE` for the crawl's numbers, or run `scrapy` itself to profile a callback";
            Err(UsageError(format!("--profile is not available, since most of a crawl is not Python; {cure}")))?;
        }
        if self.pdb {
            let cure = "a failed callback's page is saved, and `wasmcrawl parse FILE` runs it again";
            Err(UsageError(format!("--pdb is not available, since the sandbox has no terminal; {cure}")))?;
        }
        if let Some(path) = &self.pidfile {
            std::fs::write(path, format!("{}\n", std::process::id()))
                .with_context(|| format!("cannot write the process's ID to {}", path.display()))?;
        }
        let pairs = pairs("-s", &self.settings)?;
        let mut overrides: Vec<_> = pairs.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let level = self.nolog.then_some("OFF").or(self.loglevel.as_deref());
        overrides.extend(level.map(|level| ("LOG_LEVEL", level)));
        overrides.extend(self.logfile.as_deref().map(|file| ("LOG_FILE", file)));
        let runner = Runner::with_outputs(project, &overrides, outputs)?;
        let settings = runner.settings(None);
        log::set_max_level(settings.log_level);
        if settings.log_json {
            json_log::turn_on();
        }
        runner.unread_variables().iter().for_each(|problem| Log::general().warn(format_args!("{problem}")));
        Ok(runner)
    }
}

/// The flags that name feeds.
#[derive(Default, clap::Args)]
pub struct OutputFlags {
    /// Append the items to a file, or to a postgres:// URL. Without -o or -O a crawl's items go to standard output, or to a shared job's collector
    #[arg(short = 'o', long = "output", value_name = "FILE[:FORMAT]", allow_hyphen_values = true)]
    pub append: Vec<String>,
    /// Write the items to a file, in place of what it holds
    #[arg(short = 'O', long = "overwrite-output", value_name = "FILE[:FORMAT]", allow_hyphen_values = true)]
    pub replace: Vec<String>,
    /// Older versions of Scrapy have this flag. Here it says what to use in its place.
    #[arg(short = 't', long, hide = true)]
    output_format: Option<String>,
}

impl OutputFlags {
    /// Returns `-o` and `-O` as a value of `FEEDS`.
    pub fn feeds(&self) -> Result<Map<String, Value>, UsageError> {
        if let Some(format) = &self.output_format {
            return Err(UsageError(format!("-t is not available; put the format after the file: -o FILE:{format}")));
        }
        let mut feeds = Map::new();
        for (name, overwrite) in
            self.append.iter().map(|name| (name, false)).chain(self.replace.iter().map(|name| (name, true)))
        {
            if feeds.insert(name.clone(), json!({ "overwrite": overwrite })).is_some() {
                return Err(UsageError(format!("{} is named twice", check_feed_name(name)?)));
            }
        }
        Ok(feeds)
    }
}

/// The flags that name a list of URLs.
#[derive(Default, clap::Args)]
pub struct UrlListFlags {
    /// Take more URLs from a CSV file or a file with one on each line, or from standard input for -
    #[arg(long, value_name = "FILE")]
    urls: Option<PathBuf>,
    /// The column that holds those URLs, by its heading or its number from 1. It is needed only if several hold some
    #[arg(long, value_name = "NAME|NUMBER", requires = "urls")]
    url_column: Option<String>,
}

impl UrlListFlags {
    pub fn read(&self) -> Result<Vec<Url>> {
        let Some(path) = &self.urls else { return Ok(Vec::new()) };
        let read = || {
            let source: Box<dyn Read> =
                if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
            match &self.url_column {
                Some(column) => read_url_column(source, column),
                None => read_url_list(source, UrlListFormat::of(path)),
            }
        };
        read().with_context(|| format!("--urls {}", path.display()))
    }
}

/// The flags of the commands that run a crawl to its end.
#[derive(Default, clap::Args)]
pub struct RunFlags {
    /// Write the stats as JSON, however the crawl ends
    #[arg(long, value_name = "FILE")]
    pub stats_file: Option<PathBuf>,
    /// Throw away the job in JOBDIR or on the Redis server, and begin again
    #[arg(long)]
    pub restart: bool,
    /// Try the job's failed requests and callbacks again
    #[arg(long, conflicts_with = "restart")]
    pub retry_failed: bool,
    /// Write only the items that are new, changed or gone since the last good run in HISTORY_DIR
    #[arg(long)]
    pub changes: bool,
}

impl RunFlags {
    /// Returns the options of a crawl that has these flags and no others.
    pub fn options(&self) -> CrawlOptions {
        let mut options = CrawlOptions::default();
        if self.restart {
            options.resume = Resume::Restart;
        } else if self.retry_failed {
            options.resume = Resume::RetryFailed;
        }
        options.changes = self.changes;
        options.stdout = console::items;
        options
    }
}

/// The flags of every command that runs a spider.
#[derive(Default, clap::Args)]
pub struct SpiderFlags {
    /// The spider to hand the URLs to
    #[arg(long, value_name = "NAME|FILE.wasm")]
    pub spider: Option<String>,
    /// Give the spider an argument
    #[arg(short = 'a', value_name = "NAME=VALUE")]
    pub arguments: Vec<String>,
    /// Give the spider a token as an argument. The value takes its place in requests to the origins of the start URLs
    #[arg(long = "secret", value_name = "NAME=env:VAR|NAME=file:PATH")]
    secrets: Vec<String>,
    /// Let a secret's value go to this origin too
    #[arg(long, value_name = "NAME=URL")]
    secret_to: Vec<String>,
    #[command(flatten)]
    pub overrides: SettingFlags,
}

impl SpiderFlags {
    pub fn arguments(&self) -> Result<Vec<(String, String)>, UsageError> {
        let tokens = self.secret_sources()?.into_iter().map(|(name, _)| {
            let token = SecretArgument::token_of(&name);
            (name, token)
        });
        let (plain, secret): (_, Vec<_>) = (pairs("-a", &self.arguments)?, tokens.collect());
        let all = [plain, secret.clone()].concat();
        match secret.iter().find(|(name, _)| all.iter().filter(|(other, _)| other == name).count() > 1) {
            Some((name, _)) => Err(UsageError(format!("the argument {name} is given twice, once as a secret"))),
            None => Ok(all),
        }
    }

    /// Returns each secret's name and source. A mistaken one may be the value itself, so the error repeats none of it.
    fn secret_sources(&self) -> Result<Vec<(String, String)>, UsageError> {
        pairs("--secret", &self.secrets)
            .map_err(|_| UsageError("write --secret NAME=env:VARIABLE or NAME=file:PATH".into()))
    }

    /// Reads the secrets. Each is read once, since its file may be a pipe.
    fn read_secrets(&self) -> Result<Vec<SecretArgument>, UsageError> {
        let read = |(name, source): (String, String)| match source.strip_prefix("env:WASMCRAWL_") {
            Some(rest) => {
                Err(UsageError(format!("WASMCRAWL_{rest} is a setting, which a spider may see; name it {rest}")))
            }
            None => SecretArgument::read(&name, &source).map_err(UsageError),
        };
        let mut secrets: Vec<_> = self.secret_sources()?.into_iter().map(read).collect::<Result<_, _>>()?;
        for (name, url) in pairs("--secret-to", &self.secret_to)? {
            let unknown = || UsageError(format!("--secret-to names {name}, but no --secret does"));
            let secret = secrets.iter_mut().find(|secret| secret.name() == name).ok_or_else(unknown)?;
            *secret = secret.clone().also_to(&parse_url(&url)?);
        }
        Ok(secrets)
    }

    /// Opens a project, with these feeds and the secrets.
    pub fn runner_with_outputs(&self, project: Option<Project>, outputs: Map<String, Value>) -> Result<Runner> {
        Ok(self.overrides.runner_with_outputs(project, outputs)?.with_secrets(self.read_secrets()?))
    }

    /// Returns the spider that is named, or else the one that covers the URL, if any does.
    pub async fn spider_for(&self, runner: &Runner, url: &Url) -> Result<Option<LoadedPlugin>> {
        match &self.spider {
            Some(name_or_file) => runner.spider(name_or_file).await.map(Some),
            None => runner.spider_for_url(url).await,
        }
    }

    /// Does as `spider_for`, but a Scrapy project's settings apply even if no one spider covers the URL.
    pub async fn spider_or_default(&self, runner: &Runner, url: Option<&Url>) -> Result<Option<LoadedPlugin>> {
        let found = match (&self.spider, url) {
            (Some(name_or_file), _) => return runner.spider(name_or_file).await.map(Some),
            (None, Some(url)) => runner.spider_for_url(url).await,
            (None, None) => Ok(None),
        };
        match found {
            Err(error) if runner.is_scrapy() => Log::general().info(format_args!("Using no spider, since {error:#}")),
            Ok(None) => {}
            found => return found,
        }
        runner.default_spider().await
    }

    /// Opens the project that the current folder is in, if there is one.
    pub fn runner(&self) -> Result<Runner> {
        match &self.spider {
            Some(_) => self.runner_with_outputs(Project::find()?, Map::new()),
            None => Ok(self.overrides.runner()?.with_secrets(self.read_secrets()?)),
        }
    }
}

/// Applies a spider's `LOG_LEVEL` and `LOG_FILE` before it runs.
pub fn configure_log(runner: &Runner, spider: Option<&LoadedPlugin>) -> Result<()> {
    console::configure(spider.map_or(DEFAULT_SPIDER, LoadedPlugin::name), &runner.settings(spider))
}

/// Reads a URL from the command line. Every command does so through this.
pub fn parse_url(text: &str) -> Result<Url, UsageError> {
    if !has_scheme(text) && Path::new(text).is_file() {
        let cure = "give a list of URLs with --urls, and a site with its https://";
        return Err(UsageError(format!("{text} is a file, where a URL is expected; {cure}")));
    }
    parse_typed_url(text).map_err(UsageError)
}

/// Returns whether an argument that may be a URL or a file is meant as a file, which need not exist.
pub fn names_file(target: &str) -> bool {
    let is_path = || Path::new(target).is_file() || !looks_like_url(target) && !target.contains([':', '@']);
    !has_scheme(target) && is_path()
}

/// Reads each `NAME=VALUE`. clap's own message would repeat a mistyped one, password and all.
pub fn pairs(flag: &str, texts: &[String]) -> Result<Vec<(String, String)>, UsageError> {
    let pair = |text: &String| {
        let (name, rest) =
            text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).unwrap_or(text.len()));
        let value = rest
            .strip_prefix('=')
            .ok_or_else(|| UsageError(format!("write {flag} {name}=VALUE, with an equals sign")))?;
        Ok((name.to_owned(), value.to_owned()))
    };
    texts.iter().map(pair).collect()
}
