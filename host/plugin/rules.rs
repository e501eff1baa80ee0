//! This module holds the callbacks that the host runs for a spider: its link rules and its sitemaps.

use std::sync::Arc;

use super::call::CallState;
use super::imports::RequestFactory;
use crate::document::{Budget, Error, Page, Rule};
use crate::model::{Options, Role};
use crate::secrets::Redacted;

fn factory<'a>(
    page: &'a Page,
    callback: Option<&String>,
    role: Option<Role>,
    budget: &'a Budget,
) -> RequestFactory<'a> {
    let options = Options {
        callback: callback.cloned(),
        role,
        cookie_jar: page.response.request.options.cookie_jar.clone(),
        ..Options::default()
    };
    RequestFactory { page: Some(page), options: Arc::new(options), budget, referer: None }
}

impl CallState {
    /// Adds the requests that the page's role calls for.
    pub fn apply_role(&mut self) -> Result<(), Error> {
        match self.page.as_ref().and_then(|page| page.response.request.options.role) {
            Some(Role::Rules | Role::CallbackAndRules) => self.apply_rules(),
            Some(Role::Sitemap) => self.read_sitemap(),
            Some(Role::ForItem) | None => Ok(()),
        }
    }

    /// A link goes to the first rule that takes it.
    fn apply_rules(&mut self) -> Result<(), Error> {
        let Some(page) = &self.page else { return Ok(()) };
        let mut taken = foldhash::HashSet::default();
        for rule in &self.config.details.rules {
            let factory = factory(
                page,
                rule.callback.as_ref(),
                rule.callback.as_ref().map_or(Some(Role::Rules), |_| role_beside_callback(rule)),
                &self.extractor.budget,
            );
            for (hit, url) in self.extractor.links(page, rule)? {
                if taken.insert(hit.node) {
                    let element = self.extractor.node_at(self.extractor.root(page)?, hit)?;
                    factory.add(Ok(url), element, &mut self.output)?;
                }
            }
        }
        Ok(())
    }

    fn read_sitemap(&mut self) -> Result<(), Error> {
        let Some(page) = &self.page else { return Ok(()) };
        let (details, budget) = (&self.config.details, &self.extractor.budget);
        let filter = |allow, deny| self.extractor.url_filter(allow, deny);
        let entries = self.extractor.sitemap(page)?;
        // A robots.txt mostly names an index, which must be read to find the sitemaps that are wanted.
        let followed =
            if entries.iter().any(|entry| entry.is_in_robots_txt) { &[][..] } else { &details.sitemap_follow };
        let maps = [(filter(followed, &[])?, factory(page, None, Some(Role::Sitemap), budget))];
        let pages = details.sitemap_rules.iter().map(|rule| {
            Ok((
                filter(&rule.allow, &rule.deny)?,
                factory(page, rule.callback.as_ref(), role_beside_callback(rule), budget),
            ))
        });
        let pages = pages.collect::<Result<Vec<_>, Error>>()?;

        if entries.is_empty() {
            self.config.log.warn(format_args!("{} lists no pages and no sitemaps", Redacted(page.response.url())));
        }
        for entry in &entries {
            let url = page.response.url().join(&entry.url).or(Err(entry.url.as_str()));
            for (filter, factory) in if entry.is_sitemap { &maps[..] } else { &pages } {
                if filter.passes(url.as_ref().map_or(&entry.url, |url| url.as_str()))? {
                    factory.add(url, None, &mut self.output)?;
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Returns what the host does with a page that a rule sends to a callback.
fn role_beside_callback(rule: &Rule) -> Option<Role> {
    rule.follow.then_some(Role::CallbackAndRules)
}
