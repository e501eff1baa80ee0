//! Chooses blocks by their scores, and then repairs what a choice block by block would break.

use std::ops::RangeInclusive;

use super::blocks::{Block, Layout, landmark};
use super::cues::Cues;
use super::model::MANUAL;
use crate::document::names::tag::*;
use crate::document::omissions::is_listing;
use crate::document::{Budget, Spent};

/// A hidden element with less text than this is a notice or a label, and no collapsed part of the content.
const MIN_HIDDEN_LENGTH: u64 = 120;
const SHORT_CONTENT_BLOCKS: usize = 20;

/// Returns whether each block is part of the main content. At least one is, if there are any.
pub fn choose(layout: &Layout<'_>, scores: &[f32], cues: &Cues, budget: &Budget) -> Result<Vec<bool>, Spent> {
    budget.work(16 * scores.len() + layout.containers.len())?;
    let is_eligible = eligible(layout);
    let scores: Vec<_> = scores.iter().zip(&is_eligible).map(|(&score, &is)| if is { score } else { 0.0 }).collect();
    let threshold = best_threshold(layout, &scores);
    let chosen: Vec<_> = scores.iter().zip(is_eligible).map(|(&score, is)| is && score >= threshold).collect();
    let mut kept = chosen.clone();
    let landmarks = |index: usize| layout.containers[layout.blocks[index].innermost].landmarks;
    let is_aside = |index| landmarks(index) & (landmark::NAVIGATION | landmark::ASIDE | landmark::FOOTER) != 0;
    let (Some(first), Some(last)) = (kept.iter().position(|&is| is), kept.iter().rposition(|&is| is)) else {
        return Ok(kept);
    };
    // A manual has little else among its text, and a gap in it costs its reader much.
    let is_doubtful = |index: usize| is_aside(index) || landmarks(index) & (landmark::HIDDEN | landmark::CONTROL) != 0;
    for index in (0..kept.len()).filter(|&index| cues.kinds[MANUAL] > 0.5 && !is_doubtful(index)) {
        let is_in_main = landmarks(index) & (landmark::MAIN | landmark::ARTICLE) != 0;
        kept[index] |= scores[index] > 0.05 && (is_in_main || (first..=last).contains(&index));
    }
    // Short content is kept whole, but for links and for what is named as something else. The model has seen little of it.
    if let Some(holder) = short_holder(layout, first..=last) {
        let named = |container: usize| cues.markup[container].named;
        for index in layout.containers[holder].blocks.clone().filter(|&index| !is_doubtful(index)) {
            let block = &layout.blocks[index];
            let is_named_apart = named(block.innermost) < named(holder) - 0.6;
            kept[index] |= !is_named_apart && 2 * block.link_length < block.length && scores[index] > 0.01;
        }
    }
    for container in &layout.containers {
        let (name, blocks) = (layout.tree.node(container.node).name, container.blocks.clone());
        // A listing has a block for each line, and is of no use with gaps.
        let is_near = (first..=last + 1).contains(&blocks.start) || blocks.contains(&first);
        if name == DIV && is_near && is_listing(layout.tree, container.node) {
            budget.work(blocks.len())?;
            kept[blocks.clone()].fill(true);
        }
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
    for index in 0..kept.len() {
        let (block, is_inside) = (&layout.blocks[index], (first..=last).contains(&index));
        let parent = |index: usize| layout.containers[layout.blocks[index].owner].wider;
        let is_beside = index > 0 && kept[index - 1] && parent(index - 1) == parent(index);
        let is_paragraph =
            layout.name_of(block.owner) == P && 2 * block.link_length < block.length && scores[index] > 0.15;
        let heads = landmarks(index) & landmark::HEADING != 0 && kept.get(index + 1) == Some(&true);
        let is_code = landmarks(index) & landmark::CODE != 0;
        kept[index] |= is_code && landmarks(index) & landmark::MAIN != 0
            || !is_aside(index) && (heads || is_beside && is_paragraph || (is_inside || is_beside) && is_code);
    }
    let is_title = |&index: &usize| layout.name_of(layout.blocks[index].owner) == H1 && !is_aside(index);
    if let Some(title) = (first.saturating_sub(12)..=first).rfind(is_title) {
        kept[title] = true;
    }
    // No repair shows a hidden element of which nothing was chosen.
    let hidden_in = |index: usize| layout.containers[layout.blocks[index].innermost].hidden_in;
    let mut is_shown = vec![false; layout.containers.len()];
    (0..kept.len()).for_each(|index| is_shown[hidden_in(index)] |= chosen[index] || hidden_in(index) == 0);
    Ok(kept.into_iter().enumerate().map(|(index, is_kept)| is_kept && is_shown[hidden_in(index)]).collect())
}

/// Returns the widest container of few blocks that holds these. The body counts only if no narrower one holds them.
fn short_holder(layout: &Layout<'_>, blocks: RangeInclusive<usize>) -> Option<usize> {
    let (containers, is_page) = (&layout.containers, |container| matches!(layout.name_of(container), BODY | HTML));
    let wider = |&container: &usize| (container != 0).then(|| containers[container].wider);
    let mut holders = std::iter::successors(Some(layout.blocks[*blocks.start()].owner), wider)
        .skip_while(|&one| containers[one].blocks.len() < 2 || !containers[one].blocks.contains(blocks.end()))
        .take_while(|&one| containers[one].blocks.len() <= SHORT_CONTENT_BLOCKS);
    let nearest = holders.next()?;
    Some(
        holders
            .take_while(|&one| one != 0 && !is_page(one) && is_as_main(layout, one, nearest))
            .last()
            .unwrap_or(nearest),
    )
}

/// Returns whether a container is in the page's `main` or an `article` if the other is.
fn is_as_main(layout: &Layout<'_>, container: usize, other: usize) -> bool {
    let is_in_main = |one: usize| layout.containers[one].landmarks & (landmark::MAIN | landmark::ARTICLE) != 0;
    is_in_main(container) || !is_in_main(other)
}

/// Returns whether each block may be chosen. One in a short hidden element may not, unless the page has no other.
fn eligible(layout: &Layout<'_>) -> Vec<bool> {
    let hidden_in = |block: &Block| layout.containers[block.innermost].hidden_in;
    let mut lengths = vec![0; layout.containers.len()];
    layout.blocks.iter().for_each(|block| lengths[hidden_in(block)] += u64::from(block.length));
    let is_eligible = |block| hidden_in(block) == 0 || lengths[hidden_in(block)] >= MIN_HIDDEN_LENGTH;
    let has_any = layout.blocks.iter().any(is_eligible);
    layout.blocks.iter().map(|block| !has_any || is_eligible(block)).collect()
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
