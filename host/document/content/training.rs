//! Shows `scripts/fit_content.py` what the extractor sees of a page, so that the features are computed in one place.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::blocks::{Block, Layout};
use super::features::PageFeatures;
use super::model::ContentModel;
use super::{choice, words};
use crate::document::names::tag;
use crate::document::omissions::Treatment;
use crate::document::{Budget, html};

/// A content trainer describes pages under a model that is being fitted.
#[doc(hidden)]
pub struct ContentTrainer(ContentModel);

impl ContentTrainer {
    pub fn new(model: &str) -> Option<Self> {
        ContentModel::parse(model).map(Self)
    }

    /// Returns a page's blocks and containers as JSON, and a row for each block: its score, whether it is kept, and
    /// its features.
    pub fn describe(&self, page: &str) -> Option<(Value, Vec<f32>)> {
        let budget = Budget::new(Instant::now() + Duration::from_secs(600), usize::MAX);
        let tree = html::parse(page, &budget).ok()?;
        let layout = Layout::of(&tree, &budget).ok()?;
        let features = PageFeatures::of(&layout, &self.0, &budget).ok()?;
        let (scores, by_words) = (features.score(&self.0, &budget).ok()?, features.by_words());
        let kept = choice::choose(&layout, &scores, &features.cues, &budget).ok()?;
        let (mut blocks, mut rows) = (Vec::new(), Vec::new());
        for (index, block) in layout.blocks.iter().enumerate() {
            let (row, mut found) = (features.describe(index, &by_words), Vec::new());
            rows.extend([scores[index], f32::from(kept[index])].into_iter().chain(row));
            words::in_text(&layout, block, |word| found.push(word.spelling()));
            let mut heading = Vec::new();
            words::in_heading(&layout, index, |word| heading.push(word.spelling()));
            let text = spaced_text(&layout, block);
            let is_hidden = layout.containers[block.innermost].hidden_in != 0;
            blocks.push(json!({
                "text": text, "container": block.innermost, "words": found, "under": block.heading, "heading": heading,
                "is_hidden": is_hidden,
            }));
        }
        let containers = layout.containers.iter().map(|container| {
            let mut found = Vec::new();
            words::in_markup(&tree, container.node, |word| found.push(word.spelling()));
            json!([container.parent, found])
        });
        let mut found = Vec::new();
        words::of_page(&tree, &budget, |word| found.push(word.spelling())).ok()?;
        Some((json!({"words": found, "blocks": blocks, "containers": containers.collect::<Value>()}), rows))
    }
}

/// Returns a block's text, with a space wherever it would be written with one.
fn spaced_text(layout: &Layout<'_>, block: &Block) -> String {
    let mut text = String::new();
    for id in layout.text_nodes(block) {
        let follows_break = layout.tree.node(id - 1).name == tag::BR;
        text.extend((follows_break || layout.treatments[id as usize] == Treatment::SetApart).then_some(' '));
        text += &layout.tree.text(id);
    }
    text
}
