//! Shows `scripts/fit_content.py` what the extractor sees of a page, so that the features are computed in one place.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::blocks::Layout;
use super::features::PageFeatures;
use super::model::ContentModel;
use super::{choice, words};
use crate::document::{Budget, html};

/// A content trainer describes pages under a model that is being fitted.
#[doc(hidden)]
pub struct ContentTrainer(ContentModel);

impl ContentTrainer {
    pub fn new(model: &str) -> Option<Self> {
        ContentModel::parse(model).map(Self)
    }

    /// Returns a page's blocks and containers as JSON, and the features that the model's next round would see.
    pub fn describe(&self, page: &str) -> Option<(Value, Vec<f32>)> {
        let budget = Budget::new(Instant::now() + Duration::from_secs(600), usize::MAX);
        let tree = html::parse(page, &budget).ok()?;
        let layout = Layout::of(&tree, &budget).ok()?;
        let features = PageFeatures::of(&layout, &self.0, &budget).ok()?;
        let round = features.score(&self.0, &budget).ok()?;
        let kept = choice::choose(&layout, &round.scores, &budget).ok()?;
        let (mut blocks, mut rows) = (Vec::new(), Vec::new());
        for (index, block) in layout.blocks.iter().enumerate() {
            let (mut row, mut found) = ([0.0; _], Vec::new());
            features.describe(index, &round, &mut row);
            rows.extend(row);
            words::in_text(&layout, block, |word| found.push(word.spelling()));
            blocks.push(json!([layout.texts(block).collect::<String>(), block.innermost, found, kept[index]]));
        }
        let containers = layout.containers.iter().map(|container| {
            let mut found = Vec::new();
            words::in_markup(&tree, container.node, |word| found.push(word.spelling()));
            json!([container.parent, found])
        });
        Some((json!({"blocks": blocks, "containers": containers.collect::<Value>()}), rows))
    }
}
