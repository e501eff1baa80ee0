//! Holds the tree builder's state, its loop, and the stack of open elements.

use super::{MAX_DEPTH, spelling};
use crate::document::arena::InsertionPoint;
use crate::document::names::category::{FOREIGN, IMPLIED_END, SCOPE};
use crate::document::names::{Name, tag::*};
use crate::document::tokenizer::{CdataMode, Lexeme, Tokenizer};
use crate::document::tree::{NO_NODE, NodeId, NodeKind, Span, Tree};
use crate::document::{Budget, Spent};

#[derive(Clone, Copy, Debug)]
pub struct StartTag {
    pub name: Name,
    pub attributes: Span,
    pub self_closing: bool,
}

impl StartTag {
    /// Returns a tag that the page left out.
    pub fn implied(name: Name) -> Self {
        Self { name, attributes: Span::default(), self_closing: false }
    }
}

/// A run of characters. Its kind is `Text` or `RawText`.
#[derive(Clone, Copy, Debug)]
pub struct TextRun {
    pub kind: NodeKind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum Token {
    Start(StartTag),
    End(Name),
    Text(TextRun),
    Comment(Span),
    Doctype(Span),
    Eof,
}

/// The standard's insertion modes. "Text" and "in table text" are not needed, because a token
/// holds a whole run of characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InsertionMode {
    Initial,
    BeforeHtml,
    BeforeHead,
    InHead,
    InHeadNoscript,
    AfterHead,
    InBody,
    InTable,
    InCaption,
    InColumnGroup,
    InTableBody,
    InRow,
    InCell,
    InTemplate,
    AfterBody,
    AfterAfterBody,
    InFrameset,
    AfterFrameset,
    AfterAfterFrameset,
}

/// An entry in the stack of open elements.
#[derive(Clone, Copy, Debug)]
pub struct OpenElement {
    pub id: NodeId,
    /// The element's name. It is `Name::NONE` for SVG and MathML, so that a rule about an HTML element cannot match
    /// them.
    pub name: Name,
    pub categories: u16,
}

impl OpenElement {
    #[inline]
    pub fn html(id: NodeId, name: Name) -> Self {
        Self { id, name, categories: name.categories() }
    }

    #[inline]
    pub fn is(self, category: u16) -> bool {
        self.categories & category != 0
    }
}

pub struct TreeBuilder {
    pub tree: Tree,
    pub tokenizer: Tokenizer,
    pub mode: InsertionMode,
    pub template_modes: Vec<InsertionMode>,
    /// The stack of open elements. The document node is at the bottom, under `html`, so the stack is never empty.
    pub stack: Vec<OpenElement>,
    /// The list of active formatting elements. A marker is `NO_NODE`.
    pub formatting: Vec<NodeId>,
    pub head: Option<NodeId>,
    pub form: Option<NodeId>,
    pub frameset_ok: bool,
    pub foster_parenting: bool,
    pub quirks: bool,
    pub has_nul: bool,
    pub xhtml: bool,
    /// A line feed that comes next is dropped, as it is just after `<pre>` or `<listing>`.
    pub skip_line_feed: bool,
    /// The number of steps taken by searches whose length the stack's depth does not bound.
    pub steps: usize,
}

impl TreeBuilder {
    pub fn new(tree: Tree) -> Self {
        Self {
            has_nul: memchr::memchr(0, tree.source.as_bytes()).is_some(),
            tree,
            tokenizer: Tokenizer::default(),
            mode: InsertionMode::Initial,
            template_modes: Vec::new(),
            stack: vec![OpenElement { id: 0, name: Name::NONE, categories: SCOPE }],
            formatting: Vec::new(),
            head: None,
            form: None,
            frameset_ok: true,
            foster_parenting: false,
            quirks: false,
            xhtml: false,
            skip_line_feed: false,
            steps: 0,
        }
    }

    pub fn run(mut self, budget: &Budget) -> Result<Tree, Spent> {
        loop {
            let token = self.next_token();
            if self.stack.len() > MAX_DEPTH && matches!(token, Token::Start(_)) {
                self.close_current();
            }
            let first_new = self.tree.node_count();
            self.dispatch(token);
            if self.xhtml {
                self.close_if_self_closing(token, first_new);
            }
            if matches!(token, Token::Eof) {
                break;
            }
            budget.work(1 + self.stack.len() / 16 + std::mem::take(&mut self.steps))?;
            budget.fits(self.tree.bytes())?;
        }
        self.tree.finish(budget)
    }

    #[inline]
    fn next_token(&mut self) -> Token {
        let cdata = if self.current().is(FOREIGN) | self.xhtml { CdataMode::Section } else { CdataMode::BogusComment };
        let skip_line_feed = std::mem::take(&mut self.skip_line_feed);
        match self.tokenizer.next(self.tree.source.as_bytes(), &mut self.tree.attributes, cdata) {
            Lexeme::Start { name, attributes, self_closing } => {
                Token::Start(StartTag { name: self.name(name), attributes, self_closing })
            }
            Lexeme::End { name } => Token::End(self.name(name)),
            Lexeme::Text(span) if skip_line_feed => {
                Token::Text(self.after_line_feed(TextRun { kind: NodeKind::Text, span }))
            }
            Lexeme::Text(span) => Token::Text(TextRun { kind: NodeKind::Text, span }),
            Lexeme::Cdata(span) => Token::Text(TextRun { kind: NodeKind::RawText, span }),
            Lexeme::Comment(span) | Lexeme::Instruction(span) => Token::Comment(span),
            Lexeme::Doctype(span) => Token::Doctype(span),
            Lexeme::Eof => Token::Eof,
        }
    }

    #[inline(always)]
    fn name(&mut self, written: Span) -> Name {
        Name::known_at(self.tree.source.as_bytes(), written).unwrap_or_else(|| self.unknown_name(written))
    }

    #[cold]
    fn unknown_name(&mut self, written: Span) -> Name {
        self.tree.names.intern(&spelling::lower_case(&self.tree.source[written.range()]))
    }

    /// Closes the current node as its end tag would, which keeps the mode true to the stack.
    #[cold]
    pub fn close_current(&mut self) {
        let depth = self.stack.len();
        self.dispatch(Token::End(self.tree.node(self.current().id).name));
        self.stack.truncate(depth - 1);
    }

    #[inline(always)]
    fn dispatch(&mut self, token: Token) {
        if matches!(token, Token::Text(text) if text.span.is_empty()) {
            return;
        }
        if self.current().is(FOREIGN) && self.is_foreign_content(token) {
            self.in_foreign_content(token);
        } else if self.mode == InsertionMode::InBody {
            self.in_body(token);
        } else {
            self.process(token);
        }
    }

    #[inline]
    pub fn process(&mut self, token: Token) {
        match self.mode {
            InsertionMode::InBody => self.in_body(token),
            InsertionMode::Initial => self.initial(token),
            InsertionMode::BeforeHtml => self.before_html(token),
            InsertionMode::BeforeHead => self.before_head(token),
            InsertionMode::InHead => self.in_head(token),
            InsertionMode::InHeadNoscript => self.in_head_noscript(token),
            InsertionMode::AfterHead => self.after_head(token),
            InsertionMode::InTable => self.in_table(token),
            InsertionMode::InCaption => self.in_caption(token),
            InsertionMode::InColumnGroup => self.in_column_group(token),
            InsertionMode::InTableBody => self.in_table_body(token),
            InsertionMode::InRow => self.in_row(token),
            InsertionMode::InCell => self.in_cell(token),
            InsertionMode::InTemplate => self.in_template(token),
            InsertionMode::AfterBody | InsertionMode::AfterAfterBody => self.after_body(token),
            InsertionMode::InFrameset | InsertionMode::AfterFrameset | InsertionMode::AfterAfterFrameset => {
                self.with_frameset(token)
            }
        }
    }

    pub fn reprocess(&mut self, mode: InsertionMode, token: Token) {
        self.mode = mode;
        self.process(token);
    }

    #[inline]
    pub fn current(&self) -> OpenElement {
        self.stack[self.stack.len() - 1]
    }

    /// Returns the "appropriate place for inserting a node".
    #[inline(always)]
    pub fn insertion_point_in(&self, target: OpenElement) -> InsertionPoint {
        if self.foster_parenting && matches!(target.name, TABLE | TBODY | TFOOT | THEAD | TR) {
            self.foster_parent(target)
        } else {
            InsertionPoint::last_in(target.id)
        }
    }

    #[cold]
    fn foster_parent(&self, target: OpenElement) -> InsertionPoint {
        match self.stack.iter().rfind(|open| matches!(open.name, TABLE | TEMPLATE | HTML)) {
            Some(table) if table.name == TABLE => {
                InsertionPoint { parent: self.tree.node(table.id).parent, before: table.id }
            }
            other => InsertionPoint::last_in(other.unwrap_or(&target).id),
        }
    }

    #[inline(always)]
    pub fn insert_node(&mut self, kind: NodeKind, name: Name, data: Span) -> NodeId {
        self.tree.insert(kind, name, data, self.insertion_point_in(self.current()))
    }

    #[inline(always)]
    pub fn insert_void(&mut self, tag: StartTag) -> NodeId {
        let id = self.insert_node(NodeKind::Html, tag.name, tag.attributes);
        if let Some(form) =
            self.form.filter(|_| matches!(tag.name, INPUT | BUTTON | SELECT | TEXTAREA) && !self.in_a_template())
        {
            self.tree.form_owners.push((id, form));
        }
        id
    }

    #[inline]
    pub fn insert(&mut self, tag: StartTag) -> NodeId {
        let id = self.insert_void(tag);
        self.stack.push(OpenElement::html(id, tag.name));
        id
    }

    pub fn insert_comment(&mut self, span: Span) {
        self.insert_node(NodeKind::Comment, Name::NONE, span);
    }

    pub fn append(&mut self, parent: NodeId, kind: NodeKind, span: Span) {
        self.tree.insert(kind, Name::NONE, span, InsertionPoint::last_in(parent));
    }

    /// Returns the stack position of the innermost element that is `wanted`, unless a `barrier` comes first.
    #[inline]
    pub fn find_open(
        &self,
        wanted: impl Fn(OpenElement) -> bool,
        barrier: impl Fn(OpenElement) -> bool,
    ) -> Option<usize> {
        self.stack.iter().rposition(|&open| wanted(open) || barrier(open)).filter(|&at| wanted(self.stack[at]))
    }

    #[inline]
    pub fn in_scope(&self, name: Name) -> Option<usize> {
        self.find_open(|open| open.name == name, |open| open.is(SCOPE))
    }

    pub fn in_table_scope(&self, names: &[Name]) -> Option<usize> {
        self.find_open(|open| names.contains(&open.name), |open| matches!(open.name, HTML | TABLE | TEMPLATE))
    }

    pub fn position(&self, id: NodeId) -> Option<usize> {
        self.stack.iter().rposition(|open| open.id == id)
    }

    /// Closes the element at this position, if there is one, and all that are inside it.
    #[inline]
    pub fn close(&mut self, position: Option<usize>) -> bool {
        position.map(|position| self.stack.truncate(position)).is_some()
    }

    #[inline]
    pub fn close_p(&mut self) -> bool {
        self.close(self.find_open(|open| open.name == P, |open| open.is(SCOPE) || open.name == BUTTON))
    }

    pub fn imply_end_tags(&mut self, except: Name) {
        while self.stack.pop_if(|open| open.is(IMPLIED_END) && open.name != except).is_some() {}
    }

    pub fn push_marker(&mut self) {
        self.formatting.push(NO_NODE);
    }

    pub fn reset_mode(&mut self) {
        let decided = self.stack.iter().rev().find_map(|open| match open.name {
            TD | TH => Some(InsertionMode::InCell),
            TR => Some(InsertionMode::InRow),
            TBODY | THEAD | TFOOT => Some(InsertionMode::InTableBody),
            CAPTION => Some(InsertionMode::InCaption),
            COLGROUP => Some(InsertionMode::InColumnGroup),
            TABLE => Some(InsertionMode::InTable),
            TEMPLATE => self.template_modes.last().copied(),
            HEAD => Some(InsertionMode::InHead),
            BODY => Some(InsertionMode::InBody),
            FRAMESET => Some(InsertionMode::InFrameset),
            HTML => Some(InsertionMode::AfterHead),
            _ => None,
        });
        self.mode = decided.unwrap_or(InsertionMode::InBody);
    }
}
