//! Weighs a page's words: those of the markup around each block, of its text, and of the headings above it.

use std::ops::Range;

use super::blocks::Layout;
use super::model::{ContentModel, KINDS};
use super::words::{self, PackedWord};
use crate::document::tree::NodeId;
use crate::document::{Budget, Spent};

/// These are the weights of the words in the markup of a container and of its ancestors.
#[derive(Clone, Copy, Default)]
pub struct MarkupWeights {
    pub own: f32,
    pub sum: f32,
    /// This is the part of the sum that comes from attributes, and not from the names of tags.
    pub named: f32,
    pub least: f32,
    pub most: f32,
}

/// A page's cues are the weights of its words, which are log-odds of being content.
pub struct Cues {
    /// This has an entry for each container.
    pub markup: Vec<MarkupWeights>,
    /// This has the weight of the first words of each block.
    pub text: Vec<f32>,
    /// This has the weight of all the headings that each block is under.
    pub section: Vec<f32>,
    /// These are the chances that the page is an article, a forum's thread, a product and so on.
    pub kinds: [f32; KINDS],
}

impl Cues {
    pub fn of(layout: &Layout<'_>, model: &ContentModel, budget: &Budget) -> Result<Self, Spent> {
        // A word counts once in an element, with all that is in it. Each has the end of the last nodes that it counted for.
        let (mut counted_until, mut seen, mut kinds) = (vec![0; model.vocabulary()], 0.0_f32, [0.0; KINDS]);
        let mut weigh = |word: PackedWord, nodes: &Range<NodeId>| {
            let found = model.weights(word).filter(|&(place, _)| counted_until[place] <= nodes.start);
            let Some((place, weights)) = found else { return 0.0 };
            if std::mem::replace(&mut counted_until[place], nodes.end) == 0 {
                seen += 1.0;
                kinds.iter_mut().zip(weights.kinds).for_each(|(sum, weight)| *sum += weight);
            }
            weights.content
        };
        words::of_page(layout.tree, budget, |word| _ = weigh(word, &(0..1)))?;
        let mut markup = vec![MarkupWeights::default()];
        for container in &layout.containers[1..] {
            layout.tree.charge(container.node, budget)?;
            let (parent, mut own, mut named) = (markup[container.parent], 0.0, 0.0);
            let nodes = layout.tree.subtree(container.node);
            words::in_markup(layout.tree, container.node, |word| {
                let weight = weigh(word, &nodes);
                (own, named) = (own + weight, named + if word.is_tag() { 0.0 } else { weight });
            });
            let (least, most) = (parent.least.min(own), parent.most.max(own));
            markup.push(MarkupWeights { own, sum: parent.sum + own, named: parent.named + named, least, most });
        }
        let (mut text, mut section) = (Vec::new(), Vec::<f32>::new());
        for (index, block) in layout.blocks.iter().enumerate() {
            let mut own = 0.0;
            words::in_text(layout, block, |word| own += weigh(word, &block.nodes));
            text.push(own);
            let mut sum = block.heading.map_or(0.0, |heading| section[heading]);
            words::in_heading(layout, index, |word| sum += weigh(word, &block.nodes));
            section.push(sum);
        }
        let top = kinds.into_iter().fold(f32::MIN, f32::max);
        let odds = kinds.map(|sum| ((sum - top) / seen.max(1.0).sqrt()).exp());
        let total: f32 = odds.iter().sum();
        Ok(Self { markup, text, section, kinds: odds.map(|one| one / total) })
    }
}
