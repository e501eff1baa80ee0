//! Splits a page into blocks, which are runs of text between the edges of block-level elements, and measures each.

use std::hash::Hasher;
use std::ops::Range;

use super::words;
use crate::document::names::Name;
use crate::document::names::tag::*;
use crate::document::omissions::{Treatment, is_furniture};
use crate::document::tree::{NO_NODE, NodeId, NodeKind};
use crate::document::visible::{is_block, is_hidden, is_never_shown};
use crate::document::{Budget, Spent, Tree};

/// A block costs about this much memory by the time that it is scored.
const BYTES_A_BLOCK: usize = 512;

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
    /// The element is hidden until a script shows it, as a collapsed panel is.
    pub const HIDDEN: u16 = 1 << 14;
    pub const NOSCRIPT: u16 = 1 << 15;
    pub const COUNT: usize = 16;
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
    /// This is the nearest hidden container that the element is or is in, or else the document.
    pub hidden_in: usize,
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
    /// This block is the nearest heading that this one is under.
    pub heading: Option<usize>,
    /// The length is in characters other than white space, of which an ideograph counts as three.
    pub length: u32,
    pub link_length: u32,
    pub links: u32,
    /// These count the links that lead within the page, and those that name a host.
    pub local_links: u32,
    pub absolute_links: u32,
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
    fn add(&mut self, id: NodeId, text: &str, link: Option<LinkReach>) {
        let before = self.length;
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
        (self.texts, self.nodes.end) = (self.texts + 1, id + 1);
        if let Some(reach) = link {
            self.links += 1;
            self.local_links += u32::from(reach == LinkReach::Local);
            self.absolute_links += u32::from(reach == LinkReach::Absolute);
            self.link_length += self.length - before;
        }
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
    /// This has an entry for each node.
    pub treatments: Vec<Treatment>,
    /// These are the hidden elements whose text is among the blocks.
    pub hidden: Vec<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LinkReach {
    Local,
    Relative,
    Absolute,
}

struct OpenBlock {
    node: NodeId,
    link: Option<LinkReach>,
    is_in_code: bool,
    /// This is the place in the stack of the nearest block-level element.
    owner: usize,
}

fn link_of(tree: &Tree, id: NodeId) -> Option<LinkReach> {
    match words::written(tree, id, "href") {
        [] => None,
        [b'#', ..] | [b'j', b'a', b'v', b'a', b's', ..] => Some(LinkReach::Local),
        [b'h', b't', b't', b'p', ..] | [b'/', b'/', ..] => Some(LinkReach::Absolute),
        _ => Some(LinkReach::Relative),
    }
}

/// Returns whether a text starts a new word after an element that ended in `last`.
///
/// Style sheets set spans and links apart that have no space between them, as a card's name and its price.
fn starts_word(tree: &Tree, element: NodeId, last: char, text: &str) -> bool {
    let first = text.chars().next().unwrap_or_default();
    let is_new = first.is_uppercase() && (last.is_lowercase() || last.is_numeric() || is_full_stop(last))
        || first.is_numeric() && last.is_alphabetic()
        || first.is_alphabetic() && last.is_numeric();
    let (node, is_in_word) = (tree.node(element), |name| matches!(name, SUB | SUP | EM | I | VAR | CODE));
    let is_apart = is_new || node.name == A && first.is_alphanumeric() && last.is_alphanumeric();
    is_apart && node.kind == NodeKind::Html && !is_in_word(node.name) && !is_in_word(tree.node(node.previous).name)
}

impl<'a> Layout<'a> {
    pub fn name_of(&self, container: usize) -> Name {
        self.tree.node(self.containers[container].node).name
    }

    /// Lays out what a reader would see, and what a script might show: hidden elements that are more than a paragraph.
    pub fn of(tree: &'a Tree, budget: &Budget) -> Result<Self, Spent> {
        let document = Container { node: 0, parent: 0, wider: 0, blocks: 0..0, landmarks: 0, hidden_in: 0, depth: 0 };
        let treatments = vec![Treatment::Keep; tree.nodes.len()];
        let mut layout = Self { tree, blocks: Vec::new(), containers: vec![document], treatments, hidden: Vec::new() };
        let mut open = vec![OpenBlock { node: 0, link: None, is_in_code: false, owner: 0 }];
        // These are the containers of the open elements, as far as a block has started in them.
        let mut made = vec![0];
        // This element is the first that has opened since the last text, and follows another element directly.
        let mut follower = None;
        let (mut is_in_block, mut images, mut id) = (false, 0, 1);
        while id < tree.node_count() {
            while let Some(closed) = open.pop_if(|element| element.node != 0 && tree.node(element.node).end <= id) {
                is_in_block &= closed.owner != open.len();
                for container in made.drain(open.len().min(made.len())..) {
                    layout.containers[container].blocks.end = layout.blocks.len();
                }
            }
            let node = tree.node(id);
            let OpenBlock { link, is_in_code, owner, .. } = open[open.len() - 1];
            tree.charge(id, budget)?;
            if node.is_text() {
                let (whole, follower) = (tree.text(id), follower.take().filter(|_| !is_in_code));
                let text = whole.trim();
                if !text.is_empty() {
                    if !std::mem::replace(&mut is_in_block, true) {
                        for element in &open[made.len()..] {
                            made.push(layout.open(element.node, made[made.len() - 1]));
                        }
                        let (innermost, images) = (made[made.len() - 1], std::mem::take(&mut images));
                        let (nodes, owner) = (id..id, made[owner]);
                        layout.blocks.push(Block { nodes, innermost, owner, images, ..Block::default() });
                        budget.fits((layout.blocks.len() + layout.containers.len() / 2) * BYTES_A_BLOCK)?;
                    }
                    let last = layout.blocks.len() - 1;
                    let block = &mut layout.blocks[last];
                    if follower.is_some_and(|element| starts_word(tree, element, block.last_character, text)) {
                        layout.treatments[id as usize] = Treatment::SetApart;
                    }
                    block.add(id, text, link);
                }
            } else if node.is_element() {
                let is_block = is_block(node.name) || matches!(node.name, TD | TH | BUTTON | BODY | HTML | NOSCRIPT);
                let is_hidden = is_hidden(tree, id);
                let may_hide_text = is_block && !is_in_code && !matches!(node.name, P | TD | TH | TR | BUTTON);
                if is_furniture(tree, id) || is_hidden && (is_never_shown(node.name) || !may_hide_text) {
                    layout.treatments[id as usize] = Treatment::Omit;
                    id = node.end;
                    continue;
                }
                layout.hidden.extend(is_hidden.then_some(id));
                // A code block is one block, even where each of its lines is an element.
                let is_edge = is_block && tree.node(open[owner].node).name != PRE;
                is_in_block &= !is_edge;
                images += u32::from(node.name == IMG);
                follower =
                    follower.or((node.previous != NO_NODE && tree.node(node.previous).is_element()).then_some(id));
                open.push(OpenBlock {
                    node: id,
                    link: if node.name == A { link_of(tree, id) } else { link },
                    is_in_code: is_in_code || matches!(node.name, PRE | CODE | KBD | SAMP | TT),
                    owner: if is_edge { open.len() } else { owner },
                });
            }
            id += 1;
        }
        made.into_iter().for_each(|container| layout.containers[container].blocks.end = layout.blocks.len());
        for index in 1..layout.containers.len() {
            let Container { parent, ref blocks, .. } = layout.containers[index];
            let is_wider = layout.containers[parent].blocks.len() > blocks.len();
            layout.containers[index].wider = if is_wider { parent } else { layout.containers[parent].wider };
        }
        layout.find_headings();
        Ok(layout)
    }

    fn open(&mut self, node: NodeId, parent: usize) -> usize {
        let Container { mut landmarks, mut hidden_in, depth, .. } = self.containers[parent];
        let (index, first) = (self.containers.len(), self.blocks.len());
        landmarks |= landmark_of(self.tree, node);
        if self.hidden.binary_search(&node).is_ok() {
            (landmarks, hidden_in) = (landmarks | landmark::HIDDEN, index);
        }
        let blocks = first..first;
        self.containers.push(Container { node, parent, wider: 0, blocks, landmarks, hidden_in, depth: depth + 1 });
        index
    }

    /// Returns the level of a block that heads a section. The title of a page heads none.
    pub fn heading_level(&self, block: usize) -> Option<usize> {
        [H2, H3, H4, H5, H6].iter().position(|&name| name == self.name_of(self.blocks[block].owner))
    }

    /// A section ends at the next heading of its level, or with the element that holds its heading and its first blocks.
    fn find_headings(&mut self) {
        const FIRST_BLOCKS: usize = 3;
        let mut open: Vec<(usize, usize, usize)> = Vec::new();
        for index in 0..self.blocks.len() {
            let level = self.heading_level(index);
            open.retain(|&(_, above, end)| end > index && level.is_none_or(|level| above < level));
            self.blocks[index].heading = open.last().map(|&(heading, ..)| heading);
            if let Some(level) = level {
                let wider = |&container: &usize| Some(self.containers[container].wider);
                let ends = std::iter::successors(Some(self.blocks[index].owner), wider).take(2 * FIRST_BLOCKS);
                let mut ends = ends.map(|container| self.containers[container].blocks.end);
                open.push((index, level, ends.find(|&end| end > index + FIRST_BLOCKS).unwrap_or(index + FIRST_BLOCKS)));
            }
        }
    }

    /// Returns the text nodes of a block.
    pub fn text_nodes(&self, block: &Block) -> impl Iterator<Item = NodeId> {
        let (tree, end) = (self.tree, block.nodes.end);
        let next = move |&id: &NodeId| {
            let is_omitted = self.treatments[id as usize] == Treatment::Omit;
            Some(if is_omitted { tree.node(id).end } else { id + 1 }).filter(|&next| next < end)
        };
        std::iter::successors(Some(block.nodes.start), next).filter(|&id| tree.node(id).is_text())
    }

    pub fn texts(&self, block: &Block) -> impl Iterator<Item = std::borrow::Cow<'a, str>> {
        self.text_nodes(block).map(|id| self.tree.text(id))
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
        NOSCRIPT => landmark::NOSCRIPT,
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
