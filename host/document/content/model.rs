//! Reads and evaluates the fitted model: weights for each common word, and a small neural network.
//!
//! `scripts/fit_content.py` writes the model. A line is `word WORD WEIGHTS`, or `network` and the weights of its units:
//! each unit's bias, each one's weight in the answer, and then each one's weight for each feature in turn.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::features::{FEATURES, FeatureRow};
use super::words::PackedWord;

/// A word has a weight for each of this many kinds of page.
pub const KINDS: usize = 6;
/// This is the place of documentation among the kinds.
pub const MANUAL: usize = 1;
const UNITS: usize = 32;

pub static FITTED: LazyLock<ContentModel> =
    LazyLock::new(|| ContentModel::parse(include_str!("model.txt")).expect("the fitted model is well formed"));

pub struct WordWeights {
    pub content: f32,
    pub kinds: [f32; KINDS],
}

#[derive(Default)]
pub struct ContentModel {
    places: HashMap<PackedWord, u32>,
    weights: Vec<WordWeights>,
    /// The network is missing only while it is being fitted.
    pub network: Option<BlockNetwork>,
}

/// A block network has one hidden layer of rectified linear units.
pub struct BlockNetwork {
    biases: [f32; UNITS],
    outputs: [f32; UNITS],
    inputs: Vec<[f32; UNITS]>,
}

fn numbers<'a, const N: usize>(fields: &mut impl Iterator<Item = &'a str>) -> Option<[f32; N]> {
    fields.take(N).map(|field| field.parse().ok()).collect::<Option<Vec<f32>>>()?.try_into().ok()
}

/// Returns about the logarithm of a feature's size, with its sign. It reads the float's exponent, which is quick and
/// gives the same on every machine.
pub fn compressed(value: f32) -> f32 {
    let above_one = (1.0 + 8.0 * value.abs()).to_bits() - 1.0_f32.to_bits();
    (above_one as i32 as f32 / (1 << 23) as f32).copysign(value)
}

impl BlockNetwork {
    fn parse<'a>(fields: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        let (biases, outputs) = (numbers(fields)?, numbers(fields)?);
        Some(Self { biases, outputs, inputs: (0..FEATURES).map(|_| numbers(fields)).collect::<Option<_>>()? })
    }

    /// Returns the log-odds that a block is content.
    pub fn answer(&self, row: &FeatureRow) -> f32 {
        let mut sums = self.biases;
        for (value, weights) in row.iter().zip(&self.inputs) {
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += value * weight);
        }
        sums.iter().zip(&self.outputs).map(|(sum, weight)| sum.max(0.0) * weight).sum()
    }
}

impl ContentModel {
    pub fn parse(text: &str) -> Option<Self> {
        let mut model = Self::default();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let fields = &mut line.split(' ');
            match fields.next()? {
                "word" => {
                    model.places.insert(PackedWord::new(fields.next()?), model.weights.len() as u32);
                    model.weights.push(WordWeights { content: fields.next()?.parse().ok()?, kinds: numbers(fields)? });
                }
                "network" => model.network = Some(BlockNetwork::parse(fields)?),
                _ => return None,
            }
        }
        Some(model)
    }

    /// Returns the number of words that have weights.
    pub fn vocabulary(&self) -> usize {
        self.weights.len()
    }

    /// Returns a word's place in the vocabulary, and its weights.
    pub fn weights(&self, word: PackedWord) -> Option<(usize, &WordWeights)> {
        self.places.get(&word).map(|&place| (place as usize, &self.weights[place as usize]))
    }
}
