//! Reads and evaluates the fitted model: a weight for each common word, and two rounds of boosted decision trees.
//!
//! `scripts/fit_content.py` writes the model. Each of its lines is `word WORD WEIGHT` or `tree ROUND SPLITS LEAVES`,
//! where a split is a feature's place and a threshold, and the splits are in breadth-first order.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::features::FeatureRow;
use super::words::PackedWord;

const DEPTH: usize = 5;
const LEAVES: usize = 1 << DEPTH;

pub static FITTED: LazyLock<ContentModel> =
    LazyLock::new(|| ContentModel::parse(include_str!("model.txt")).expect("the fitted model is well formed"));

#[derive(Default)]
pub struct ContentModel {
    weights: HashMap<PackedWord, f32>,
    /// Each round sees the scores that the one before gave to a block's surroundings.
    pub rounds: Vec<Vec<DecisionTree>>,
}

/// A decision tree is complete, so that it is walked without a branch. The root is split 1.
pub struct DecisionTree {
    features: [u8; LEAVES],
    thresholds: [f32; LEAVES],
    leaves: [f32; LEAVES],
}

impl DecisionTree {
    fn parse<'a>(fields: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut tree = Self { features: [0; LEAVES], thresholds: [0.0; LEAVES], leaves: [0.0; LEAVES] };
        for split in 1..LEAVES {
            tree.features[split] = fields.next()?.parse().ok()?;
            tree.thresholds[split] = fields.next()?.parse().ok()?;
        }
        for leaf in &mut tree.leaves {
            *leaf = fields.next()?.parse().ok()?;
        }
        Some(tree)
    }

    /// Adds the tree's answer for each row to its sum. The rows go down in step, so that their loads overlap.
    pub fn add_to<const N: usize>(&self, rows: &[FeatureRow; N], sums: &mut [f32; N]) {
        let mut places = [1; N];
        for _ in 0..DEPTH {
            for (place, row) in places.iter_mut().zip(rows) {
                let value = row[usize::from(self.features[*place % LEAVES]) % row.len()];
                *place = 2 * *place + usize::from(value > self.thresholds[*place % LEAVES]);
            }
        }
        sums.iter_mut().zip(places).for_each(|(sum, place)| *sum += self.leaves[place % LEAVES]);
    }
}

impl ContentModel {
    pub fn parse(text: &str) -> Option<Self> {
        let mut model = Self::default();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let mut fields = line.split(' ');
            match fields.next()? {
                "word" => _ = model.weights.insert(PackedWord::new(fields.next()?), fields.next()?.parse().ok()?),
                "tree" => {
                    let round: u8 = fields.next()?.parse().ok()?;
                    model.rounds.resize_with(model.rounds.len().max(usize::from(round) + 1), Vec::new);
                    model.rounds[usize::from(round)].push(DecisionTree::parse(&mut fields)?);
                }
                _ => return None,
            }
        }
        Some(model)
    }

    pub fn weight(&self, word: PackedWord) -> f32 {
        self.weights.get(&word).copied().unwrap_or_default()
    }
}
