//! This module holds what a plugin says of itself, and the rules that it must meet.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;
use wasmtime::component::{ComponentType, Lift};

use super::scrapy::{ListedSpider, SettingNote};
use crate::clock::Deadline;
use crate::context::SignalKind;
use crate::document::{Budget, Extractor, Rule, check_pattern};
use crate::model::{Domain, Role};
use crate::settings::{Layer, Source};
use crate::suggest::did_you_mean;

const MAX_BYTES: usize = 16 << 20;
const CHECK_TIME: Duration = Duration::from_secs(10);

/// A description is the `description` record in `wit/`, not yet checked.
#[derive(Debug, ComponentType, Lift, Serialize, Deserialize)]
#[component(record)]
pub struct Description {
    kind: String,
    name: String,
    #[component(name = "allowed-domains")]
    allowed_domains: Vec<String>,
    details: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Spider,
    Pipeline,
    DownloaderMiddleware,
    SpiderMiddleware,
    Extension,
    /// A Scrapy project is indexed as its spiders.
    ScrapyProject,
}

impl Kind {
    /// A component's hooks say which kind it is.
    fn of_component(details: &Details) -> Result<Self, String> {
        let by_hooks: [(_, &[&str]); 3] = [
            (Self::Pipeline, &["process_item"]),
            (Self::DownloaderMiddleware, &["process_request", "process_response", "process_failure"]),
            (Self::SpiderMiddleware, &["process_input", "process_output"]),
        ];
        let mut kinds = by_hooks
            .into_iter()
            .filter(|(_, hooks)| hooks.iter().any(|hook| details.has_hook(hook)))
            .map(|(kind, _)| kind);
        match (kinds.next(), kinds.next()) {
            (Some(one), Some(other)) => {
                Err(format!("it has the hooks of both a {one} and a {other}; make two components"))
            }
            (kind, _) => Ok(kind.unwrap_or(Self::Extension)),
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Spider => "spider",
            Self::Pipeline => "pipeline",
            Self::DownloaderMiddleware => "downloader middleware",
            Self::SpiderMiddleware => "spider middleware",
            Self::Extension => "extension",
            Self::ScrapyProject => "Scrapy project",
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Manifest {
    pub kind: Kind,
    pub name: String,
    pub allowed_domains: Vec<Domain>,
    #[serde(flatten)]
    pub details: Details,
    #[serde(skip)]
    pub layers: Vec<Layer>,
    /// These say which of a Scrapy spider's settings are not honoured.
    #[serde(skip)]
    pub notes: Vec<SettingNote>,
    /// The plugin is source in the operator's own folder, and never a `.wasm` file.
    #[serde(skip)]
    pub is_trusted: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub start_urls: Vec<String>,
    pub callbacks: Vec<String>,
    pub hooks: Vec<String>,
    pub arguments: Vec<Argument>,
    pub settings: Map<String, Value>,
    pub stateless: bool,
    pub may_leave_domains: bool,
    pub namespaces: BTreeMap<String, String>,
    pub rules: Vec<Rule>,
    pub sitemap_rules: Vec<Rule>,
    pub sitemap_follow: Vec<String>,
    /// These are the spiders of a Scrapy project.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spiders: Vec<ListedSpider>,
    /// The spider is one of a Scrapy project, so it takes any argument and any name of a callback.
    #[serde(skip)]
    pub is_scrapy: bool,
}

impl Details {
    pub fn has_hook(&self, name: &str) -> bool {
        self.hooks.iter().any(|hook| hook == name)
    }

    pub fn signals(&self) -> impl Iterator<Item = SignalKind> {
        SignalKind::ALL.iter().copied().filter(|kind| self.has_hook(kind.name()))
    }

    pub fn has_callback(&self, name: &str) -> bool {
        self.is_scrapy || self.callbacks.iter().any(|callback| callback == name)
    }

    /// Returns what the host does with the response to a start request that says nothing of that itself.
    pub(super) fn start_role(&self) -> Option<Role> {
        if !self.sitemap_rules.is_empty() {
            return Some(Role::Sitemap);
        }
        (!self.rules.is_empty()).then(|| if self.has_callback("parse") { Role::CallbackAndRules } else { Role::Rules })
    }

    /// Returns the callback of the first rule whose own pattern matches the URL.
    pub fn callback_by_rule(&self, url: &Url) -> Option<String> {
        let extractor = Extractor::new(Budget::new(Instant::now() + Duration::from_secs(5), 256 << 20));
        let passes = |rule: &&Rule| {
            extractor.url_filter(&rule.allow, &rule.deny).is_ok_and(|filter| filter.passes(url.as_str()) == Ok(true))
        };
        self.sitemap_rules
            .iter()
            .chain(&self.rules)
            .filter(|rule| !rule.allow.is_empty())
            .find(passes)?
            .callback
            .clone()
    }

    /// Patterns can be slow to compile, so the check gives up at `deadline`.
    pub(super) fn check(&self, deadline: Deadline) -> Result<(), String> {
        let callbacks: HashSet<&str> = self.callbacks.iter().map(String::as_str).collect();
        let rules = || self.rules.iter().chain(&self.sitemap_rules);
        let named = rules()
            .filter_map(|rule| rule.callback.as_deref())
            .chain(self.sitemap_rules.iter().any(|rule| rule.callback.is_none()).then_some("parse"));
        if let Some(name) = named.into_iter().find(|name| !callbacks.contains(name)) {
            return Err(format!("a rule goes to `{name}`, but the spider has no callback of that name"));
        }
        let faulty = |error| format!("a rule has a {error}");
        for pattern in rules().flat_map(|rule| rule.allow.iter().chain(&rule.deny)).chain(&self.sitemap_follow) {
            if deadline.has_passed() {
                return Err("its rules have more patterns than can be compiled in time".into());
            }
            check_pattern(pattern).map_err(faulty)?;
        }
        rules()
            .try_for_each(|rule| Rule { allow: Vec::new(), deny: Vec::new(), ..rule.clone() }.check())
            .map_err(faulty)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    #[serde(default)]
    pub required: bool,
    #[serde(default)]
    pub secret: bool,
    pub default: Option<String>,
}

impl Argument {
    pub fn secret_names(all: &[Self]) -> Vec<&str> {
        all.iter().filter(|argument| argument.secret).map(|argument| argument.name.as_str()).collect()
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    let valid = (1..=64).contains(&name.len())
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
    let rule = "use 1 to 64 letters, digits, `.`, `-` or `_`, starting with a letter or digit";
    if valid {
        Ok(())
    } else {
        Err(format!("{:?} cannot be a spider's name: {rule}", &name[..name.floor_char_boundary(100)]))
    }
}

pub(super) fn parse_domains(entries: &[String]) -> Result<Vec<Domain>, String> {
    entries.iter().map(|entry| entry.parse().map_err(|problem| format!("allowed_domains: {problem}"))).collect()
}

impl Description {
    pub fn check(&self) -> Result<Manifest, String> {
        if self.details.len() + self.allowed_domains.iter().map(|entry| entry.len() + 1).sum::<usize>() > MAX_BYTES {
            return Err(format!(
                "its manifest is larger than {} MiB; make many start URLs in `start`",
                MAX_BYTES >> 20
            ));
        }
        check_name(&self.name)?;
        let allowed_domains = parse_domains(&self.allowed_domains)?;
        let details: Details =
            serde_json::from_str(&self.details).map_err(|error| format!("its manifest is malformed: {error}"))?;
        details.check((Instant::now() + CHECK_TIME).into())?;
        let kind = match self.kind.as_str() {
            "spider" => Kind::Spider,
            "component" => Kind::of_component(&details)?,
            "scrapy_project" => Kind::ScrapyProject,
            other => return Err(format!("this version of wasmcrawl knows no plugins of the kind {other:?}")),
        };
        details.spiders.iter().try_for_each(ListedSpider::check_name)?;
        let layers = vec![Layer::new(Source::Spider, details.settings.clone())?];
        Ok(Manifest {
            kind,
            name: self.name.clone(),
            allowed_domains,
            details,
            layers,
            notes: Vec::new(),
            is_trusted: false,
        })
    }
}

impl Manifest {
    /// Returns whether the URL selects this spider: by a domain that it lists, or by its name read as one.
    pub fn claims(&self, url: &Url) -> bool {
        let by_name = || self.name.contains('.') && self.name.parse::<Domain>().is_ok_and(|domain| domain.covers(url));
        self.allowed_domains.iter().any(|domain| domain.covers(url)) || by_name()
    }

    /// Returns the value of each declared argument, given those from the command line.
    pub fn arguments(&self, given: &[(String, String)]) -> Result<BTreeMap<String, Option<String>>, String> {
        if self.details.is_scrapy {
            return Ok(given.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect());
        }
        let Self { kind, name: own, details: Details { arguments: declared, .. }, .. } = self;
        let noun = if *kind == Kind::Spider { "argument" } else { "setting" };
        let mut values: BTreeMap<_, _> =
            declared.iter().map(|argument| (argument.name.clone(), argument.default.clone())).collect();
        for (name, value) in given {
            let Some(slot) = values.get_mut(name) else {
                let hint = match did_you_mean(name, values.keys().map(String::as_str)) {
                    hint if !hint.is_empty() => hint,
                    _ if declared.is_empty() => "; it declares none".into(),
                    _ => format!("; it takes {}", values.into_keys().collect::<Vec<_>>().join(", ")),
                };
                return Err(format!("the {kind} {own} has no {noun} {name:?}{hint}"));
            };
            *slot = Some(value.clone());
        }
        match declared.iter().find(|argument| argument.required && values[&argument.name].is_none()) {
            Some(missing) if *kind == Kind::Spider => Err(format!("the spider {own} needs -a {}=…", missing.name)),
            Some(missing) => Err(format!("the {kind} {own} needs {} = … under [components.{own}]", missing.name)),
            None => Ok(values),
        }
    }
}
