//! Prints a tree in the format of html5lib's tests, to compare it with other parsers' trees.

use super::doctype::Doctype;
use super::spelling;
use crate::document::tree::{NodeKind, Tree};

/// The attributes of SVG and MathML that have a namespace. The format puts a space for the colon.
const NAMESPACED: &str = "xlink:actuate xlink:arcrole xlink:href xlink:role xlink:show xlink:title xlink:type xml:lang xml:space xmlns:xlink";

pub fn of(tree: &Tree) -> String {
    let mut lines = String::new();
    let mut depths = vec![0];
    for (id, node) in (0..).zip(&tree.nodes).skip(1) {
        let mut depth = depths[node.parent as usize];
        match node.kind {
            NodeKind::Html | NodeKind::Svg | NodeKind::MathMl => {
                let space = [(NodeKind::Svg, "svg "), (NodeKind::MathMl, "math ")]
                    .into_iter()
                    .find(|(kind, _)| *kind == node.kind)
                    .map_or("", |found| found.1);
                let attributes = tree.distinct_attributes(node.kind, node.data).into_iter().map(|(index, name)| {
                    let namespaced = node.kind != NodeKind::Html && NAMESPACED.split(' ').any(|listed| listed == name);
                    (if namespaced { name.replace(':', " ") } else { name.into() }, tree.attribute_value(index).into())
                });
                depth = element(&mut lines, depth, &format!("{space}{}", tree.name(id)), attributes.collect());
            }
            NodeKind::Comment => line(&mut lines, depth, &format!("<!-- {} -->", tree.text(id))),
            NodeKind::Doctype => {
                let text = tree.text(id);
                let Doctype { name, public, system, .. } = Doctype::parse(&text);
                line(
                    &mut lines,
                    depth,
                    &doctype(&spelling::lower_case(name), public.unwrap_or_default(), system.unwrap_or_default()),
                );
            }
            NodeKind::Xml
            | NodeKind::Text
            | NodeKind::RawText
            | NodeKind::JoinedText
            | NodeKind::Instruction
            | NodeKind::Document
            | NodeKind::Dropped => line(&mut lines, depth, &format!("\"{}\"", tree.text(id))),
        }
        depths.push(depth);
    }
    lines
}

pub(super) fn line(lines: &mut String, depth: usize, text: &str) {
    lines.extend(["| ", &"  ".repeat(depth), text, "\n"]);
}

/// Returns the depth of the element's children.
pub(super) fn element(lines: &mut String, depth: usize, name: &str, mut attributes: Vec<(String, String)>) -> usize {
    line(lines, depth, &format!("<{name}>"));
    attributes.sort();
    attributes.iter().for_each(|(name, value)| line(lines, depth + 1, &format!("{name}=\"{value}\"")));
    if name == "template" {
        line(lines, depth + 1, "content");
    }
    depth + 1 + usize::from(name == "template")
}

pub(super) fn doctype(name: &str, public: &str, system: &str) -> String {
    if public.is_empty() && system.is_empty() {
        format!("<!DOCTYPE {name}>")
    } else {
        format!("<!DOCTYPE {name} \"{public}\" \"{system}\">")
    }
}
