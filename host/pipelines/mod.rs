//! The built-in item pipelines. Each declines unless its setting is given.

mod dedupe;
pub mod files;
mod validate;

use std::sync::Arc;

use crate::context::{Crawler, FromCrawler, ItemPipeline};

type Build = fn(&Arc<Crawler>) -> anyhow::Result<Option<Box<dyn ItemPipeline>>>;

fn build<P: FromCrawler + ItemPipeline + 'static>(
    crawler: &Arc<Crawler>,
) -> anyhow::Result<Option<Box<dyn ItemPipeline>>> {
    Ok(P::from_crawler(crawler)?.map(|pipeline| Box::new(pipeline) as _))
}

/// Each with its name and its setting, in the order that they run unless `ITEM_PIPELINES` places them.
pub const BUILT_IN: [(&str, &str, Build); 3] = [
    ("validate", "ITEM_SCHEMA", build::<validate::Validate>),
    ("dedupe", "DEDUPE_FIELDS", build::<dedupe::Dedupe>),
    (files::NAME, "FILES_STORE", build::<files::Files>),
];
