//! The last stage of the item pipeline, which fails an item that lacks its `ITEM_KEY`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::context::{Crawler, Fault, FromCrawler, ItemContext, ItemPipeline, Verdict};
use crate::model::Item;
use crate::model::link::Redacted;
use crate::settings::ItemKey;

pub const NAME: &str = "ITEM_KEY";

pub struct KeyCheck(ItemKey);

impl FromCrawler for KeyCheck {
    fn from_crawler(crawler: &Arc<Crawler>) -> anyhow::Result<Option<Self>> {
        let key = &crawler.settings.item_key;
        Ok(key.is_set().then(|| Self(key.clone())))
    }
}

#[async_trait]
impl ItemPipeline for KeyCheck {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault> {
        let Err(field) = self.0.of(&item.fields()).map(drop) else { return Ok(Verdict::Keep(item.clone())) };
        let from = context.page.as_ref().map(|page| format!(" from {}", Redacted(page))).unwrap_or_default();
        Err(Fault::new(format!("an item{from} has no key, since its `{field}` is missing or empty")))
    }
}
