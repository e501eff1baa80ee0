//! Extracts the text that a reader would see: a line for each block, and single spaces within a line.

use super::names::category::{BLOCK, HEADING};
use super::names::tag::*;
use super::tree::{NodeId, NodeKind};
use super::{Budget, Hit, Spent, Tree};

/// The separator that is pending between the text so far and the next word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    None,
    Space,
    Line,
}

pub fn text(tree: &Tree, hit: Hit, budget: &Budget) -> Result<String, Spent> {
    let mut out = String::new();
    let mut gap = Gap::None;
    if let Some(index) = hit.attribute {
        add_words(&tree.attribute_value(index), &mut gap, &mut out);
        return Ok(out);
    }
    // The open elements that end in a gap or keep their white space, each with its end.
    let mut open: Vec<(NodeId, Gap, bool)> = Vec::new();
    let mut id = hit.node;
    while id < tree.node(hit.node).end {
        while let Some((_, after, _)) = open.pop_if(|(end, ..)| *end <= id) {
            gap = gap.max(after);
        }
        let node = tree.node(id);
        let verbatim = open.last().is_some_and(|(.., verbatim)| *verbatim);
        tree.charge(id, budget)?;
        if node.is_text() && verbatim {
            add(&tree.text(id), &mut gap, &mut out);
        } else if node.is_text() {
            add_words(&tree.text(id), &mut gap, &mut out);
        } else if node.is_element() && id != hit.node && is_hidden(tree, id) {
            id = node.end;
            continue;
        } else if node.is_element() {
            let around = match node.name {
                _ if node.kind == NodeKind::Xml => Gap::None,
                TD | TH | BUTTON | OPTION => Gap::Space,
                P | LI | DT | DD | TR | BR | HR | PRE | FORM | TABLE | CAPTION => Gap::Line,
                name if name.is(BLOCK | HEADING) => Gap::Line,
                _ => Gap::None,
            };
            gap = gap.max(around);
            open.push((node.end, around, verbatim || node.name == PRE));
        }
        id += 1;
    }
    Ok(out.trim_end().to_owned())
}

fn is_hidden(tree: &Tree, id: NodeId) -> bool {
    let hides = |style: &str| {
        style
            .to_ascii_lowercase()
            .replace(' ', "")
            .split(';')
            .any(|rule| rule.starts_with("display:none") || rule.starts_with("visibility:hidden"))
    };
    !tree.xml
        && (matches!(
            tree.node(id).name,
            HEAD | TITLE | SCRIPT | STYLE | TEMPLATE | NOSCRIPT | IFRAME | NOEMBED | NOFRAMES | DESC
        ) || tree.attribute(id, "hidden").is_some()
            || tree.attribute(id, "style").is_some_and(|style| hides(&style)))
}

fn add_words(text: &str, gap: &mut Gap, out: &mut String) {
    for (number, word) in text.split(char::is_whitespace).enumerate() {
        if number > 0 {
            *gap = Gap::Space.max(*gap);
        }
        // Soft hyphens and zero-width spaces only say where a line may break.
        word.split(['\u{AD}', '\u{200B}', '\u{FEFF}']).for_each(|piece| add(piece, gap, out));
    }
}

fn add(piece: &str, gap: &mut Gap, out: &mut String) {
    if !piece.is_empty() {
        match std::mem::replace(gap, Gap::None) {
            Gap::Space if !out.is_empty() => out.push(' '),
            Gap::Line if !out.is_empty() && !out.ends_with('\n') => out.push('\n'),
            Gap::None | Gap::Space | Gap::Line => {}
        }
        out.push_str(piece);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_become_lines_and_what_is_hidden_is_left_out() {
        let page = "<title>no</title><h1> Loose\n <em>lea</em>f&nbsp;te&shy;a </h1><p>one<br>two<script>no</script></p>three<p hidden>no</p>\
            <i style='color: red; DISPLAY: none'>no</i><table><tr><td>a<td>b<tr><td>c</table><pre>x\n  <b>y</b>\n</pre><!-- no -->z";
        let tree = crate::document::html::parse(page, &Budget::ample()).unwrap();
        assert_eq!(
            text(&tree, Hit::DOCUMENT, &Budget::ample()).unwrap(),
            "Loose leaf tea\none\ntwo\nthree\na b\nc\nx\n  y\nz"
        );
    }
}
