//! Says which nodes are no part of a page's content, in Markdown or as text.

use super::Tree;
use super::names::tag::*;
use super::tree::{NodeId, NodeKind};
use super::visible::{is_break_hint, is_hidden};

/// A treatment says how a node is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Keep,
    /// The text starts a new word, though the markup has no space ahead of it.
    SetApart,
    /// The node is left out, with all that is in it.
    Omit,
}

/// Omissions are the nodes that are left out, each with all that is in it.
pub enum Omissions {
    /// These are the elements that are hidden, and those that [`is_furniture`] names.
    Standard,
    /// The list has an entry for each node of the tree.
    Listed(Vec<Treatment>),
}

impl Omissions {
    #[inline]
    pub fn treatment(&self, tree: &Tree, id: NodeId) -> Treatment {
        match self {
            // A script shows a page that is hidden as a whole.
            Self::Standard if matches!(tree.node(id).name, HTML | BODY) => Treatment::Keep,
            Self::Standard if tree.node(id).is_element() && (is_furniture(tree, id) || is_hidden(tree, id)) => {
                Treatment::Omit
            }
            Self::Standard => Treatment::Keep,
            Self::Listed(treatments) => treatments[id as usize],
        }
    }

    #[inline]
    pub fn contains(&self, tree: &Tree, id: NodeId) -> bool {
        self.treatment(tree, id) == Treatment::Omit
    }
}

/// Returns whether an element shows something other than content: a drawing, a player's fallback, the choices of a
/// control, a heading's permalink, a word's pronunciation, or the numbers, tips and buttons beside lines of code.
pub fn is_furniture(tree: &Tree, id: NodeId) -> bool {
    let node = tree.node(id);
    if node.kind == NodeKind::Xml {
        return false;
    }
    match node.name {
        SVG | SELECT | TEXTAREA | RP | RT | ANNOTATION_XML => true,
        BUTTON => tree.self_and_ancestors(id).take(4).any(|id| tree.node(id).name == PRE),
        A => is_permalink(tree, id),
        SPAN | TD | DIV => is_gutter(tree, id),
        name => matches!(tree.names.text(name), "video" | "audio" | "canvas" | "datalist" | "annotation"),
    }
}

/// Returns whether a link is a mere sign that points into its own page.
fn is_permalink(tree: &Tree, id: NodeId) -> bool {
    let is_sign = |character: char| matches!(character, '¶' | '#' | '§' | '🔗' | '⚓') || is_break_hint(character);
    let (inside, last) = (tree.subtree(id).len() - 1, tree.node(id).end - 1);
    (1..=2).contains(&inside)
        && tree.node(last).is_text()
        && (inside == 1 || tree.node(last).parent != id)
        && tree.node(last).data.range().len() < 16
        && tree.attribute(id, "href").is_some_and(|href| href.contains('#'))
        && Some(tree.text(last).trim()).is_some_and(|text| !text.is_empty() && text.chars().all(is_sign))
}

/// Returns whether an element is a code block with no `pre` and an element for each line, as Doxygen writes one.
pub fn is_listing(tree: &Tree, id: NodeId) -> bool {
    let has_class = |id, name: &str| tree.node(id).name == DIV && written_class(tree, id) == name;
    has_class(id, "fragment") && tree.children(id).take(2).any(|line| has_class(line, "line"))
}

fn written_class(tree: &Tree, id: NodeId) -> &str {
    let index = tree.find_attribute(tree.node(id).data, "class");
    index.map_or("", |index| &tree.source[tree.attributes[index as usize].value.range()])
}

pub fn is_gutter(tree: &Tree, id: NodeId) -> bool {
    const CLASSES: [&str; 7] = ["linenos", "lineno", "linenodiv", "rouge-gutter", "line-numbers-rows", "lnt", "ln"];
    let class = written_class(tree, id);
    let holds_numbers = || {
        let first = tree.subtree(id).take(8).filter(|&id| tree.node(id).is_text()).map(|id| tree.text(id));
        first
            .take(2)
            .all(|text| text.chars().take(16).all(|character| character.is_ascii_digit() || character.is_whitespace()))
    };
    let is_tip = class == "ttc" && is_listing(tree, tree.node(id).parent);
    is_tip || (1..32).contains(&class.len()) && class.split(' ').any(|word| CLASSES.contains(&word)) && holds_numbers()
}
