//! Finds a page's main content, by scoring each block of its text with a small fitted model.
//!
//! The result is a set of nodes to leave out. The rest is written from the tree, so lists, tables and code stay whole.

mod blocks;
mod choice;
mod cues;
mod features;
mod groups;
mod model;
#[cfg(test)]
mod tests;
mod topics;
pub mod training;
mod words;

use std::ops::Range;

use super::names::tag;
use super::omissions::{Omissions, Treatment};
use super::{Budget, Spent, Tree};
use blocks::{Layout, landmark};
use features::PageFeatures;

/// Returns all that is not the page's main content.
pub fn boilerplate(tree: &Tree, budget: &Budget) -> Result<Omissions, Spent> {
    let layout = Layout::of(tree, budget)?;
    if layout.blocks.is_empty() {
        return Ok(Omissions::Standard);
    }
    let features = PageFeatures::of(&layout, &model::FITTED, budget)?;
    let kept = choice::choose(&layout, &features.score(&model::FITTED, budget)?, &features.cues, budget)?;

    // Images and rules have no score. They stay between two kept blocks, in an element whose blocks are all kept, and
    // after a kept block in the page's `main` or an `article`, up to the next element with text.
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
        let (parent, first) = (&layout.containers[container.parent], container.blocks.start);
        if parent.blocks.start < first
            && kept[first - 1]
            && parent.landmarks & (landmark::MAIN | landmark::ARTICLE) != 0
        {
            let until = &mut kept_until[layout.blocks[first - 1].nodes.start as usize];
            *until = container.node.max(*until);
        }
    }
    let (mut treatments, mut until) = (layout.treatments, 0);
    for (id, node) in tree.nodes.iter().enumerate() {
        until = until.max(kept_until[id] as usize);
        if id >= until && (node.is_text() || matches!(node.name, tag::IMG | tag::HR | tag::INPUT)) {
            treatments[id] = Treatment::Omit;
        }
    }
    // A hidden element stays only for the sake of its text.
    let has_text = |blocks: &Range<usize>| dropped_before[blocks.end] - dropped_before[blocks.start] < blocks.len();
    let shown = layout.containers.iter().filter(|container| has_text(&container.blocks));
    let mut shown = shown.map(|container| container.node).peekable();
    for &id in &layout.hidden {
        while shown.next_if(|&node| node < id).is_some() {}
        if shown.peek() != Some(&id) {
            treatments[id as usize] = Treatment::Omit;
        }
    }
    // An inline element may start in a kept block and run on into one that is dropped.
    for (block, _) in layout.blocks.iter().zip(kept).filter(|(_, is_kept)| !is_kept) {
        let texts = block.nodes.clone().filter(|&id| tree.node(id).is_text());
        texts.for_each(|id| treatments[id as usize] = Treatment::Omit);
    }
    Ok(Omissions::Listed(treatments))
}
