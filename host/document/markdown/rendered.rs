//! Tests that generated pages have the same structure and text once pulldown-cmark has rendered their Markdown.

use proptest::prelude::*;
use proptest::{collection, sample};
use pulldown_cmark::{Options, Parser};

use super::tests::markdown;
use crate::document::tree::NodeId;
use crate::document::{Budget, Tree, html};

/// These are the pieces of text, apart by spaces. Most would be markup if they were not escaped.
const PIECES: &str = "a b 1 é 東 * ** _ __ ` ``` ~ ~~~ [ ] ( ) [x] [a]: ![ <b> </b> <!-- > & &amp; &#1; # ## ! \\ | - --- + \
    = : . , ' \" 1. 2) <http://a.example> “ €";

fn text() -> impl Strategy<Value = String> {
    let pieces = PIECES.split(' ').chain([" "; 8]).chain(["\n", "\t", "\u{A0}"]).collect::<Vec<_>>();
    let escaped = |text: String| text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    collection::vec(sample::select(pieces), 1..4).prop_map(move |pieces| escaped(pieces.concat()))
}

fn several(parts: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    collection::vec(parts, 1..4).prop_map(|parts| parts.concat())
}

fn within(tags: &'static [&str], content: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let wrap = |(tag, content): (&str, _)| format!("<{tag}>{content}</{}>", tag.split(' ').next().unwrap());
    (sample::select(tags), content).prop_map(wrap)
}

/// Returns inline markup that has some text, since empty blocks are not written.
fn inline() -> BoxedStrategy<String> {
    let image = text().prop_map(|alt| format!("<img src='http://a.example/i' alt=\"{alt}\">"));
    let leaf = prop_oneof![8 => text(), 2 => within(&["code"], text()), 1 => Just("<br>".into()), 1 => image];
    let tags = &["em", "strong", "del", "span", "a href='http://a.example/(x?a&amp;amp;b|'"];
    let styled = leaf.prop_recursive(3, 8, 3, |inner| within(tags, several(inner))).boxed();
    let some = || collection::vec(styled.clone(), 0..3).prop_map(|parts| parts.concat());
    let word = text().prop_filter("it is blank", |text| !text.trim().is_empty());
    (some(), word, some()).prop_map(|(before, word, after)| before + &word + &after).boxed()
}

fn page() -> impl Strategy<Value = String> {
    let row = |cell| within(&["tr"], collection::vec(within(cell, inline()), 2).prop_map(|cells| cells.concat()));
    let table = within(&["table"], (row(&["th"]), several(row(&["td"]))).prop_map(|(head, body)| head + &body));
    let code = within(&["pre"], (several(text()), several(text())).prop_map(|(one, two)| format!("{one}x\n{two}")));
    let leaf =
        prop_oneof![4 => within(&["p", "div", "h1", "h3"], inline()), 1 => table, 1 => code, 1 => Just("<hr>".into())];
    several(leaf.prop_recursive(3, 12, 3, |inner| {
        let content = || several(prop_oneof![inner.clone(), inline()]);
        let list = within(&["ul", "ol", "ol start=9"], several(within(&["li"], content())));
        prop_oneof![3 => list, 1 => within(&["blockquote"], content())]
    }))
}

/// An outline spells a page such that two pages which a reader cannot tell apart are spelled alike.
#[derive(Default)]
struct Outline {
    text: String,
    /// The gap is the widest that has come since the last character: none, a space, a line's end or a block's.
    gap: usize,
    styles: Vec<String>,
    written_styles: Vec<String>,
    is_in_heading: bool,
}

impl Outline {
    fn of(page: &str) -> String {
        let mut outline = Self::default();
        outline.children(&html::parse(&format!("<!doctype html><body>{page}"), &Budget::ample()).unwrap(), 0);
        outline.text
    }

    fn put(&mut self, piece: &str) {
        if !self.text.ends_with('\n') {
            self.text += ["", " ", "⏎", "¶"][self.gap];
        }
        let mut styles = self.styles.clone();
        styles.sort();
        styles.dedup();
        if styles != self.written_styles {
            self.text += &format!("‹{}›", styles.join(" "));
        }
        (self.gap, self.written_styles) = (0, styles);
        self.text += piece;
    }

    fn children(&mut self, tree: &Tree, parent: NodeId) {
        for id in tree.children(parent) {
            if tree.node(id).is_element() {
                self.element(tree, id);
            } else if tree.node(id).is_text() {
                self.words(&tree.text(id));
            }
        }
    }

    fn words(&mut self, text: &str) {
        for character in text.chars() {
            if character.is_whitespace() { self.gap = self.gap.max(1) } else { self.put(&character.to_string()) }
        }
    }

    fn element(&mut self, tree: &Tree, id: NodeId) {
        let attribute = |name| tree.attribute(id, name).unwrap_or_default().replace("%7C", "|");
        match tree.name(id) {
            "span" | "thead" | "tbody" => self.children(tree, id),
            "br" => self.gap = self.gap.max(if self.is_in_heading { 1 } else { 2 }),
            "img" => {
                let alt = attribute("alt");
                self.put(&format!("‹image {} {}›", attribute("src"), alt.split_whitespace().collect::<String>()));
            }
            name @ ("em" | "strong" | "del" | "code" | "a") => {
                self.styles.push(name.to_owned() + &attribute("href"));
                self.children(tree, id);
                self.styles.pop();
            }
            "p" | "div" => {
                self.gap = 3;
                self.children(tree, id);
                self.gap = 3;
            }
            "pre" => {
                let code = tree.text_within(id, &Budget::ample()).unwrap();
                let lines: Vec<_> = code.trim_start_matches('\n').trim_end().lines().map(str::trim_end).collect();
                self.text += &format!("\n‹pre {lines:?}›\n");
            }
            name => {
                self.text += &format!("\n‹{name}{}›\n", attribute("start"));
                self.is_in_heading = matches!(name, "h1" | "h3");
                self.children(tree, id);
                self.is_in_heading = false;
                self.text += &format!("\n‹/{name}›\n");
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn rendering_the_markdown_gives_the_page_again(page in page()) {
        let (markdown, mut rendered) = (markdown(&format!("<!doctype html><body>{page}")), String::new());
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        pulldown_cmark::html::push_html(&mut rendered, Parser::new_ext(&markdown, options));
        prop_assert_eq!(Outline::of(&rendered), Outline::of(&page), "\n{}", markdown);
    }
}
