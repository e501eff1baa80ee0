//! The item pipeline that drops an item which does not fit the JSON Schema in `ITEM_SCHEMA`.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use boon::{CompileError, Compiler, SchemaIndex, Schemas, ValidationError};
use serde_json::Value;

use crate::context::{Crawler, Fault, FromCrawler, ItemContext, ItemPipeline, Verdict};
use crate::model::Item;

pub struct Validate {
    schemas: Schemas,
    root: SchemaIndex,
}

impl FromCrawler for Validate {
    fn from_crawler(crawler: &Arc<Crawler>) -> anyhow::Result<Option<Self>> {
        let Some(path) = &crawler.settings.item_schema else { return Ok(None) };
        let compile = || {
            let schema = serde_json::from_str(&encoding_rs::UTF_8.decode(&std::fs::read(path)?).0)?;
            let location =
                url::Url::from_file_path(std::path::absolute(path)?).ok().context("its path is not a valid URL")?;
            let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
            compiler.enable_format_assertions();
            let explained = |error: CompileError| anyhow!("{}", format!("{error:#}").replace('\n', " "));
            compiler.add_resource(location.as_str(), schema).map_err(explained)?;
            let root = compiler.compile(location.as_str(), &mut schemas).map_err(explained)?;
            anyhow::Ok(Some(Self { schemas, root }))
        };
        compile().with_context(|| format!("ITEM_SCHEMA {}", path.display()))
    }
}

fn deepest<'a, 's, 'v>(error: &'a ValidationError<'s, 'v>) -> &'a ValidationError<'s, 'v> {
    error.causes.first().map_or(error, deepest)
}

#[async_trait]
impl ItemPipeline for Validate {
    async fn process_item(&self, item: &Item, _: &mut ItemContext) -> Result<Verdict, Fault> {
        let value = Value::Object(item.fields());
        Ok(match self.schemas.validate(&value, self.root).as_ref().map_err(deepest) {
            Ok(()) => Verdict::Keep(item.clone()),
            Err(error) => {
                Verdict::Drop(format!("it does not fit ITEM_SCHEMA at '{}': {}", error.instance_location, error.kind))
            }
        })
    }
}
