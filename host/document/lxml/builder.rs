//! Builds lxml's tree from tokens. Every node is appended to the innermost open element, and none is ever moved.

use super::rules::{is_closed_by, is_void, rank, text_content};
use crate::document::arena::InsertionPoint;
use crate::document::html::{MAX_DEPTH, leading_space_length, spelling};
use crate::document::names::Name;
use crate::document::names::tag::*;
use crate::document::tokenizer::{CdataMode, Lexeme, Tokenizer};
use crate::document::tree::{NO_NODE, NodeId, NodeKind, Span, decode};
use crate::document::{Budget, Spent, Tree};

/// The name of an element or an attribute is cut to this many bytes.
const MAX_NAME_BYTES: usize = 100;

/// The furthest part of the page that has been opened. A part is implied only ahead of that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PagePart {
    Prolog,
    Head,
    Body,
}

pub struct LxmlBuilder {
    tree: Tree,
    tokenizer: Tokenizer,
    /// These are the open elements, the innermost last.
    open: Vec<(NodeId, Name)>,
    reached: PagePart,
    /// This many misplaced `html`, `head` and `body` tags were ignored. As many end tags of those names will be.
    ignored_tags: usize,
    /// This many open elements have been searched since the budget was last charged.
    searched: usize,
}

impl LxmlBuilder {
    pub fn new(tree: Tree) -> Self {
        let tokenizer = Tokenizer::default();
        Self { tree, tokenizer, open: Vec::new(), reached: PagePart::Prolog, ignored_tags: 0, searched: 0 }
    }

    pub fn run(mut self, budget: &Budget) -> Result<Tree, Spent> {
        loop {
            match self.tokenizer.next(self.tree.source.as_bytes(), &mut self.tree.attributes, CdataMode::BogusComment) {
                Lexeme::Start { name, attributes, self_closing } => {
                    let name = self.name(name);
                    self.start_tag(name, attributes);
                    if self_closing || is_void(name) {
                        // After a tag that was ignored, this closes the element around it.
                        self.open.pop();
                    } else if let Some(kind) = text_content(name) {
                        self.read_text_content(name, kind);
                    }
                }
                Lexeme::End { name } => {
                    let name = self.name(name);
                    self.end_tag(name);
                }
                Lexeme::Text(span) | Lexeme::Cdata(span) => self.text(span),
                Lexeme::Comment(span) | Lexeme::Instruction(span) => {
                    self.append(NodeKind::Comment, Name::NONE, span);
                }
                Lexeme::Doctype(_) => {}
                Lexeme::Eof => return self.tree.finish(budget),
            }
            budget.work(1 + std::mem::take(&mut self.searched) / 16)?;
            budget.fits(self.tree.bytes())?;
        }
    }

    #[inline]
    fn name(&mut self, written: Span) -> Name {
        Name::known_at(self.tree.source.as_bytes(), written).unwrap_or_else(|| {
            let written = shortened(&self.tree.source, written);
            self.tree.names.intern(&spelling::lower_case(&self.tree.source[written.range()]))
        })
    }

    #[inline]
    fn start_tag(&mut self, name: Name, attributes: Span) {
        self.make_way_for(name);
        let is_misplaced = match name {
            HTML => !self.open.is_empty(),
            HEAD => self.open.len() != 1,
            BODY => self.is_open(BODY),
            _ => false,
        };
        if is_misplaced {
            self.ignored_tags += 1;
            return;
        }
        for attribute in &mut self.tree.attributes[attributes.range()] {
            attribute.name = shortened(&self.tree.source, attribute.name);
        }
        self.open.truncate(MAX_DEPTH - 1);
        self.open_element(name, attributes);
    }

    /// Closes the elements that a start tag ends, and opens those that it implies.
    #[inline]
    fn make_way_for(&mut self, name: Name) {
        while self.open.pop_if(|(_, open)| is_closed_by(*open, name)).is_some() {}
        if self.open.is_empty() && name != HTML {
            self.open_element(HTML, Span::default());
        }
        if self.reached == PagePart::Body {
            return;
        }
        match name {
            HTML | HEAD | BODY | FRAME | FRAMESET | NOFRAMES => {}
            BASE | LINK | META | SCRIPT | STYLE | TITLE if self.open.len() == 1 => {
                if self.reached == PagePart::Prolog {
                    self.open_element(HEAD, Span::default());
                }
            }
            _ if self.is_open(HEAD) => {}
            _ => self.open_element(BODY, Span::default()),
        }
    }

    fn is_open(&mut self, name: Name) -> bool {
        let position = self.open.iter().position(|(_, open)| *open == name);
        self.searched += position.unwrap_or(self.open.len());
        position.is_some()
    }

    #[inline]
    fn open_element(&mut self, name: Name, attributes: Span) {
        match name {
            HEAD => self.reached = self.reached.max(PagePart::Head),
            BODY => self.reached = PagePart::Body,
            _ => {}
        }
        let id = self.append(NodeKind::Html, name, attributes);
        self.open.push((id, name));
    }

    #[inline]
    fn end_tag(&mut self, name: Name) {
        if self.ignored_tags > 0 && matches!(name, HTML | HEAD | BODY) {
            self.ignored_tags -= 1;
            return;
        }
        let own_rank = rank(name);
        let position = self.open.iter().rposition(|&(_, open)| open == name || rank(open) > own_rank);
        self.searched += self.open.len() - position.unwrap_or(0);
        if let Some(position) = position.filter(|&position| self.open[position].1 == name) {
            self.open.truncate(position);
        }
    }

    /// Reads the content of an element such as `script`, and closes the element.
    fn read_text_content(&mut self, name: Name, kind: NodeKind) {
        let tree = &mut self.tree;
        let span = self.tokenizer.raw_text(tree.source.as_bytes(), tree.names.text(name), &mut tree.attributes);
        if !span.is_empty() {
            self.append(kind, Name::NONE, span);
        }
        self.open.pop();
    }

    #[inline]
    fn text(&mut self, mut span: Span) {
        // Outside the body, leading white space stays where it is, and the rest starts the body as a `p` would.
        if matches!(self.open.last(), None | Some((_, HTML | HEAD))) {
            let middle = span.start + leading_space_length(&self.tree.source.as_bytes()[span.range()]) as u32;
            if middle > span.start && !self.open.is_empty() {
                self.append_text(Span { end: middle, ..span });
            }
            if middle == span.end {
                return;
            }
            span.start = middle;
            self.make_way_for(P);
        }
        self.append_text(span);
    }

    #[inline]
    fn append_text(&mut self, span: Span) {
        let last = self.tree.node(self.parent()).last_child;
        if last != NO_NODE && self.tree.node(last).is_text() {
            let more = decode(&self.tree.source[span.range()], htmlize::Context::General).into_owned();
            self.tree.join_text(last, &more);
        } else {
            self.append(NodeKind::Text, Name::NONE, span);
        }
    }

    #[inline]
    fn parent(&self) -> NodeId {
        self.open.last().map_or(0, |(id, _)| *id)
    }

    #[inline]
    fn append(&mut self, kind: NodeKind, name: Name, data: Span) -> NodeId {
        self.tree.insert(kind, name, data, InsertionPoint::last_in(self.parent()))
    }
}

#[inline]
fn shortened(source: &str, name: Span) -> Span {
    if name.range().len() <= MAX_NAME_BYTES {
        return name;
    }
    Span { end: source.floor_char_boundary(name.start as usize + MAX_NAME_BYTES) as u32, ..name }
}
