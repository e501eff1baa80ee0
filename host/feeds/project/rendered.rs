//! The sink that has a project choose, select and spell the items of one feed.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{ITEMS_A_CALL, ProjectFeed, Returned};
use crate::feeds::{Delivery, Format, Quality, Sink};
use crate::model::{Item, terminal_safe_json};

#[derive(Serialize)]
struct RenderInput<'a> {
    items: Vec<Returned<'a>>,
}

pub struct Rendered {
    sink: Box<dyn Sink>,
    project: Arc<ProjectFeed>,
    format: Format,
    has_items: bool,
}

impl Rendered {
    pub fn new(sink: Box<dyn Sink>, project: Arc<ProjectFeed>, format: Format) -> Self {
        Self { has_items: sink.job_items() > 0, sink, project, format }
    }

    fn text_item(&self, text: String) -> Result<Item> {
        ensure!(text.bytes().all(|byte| byte >= b' ' || b"\t\n\r".contains(&byte)), "an item has a control character");
        // Only the operator's own exporters may write what is not JSON, such as NaN.
        let is_json = matches!(self.format, Format::JsonLines | Format::Json);
        let is_one_object =
            || Item::parse(text.clone()).is_ok() && (self.format == Format::Json || !text.trim().contains('\n'));
        ensure!(self.project.is_trusted || !is_json || is_one_object(), "an item is not one JSON object");
        Ok(Item::of_text(&match self.format {
            Format::JsonLines | Format::Json => terminal_safe_json(text),
            Format::Xml | Format::Csv | Format::Parquet | Format::Markdown | Format::Rows | Format::Exported => text,
        }))
    }

    fn render(&mut self, items: &[Item]) -> Result<Vec<Item>> {
        let mut rendered = Vec::with_capacity(items.len());
        let input = RenderInput { items: items.iter().map(Returned).collect() };
        let answers: Vec<Box<RawValue>> = self.project.ask("feed_render", input)?;
        ensure!(answers.len() == items.len(), "the project did not answer for each item");
        for (item, answer) in items.iter().zip(answers) {
            match answer.get() {
                "true" => rendered.push(item.clone()),
                // The project has reported why it cannot write this one. A table resumes a job by its count of rows.
                "false" if self.format == Format::Rows => rendered.push(item.clone()),
                "false" => {}
                "null" => self.sink.pass_over(),
                text if text.starts_with('"') => rendered.push(self.text_item(serde_json::from_str(text)?)?),
                fields => rendered.push(Item::parse(fields.into()).map_err(anyhow::Error::msg)?),
            }
        }
        Ok(rendered)
    }

    fn deliver(&mut self, items: &[Item]) -> Result<()> {
        self.has_items |= !items.is_empty();
        if items.is_empty() { Ok(()) } else { self.sink.write(items) }
    }
}

impl Sink for Rendered {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let renders_all = self.project.plan.renders_all;
        // An exporter is given the sources themselves.
        let wants_sources = self.format == Format::Exported;
        if !renders_all && (wants_sources || !items.iter().any(Item::is_approximate)) {
            return self.deliver(items);
        }
        items.chunks(ITEMS_A_CALL).try_for_each(|items| self.render(items).and_then(|rendered| self.deliver(&rendered)))
    }

    fn pass_over(&mut self) {
        self.has_items = true;
        self.sink.pass_over();
    }

    fn holds_back(&self) -> bool {
        self.sink.holds_back()
    }

    fn job_items(&self) -> u64 {
        self.sink.job_items()
    }

    fn close(self: Box<Self>, quality: Quality) -> Result<Delivery> {
        if self.has_items || self.project.plan.store_empty {
            return self.sink.close(quality);
        }
        // A result that is not good makes no empty file, and replaces nothing.
        self.sink.close(Quality::Partial).map(|_| Delivery::Delivered)
    }
}
