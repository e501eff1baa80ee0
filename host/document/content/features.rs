//! Describes each block by numbers, and scores it with the model. A change to a feature needs a new fit.

use std::ops::Range;

use foldhash::HashMap;

use super::blocks::{Block, Layout, digest, is_full_stop, landmark};
use super::model::ContentModel;
use super::words;
use crate::document::names::tag::*;
use crate::document::{Budget, Spent};

pub type FeatureRow = [f32; 128];

/// This many rows go through each decision tree together.
const BATCH: usize = 8;
/// Scoring one block in one round costs about this many steps.
const STEPS_A_BLOCK: usize = 64;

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

/// These are the weights of the words in the markup of a container and of its ancestors.
#[derive(Clone, Copy, Default)]
struct MarkupWeights {
    own: f32,
    sum: f32,
    least: f32,
    most: f32,
}

/// A grouping puts the blocks that have the same key together.
struct Grouping {
    group_of: Vec<usize>,
    /// Each group has its first block, its number of blocks and its length.
    groups: Vec<(usize, f32, f32)>,
}

impl Grouping {
    fn by(blocks: &[Block], key: impl Fn(&Block) -> u64) -> Self {
        let (mut numbers, mut groups) = (HashMap::default(), Vec::new());
        numbers.reserve(blocks.len());
        let group_of = blocks.iter().enumerate().map(|(index, block)| {
            let number = *numbers.entry(key(block)).or_insert(groups.len());
            groups.resize(groups.len().max(number + 1), (index, 0.0, 0.0));
            groups[number].1 += 1.0;
            groups[number].2 += block.length as f32;
            number
        });
        Self { group_of: group_of.collect(), groups }
    }
}

/// The features of a page are all that is known of its blocks before any has a score.
pub struct PageFeatures<'a> {
    layout: &'a Layout<'a>,
    markup: Vec<MarkupWeights>,
    text_weights: Vec<f32>,
    length: RunningSums,
    links: RunningSums,
    prose: RunningSums,
    same_text: Grouping,
    same_style: Grouping,
    /// This is the block of the first `h1` that is not the site's own, or else the first block.
    title: usize,
    /// This has the nearest heading at or before each block.
    headings: Vec<usize>,
    /// These describe the page as a whole.
    overall: [f32; 7],
}

/// A round's scores are each block's chance of being content, with their totals over the page.
pub struct RoundScores {
    pub scores: Vec<f32>,
    /// The mass of a block is its length times its score.
    mass: RunningSums,
    style_mass: Vec<f32>,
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
        let Layout { tree, blocks, containers, .. } = layout;
        let (mut markup, mut styles) = (vec![MarkupWeights::default()], vec![(0, 0)]);
        for container in &containers[1..] {
            tree.charge(container.node, budget)?;
            let (parent, mut own) = (markup[container.parent], 0.0);
            words::in_markup(tree, container.node, |word| own += model.weight(word));
            markup.push(MarkupWeights {
                own,
                sum: parent.sum + own,
                least: parent.least.min(own),
                most: parent.most.max(own),
            });
            // A style is the tags from the root down, and the element's first class.
            let path = digest(tree.name(container.node).as_bytes()) ^ u64::rotate_left(styles[container.parent].0, 5);
            let class = words::written(tree, container.node, "class")
                .split(|byte| *byte == b' ' || byte.is_ascii_digit())
                .next();
            styles.push((path, path ^ digest(class.unwrap_or_default())));
        }
        budget.work(blocks.len() * STEPS_A_BLOCK)?;
        let text_weight = |block| {
            let mut sum = 0.0;
            words::in_text(layout, block, |word| sum += model.weight(word));
            sum
        };
        let is_in = |block: &Block, landmarks| containers[block.innermost].landmarks & landmarks != 0;
        let sums = |value: &dyn Fn(&Block) -> u32| RunningSums::of(blocks.iter().map(|block| value(block) as f32));
        let length = sums(&|block| block.length);
        let links = sums(&|block| block.link_length);
        let prose =
            sums(&|block| if block.length > 80 && block.stops > 0 { block.length - block.link_length } else { 0 });
        let mut titles = (0..blocks.len()).filter(|&index| layout.name_of(blocks[index].owner) == H1);
        let title = titles.clone().find(|&index| blocks[index].link_length == 0).or_else(|| titles.next_back());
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
        ];
        Ok(Self {
            layout,
            markup,
            text_weights: blocks.iter().map(text_weight).collect(),
            same_text: Grouping::by(blocks, |block| block.digest),
            same_style: Grouping::by(blocks, |block| styles[block.owner].1),
            title: title.unwrap_or_default(),
            headings: headings.collect(),
            length,
            links,
            prose,
            overall,
        })
    }

    /// Scores the blocks by their words, and then by each round of the model's trees.
    pub fn score(&self, model: &ContentModel, budget: &Budget) -> Result<RoundScores, Spent> {
        let blocks = &self.layout.blocks;
        let by_words =
            blocks.iter().zip(&self.text_weights).map(|(block, text)| chance(self.markup[block.innermost].sum + text));
        let mut round = self.total(by_words.collect());
        let mut rows = [[0.0; _]; BATCH];
        for trees in &model.rounds {
            let mut scores = Vec::with_capacity(blocks.len());
            for first in (0..blocks.len()).step_by(BATCH) {
                budget.work(BATCH * STEPS_A_BLOCK)?;
                (first..blocks.len()).zip(&mut rows).for_each(|(index, row)| self.describe(index, &round, row));
                let mut sums = [0.0; BATCH];
                trees.iter().for_each(|tree| tree.add_to(&rows, &mut sums));
                scores.extend(sums.into_iter().take(blocks.len() - first).map(chance));
            }
            round = self.total(scores);
        }
        Ok(round)
    }

    fn total(&self, scores: Vec<f32>) -> RoundScores {
        let masses = || self.layout.blocks.iter().zip(&scores).map(|(block, score)| block.length as f32 * score);
        let mass = RunningSums::of(masses());
        let mut style_mass = vec![0.0; self.same_style.groups.len()];
        masses().zip(&self.same_style.group_of).for_each(|(mass, &group)| style_mass[group] += mass);
        let worth = |blocks: &Range<usize>| {
            mass.over(blocks) / (self.length.over(blocks) + mass.over(&(0..scores.len())) + 1.0)
        };
        let ranges = self.layout.containers.iter().map(|container| (worth(&container.blocks), &container.blocks));
        let best = ranges.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, blocks)| blocks.clone()).unwrap_or_default();
        RoundScores { scores, mass, style_mass, best }
    }

    pub fn describe(&self, index: usize, round: &RoundScores, row: &mut FeatureRow) {
        let Layout { blocks, containers, .. } = self.layout;
        let (block, all) = (&blocks[index], 0..blocks.len());
        let (length, page_length, page_mass) = (block.length as f32, self.length.over(&all), round.mass.over(&all));
        let mut filled = 0;
        let mut put = |values: &[f32]| {
            row[filled..filled + values.len()].copy_from_slice(values);
            filled += values.len();
        };
        let density = |range: &Range<usize>| share(round.mass.over(range), self.length.over(range));
        let link_share = |range: &Range<usize>| share(self.links.over(range), self.length.over(range));

        // The block itself.
        put(&[length, block.links as f32, block.texts as f32, block.images as f32, block.stops as f32]);
        put(&[block.link_length, block.commas, block.digits, block.capitals].map(|count| share(count as f32, length)));
        put(&[block.has_currency, is_full_stop(block.last_character), block.last_character == ':'].map(f32::from));
        let name = self.layout.name_of(block.owner);
        put(&[name == P, name == LI, name == DIV, name == H1, name == H2].map(f32::from));
        let (container, weights) = (&containers[block.innermost], self.markup[block.innermost]);
        put(&std::array::from_fn::<_, { landmark::COUNT }, _>(|bit| f32::from(container.landmarks >> bit & 1)));
        put(&[
            weights.sum,
            weights.least,
            weights.most,
            weights.own,
            self.markup[block.owner].own,
            self.text_weights[index],
        ]);
        put(&[round.scores[index], f32::from(container.depth)]);

        // Blocks that are like it.
        let (first, copies, _) = self.same_text.groups[self.same_text.group_of[index]];
        let style = self.same_style.group_of[index];
        let ((_, count, style_length), style_mass) = (self.same_style.groups[style], round.style_mass[style]);
        put(&[copies, f32::from(first < index), count, share(style_length, count), share(style_length, page_length)]);
        put(&[share(style_mass, style_length), share(style_mass, page_mass)]);

        // Its place on the page.
        put(&self.overall);
        let between = |sums: &RunningSums, from: usize| (sums.0[index] - sums.0[from]) as f32;
        put(&[share(between(&self.length, 0), page_length), share(between(&round.mass, 0), page_mass)]);
        put(&[index as f32 - self.title as f32, between(&round.mass, self.title), between(&self.links, self.title)]);
        put(&[page_mass, density(&all), share(between(&self.prose, 0), self.overall[0])]);
        let best = &round.best;
        put(&[f32::from(best.contains(&index)), share(index as f32 - best.start as f32, best.len() as f32)]);
        put(&[density(best), share(round.mass.over(best), page_mass), index as f32 - best.end as f32]);
        let heading = self.headings[index];
        put(&[round.scores[heading], self.text_weights[heading], (index - heading) as f32]);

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
            put(&[density(range), share(round.mass.over(range), page_mass), link_share(range), range.len() as f32]);
            put(&[
                share(self.prose.over(range), length),
                share(length, page_length),
                f32::from(range.contains(&self.title)),
            ]);
        }
    }
}
