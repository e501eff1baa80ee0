//! This module implements the `feeds` interface: what a Scrapy project needs in order to render its feeds.

use wasmtime::Result;

use super::wit::feeds::{Demand, Feed, Fidelity, Host};
use crate::feeds;
use crate::model::{Item, JsonFidelity};
use crate::plugin::call::CallState;
use crate::settings::FeedSetting;

impl Host for CallState {
    fn requested(&mut self) -> Result<Demand> {
        let Some(link) = &self.config.engine else {
            return Ok(Demand { feeds: Vec::new(), is_trusted: false, is_job: false });
        };
        let feed = |setting: &FeedSetting| Feed {
            name: if link.is_trusted { setting.name.clone() } else { setting.shown_name() },
            overwrite: setting.overwrite,
            format: setting.format.clone(),
            fields: setting.fields.clone(),
        };
        Ok(Demand { feeds: link.feeds.iter().map(feed).collect(), is_trusted: link.is_trusted, is_job: link.is_job })
    }

    fn item(&mut self, json: String, source: String, fidelity: Fidelity) -> Result<Result<(), String>> {
        self.extractor.budget.keep(2 * size_of::<Item>() + json.len() + source.len())?;
        let fidelity = match fidelity {
            Fidelity::Exact => JsonFidelity::Exact,
            Fidelity::Approximate => JsonFidelity::Approximate,
        };
        let item = Item::parse(json).and_then(|item| item.with_source(&source, fidelity));
        Ok(item.map(|item| self.output.items.push(item)))
    }

    fn defuse(&mut self, cell: String) -> Result<String> {
        self.extractor.budget.work(cell.len() / 16)?;
        Ok(feeds::defused(cell.into()).into_owned())
    }
}
