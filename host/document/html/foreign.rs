//! Parses sVG and MathML inside HTML.

use super::builder::{OpenElement, StartTag, Token, TreeBuilder};
use crate::document::names::category::{FOREIGN, HOLDS_HTML, HOLDS_MATH_TEXT, LEAVES_FOREIGN, SCOPE, SPECIAL};
use crate::document::names::{Name, tag::*};
use crate::document::tree::NodeKind;

impl TreeBuilder {
    /// Returns whether the token follows the rules for foreign content, given that the current node is foreign.
    #[inline]
    pub fn is_foreign_content(&self, token: Token) -> bool {
        let current = self.current();
        let node = self.tree.node(current.id);
        match token {
            Token::Start(tag) if current.is(HOLDS_MATH_TEXT) => matches!(tag.name, MGLYPH | MALIGNMARK),
            Token::Start(tag) if tag.name == SVG && (node.kind, node.name) == (NodeKind::MathMl, ANNOTATION_XML) => {
                false
            }
            Token::Start(_) | Token::Text(_) => !current.is(HOLDS_HTML | HOLDS_MATH_TEXT),
            Token::Eof => false,
            Token::End(_) | Token::Comment(_) | Token::Doctype(_) => true,
        }
    }

    pub fn in_foreign_content(&mut self, token: Token) {
        match token {
            Token::Text(text) => {
                self.insert_text(text);
                self.frameset_ok = self.frameset_ok && self.is_blank(text);
            }
            Token::Start(tag) if self.leaves_foreign(tag) => self.leave_foreign(token),
            Token::End(BR | P) => self.leave_foreign(token),
            Token::Start(tag) => self.insert_foreign(self.tree.node(self.current().id).kind, tag),
            Token::End(name) => {
                let found = self.find_open(
                    |open| open.is(FOREIGN) && self.tree.node(open.id).name == name,
                    |open| !open.is(FOREIGN),
                );
                if !self.close(found) {
                    self.process(token);
                }
            }
            Token::Comment(_) | Token::Doctype(_) | Token::Eof => self.in_body(token),
        }
    }

    fn leaves_foreign(&self, tag: StartTag) -> bool {
        let has = |name| self.tree.find_attribute(tag.attributes, name).is_some();
        tag.name.is(LEAVES_FOREIGN) || tag.name == FONT && ["color", "face", "size"].into_iter().any(has)
    }

    fn leave_foreign(&mut self, token: Token) {
        while self.stack.pop_if(|open| open.is(FOREIGN) && !open.is(HOLDS_HTML | HOLDS_MATH_TEXT)).is_some() {}
        self.process(token);
    }

    pub fn insert_foreign(&mut self, kind: NodeKind, tag: StartTag) {
        let id = self.insert_node(kind, tag.name, tag.attributes);
        if tag.self_closing {
            return;
        }
        let is_html = |encoding: &str| {
            ["text/html", "application/xhtml+xml"].iter().any(|html| encoding.eq_ignore_ascii_case(html))
        };
        let categories = match (kind, tag.name) {
            (NodeKind::Svg, FOREIGNOBJECT | DESC | TITLE) => SPECIAL | SCOPE | HOLDS_HTML,
            (NodeKind::MathMl, MI | MO | MN | MS | MTEXT) => SPECIAL | SCOPE | HOLDS_MATH_TEXT,
            (NodeKind::MathMl, ANNOTATION_XML)
                if self.tree.attribute(id, "encoding").is_some_and(|value| is_html(&value)) =>
            {
                SPECIAL | SCOPE | HOLDS_HTML
            }
            (NodeKind::MathMl, ANNOTATION_XML) => SPECIAL | SCOPE,
            _ => 0,
        };
        self.stack.push(OpenElement { id, name: Name::NONE, categories: categories | FOREIGN });
    }
}
