//! Extracts the text that a reader would see: a line for each block, and single spaces within a line.

use super::names::Name;
use super::names::category::{BLOCK, HEADING};
use super::names::tag::*;
use super::omissions::Treatment;
use super::tree::{NO_NODE, NodeId, NodeKind};
use super::{Budget, Hit, Spent, Tree};

/// The separator that is pending between the text so far and the next word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    None,
    Space,
    Line,
}

pub fn text(tree: &Tree, hit: Hit, budget: &Budget) -> Result<String, Spent> {
    let treat = |id| if tree.node(id).is_element() && is_hidden(tree, id) { Treatment::Omit } else { Treatment::Keep };
    treated_text(tree, hit, treat, budget)
}

/// Returns the text in and under a node, with each descendant treated as `treat` says.
pub fn treated_text(
    tree: &Tree,
    hit: Hit,
    treat: impl Fn(NodeId) -> Treatment,
    budget: &Budget,
) -> Result<String, Spent> {
    let mut out = String::new();
    let mut gap = Gap::None;
    if let Some(index) = hit.attribute {
        add_words(&tree.attribute_value(index), &mut gap, &mut out);
        return Ok(out);
    }
    // The open elements that end in a gap or keep their white space, each with its end.
    let mut open: Vec<(NodeId, Gap, bool)> = Vec::new();
    // This node is the first in a `sup`.
    let mut raised = NO_NODE;
    let mut id = hit.node;
    while id < tree.node(hit.node).end {
        while let Some((_, after, _)) = open.pop_if(|(end, ..)| *end <= id) {
            gap = gap.max(after);
        }
        let node = tree.node(id);
        let verbatim = open.last().is_some_and(|(.., verbatim)| *verbatim);
        tree.charge(id, budget)?;
        let treatment = if id == hit.node { Treatment::Keep } else { treat(id) };
        if treatment == Treatment::SetApart {
            gap = gap.max(Gap::Space);
        }
        if treatment == Treatment::Omit {
            id = node.end.max(id + 1);
            continue;
        } else if node.is_text() && verbatim {
            add(&tree.text(id), &mut gap, &mut out);
        } else if node.is_text() && id == raised && gap == Gap::None && out.ends_with(|c: char| c.is_ascii_digit()) {
            add_words(&raise_digits(&tree.text(id)), &mut gap, &mut out);
        } else if node.is_text() {
            add_words(&tree.text(id), &mut gap, &mut out);
        } else if node.is_element() {
            let around = match node.name {
                _ if node.kind == NodeKind::Xml => Gap::None,
                TD | TH | BUTTON | OPTION => Gap::Space,
                name if name == BR || is_block(name) => Gap::Line,
                _ => Gap::None,
            };
            gap = gap.max(around);
            if node.name == SUP || id == raised {
                raised = if node.end > id + 1 { id + 1 } else { NO_NODE };
            }
            open.push((node.end, around, verbatim || node.name == PRE));
        }
        id += 1;
    }
    Ok(out.trim_end().to_owned())
}

/// These are the digits from 0 to 9 as superscripts.
pub const RAISED_DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

/// Turns a text's first digits into superscripts, so that an exponent, a footnote or cents do not join the number before.
fn raise_digits(text: &str) -> String {
    let (sign, text) = text.strip_prefix(['-', '−']).map_or(("", text), |rest| ("⁻", rest));
    let count = text.bytes().take_while(u8::is_ascii_digit).count();
    let digits = text[..count].bytes().map(|digit| RAISED_DIGITS[usize::from(digit - b'0')]);
    sign.chars().chain(digits).chain(text[count..].chars()).collect()
}

/// Returns whether an HTML element starts and ends a line.
pub fn is_block(name: Name) -> bool {
    name.is(BLOCK | HEADING) || matches!(name, P | LI | DT | DD | TR | HR | PRE | FORM | TABLE | CAPTION)
}

pub fn is_hidden(tree: &Tree, id: NodeId) -> bool {
    !tree.xml && (is_never_shown(tree.node(id).name) || is_switched_off(tree, id))
}

/// The head is not among these, since lxml's tree keeps a `main` or a `nav` there if no `<body>` is written.
pub fn is_never_shown(name: Name) -> bool {
    matches!(name, TITLE | SCRIPT | STYLE | TEMPLATE | IFRAME | NOEMBED | NOFRAMES | DESC)
}

/// Returns whether an element is hidden in a way that a script, or the lack of scripts, may undo.
fn is_switched_off(tree: &Tree, id: NodeId) -> bool {
    let hides = |style: &str| {
        style
            .to_ascii_lowercase()
            .replace(' ', "")
            .split(';')
            .any(|rule| rule.starts_with("display:none") || rule.starts_with("visibility:hidden"))
    };
    tree.node(id).name == NOSCRIPT
        || tree.attribute(id, "hidden").is_some()
        || tree.attribute(id, "style").is_some_and(|style| hides(&style))
}

/// Returns whether a character only says where a line may break, as soft hyphens and zero-width spaces do.
pub fn is_break_hint(character: char) -> bool {
    matches!(character, '\u{AD}' | '\u{200B}' | '\u{FEFF}')
}

fn add_words(text: &str, gap: &mut Gap, out: &mut String) {
    for (number, word) in text.split(char::is_whitespace).enumerate() {
        if number > 0 {
            *gap = Gap::Space.max(*gap);
        }
        word.split(is_break_hint).for_each(|piece| add(piece, gap, out));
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
    fn a_superscript_does_not_join_a_number() {
        let page = "$19<sup>99</sup>, 10<sup><b>-3</b></sup>, 1<sup>st</sup>, $19.<sup>99</sup>, 1<sup></sup>2";
        let tree = crate::document::html::parse(page, &Budget::ample()).unwrap();
        assert_eq!(text(&tree, Hit::DOCUMENT, &Budget::ample()).unwrap(), "$19⁹⁹, 10⁻³, 1st, $19.99, 12");
    }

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
