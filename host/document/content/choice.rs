//! Chooses blocks by their scores, and then repairs what a choice block by block would break.

use super::blocks::{Layout, landmark};
use crate::document::names::tag::*;
use crate::document::{Budget, Spent};

/// Returns whether each block is part of the main content. At least one is, if there are any.
pub fn choose(layout: &Layout<'_>, scores: &[f32], budget: &Budget) -> Result<Vec<bool>, Spent> {
    budget.work(16 * scores.len() + layout.containers.len())?;
    let threshold = best_threshold(layout, scores);
    let mut kept: Vec<_> = scores.iter().map(|&score| score >= threshold).collect();
    let landmarks = |index: usize| layout.containers[layout.blocks[index].innermost].landmarks;
    let is_aside = |index| landmarks(index) & (landmark::NAVIGATION | landmark::ASIDE | landmark::FOOTER) != 0;
    let (Some(first), Some(last)) = (kept.iter().position(|&is| is), kept.iter().rposition(|&is| is)) else {
        return Ok(kept);
    };
    for container in &layout.containers {
        let (name, blocks) = (layout.tree.node(container.node).name, container.blocks.clone());
        if name != TABLE && !(matches!(name, UL | OL) && blocks.len() < 32) {
            continue;
        }
        // A table or a short list stays whole if most of it is kept, or if it goes on from kept text beside it.
        budget.work(blocks.len())?;
        let (mut length, mut kept_length, mut link_length, mut longest) = (0, 0, 0, 0);
        for (block, &is_kept) in layout.blocks[blocks.clone()].iter().zip(&kept[blocks.clone()]) {
            (length, link_length) = (length + block.length, link_length + block.link_length);
            (kept_length, longest) = (kept_length + u32::from(is_kept) * block.length, longest.max(block.length));
        }
        let mut openers = layout.tree.subtree(container.node).take(24);
        let has_headings = name == TABLE && openers.any(|id| layout.tree.node(id).name == TH);
        let follows = blocks.start > layout.containers[container.wider].blocks.start && kept[blocks.start - 1];
        let is_data = name == TABLE && longest < 400 || has_headings;
        let is_inside = (first..=last).contains(&blocks.start);
        let belongs = (follows && (is_data || is_inside) || is_data && is_inside) && !is_aside(blocks.start);
        if 2 * kept_length > length && (longest < 400 || has_headings)
            || belongs && (2 * link_length < length || has_headings && follows)
        {
            kept[blocks].fill(true);
        }
    }
    // Code stays, as do the headings of what is kept, and the paragraphs beside kept ones.
    for index in (0..kept.len()).filter(|&index| !is_aside(index)) {
        let (block, is_inside) = (&layout.blocks[index], (first..=last).contains(&index));
        let parent = |index: usize| layout.containers[layout.blocks[index].owner].wider;
        let is_beside = index > 0 && kept[index - 1] && parent(index - 1) == parent(index);
        let is_paragraph =
            layout.name_of(block.owner) == P && 2 * block.link_length < block.length && scores[index] > 0.15;
        let heads = landmarks(index) & landmark::HEADING != 0 && kept.get(index + 1) == Some(&true);
        kept[index] |=
            heads || is_beside && is_paragraph || (is_inside || is_beside) && landmarks(index) & landmark::CODE != 0;
    }
    let is_title = |&index: &usize| layout.name_of(layout.blocks[index].owner) == H1 && !is_aside(index);
    if let Some(title) = (first.saturating_sub(12)..=first).rfind(is_title) {
        kept[title] = true;
    }
    Ok(kept)
}

/// Returns the score from which on blocks give the highest expected F1.
fn best_threshold(layout: &Layout<'_>, scores: &[f32]) -> f32 {
    let mut ranked: Vec<_> =
        scores.iter().zip(&layout.blocks).map(|(&score, block)| (score, block.length as f32)).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let content: f32 = ranked.iter().map(|(score, length)| score * length).sum();
    let (mut found, mut taken, mut best, mut threshold) = (0.0, 0.0, 0.0, 0.0);
    for (score, length) in ranked {
        (found, taken) = (found + score * length, taken + length);
        if found / (taken + content) > best {
            (best, threshold) = (found / (taken + content), score);
        }
    }
    threshold
}
