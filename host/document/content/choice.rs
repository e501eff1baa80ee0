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
        // A short list or a table is kept whole if half of it is kept.
        if name == TABLE || matches!(name, UL | OL) && blocks.len() < 32 {
            budget.work(blocks.len())?;
            let lengths = blocks.clone().map(|index| (kept[index], i64::from(layout.blocks[index].length)));
            let is_short = |index: usize| layout.blocks[index].length < 400;
            if blocks.clone().all(is_short)
                && lengths.map(|(is_kept, length)| if is_kept { length } else { -length }).sum::<i64>() > 0
            {
                kept[blocks].fill(true);
            }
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
