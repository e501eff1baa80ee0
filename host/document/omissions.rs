//! Says which nodes are no part of a page's content, in Markdown or as text.

use super::Tree;
use super::names::tag::*;
use super::tree::{NodeId, NodeKind};
use super::visible::{is_break_hint, is_hidden, is_never_shown};

/// This says what becomes of elements that are hidden, but that a script may show.
#[derive(Clone, Copy)]
pub enum HiddenContent {
    Omit,
    Reveal,
}

/// Omissions are the nodes that are left out, each with all that is in it.
pub enum Omissions {
    /// These are the elements that [`is_omitted`] names.
    Standard,
    /// The list has an entry for each node of the tree.
    Listed(Vec<bool>),
}

impl Omissions {
    #[inline]
    pub fn contains(&self, tree: &Tree, id: NodeId) -> bool {
        match self {
            Self::Standard => tree.node(id).is_element() && is_omitted(tree, id, HiddenContent::Omit),
            Self::Listed(omitted) => omitted[id as usize],
        }
    }
}

/// Returns whether an element is hidden, or shows something other than content: a drawing, a player's fallback, the
/// choices of a control, a heading's permalink or the numbers beside lines of code.
pub fn is_omitted(tree: &Tree, id: NodeId, hidden: HiddenContent) -> bool {
    let node = tree.node(id);
    if node.kind == NodeKind::Xml {
        return false;
    }
    let is_furniture = match node.name {
        SVG | SELECT | TEXTAREA | RP | ANNOTATION_XML => true,
        A => is_permalink(tree, id),
        SPAN | TD | DIV => is_gutter(tree, id),
        name => matches!(tree.names.text(name), "video" | "audio" | "canvas" | "datalist" | "annotation"),
    };
    is_furniture
        || match hidden {
            HiddenContent::Omit => is_hidden(tree, id),
            HiddenContent::Reveal => is_never_shown(node.name),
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

fn is_gutter(tree: &Tree, id: NodeId) -> bool {
    const CLASSES: [&str; 7] = ["linenos", "lineno", "linenodiv", "rouge-gutter", "line-numbers-rows", "lnt", "ln"];
    let Some(index) = tree.find_attribute(tree.node(id).data, "class") else { return false };
    let class = &tree.source[tree.attributes[index as usize].value.range()];
    let holds_numbers = || {
        let first = tree.subtree(id).take(8).filter(|&id| tree.node(id).is_text()).map(|id| tree.text(id));
        first
            .take(2)
            .all(|text| text.chars().take(16).all(|character| character.is_ascii_digit() || character.is_whitespace()))
    };
    class.len() < 32 && class.split(' ').any(|word| CLASSES.contains(&word)) && holds_numbers()
}
