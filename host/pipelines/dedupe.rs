//! The item pipeline that drops an item whose `DEDUPE_FIELDS` have the values of an earlier one's.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::context::{Crawler, Fault, FromCrawler, ItemContext, ItemPipeline, Store, Verdict};
use crate::model::Item;

pub struct Dedupe {
    fields: Vec<String>,
    seen: Store,
}

impl FromCrawler for Dedupe {
    fn from_crawler(crawler: &Arc<Crawler>) -> anyhow::Result<Option<Self>> {
        let fields = crawler.settings.dedupe_fields.clone();
        Ok((!fields.is_empty()).then(|| Self { fields, seen: crawler.store("built-in/dedupe") }))
    }
}

#[async_trait]
impl ItemPipeline for Dedupe {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault> {
        let mut fields = item.fields();
        let mut key: Value = self.fields.iter().map(|name| fields.remove(name).unwrap_or_default()).collect();
        // Items that lack their key are not thereby the same.
        if key.as_array().is_some_and(|parts| parts.iter().all(|part| part.is_null() || part == "")) {
            return Ok(Verdict::Keep(item.clone()));
        }
        key.sort_all_objects();
        let key = blake3::hash(key.to_string().as_bytes()).to_hex()[..32].to_owned();
        let seen = context.store(&self.seen).await;
        if seen.get(&key).is_some() {
            return Ok(Verdict::Drop(format!("an earlier item has the same {}", self.fields.join(" and "))));
        }
        seen.set(key, Some(String::new()));
        Ok(Verdict::Keep(item.clone()))
    }
}
