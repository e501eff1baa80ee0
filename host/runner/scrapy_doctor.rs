//! Saying for each spider of the operator's own Scrapy project what stands in its way.

use anyhow::Result;

use super::doctor::examine_spider;
use super::{Diagnosis, LoadedPlugin, Runner};
use crate::plugin::{Index, Obstacle, ScrapySession, SpiderListing};
use crate::text::counted;

impl Runner {
    async fn listing_to_examine(&self, names: &[String]) -> Result<(ScrapySession, SpiderListing)> {
        let mut session = self.own_session(None).await?;
        if !names.is_empty() {
            let source = &self.own_project()?.source;
            let files: Vec<_> = names.iter().flat_map(|name| source.sources_declaring(name)).collect();
            let listing = session.list(Some(&files)).await?;
            if names.iter().all(|name| listing.get(name).is_some()) || !listing.broken.is_empty() {
                return Ok((session, listing));
            }
        }
        let listing = self.own_listing(async || session.list(None).await).await?;
        Ok((session, listing))
    }

    /// Examines the spiders that have these names, or all. It imports them, and creates none.
    pub(super) async fn examine_scrapy_project(&self, index: &Index, names: &[String]) -> Vec<Diagnosis> {
        let (mut session, listing) = match self.listing_to_examine(names).await {
            Ok(found) => found,
            Err(error) => {
                return vec![Diagnosis::problem(format_args!("no spider can run: {error:#}"), "correct that first")];
            }
        };
        let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
        let broken = listing.broken.iter().map(|broken| {
            let declared = self.own_project().map(|own| own.source.names_in(&broken.module)).unwrap_or_default();
            let subject =
                if declared.is_empty() { String::new() } else { format!("{} will not run: ", declared.join(", ")) };
            Diagnosis::problem(format_args!("{subject}{}", broken.error()), "`wasmcrawl list` shows the traceback")
        });
        let duplicates = listing.duplicates().into_iter().filter(|(name, _)| is_wanted(name));
        let duplicates = duplicates.map(|(_, problem)| Diagnosis::problem(problem, "rename one of them"));
        let missing = names.iter().filter(|name| listing.broken.is_empty() && listing.get(name).is_none());
        let missing = missing
            .map(|name| Diagnosis::problem(format_args!("there is no spider named {name:?}"), "see `wasmcrawl list`"));
        let mut findings: Vec<_> = broken.chain(duplicates).chain(missing).collect();

        let (mut all, mut ready) = (0, 0);
        for listed in listing.distinct().filter(|listed| is_wanted(&listed.name)) {
            let (name, before) = (&listed.name, findings.len());
            match session.examine(listed).await {
                Err(error) => findings.push(Diagnosis::problem(
                    format_args!("{name} will not run: {error:#}"),
                    format_args!("`wasmcrawl inspect {name}` shows the traceback"),
                )),
                Ok((spider, obstacles)) => {
                    findings.extend(obstacles.into_iter().map(|Obstacle { what, cure, is_certain }| {
                        let what = format!("{name} {what}");
                        if is_certain { Diagnosis::Problem { what, cure } } else { Diagnosis::Note { what, cure } }
                    }));
                    examine_spider(self, index, &LoadedPlugin(spider), &mut findings);
                }
            }
            let is_problem = |finding: &Diagnosis| matches!(finding, Diagnosis::Problem { .. });
            if findings[before..].iter().any(is_problem) {
                findings.pop_if(|last| matches!(last, Diagnosis::Fine(_)));
            } else {
                ready += 1;
            }
            all += 1;
        }
        if ready > 0 {
            findings
                .push(Diagnosis::Fine(format!("nothing stands in the way of {ready} of {}", counted(all, "spider"))));
        }
        findings
    }
}
