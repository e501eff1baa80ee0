//! What a plugin says of itself, and the rules that it must meet.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;
use wasmtime::component::{ComponentType, Lift};

use crate::http::{Domain, Role};
use crate::select::links::{Filter, Rule};
use crate::select::{Budget, Queries, check_pattern};
use crate::settings::{Layer, Source};
use crate::suggest::did_you_mean;

const MAX_BYTES: usize = 16 << 20;

/// The `description` record in `wit/`, not yet checked.
#[derive(Debug, ComponentType, Lift, Serialize, Deserialize)]
#[component(record)]
pub struct Description {
    kind: String,
    name: String,
    #[component(name = "allowed-domains")]
    allowed_domains: Vec<String>,
    details: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Manifest {
    pub name: String,
    pub allowed_domains: Vec<Domain>,
    #[serde(flatten)]
    pub details: Details,
    #[serde(skip)]
    pub layer: Layer,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub start_urls: Vec<String>,
    pub callbacks: Vec<String>,
    pub arguments: Vec<Argument>,
    pub settings: Map<String, Value>,
    pub stateless: bool,
    pub may_leave_domains: bool,
    pub namespaces: BTreeMap<String, String>,
    pub rules: Vec<Rule>,
    pub sitemap_rules: Vec<Rule>,
    pub sitemap_follow: Vec<String>,
}

impl Details {
    pub fn has_callback(&self, name: &str) -> bool {
        self.callbacks.iter().any(|callback| callback == name)
    }

    /// What the host does with the response to a start request that says nothing of that itself.
    pub(super) fn start_role(&self) -> Option<Role> {
        if !self.sitemap_rules.is_empty() {
            return Some(Role::Sitemap);
        }
        Role::of_rule(self.has_callback("parse"), true).filter(|_| !self.rules.is_empty())
    }

    /// The callback of the first rule whose own pattern matches the URL.
    pub fn callback_by_rule(&self, url: &Url) -> Option<String> {
        let (queries, budget) = (Queries::default(), Budget::new(Instant::now() + Duration::from_secs(5), 256 << 20));
        let passes = |rule: &&Rule| {
            Filter::new(&rule.allow, &rule.deny, &queries, &budget)
                .is_ok_and(|filter| filter.passes(url.as_str(), &budget) == Ok(true))
        };
        self.sitemap_rules
            .iter()
            .chain(&self.rules)
            .filter(|rule| !rule.allow.is_empty())
            .find(passes)?
            .callback
            .clone()
    }

    fn check(&self) -> Result<(), String> {
        let rules = || self.rules.iter().chain(&self.sitemap_rules);
        let named = rules()
            .filter_map(|rule| rule.callback.as_deref())
            .chain(self.sitemap_rules.iter().any(|rule| rule.callback.is_none()).then_some("parse"));
        if let Some(name) = named.into_iter().find(|name| !self.has_callback(name)) {
            return Err(format!("a rule goes to `{name}`, but the spider has no callback of that name"));
        }
        let checked = rules()
            .try_for_each(Rule::check)
            .and_then(|()| self.sitemap_follow.iter().try_for_each(|pattern| check_pattern(pattern)));
        checked.map_err(|error| format!("a rule has a {error}"))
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

impl Description {
    pub fn check(&self) -> Result<Manifest, String> {
        if self.details.len() + self.allowed_domains.iter().map(|entry| entry.len() + 1).sum::<usize>() > MAX_BYTES {
            return Err(format!(
                "its manifest is larger than {} MiB; make many start URLs in `start`",
                MAX_BYTES >> 20
            ));
        }
        check_name(&self.name)?;
        if self.kind != "spider" {
            return Err(format!("this version of wasmcrawl knows no plugins of the kind {:?}", self.kind));
        }
        let allowed_domains = self.allowed_domains.iter().map(|entry| entry.parse()).collect::<Result<_, _>>();
        let allowed_domains = allowed_domains.map_err(|problem| format!("allowed_domains: {problem}"))?;
        let details: Details =
            serde_json::from_str(&self.details).map_err(|error| format!("its manifest is malformed: {error}"))?;
        details.check()?;
        let layer = Layer::new(Source::Spider, details.settings.clone())?;
        Ok(Manifest { name: self.name.clone(), allowed_domains, details, layer })
    }
}

impl Manifest {
    /// Whether the URL selects this spider: by a domain that it lists, or by its name read as one.
    pub fn claims(&self, url: &Url) -> bool {
        let by_name = || self.name.contains('.') && self.name.parse::<Domain>().is_ok_and(|domain| domain.covers(url));
        self.allowed_domains.iter().any(|domain| domain.covers(url)) || by_name()
    }

    /// The value of each declared argument, given those from the command line.
    pub fn arguments(&self, given: &[(String, String)]) -> Result<BTreeMap<String, Option<String>>, String> {
        let declared = &self.details.arguments;
        let mut values: BTreeMap<_, _> =
            declared.iter().map(|argument| (argument.name.clone(), argument.default.clone())).collect();
        for (name, value) in given {
            let Some(slot) = values.get_mut(name) else {
                let hint = match did_you_mean(name, values.keys().map(String::as_str)) {
                    hint if !hint.is_empty() => hint,
                    _ if declared.is_empty() => "; it declares none".into(),
                    _ => format!("; it takes {}", values.into_keys().collect::<Vec<_>>().join(", ")),
                };
                return Err(format!("the spider {} has no argument {name:?}{hint}", self.name));
            };
            *slot = Some(value.clone());
        }
        match declared.iter().find(|argument| argument.required && values[&argument.name].is_none()) {
            Some(missing) => Err(format!("the spider {} needs -a {}=…", self.name, missing.name)),
            None => Ok(values),
        }
    }
}
