//! This module implements the `declarations` interface: a spider's changes to its manifest, which never widen
//! its scope.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use url::Url;

use super::answer;
use super::wit::declarations::Host;
use crate::document::Error;
use crate::model::{Domain, Domains};
use crate::plugin::call::{CallState, PluginConfig};
use crate::plugin::manifest::parse_domains;
use crate::plugin::messages::Amendments;

pub fn narrowed(declared: &[Domain], entries: &[String]) -> Result<Vec<Domain>, String> {
    let (domains, allowed) = (parse_domains(entries)?, declared.iter().cloned().collect::<Domains>());
    let is_outside = |domain: &&Domain| !Url::parse(&format!("http://{domain}/")).is_ok_and(|url| allowed.allow(&url));
    let added = match domains.iter().find(is_outside) {
        Some(domain) => domain.to_string(),
        None if domains.is_empty() && !declared.is_empty() => "every host".into(),
        None => return Ok(domains),
    };
    Err(format!(
        "a spider may only narrow the allowed_domains of its class, and it adds {added}; list that in the class, or list none there"
    ))
}

impl CallState {
    fn amended(&self, json: &str) -> Result<PluginConfig, Error> {
        for name in self.parse_json::<BTreeMap<String, IgnoredAny>>(json)?.keys() {
            if !Amendments::FIELDS.contains(&name.as_str()) {
                return Err(Error::invalid(format_args!("a spider cannot change its {name}; set that in the class")));
            }
            if !self.is_init {
                return Err(Error::invalid(format_args!(
                    "a spider cannot change its {name} once it has started; set that in `__init__` or `init`"
                )));
            }
        }
        let Amendments { allowed_domains, rules, sitemap_rules, sitemap_follow, namespaces } = self.parse_json(json)?;
        let mut config = PluginConfig::clone(&self.config);
        if let Some(entries) = allowed_domains {
            config.allowed_domains = narrowed(&config.allowed_domains, &entries).map_err(Error::Invalid)?;
        }
        let details = &mut config.details;
        rules.into_iter().for_each(|rules| details.rules = rules);
        sitemap_rules.into_iter().for_each(|rules| details.sitemap_rules = rules);
        sitemap_follow.into_iter().for_each(|patterns| details.sitemap_follow = patterns);
        namespaces.into_iter().for_each(|namespaces| details.namespaces = namespaces);
        details.check(self.extractor.budget.deadline()).map_err(Error::Invalid)?;
        Ok(config)
    }
}

impl Host for CallState {
    fn amend(&mut self, changes: String) -> wasmtime::Result<Result<(), String>> {
        answer(self.amended(&changes).map(|config| {
            self.extractor.set_namespaces(config.details.namespaces.clone());
            self.config = Arc::new(config);
        }))
    }
}
