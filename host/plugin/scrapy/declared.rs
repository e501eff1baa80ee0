//! This module turns what a Scrapy project says of its settings and its spider into a manifest, within its rights.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::ListedSpider;
use crate::model::Domain;
use crate::plugin::imports::narrowed;
use crate::plugin::manifest::{Details, Kind, Manifest};
use crate::settings::{self, Layer, SetBy, Source, TABLE};

/// This domain is reserved, so a spider that has no other may contact nothing.
const NO_HOST: &str = "invalid";

/// A line for the log about a setting or an attribute that is not honoured.
#[derive(Clone, Debug, Deserialize)]
pub struct SettingNote {
    pub text: String,
    /// The crawl may give other results than in Scrapy.
    pub is_warning: bool,
}

/// The values of the host's settings, by the priority that each has in Scrapy.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DerivedSettings {
    default: Map<String, Value>,
    project: Map<String, Value>,
    spider: Map<String, Value>,
    cmdline: Map<String, Value>,
    notes: Vec<SettingNote>,
}

/// Whose word a project's settings are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rights {
    Operator,
    Spider,
}

impl Rights {
    /// Returns the limits that hold before a project has been asked anything. Scrapy has none.
    pub fn limits(self) -> Layer {
        let values = [("PLUGIN_TIMEOUT", "600"), ("PLUGIN_MEMORY_LIMIT", "3 GiB")].into_iter();
        let values = values.filter(|_| self == Self::Operator).map(|(name, value)| (name.into(), value.into()));
        Layer::new(Source::ScrapyDefault, values).expect("these values are valid")
    }
}

impl DerivedSettings {
    pub fn into_layers(self, rights: Rights) -> Result<(Vec<Layer>, Vec<SettingNote>), String> {
        let Self { mut default, project, spider, cmdline, mut notes } = self;
        let set_by = |name: &str| settings::position(name).map(|position| TABLE[position].set_by);
        let groups = match rights {
            Rights::Operator => vec![
                (Source::ScrapyDefault, default),
                (Source::ScrapySettings, project),
                (Source::CustomSettings, spider),
                (Source::ScrapyCommandLine, cmdline),
            ],
            Rights::Spider => {
                default.retain(|name, _| set_by(name) == Ok(SetBy::Spider));
                let mut own: Map<_, _> = [project, spider, cmdline].into_iter().flatten().collect();
                own.retain(|name, _| {
                    let is_operators = set_by(name).is_ok_and(|set_by| set_by == SetBy::Operator) || name.contains('.');
                    notes.extend(is_operators.then(|| SettingNote {
                        text: format!(
                            "its {name} is ignored: a .wasm file may not set that, but -s and wasmcrawl.toml may"
                        ),
                        is_warning: true,
                    }));
                    !is_operators
                });
                vec![(Source::ScrapyDefault, default), (Source::Spider, own)]
            }
        };
        let layers = groups.into_iter().map(|(source, values)| Layer::new(source, values));
        Ok(([Ok(rights.limits())].into_iter().chain(layers).collect::<Result<_, _>>()?, notes))
    }
}

/// What a spider's class, or the spider itself, declares.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SpiderDeclarations {
    allowed_domains: Vec<String>,
    start_urls: Vec<String>,
    callbacks: Vec<String>,
    hooks: Vec<String>,
    settings: DerivedSettings,
}

/// Returns the entries that are domains. Scrapy passes over the others, and they never allow a host.
fn usable_domains(entries: &[String], notes: &mut Vec<SettingNote>) -> Vec<String> {
    let is_usable = |entry: &&String| {
        let problem = entry.parse::<Domain>().err();
        let note =
            |problem| SettingNote { text: format!("allowed_domains: {problem}; it is ignored"), is_warning: true };
        notes.extend(problem.as_ref().map(note));
        problem.is_none()
    };
    let usable: Vec<_> = entries.iter().filter(is_usable).cloned().collect();
    if usable.is_empty() && !entries.is_empty() { vec![NO_HOST.into()] } else { usable }
}

impl ListedSpider {
    /// Returns the manifest by which the spider is indexed, before it has been selected.
    pub fn manifest(&self) -> Manifest {
        let domains = usable_domains(&self.allowed_domains, &mut Vec::new());
        Manifest {
            kind: Kind::Spider,
            name: self.name.clone(),
            allowed_domains: domains.iter().filter_map(|entry| entry.parse().ok()).collect(),
            details: Details { is_scrapy: true, may_leave_domains: self.may_leave_domains, ..Details::default() },
            layers: Vec::new(),
            notes: Vec::new(),
            is_trusted: false,
        }
    }
}

impl SpiderDeclarations {
    pub fn into_manifest(self, listed: &ListedSpider, rights: Rights) -> Result<Manifest, String> {
        let Self { allowed_domains, start_urls, callbacks, hooks, settings } = self;
        let (manifest, (layers, mut notes)) = (listed.manifest(), settings.into_layers(rights)?);
        let bounds = match rights {
            Rights::Operator => &[][..],
            Rights::Spider => &manifest.allowed_domains,
        };
        let mut entries = usable_domains(&allowed_domains, &mut notes);
        if entries.is_empty() && !bounds.is_empty() {
            let text = "its offsite filter stays on: a .wasm file keeps to the allowed_domains of its class".into();
            notes.push(SettingNote { text, is_warning: true });
            entries = bounds.iter().map(Domain::to_string).collect();
        }
        let may_leave_domains = rights == Rights::Operator || listed.may_leave_domains;
        Ok(Manifest {
            allowed_domains: narrowed(bounds, &entries)?,
            details: Details { start_urls, callbacks, hooks, may_leave_domains, ..manifest.details },
            layers,
            notes,
            is_trusted: rights == Rights::Operator,
            ..manifest
        })
    }
}
