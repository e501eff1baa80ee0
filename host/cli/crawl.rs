//! `wasmcrawl crawl`

#[path = "../runner/crawl.rs"]
mod member;
#[path = "../runner/url_list.rs"]
mod url_list;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use tokio::task::JoinSet;
use url::Url;

use self::member::{Member, Shared};
use super::launch::{self, Flags};
use super::signals::Signals;
use super::workspace::Workspace;
use super::{CALLBACK_FAILED, INCOMPLETE, Usage, code_of, console, progress};
use crate::context::Stats;
use crate::download::Network;
use crate::engine::Reason;
use crate::feeds::Feed;
use crate::plugin::Plugin;
use crate::project::Project;
use crate::settings::FeedSetting;

#[derive(Default, clap::Args)]
pub struct Arguments {
    /// Spiders, URLs to start from in place of their own, or both. A URL alone selects the spider that covers it
    #[arg(value_name = "NAME|URL|FILE.wasm", required_unless_present_any = ["spider", "all", "urls"])]
    pub targets: Vec<String>,
    /// Take more URLs from a file with one on each line, or from standard input for -
    #[arg(long, value_name = "FILE")]
    pub urls: Option<PathBuf>,
    /// Run all the project's spiders at once
    #[arg(long, conflicts_with = "spider")]
    pub all: bool,
    #[command(flatten)]
    pub flags: Flags,
    /// Append the items to a file, or to a postgres:// URL. Without -o or -O they go to standard output, or to a shared job's collector
    #[arg(short = 'o', long = "output", value_name = "FILE[:FORMAT]", allow_hyphen_values = true)]
    pub append: Vec<String>,
    /// Write the items to a file, in place of what it holds
    #[arg(short = 'O', long = "overwrite-output", value_name = "FILE[:FORMAT]", allow_hyphen_values = true)]
    pub replace: Vec<String>,
    /// DEBUG, INFO, WARNING or ERROR
    #[arg(short = 'L', long, value_name = "LEVEL")]
    pub loglevel: Option<String>,
    /// Append the log to a file, in place of standard error
    #[arg(long, value_name = "FILE")]
    pub logfile: Option<String>,
    /// Write the stats as JSON, however the crawl ends
    #[arg(long, value_name = "FILE")]
    pub stats_file: Option<PathBuf>,
    /// Throw away the job in JOBDIR or on the Redis server, and begin again
    #[arg(long)]
    pub restart: bool,
    /// Try the job's failed requests and callbacks again
    #[arg(long, conflicts_with = "restart")]
    pub retry_failed: bool,
    /// Keep the pages and what the spider made of them in checks/, for `wasmcrawl check`
    #[arg(long)]
    pub record: bool,
    /// No proxy can reach the demo's shop.
    #[arg(skip)]
    pub ignore_proxies: bool,
}

pub async fn run(arguments: Arguments) -> Result<u8> {
    in_project(Project::find()?, arguments).await
}

/// Each spider's stats by its name. A single spider's stand alone, under no name.
type AllStats = Vec<(Option<String>, Arc<Stats>)>;

pub async fn in_project(project: Option<Project>, arguments: Arguments) -> Result<u8> {
    let cannot_write = |path: &PathBuf| format!("cannot write the stats to {}", path.display());
    let stats_file = arguments
        .stats_file
        .clone()
        .map(|path| File::create(&path).with_context(|| cannot_write(&path)).map(|file| (file, path)));
    let stats_file = stats_file.transpose()?;
    let mut all: AllStats = vec![(None, Arc::default())];

    let result = crawl(project, arguments, &mut all).await;

    let Some((mut file, path)) = stats_file else { return result };
    all.iter()
        .filter(|(_, stats)| !stats.all().contains_key("finish_reason"))
        .for_each(|(_, stats)| stats.finish(Reason::Failed.name()));
    let json = match all.as_slice() {
        [(None, only)] => json!(only.all()),
        several => several.iter().map(|(name, stats)| (name.clone().unwrap_or_default(), json!(stats.all()))).collect(),
    };
    let written = writeln!(file, "{json:#}").with_context(|| cannot_write(&path));
    result.and_then(|code| written.map(|()| code))
}

async fn crawl(project: Option<Project>, mut arguments: Arguments, all: &mut AllStats) -> Result<u8> {
    let flags = [
        ("LOG_LEVEL", arguments.loglevel.take()),
        ("LOG_FILE", arguments.logfile.take()),
        ("FEEDS", feeds(&arguments)?),
    ];
    arguments
        .flags
        .overrides
        .settings
        .extend(flags.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?))));
    let workspace = Workspace::of(project, &arguments.flags.overrides)?;
    let given = arguments.flags.arguments()?;
    let listed = arguments.urls.as_deref().map(url_list::read).transpose()?.unwrap_or_default();
    let listed_urls = listed.len();
    let (spiders, urls) = select(&workspace, &arguments, listed).await?;
    let is_several = arguments.all || spiders.len() > 1;
    if is_several {
        *all = spiders.iter().map(|(name, _)| (Some(name.clone()), Arc::default())).collect();
    }
    let plugins: Vec<_> = spiders.iter().filter_map(|(_, plugin)| plugin.as_ref().ok().cloned()).collect();
    let network = is_several.then(|| Network::of(&workspace.settings(None).settings()));
    let shared =
        Shared { workspace: &workspace, arguments: &arguments, plugins: &plugins, urls, listed_urls, given, network };
    shared.check()?;

    // One that fails does not stop the rest.
    let mut codes = Vec::new();
    let mut conclude = |result: Result<u8>| {
        codes.push(if is_several {
            result.inspect_err(console::error).unwrap_or_else(|error| code_of(&error))
        } else {
            result?
        });
        anyhow::Ok(())
    };
    let mut members = Vec::new();
    for ((_, plugin), (_, stats)) in spiders.into_iter().zip(&*all) {
        match async { Member::new(&shared, plugin?, stats.clone()).await }.await {
            Ok(member) => members.push(member),
            Err(error) => conclude(Err(error))?,
        }
    }
    let (signals, crawlers): (_, Vec<_>) = (Signals::listen()?, members.iter().map(Member::crawler).collect());
    let mut running: JoinSet<_> = members.into_iter().map(|member| member.run(signals.clone())).collect();
    let mut live = Box::pin(progress::live(&crawlers));
    let mut ended = Vec::new();
    loop {
        tokio::select! {
            next = running.join_next() => if let Some(next) = next { ended.push(next?) } else { break },
            never = &mut live => match never {},
        }
        if let Some(Err(error)) = ended.pop_if(|ended| ended.is_err()) {
            conclude(Err(error))?;
        }
    }
    drop(live);
    for ended in ended.into_iter().flatten() {
        conclude(ended.conclude(&workspace).await)?;
    }
    let worst = codes.into_iter().max_by_key(|&code| (code != 0, code != CALLBACK_FAILED, code != INCOMPLETE));
    Ok(signals.code().or(worst).unwrap_or(0))
}

type Selected = Vec<(String, Result<Plugin>)>;

/// The spiders to run, and the operator's URLs.
async fn select(workspace: &Workspace, arguments: &Arguments, listed: Vec<Url>) -> Result<(Selected, Vec<Url>)> {
    let is_url = |target: &&String| target.contains("://") || target.contains('@') && !target.ends_with(".wasm");
    let (urls, words): (Vec<_>, Vec<_>) = arguments.targets.iter().partition(is_url);
    let mut urls: Vec<Url> = urls.into_iter().map(|text| launch::url(text)).collect::<Result<_, _>>()?;
    urls.extend(listed);
    let words: Vec<_> = words.into_iter().chain(&arguments.flags.spider).collect();
    if words.iter().skip(1).any(|word| word.contains([':', '/']) && !word.ends_with(".wasm")) {
        Err(Usage("a URL must start with http:// or https://".into()))?;
    }
    let mut spiders: Selected = Vec::new();
    match (arguments.all, words.is_empty(), urls.split_first()) {
        (true, true, _) => spiders = workspace.all_spiders().await?,
        (true, false, _) => Err(Usage("give names or --all, not both".into()))?,
        (_, true, Some((first, others))) => {
            spiders.push((String::new(), Ok(workspace.spider_for(first, others).await?)))
        }
        _ => {}
    }
    for word in words {
        let plugin = workspace.spider(word).await;
        let name = plugin.as_ref().map_or(word, |plugin| &plugin.manifest.name).clone();
        if spiders.iter().any(|(earlier, _)| *earlier == name) {
            Err(Usage(format!("{name} is named twice")))?;
        }
        spiders.push((name, plugin));
    }
    ensure!(!spiders.is_empty(), "the project has no spiders; make one with `wasmcrawl genspider`");
    Ok((spiders, urls))
}

/// `-o` and `-O` as a value of `FEEDS`. A mistake in them shows now, and not after a build.
fn feeds(arguments: &Arguments) -> Result<Option<String>, Usage> {
    let mut feeds = Map::new();
    for (name, overwrite) in
        arguments.append.iter().map(|name| (name, false)).chain(arguments.replace.iter().map(|name| (name, true)))
    {
        let feed =
            Feed::parse(&FeedSetting { name: name.clone(), ..FeedSetting::default() }, &[], "", Default::default())
                .map_err(Usage)?;
        if feeds.insert(name.clone(), json!({ "overwrite": overwrite })).is_some() {
            return Err(Usage(format!("{feed} is named twice")));
        }
    }
    Ok((!feeds.is_empty()).then(|| Value::Object(feeds).to_string()))
}
