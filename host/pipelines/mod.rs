//! The built-in item pipelines. Each declines unless its setting is given.
//!
//! A Scrapy project's media pipelines run in its plugin, and `media_store` and `images` do their work in the host.

mod dedupe;
pub mod files;
pub mod images;
pub mod key;
pub mod media_store;
mod s3_store;
mod validate;

use std::sync::Arc;

use crate::context::{Crawler, FromCrawler, ItemPipeline};

type Build = fn(&Arc<Crawler>) -> anyhow::Result<Option<Box<dyn ItemPipeline>>>;

fn build<P: FromCrawler + ItemPipeline + 'static>(
    crawler: &Arc<Crawler>,
) -> anyhow::Result<Option<Box<dyn ItemPipeline>>> {
    Ok(P::from_crawler(crawler)?.map(|pipeline| Box::new(pipeline) as _))
}

/// The built-in pipelines, each with its name and its setting. They run in this order unless `ITEM_PIPELINES`
/// gives another.
pub const BUILT_IN: [(&str, &str, Build); 3] = [
    ("validate", "ITEM_SCHEMA", build::<validate::Validate>),
    ("dedupe", "DEDUPE_FIELDS", build::<dedupe::Dedupe>),
    (files::NAME, "FILES_STORE", build::<files::Files>),
];
