//! The last stage of the item pipeline, which fails an item that lacks its `ITEM_KEY`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::context::{Crawler, Fault, FromCrawler, ItemContext, ItemPipeline, Verdict};
use crate::model::Item;
use crate::secrets::Redacted;
use crate::settings::{CHANGE_FIELD, ItemKey};

pub const NAME: &str = "ITEM_KEY";

pub struct KeyCheck {
    key: ItemKey,
    /// A history may add `_change` to the item.
    has_history: bool,
}

impl FromCrawler for KeyCheck {
    fn from_crawler(crawler: &Arc<Crawler>) -> anyhow::Result<Option<Self>> {
        let (key, has_history) = (crawler.settings.item_key.clone(), crawler.settings.history_dir.is_some());
        Ok(key.is_set().then_some(Self { key, has_history }))
    }
}

#[async_trait]
impl ItemPipeline for KeyCheck {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault> {
        let fields = item.fields();
        let problem = match self.key.of(&fields) {
            Err(field) => format!("has no key, since its `{field}` is missing or empty"),
            Ok(_) if self.has_history && fields.contains_key(CHANGE_FIELD) => {
                format!("has a `{CHANGE_FIELD}` of its own, which --changes would replace")
            }
            Ok(_) => return Ok(Verdict::Keep(item.clone())),
        };
        let from = context.page.as_ref().map(|page| format!(" from {}", Redacted(page))).unwrap_or_default();
        Err(Fault::new(format!("an item{from} {problem}")))
    }
}
