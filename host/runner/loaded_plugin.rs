//! A plugin as the runner's callers see it.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value};

use crate::document::Rule;
use crate::plugin::{Kind, Plugin};

/// A spider or a component that a [`Runner`](super::Runner) has found, and whose manifest has been checked.
#[derive(Clone, Debug)]
pub struct LoadedPlugin(pub(super) Plugin);

/// What a plugin's manifest declares. Its text is the plugin's own, so it must be escaped before it is printed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PluginDeclarations {
    /// A spider that lists no domain may contact every public host.
    pub allowed_domains: Vec<String>,
    /// The spider may send requests outside its allowed domains.
    pub may_leave_domains: bool,
    pub start_urls: Vec<String>,
    /// These are a spider's arguments, or a component's settings.
    pub arguments: Vec<DeclaredArgument>,
    /// These are the values that a spider gives to wasmcrawl's settings.
    pub settings: Map<String, Value>,
    pub link_rules: Vec<DeclaredRule>,
    pub sitemap_rules: Vec<DeclaredRule>,
    pub callbacks: Vec<String>,
    pub hooks: Vec<String>,
    /// These are the XML namespaces of the spider's XPath queries, by prefix.
    pub namespaces: BTreeMap<String, String>,
    /// The spider keeps no state between calls, so it runs on all cores.
    pub is_stateless: bool,
}

/// An argument that a plugin takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeclaredArgument {
    pub name: String,
    pub is_required: bool,
    pub default: Option<String>,
}

/// A rule that says which links a spider follows, and which callback gets their pages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeclaredRule {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub within_css: Vec<String>,
    pub within_xpath: Vec<String>,
    pub callback: Option<String>,
    pub follow: bool,
}

impl LoadedPlugin {
    /// Returns the name in the plugin's manifest, which need not be its file's.
    pub fn name(&self) -> &str {
        &self.0.manifest.name
    }

    /// Returns the path of the `.wasm` file.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Returns whether the plugin is a spider, and not a component.
    pub fn is_spider(&self) -> bool {
        self.0.manifest.kind == Kind::Spider
    }

    /// Returns whether the plugin is a spider of a Scrapy project.
    pub fn is_scrapy(&self) -> bool {
        self.0.manifest.details.is_scrapy
    }

    /// Returns the name of the plugin's kind, such as `spider` or `downloader middleware`.
    pub fn kind_name(&self) -> String {
        self.0.manifest.kind.to_string()
    }

    /// Returns the whole manifest, as `wasmcrawl inspect --json` shows it.
    pub fn manifest_json(&self) -> serde_json::Result<Value> {
        serde_json::to_value(&self.0.manifest)
    }

    /// Returns a copy of what the manifest declares.
    pub fn declarations(&self) -> PluginDeclarations {
        let details = self.0.manifest.details.clone();
        let rule = |Rule { allow, deny, within_css, within_xpath, callback, follow, .. }| DeclaredRule {
            allow,
            deny,
            within_css,
            within_xpath,
            callback,
            follow,
        };
        let arguments = details.arguments.into_iter().map(|argument| DeclaredArgument {
            name: argument.name,
            is_required: argument.required,
            default: argument.default,
        });
        PluginDeclarations {
            allowed_domains: self.0.manifest.allowed_domains.iter().map(ToString::to_string).collect(),
            may_leave_domains: details.may_leave_domains,
            start_urls: details.start_urls,
            arguments: arguments.collect(),
            settings: details.settings,
            link_rules: details.rules.into_iter().map(rule).collect(),
            sitemap_rules: details.sitemap_rules.into_iter().map(rule).collect(),
            callbacks: details.callbacks,
            hooks: details.hooks,
            namespaces: details.namespaces,
            is_stateless: details.stateless,
        }
    }

    pub(super) fn takes_argument(&self, name: &str) -> bool {
        self.is_scrapy() || self.0.manifest.details.arguments.iter().any(|argument| argument.name == name)
    }
}
