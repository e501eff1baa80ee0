//! Finds a page's main content, by scoring each block of its text with a small fitted model.
//!
//! The result is a set of nodes to leave out. The rest is written from the tree, so lists, tables and code stay whole.

mod blocks;
mod choice;
mod features;
mod model;
pub mod training;
mod words;

use super::names::tag;
use super::omissions::Omissions;
use super::{Budget, Spent, Tree};
use blocks::Layout;
use features::PageFeatures;

/// Returns all that is not the page's main content.
pub fn boilerplate(tree: &Tree, budget: &Budget) -> Result<Omissions, Spent> {
    let layout = Layout::of(tree, budget)?;
    if layout.blocks.is_empty() {
        return Ok(Omissions::Standard);
    }
    let round = PageFeatures::of(&layout, &model::FITTED, budget)?.score(&model::FITTED, budget)?;
    let kept = choice::choose(&layout, &round.scores, budget)?;

    // Images and rules have no score. They stay between two kept blocks, and in an element whose blocks are all kept.
    budget.work(2 * tree.nodes.len())?;
    let mut kept_until = vec![0; tree.nodes.len()];
    let mut dropped_before = vec![0];
    for (index, block) in layout.blocks.iter().enumerate() {
        dropped_before.push(dropped_before[index] + usize::from(!kept[index]));
        if kept[index] {
            let next = layout.blocks.get(index + 1).filter(|_| kept[index + 1]);
            kept_until[block.nodes.start as usize] = next.map_or(block.nodes.end, |next| next.nodes.start);
        }
    }
    for container in &layout.containers {
        if dropped_before[container.blocks.start] == dropped_before[container.blocks.end] {
            kept_until[container.node as usize] = tree.node(container.node).end;
        }
    }
    let (mut omitted, mut until) = (layout.omitted, 0);
    for (id, node) in tree.nodes.iter().enumerate() {
        until = until.max(kept_until[id] as usize);
        omitted[id] |= id >= until && (node.is_text() || matches!(node.name, tag::IMG | tag::HR | tag::INPUT));
    }
    // An inline element may start in a kept block and run on into one that is dropped.
    for (block, _) in layout.blocks.iter().zip(kept).filter(|(_, is_kept)| !is_kept) {
        block.nodes.clone().for_each(|id| omitted[id as usize] |= tree.node(id).is_text());
    }
    Ok(Omissions::Listed(omitted))
}
