//! Compares each block's words with those of the page's title, its description, its structured data and its other blocks.

use super::blocks::Layout;
use super::words;
use crate::document::names::tag;
use crate::document::{Budget, Spent, steps_for};

/// Words, and pairs of them, are told apart by hashes of this many values.
const WORDS: usize = 1 << 13;
const PAIRS: usize = 1 << 16;
/// Only the start of a block, or of what the page says of itself, is read.
const BLOCK_WORDS: usize = 48;
const SUMMARY_BYTES: usize = 24 << 10;

/// These are the bits that say where a word or a pair has been seen.
const TITLE: u8 = 1;
const DESCRIPTION: u8 = 1 << 1;
const DATA: u8 = 1 << 2;
const EARLIER: u8 = 1 << 3;

/// Returns a hash of each word of three bytes or more, whatever its case.
fn hashes(text: &[u8]) -> impl Iterator<Item = u32> {
    let all = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).filter(|word| word.len() > 2);
    all.map(|word| word.iter().fold(0_u32, |hash, byte| (hash ^ u32::from(byte | 32)).wrapping_mul(0x9E37_79B1)) >> 8)
}

/// This table says where each word, and each pair of neighbours, has been seen.
struct Sightings {
    words: Vec<u8>,
    pairs: Vec<u8>,
    previous: u32,
}

impl Sightings {
    /// Notes the next word, and returns where it and its pair with the word before had been seen.
    fn note(&mut self, hash: u32, place: u8) -> (u8, u8) {
        let pair = (std::mem::replace(&mut self.previous, hash) >> 7 ^ hash) as usize % PAIRS;
        let (word, pair) = (&mut self.words[hash as usize % WORDS], &mut self.pairs[pair]);
        let seen = (*word, *pair);
        (*word, *pair) = (*word | place, *pair | place);
        seen
    }
}

pub struct Topics {
    /// These are the words of all blocks, and the place at which each block's start.
    words: Vec<u16>,
    starts: Vec<usize>,
    /// This says how often each word comes.
    counts: Vec<f32>,
    /// A block has the shares of its words that are in the title and the description, of its pairs that are in the
    /// description, the data and earlier blocks, and of the title's words that it has.
    pub overlaps: Vec<[f32; 6]>,
}

impl Topics {
    pub fn of(layout: &Layout<'_>, budget: &Budget) -> Result<Self, Spent> {
        let tree = layout.tree;
        let mut seen = Sightings { words: vec![0; WORDS], pairs: vec![0; PAIRS], previous: 0 };
        let (mut left, mut title_words) = (SUMMARY_BYTES, 0.0_f32);
        for id in tree.subtree(0) {
            let (place, text) = match tree.node(id).name {
                tag::TITLE if title_words == 0.0 => (TITLE, words::first_text(tree, id)),
                tag::META if words::is_description(tree, id) => (DESCRIPTION, words::whole_value(tree, id, "content")),
                tag::SCRIPT => (DATA, words::json_ld(tree, id)),
                _ => continue,
            };
            tree.charge(id, budget)?;
            let text = &text[..text.len().min(left)];
            left -= text.len();
            let count = hashes(text).map(|hash| seen.note(hash, place)).count();
            title_words += if place == TITLE { count as f32 } else { 0.0 };
        }
        budget.work(steps_for(PAIRS + SUMMARY_BYTES))?;
        let mut topics = Self { words: Vec::new(), starts: vec![0], counts: vec![0.0; WORDS], overlaps: Vec::new() };
        for block in &layout.blocks {
            let (start, mut found) = (topics.words.len(), [0_u8; 5]);
            for text in layout.texts(block).take(BLOCK_WORDS) {
                budget.work(1 + steps_for(text.len()))?;
                for hash in hashes(text.as_bytes()).take(start + BLOCK_WORDS - topics.words.len()) {
                    let (word, pair) = seen.note(hash, EARLIER);
                    let hits = [word & TITLE, word & DESCRIPTION, pair & DESCRIPTION, pair & DATA, pair & EARLIER];
                    found.iter_mut().zip(hits).for_each(|(count, hit)| *count += u8::from(hit != 0));
                    topics.words.push((hash as usize % WORDS) as u16);
                    topics.counts[hash as usize % WORDS] += 1.0;
                }
            }
            let [title, description, quoted, data, earlier] =
                found.map(|count| f32::from(count) / (topics.words.len() - start + 1) as f32);
            topics.overlaps.push([
                title,
                description,
                quoted,
                data,
                earlier,
                f32::from(found[0]) / (title_words + 1.0),
            ]);
            topics.starts.push(topics.words.len());
        }
        Ok(topics)
    }

    /// Returns how far each block's words are used elsewhere by blocks with high scores rather than low ones.
    pub fn affinities(&self, scores: &[f32]) -> Vec<f32> {
        let blocks = || self.starts.windows(2).map(|ends| &self.words[ends[0]..ends[1]]).zip(scores);
        let mut sums = vec![0.0; WORDS];
        blocks().for_each(|(words, score)| words.iter().for_each(|&word| sums[usize::from(word)] += score - 0.5));
        let affinity = |(words, score): (&[u16], &f32)| {
            let of_word = |&word: &u16| (sums[usize::from(word)] - (score - 0.5)) / self.counts[usize::from(word)];
            words.iter().map(of_word).sum::<f32>() / (words.len() + 1) as f32
        };
        blocks().map(affinity).collect()
    }
}
