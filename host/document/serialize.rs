//! Serializes a node and its descendants as markup.

use super::names::{category, tag};
use super::tree::{NO_NODE, NodeId, NodeKind, Tree};
use super::{Budget, Spent};

/// Returns a node's markup. Copies of a formatting element share its attributes, so the result can be far larger
/// than the page.
pub fn markup(tree: &Tree, root: NodeId, budget: &Budget) -> Result<String, Spent> {
    let mut out = String::new();
    let mut open: Vec<NodeId> = Vec::new();
    for id in tree.subtree(root) {
        let node = tree.node(id);
        match node.kind {
            NodeKind::Xml if node.last_child == NO_NODE => {
                start_tag(tree, id, &mut out);
                out.insert(out.len() - 1, '/');
            }
            NodeKind::Html | NodeKind::Svg | NodeKind::MathMl | NodeKind::Xml => {
                start_tag(tree, id, &mut out);
                if !(node.kind == NodeKind::Html && node.name.is(category::VOID)) {
                    open.push(id);
                }
            }
            NodeKind::Text | NodeKind::RawText | NodeKind::JoinedText if holds_raw_text(tree, node.parent) => {
                out.push_str(&tree.text(id))
            }
            NodeKind::Text | NodeKind::RawText | NodeKind::JoinedText => {
                out.push_str(&htmlize::escape_text(tree.text(id)))
            }
            NodeKind::Comment => out.extend(["<!--", &tree.text(id), "-->"]),
            NodeKind::Instruction => out.extend(["<?", &tree.text(id), "?>"]),
            NodeKind::Doctype => out.extend(["<!DOCTYPE", &tree.text(id), ">"]),
            NodeKind::Document | NodeKind::Dropped => {}
        }
        while let Some(ended) = open.pop_if(|open| tree.node(*open).end == id + 1) {
            out.extend(["</", tree.name(ended), ">"]);
        }
        tree.charge(id, budget)?;
        budget.fits(out.len())?;
    }
    Ok(out)
}

fn start_tag(tree: &Tree, id: NodeId, out: &mut String) {
    let node = tree.node(id);
    out.extend(["<", tree.name(id)]);
    for (index, name) in tree.distinct_attributes(node.kind, node.data) {
        out.extend([" ", &name, "=\"", &htmlize::escape_attribute(tree.attribute_value(index)), "\""]);
    }
    out.push('>');
}

fn holds_raw_text(tree: &Tree, id: NodeId) -> bool {
    use tag::{IFRAME, NOEMBED, NOFRAMES, PLAINTEXT, SCRIPT, STYLE, XMP};
    let node = tree.node(id);
    node.kind == NodeKind::Html && matches!(node.name, SCRIPT | STYLE | XMP | IFRAME | NOEMBED | NOFRAMES | PLAINTEXT)
}
