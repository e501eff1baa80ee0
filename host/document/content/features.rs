//! Describes each block by numbers, and scores it with the model. A change to a feature needs a new fit.

use std::ops::Range;

use super::blocks::{Block, Layout, is_full_stop, landmark};
use super::cues::Cues;
use super::groups::{Group, Repeats};
use super::model::{ContentModel, compressed};
use super::topics::Topics;
use crate::document::names::tag::*;
use crate::document::{Budget, Spent};

pub const FEATURES: usize = 180;
pub type FeatureRow = [f32; FEATURES];

/// Scoring one block costs about this many steps.
const STEPS_A_BLOCK: usize = 128;

/// Running sums give the total of a quantity over any range of blocks.
struct RunningSums(Vec<f64>);

impl RunningSums {
    fn of(values: impl Iterator<Item = f32>) -> Self {
        let sums = values.scan(0.0, |sum, value| {
            *sum += f64::from(value);
            Some(*sum)
        });
        Self(std::iter::once(0.0).chain(sums).collect())
    }

    fn over(&self, range: &Range<usize>) -> f32 {
        (self.0[range.end] - self.0[range.start]) as f32
    }
}

/// The features of a page are all that is known of its blocks before any has a score.
pub struct PageFeatures<'a> {
    layout: &'a Layout<'a>,
    pub cues: Cues,
    repeats: Repeats,
    topics: Topics,
    length: RunningSums,
    links: RunningSums,
    prose: RunningSums,
    images: RunningSums,
    prices: RunningSums,
    /// A block counts here by its length, times the share of its words that are in the page's title or description.
    relevance: RunningSums,
    /// This is the block of the first `h1` that is not the site's own, or else the one most like the page's title.
    title: usize,
    /// This has the nearest heading at or before each block.
    headings: Vec<usize>,
    /// This is the length of the longest row of records.
    longest_row: f32,
    /// These describe the page as a whole.
    overall: [f32; 9],
}

/// Word scores are each block's chance of being content by its words alone, with their totals over the page.
pub struct WordScores {
    scores: Vec<f32>,
    /// The mass of a block is its length times its score.
    mass: RunningSums,
    style_mass: Vec<f32>,
    row_mass: Vec<f32>,
    /// This has the highest score among the blocks that have each text.
    best_copy: Vec<f32>,
    affinities: Vec<f32>,
    /// A block counts here by its length times its affinity.
    affinity: RunningSums,
    /// These are the blocks of the container that has the most content and the least else.
    best: Range<usize>,
}

fn chance(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}

fn share(part: f32, whole: f32) -> f32 {
    part / whole.max(1.0)
}

impl<'a> PageFeatures<'a> {
    pub fn of(layout: &'a Layout<'a>, model: &ContentModel, budget: &Budget) -> Result<Self, Spent> {
        let Layout { blocks, containers, .. } = layout;
        budget.work((blocks.len() + containers.len()) * STEPS_A_BLOCK)?;
        let (cues, topics) = (Cues::of(layout, model, budget)?, Topics::of(layout, budget)?);
        let is_in = |block: &Block, landmarks| containers[block.innermost].landmarks & landmarks != 0;
        let sums = |value: &dyn Fn(&Block) -> u32| RunningSums::of(blocks.iter().map(|block| value(block) as f32));
        let length = sums(&|block| block.length);
        let links = sums(&|block| block.link_length);
        let prose =
            sums(&|block| if block.length > 80 && block.stops > 0 { block.length - block.link_length } else { 0 });
        let mut titles = (0..blocks.len()).filter(|&index| layout.name_of(blocks[index].owner) == H1);
        let title = titles.clone().find(|&index| blocks[index].link_length == 0).or_else(|| titles.next_back());
        let likeness = |index: usize| topics.overlaps[index][0] * topics.overlaps[index][5];
        let most_like_title = (0..blocks.len()).rev().max_by(|&a, &b| likeness(a).total_cmp(&likeness(b)));
        let repeats = Repeats::of(layout, |container| length.over(&containers[container].blocks) as u32);
        let rows = repeats.record_of.iter().filter(|&&record| record != 0);
        let longest_row = rows.map(|&record| repeats.twins.group(record).length).fold(0.0, f32::max);
        let overlaps = blocks.iter().zip(&topics.overlaps);
        let relevance = RunningSums::of(overlaps.map(|(block, shares)| block.length as f32 * (shares[0] + shares[1])));
        let headings = blocks.iter().enumerate().scan(0, |last, (index, block)| {
            *last = if is_in(block, landmark::HEADING) { index } else { *last };
            Some(*last)
        });
        let all = 0..blocks.len();
        let share_in = |landmarks| {
            share(
                blocks.iter().filter(|block| is_in(block, landmarks)).map(|block| block.length as f32).sum(),
                length.over(&all),
            )
        };
        let overall = [
            prose.over(&all),
            share(prose.over(&all), length.over(&all)),
            share_in(landmark::MAIN),
            share_in(landmark::ARTICLE),
            share(
                blocks.iter().filter(|block| block.has_currency && block.length < 40).count() as f32,
                blocks.len() as f32,
            ),
            share_in(landmark::CODE),
            f32::from(title.is_some()),
            share_in(landmark::HIDDEN),
            share(longest_row, length.over(&all)),
        ];
        Ok(Self {
            layout,
            cues,
            repeats,
            topics,
            images: sums(&|block| block.images),
            prices: sums(&|block| u32::from(block.has_currency && block.length < 40)),
            relevance,
            title: title.or(most_like_title).unwrap_or_default(),
            longest_row,
            headings: headings.collect(),
            length,
            links,
            prose,
            overall,
        })
    }

    /// Returns each block's chance of being content: by the network, which sees the scores by words, or else by those.
    pub fn score(&self, model: &ContentModel, budget: &Budget) -> Result<Vec<f32>, Spent> {
        let by_words = self.by_words();
        let Some(network) = &model.network else { return Ok(by_words.scores) };
        let score =
            |index| budget.work(STEPS_A_BLOCK).map(|()| chance(network.answer(&self.describe(index, &by_words))));
        (0..by_words.scores.len()).map(score).collect()
    }

    pub fn by_words(&self) -> WordScores {
        let (Layout { blocks, containers, .. }, repeats) = (self.layout, &self.repeats);
        let Cues { markup, text, section, .. } = &self.cues;
        let score =
            |(index, block): (usize, &Block)| chance(markup[block.innermost].sum + text[index] + section[index]);
        let scores: Vec<_> = blocks.iter().enumerate().map(score).collect();
        let masses = || blocks.iter().zip(&scores).map(|(block, score)| block.length as f32 * score);
        let mass = RunningSums::of(masses());
        let style_mass = repeats.same_style.totals(masses());
        let row_mass = repeats.twins.totals(containers.iter().map(|container| mass.over(&container.blocks)));
        let mut best_copy = vec![0.0_f32; repeats.same_text.groups.len()];
        for (&score, &group) in scores.iter().zip(&repeats.same_text.group_of) {
            best_copy[group] = best_copy[group].max(score);
        }
        let affinities = self.topics.affinities(&scores);
        let affinity = RunningSums::of(blocks.iter().zip(&affinities).map(|(block, one)| block.length as f32 * one));
        let worth = |blocks: &Range<usize>| {
            mass.over(blocks) / (self.length.over(blocks) + mass.over(&(0..scores.len())) + 1.0)
        };
        let ranges = self.layout.containers.iter().map(|container| (worth(&container.blocks), &container.blocks));
        let best = ranges.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, blocks)| blocks.clone()).unwrap_or_default();
        WordScores { scores, mass, style_mass, row_mass, best_copy, affinities, affinity, best }
    }

    pub fn describe(&self, index: usize, by_words: &WordScores) -> FeatureRow {
        let Layout { blocks, containers, .. } = self.layout;
        let (cues, repeats) = (&self.cues, &self.repeats);
        let (block, all) = (&blocks[index], 0..blocks.len());
        let (length, page_length, page_mass) = (block.length as f32, self.length.over(&all), by_words.mass.over(&all));
        let (mut row, mut filled) = ([0.0; FEATURES], 0);
        let mut put = |values: &[f32]| {
            row[filled..filled + values.len()].copy_from_slice(values);
            filled += values.len();
        };
        let density = |range: &Range<usize>| share(by_words.mass.over(range), self.length.over(range));
        let link_share = |range: &Range<usize>| share(self.links.over(range), self.length.over(range));

        // The block itself.
        put(&[length, block.links as f32, block.texts as f32, block.images as f32, block.stops as f32]);
        put(&[block.link_length, block.commas, block.digits, block.capitals].map(|count| share(count as f32, length)));
        put(&[block.has_currency, is_full_stop(block.last_character), block.last_character == ':'].map(f32::from));
        let name = self.layout.name_of(block.owner);
        put(&[name == P, name == LI, name == DIV, name == H1, name == H2].map(f32::from));
        let (container, weights) = (&containers[block.innermost], cues.markup[block.innermost]);
        put(&std::array::from_fn::<_, { landmark::COUNT }, _>(|bit| f32::from(container.landmarks >> bit & 1)));
        put(&[
            weights.sum,
            weights.least,
            weights.most,
            weights.own,
            cues.markup[block.owner].own,
            cues.text[index],
            cues.section[index],
        ]);
        put(&[block.local_links, block.absolute_links].map(|count| share(count as f32, block.links as f32)));
        put(&self.topics.overlaps[index]);
        let hidden = if container.hidden_in == 0 { &(0..0) } else { &containers[container.hidden_in].blocks };
        put(&[by_words.affinities[index], self.length.over(hidden)]);
        put(&[by_words.scores[index], f32::from(container.depth)]);

        // Blocks that are like it.
        let copies = repeats.same_text.group(index);
        let best_copy = by_words.best_copy[repeats.same_text.group_of[index]];
        put(&[copies.count, f32::from(copies.first < index), best_copy - by_words.scores[index]]);
        let Group { count, length: style_length, .. } = repeats.same_style.group(index);
        let style_mass = by_words.style_mass[repeats.same_style.group_of[index]];
        put(&[count, share(style_length, count), share(style_length, page_length), repeats.same_style.ranks[index]]);
        put(&[share(style_mass, style_length), share(style_mass, page_mass)]);

        // The record that it is in, such as a card or a post, and that record's row.
        match repeats.record_of[block.innermost] {
            0 => put(&[-1.0; 13]),
            record => {
                let (range, row) = (&containers[record].blocks, repeats.twins.group(record));
                let (own, row_mass) = (self.length.over(range), by_words.row_mass[repeats.twins.group_of[record]]);
                put(&[row.count, repeats.twins.ranks[record], (index - range.start) as f32, own, share(length, own)]);
                put(&[
                    share(row.length, page_length),
                    share(row.length, self.longest_row),
                    share(row_mass, row.length),
                ]);
                put(&[share(row_mass, page_mass), density(range), link_share(range)]);
                put(&[self.images.over(range), self.prices.over(range)]);
            }
        }

        // Its place on the page.
        put(&self.overall);
        put(&cues.kinds);
        let between = |sums: &RunningSums, from: usize| (sums.0[index] - sums.0[from]) as f32;
        put(&[share(between(&self.length, 0), page_length), share(between(&by_words.mass, 0), page_mass)]);
        put(&[index as f32 - self.title as f32, between(&by_words.mass, self.title), between(&self.links, self.title)]);
        put(&[page_mass, density(&all), share(between(&self.prose, 0), self.overall[0])]);
        let best = &by_words.best;
        put(&[f32::from(best.contains(&index)), share(index as f32 - best.start as f32, best.len() as f32)]);
        put(&[density(best), share(by_words.mass.over(best), page_mass), index as f32 - best.end as f32]);
        let heading = self.headings[index];
        put(&[by_words.scores[heading], cues.text[heading], (index - heading) as f32]);
        put(&[block.heading.map_or(-1.0, |heading| by_words.scores[heading])]);

        // Its neighbours.
        for reach in [1, 4, 16] {
            for range in [index.saturating_sub(reach)..index, index + 1..blocks.len().min(index + 1 + reach)] {
                put(&[density(&range), link_share(&range), self.length.over(&range)]);
            }
        }

        // The elements around it, each of which has more blocks than the last.
        let mut around = block.owner;
        for level in 0..4 {
            if level > 0 || containers[around].blocks.len() == 1 {
                around = containers[around].wider;
            }
            let range = &containers[around].blocks;
            let length = self.length.over(range);
            put(&[density(range), share(by_words.mass.over(range), page_mass), link_share(range), range.len() as f32]);
            put(&[
                share(self.prose.over(range), length),
                share(length, page_length),
                f32::from(range.contains(&self.title)),
                cues.markup[around].sum,
                cues.text[range.start] + cues.section[range.start],
                share(by_words.affinity.over(range), length),
                share(self.relevance.over(range), length),
                share(self.images.over(range), length),
                share(self.prices.over(range), length),
                share((index - range.start) as f32, range.len() as f32),
            ]);
        }
        debug_assert_eq!(filled, FEATURES);
        row.map(compressed)
    }
}
