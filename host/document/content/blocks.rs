//! Splits a page into blocks, which are runs of text between the edges of block-level elements, and measures each.

use std::hash::Hasher;
use std::ops::Range;

use super::words;
use crate::document::names::Name;
use crate::document::names::tag::*;
use crate::document::omissions::{HiddenContent, is_omitted};
use crate::document::tree::NodeId;
use crate::document::visible::is_block;
use crate::document::{Budget, Spent, Tree};

/// A block costs about this much memory by the time that it is scored.
const BYTES_A_BLOCK: usize = 256;

/// These are the bits of [`Container::landmarks`].
pub mod landmark {
    pub const MAIN: u16 = 1;
    pub const ARTICLE: u16 = 1 << 1;
    pub const NAVIGATION: u16 = 1 << 2;
    pub const ASIDE: u16 = 1 << 3;
    pub const FOOTER: u16 = 1 << 4;
    pub const HEADER: u16 = 1 << 5;
    pub const FORM: u16 = 1 << 6;
    pub const FIGURE: u16 = 1 << 7;
    pub const TABLE: u16 = 1 << 8;
    pub const LIST: u16 = 1 << 9;
    pub const QUOTE: u16 = 1 << 10;
    pub const CODE: u16 = 1 << 11;
    pub const CONTROL: u16 = 1 << 12;
    pub const HEADING: u16 = 1 << 13;
    pub const COUNT: usize = 14;
}

/// A container is an element that a block starts in, or an ancestor of one. The first is the document.
pub struct Container {
    pub node: NodeId,
    pub parent: usize,
    /// This is the nearest ancestor that has more blocks, or else the document.
    pub wider: usize,
    pub blocks: Range<usize>,
    /// These are the landmarks that the element is or is in.
    pub landmarks: u16,
    pub depth: u16,
}

#[derive(Default)]
pub struct Block {
    /// The range runs from the first text node to the last.
    pub nodes: Range<NodeId>,
    /// This container is the parent of the first text.
    pub innermost: usize,
    /// This container is the block-level element whose text this is.
    pub owner: usize,
    /// The length is in characters other than white space, of which an ideograph counts as three.
    pub length: u32,
    pub link_length: u32,
    pub links: u32,
    pub texts: u32,
    /// This counts the images since the block before.
    pub images: u32,
    pub commas: u32,
    pub stops: u32,
    pub digits: u32,
    pub capitals: u32,
    pub has_currency: bool,
    pub last_character: char,
    /// Blocks with the same text have the same digest.
    pub digest: u64,
}

impl Block {
    fn measure(&mut self, text: &str) {
        for character in text.chars() {
            match character {
                'a'..='z' => {}
                ' ' | '\t' | '\n' | '\r' | '\u{A0}' => continue,
                'A'..='Z' => self.capitals += 1,
                '0'..='9' => self.digits += 1,
                ',' | '，' | '、' | '،' => self.commas += 1,
                '$' | '€' | '£' | '¥' | '₹' => self.has_currency = true,
                _ if is_full_stop(character) => self.stops += 1,
                '\u{3040}'..='\u{D7AF}' => self.length += 2,
                _ => {}
            }
            self.length += 1;
        }
        self.last_character = text.chars().next_back().unwrap_or_default();
        self.digest = self.digest.rotate_left(7) ^ digest(text.as_bytes());
        self.texts += 1;
    }
}

pub fn is_full_stop(character: char) -> bool {
    matches!(character, '.' | '!' | '?' | '。' | '！' | '？' | '।' | '؟')
}

pub fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = std::hash::BuildHasher::build_hasher(&foldhash::fast::FixedState::default());
    hasher.write(bytes);
    hasher.finish()
}

/// A layout is a page's blocks in order, with the elements around them.
pub struct Layout<'a> {
    pub tree: &'a Tree,
    pub blocks: Vec<Block>,
    pub containers: Vec<Container>,
    /// This says of each node whether it is left out with all that is in it.
    pub omitted: Vec<bool>,
}

struct OpenBlock {
    node: NodeId,
    is_in_link: bool,
    /// This is the place in the stack of the nearest block-level element.
    owner: usize,
}

impl<'a> Layout<'a> {
    /// Lays out what a reader would see. A page that hides nearly all its text until a script runs is read with that text.
    pub fn of(tree: &'a Tree, budget: &Budget) -> Result<Self, Spent> {
        const NEARLY_EMPTY: u32 = 1000;
        let shown = Self::with(tree, HiddenContent::Omit, budget)?;
        if shown.length() >= NEARLY_EMPTY {
            return Ok(shown);
        }
        let all = Self::with(tree, HiddenContent::Reveal, budget)?;
        Ok(if all.length() > 3 * shown.length() + NEARLY_EMPTY / 2 { all } else { shown })
    }

    pub fn length(&self) -> u32 {
        self.blocks.iter().fold(0, |sum, block| sum.saturating_add(block.length))
    }

    pub fn name_of(&self, container: usize) -> Name {
        self.tree.node(self.containers[container].node).name
    }

    fn with(tree: &'a Tree, hidden: HiddenContent, budget: &Budget) -> Result<Self, Spent> {
        let document = Container { node: 0, parent: 0, wider: 0, blocks: 0..0, landmarks: 0, depth: 0 };
        let omitted = vec![false; tree.nodes.len()];
        let mut layout = Self { tree, blocks: Vec::new(), containers: vec![document], omitted };
        let mut open = vec![OpenBlock { node: 0, is_in_link: false, owner: 0 }];
        // These are the containers of the open elements, as far as a block has started in them.
        let mut made = vec![0];
        let (mut is_in_block, mut images, mut id) = (false, 0, 1);
        while id < tree.node_count() {
            while let Some(closed) = open.pop_if(|element| element.node != 0 && tree.node(element.node).end <= id) {
                is_in_block &= closed.owner != open.len();
                for container in made.drain(open.len().min(made.len())..) {
                    layout.containers[container].blocks.end = layout.blocks.len();
                }
            }
            let node = tree.node(id);
            let (is_in_link, owner) = open.last().map_or((false, 0), |parent| (parent.is_in_link, parent.owner));
            tree.charge(id, budget)?;
            if node.is_text() {
                let text = tree.text(id);
                let text = text.trim();
                if !text.is_empty() {
                    if !std::mem::replace(&mut is_in_block, true) {
                        for element in &open[made.len()..] {
                            made.push(layout.open(element.node, made[made.len() - 1]));
                        }
                        let (innermost, images) = (made[made.len() - 1], std::mem::take(&mut images));
                        layout.blocks.push(Block {
                            nodes: id..id,
                            innermost,
                            owner: made[owner],
                            images,
                            ..Block::default()
                        });
                        budget.fits((layout.blocks.len() + layout.containers.len() / 2) * BYTES_A_BLOCK)?;
                    }
                    let last = layout.blocks.len() - 1;
                    let block = &mut layout.blocks[last];
                    let before = block.length;
                    block.measure(text);
                    block.nodes.end = id + 1;
                    if is_in_link {
                        block.links += 1;
                        block.link_length += block.length - before;
                    }
                }
            } else if node.is_element() && is_omitted(tree, id, hidden) {
                layout.omitted[id as usize] = true;
                id = node.end;
                continue;
            } else if node.is_element() {
                let is_block = is_block(node.name) || matches!(node.name, TD | TH | BUTTON | BODY);
                // A code block is one block, even where each of its lines is an element.
                let is_edge = is_block && tree.node(open[owner].node).name != PRE;
                is_in_block &= !is_edge;
                images += u32::from(node.name == IMG);
                let is_link = node.name == A && tree.find_attribute(node.data, "href").is_some();
                let owner = if is_edge { open.len() } else { owner };
                open.push(OpenBlock { node: id, is_in_link: is_in_link || is_link, owner });
            }
            id += 1;
        }
        made.into_iter().for_each(|container| layout.containers[container].blocks.end = layout.blocks.len());
        for index in 1..layout.containers.len() {
            let Container { parent, ref blocks, .. } = layout.containers[index];
            let is_wider = layout.containers[parent].blocks.len() > blocks.len();
            layout.containers[index].wider = if is_wider { parent } else { layout.containers[parent].wider };
        }
        Ok(layout)
    }

    fn open(&mut self, node: NodeId, parent: usize) -> usize {
        let Container { landmarks, depth, .. } = self.containers[parent];
        let (landmarks, first) = (landmarks | landmark_of(self.tree, node), self.blocks.len());
        self.containers.push(Container { node, parent, wider: 0, blocks: first..first, landmarks, depth: depth + 1 });
        self.containers.len() - 1
    }

    /// Returns the text nodes of a block.
    pub fn texts(&self, block: &Block) -> impl Iterator<Item = std::borrow::Cow<'a, str>> {
        let (tree, end) = (self.tree, block.nodes.end);
        let next = move |&id: &NodeId| {
            Some(if self.omitted[id as usize] { tree.node(id).end } else { id + 1 }).filter(|&next| next < end)
        };
        std::iter::successors(Some(block.nodes.start), next)
            .filter(|&id| tree.node(id).is_text())
            .map(|id| tree.text(id))
    }
}

fn landmark_of(tree: &Tree, id: NodeId) -> u16 {
    match words::written(tree, id, "role") {
        b"main" => return landmark::MAIN,
        b"article" => return landmark::ARTICLE,
        b"navigation" | b"menu" | b"menubar" => return landmark::NAVIGATION,
        b"complementary" | b"dialog" | b"alertdialog" => return landmark::ASIDE,
        b"contentinfo" => return landmark::FOOTER,
        b"banner" => return landmark::HEADER,
        b"note" | b"doc-footnote" | b"doc-endnotes" => return 0,
        _ => {}
    }
    match tree.node(id).name {
        MAIN => landmark::MAIN,
        ARTICLE => landmark::ARTICLE,
        NAV => landmark::NAVIGATION,
        ASIDE | DIALOG => landmark::ASIDE,
        FOOTER => landmark::FOOTER,
        HEADER => landmark::HEADER,
        FORM => landmark::FORM,
        FIGURE => landmark::FIGURE,
        TABLE => landmark::TABLE,
        UL | OL | DL => landmark::LIST,
        BLOCKQUOTE => landmark::QUOTE,
        PRE => landmark::CODE,
        BUTTON | LABEL => landmark::CONTROL,
        H1 | H2 | H3 | H4 | H5 | H6 => landmark::HEADING,
        _ => 0,
    }
}
