//! Implements the insertion modes around the body: the head, templates, framesets and what follows them.

use super::builder::{InsertionMode, OpenElement, StartTag, Token, TreeBuilder};
use super::doctype::Doctype;
use crate::document::names::{Name, tag::*};
use crate::document::tree::NodeKind;

/// Returns whether an element follows the rules for the head wherever it is.
pub fn belongs_in_head(name: Name) -> bool {
    matches!(name, BASE | BASEFONT | BGSOUND | LINK | META | NOFRAMES | SCRIPT | STYLE | TEMPLATE | TITLE)
}

/// Returns whether an end tag before the body counts as content. The others are ignored.
fn implies_body(name: Name) -> bool {
    matches!(name, BODY | HTML | BR)
}

impl TreeBuilder {
    /// Drops the white space at the start of a text token. Returns the rest, or `None` if nothing is left.
    fn skip_leading_space(&self, token: Token) -> Option<Token> {
        let Token::Text(text) = token else { return Some(token) };
        let (_, rest) = self.split_space(text);
        (!rest.span.is_empty()).then_some(Token::Text(rest))
    }

    /// Inserts the white space at the start of a text token. Returns the rest, or `None` if nothing is left.
    pub fn insert_leading_space(&mut self, token: Token) -> Option<Token> {
        let Token::Text(text) = token else { return Some(token) };
        let (space, rest) = self.split_space(text);
        self.insert_text(space);
        (!rest.span.is_empty()).then_some(Token::Text(rest))
    }

    pub fn initial(&mut self, token: Token) {
        match self.skip_leading_space(token) {
            None => {}
            Some(Token::Comment(span)) => self.insert_comment(span),
            Some(Token::Doctype(span)) => {
                self.append(0, NodeKind::Doctype, span);
                self.quirks = Doctype::parse(&self.tree.source[span.range()]).asks_for_quirks();
                self.mode = InsertionMode::BeforeHtml;
            }
            Some(token) => {
                self.quirks = true;
                self.reprocess(InsertionMode::BeforeHtml, token);
            }
        }
    }

    pub fn before_html(&mut self, token: Token) {
        match self.skip_leading_space(token) {
            None | Some(Token::Doctype(_)) => {}
            Some(Token::Comment(span)) => self.insert_comment(span),
            Some(Token::Start(tag)) if tag.name == HTML => {
                self.insert(tag);
                self.mode = InsertionMode::BeforeHead;
            }
            Some(Token::End(name)) if name != HEAD && !implies_body(name) => {}
            Some(token) => {
                self.insert(StartTag::implied(HTML));
                self.reprocess(InsertionMode::BeforeHead, token);
            }
        }
    }

    pub fn before_head(&mut self, token: Token) {
        match self.skip_leading_space(token) {
            None => {}
            Some(Token::Comment(_) | Token::Doctype(_) | Token::Start(StartTag { name: HTML, .. })) => {
                self.in_body(token)
            }
            Some(Token::Start(tag)) if tag.name == HEAD => {
                self.head = Some(self.insert(tag));
                self.mode = InsertionMode::InHead;
            }
            Some(Token::End(name)) if name != HEAD && !implies_body(name) => {}
            Some(token) => {
                self.head = Some(self.insert(StartTag::implied(HEAD)));
                self.reprocess(InsertionMode::InHead, token);
            }
        }
    }

    pub fn in_head(&mut self, token: Token) {
        match self.insert_leading_space(token) {
            None | Some(Token::Start(StartTag { name: HEAD, .. })) => {}
            Some(
                Token::Comment(_)
                | Token::Doctype(_)
                | Token::Start(StartTag { name: HTML, .. })
                | Token::End(TEMPLATE),
            ) => self.in_body(token),
            Some(Token::Start(tag)) if belongs_in_head(tag.name) => self.head_element(tag),
            Some(Token::Start(tag)) if tag.name == NOSCRIPT => {
                self.insert(tag);
                self.mode = InsertionMode::InHeadNoscript;
            }
            Some(Token::End(HEAD)) => {
                self.stack.pop();
                self.mode = InsertionMode::AfterHead;
            }
            Some(Token::End(name)) if !implies_body(name) => {}
            Some(token) => {
                self.stack.pop();
                self.reprocess(InsertionMode::AfterHead, token);
            }
        }
    }

    pub fn head_element(&mut self, tag: StartTag) {
        match tag.name {
            TITLE | NOFRAMES | STYLE | SCRIPT => self.insert_with_raw_text(tag),
            TEMPLATE => {
                self.insert(tag);
                self.push_marker();
                self.frameset_ok = false;
                self.mode = InsertionMode::InTemplate;
                self.template_modes.push(InsertionMode::InTemplate);
            }
            _ => _ = self.insert_void(tag),
        }
    }

    pub fn close_template(&mut self) {
        if self.close(self.stack.iter().rposition(|open| open.name == TEMPLATE)) {
            self.clear_formatting_to_marker();
            self.template_modes.pop();
            self.reset_mode();
        }
    }

    pub fn in_head_noscript(&mut self, token: Token) {
        match self.insert_leading_space(token) {
            None | Some(Token::Start(StartTag { name: HEAD | NOSCRIPT, .. })) => {}
            Some(Token::Comment(_) | Token::Doctype(_))
            | Some(Token::Start(StartTag {
                name: HTML | BASEFONT | BGSOUND | LINK | META | NOFRAMES | STYLE, ..
            })) => self.in_body(token),
            Some(Token::End(NOSCRIPT)) => {
                self.stack.pop();
                self.mode = InsertionMode::InHead;
            }
            Some(Token::End(name)) if name != BR => {}
            Some(token) => {
                self.stack.pop();
                self.reprocess(InsertionMode::InHead, token);
            }
        }
    }

    pub fn after_head(&mut self, token: Token) {
        match self.insert_leading_space(token) {
            None | Some(Token::Start(StartTag { name: HEAD, .. })) => {}
            Some(Token::Comment(_) | Token::Doctype(_) | Token::Start(StartTag { name: HTML, .. })) => {
                self.in_body(token)
            }
            Some(Token::Start(tag @ StartTag { name: BODY | FRAMESET, .. })) => {
                self.insert(tag);
                self.frameset_ok = false;
                self.mode = if tag.name == BODY { InsertionMode::InBody } else { InsertionMode::InFrameset };
            }
            Some(Token::Start(tag)) if belongs_in_head(tag.name) => {
                let position = self.stack.len();
                self.stack.push(OpenElement::html(self.head.expect("the head comes before this mode"), HEAD));
                self.head_element(tag);
                self.stack.remove(position);
            }
            Some(Token::End(name)) if !implies_body(name) => {}
            Some(token) => {
                self.insert(StartTag::implied(BODY));
                self.reprocess(InsertionMode::InBody, token);
            }
        }
    }

    pub fn in_template(&mut self, token: Token) {
        match token {
            Token::Start(tag) if !belongs_in_head(tag.name) => {
                let mode = match tag.name {
                    CAPTION | COLGROUP | TBODY | TFOOT | THEAD => InsertionMode::InTable,
                    COL => InsertionMode::InColumnGroup,
                    TR => InsertionMode::InTableBody,
                    TD | TH => InsertionMode::InRow,
                    _ => InsertionMode::InBody,
                };
                self.template_modes.pop();
                self.template_modes.push(mode);
                self.reprocess(mode, token);
            }
            Token::End(name) if name != TEMPLATE => {}
            Token::Start(_) | Token::End(_) | Token::Text(_) | Token::Comment(_) | Token::Doctype(_) | Token::Eof => {
                self.in_body(token)
            }
        }
    }

    pub fn after_body(&mut self, token: Token) {
        match token {
            Token::Text(text) if self.split_space(text).1.span.is_empty() => self.in_body(token),
            Token::Comment(span) if self.mode == InsertionMode::AfterBody => {
                self.append(self.stack[1].id, NodeKind::Comment, span)
            }
            Token::Comment(span) => self.append(0, NodeKind::Comment, span),
            Token::Doctype(_) | Token::Eof | Token::Start(StartTag { name: HTML, .. }) => self.in_body(token),
            Token::End(HTML) => self.mode = InsertionMode::AfterAfterBody,
            Token::Start(_) | Token::End(_) | Token::Text(_) => self.reprocess(InsertionMode::InBody, token),
        }
    }

    /// Implements the modes "in frameset", "after frameset" and "after after frameset".
    pub fn with_frameset(&mut self, token: Token) {
        match (self.mode, token) {
            (mode, Token::Text(text)) => {
                let spaces = self.only_spaces(text);
                if mode == InsertionMode::AfterAfterFrameset && !spaces.is_empty() {
                    self.reconstruct_formatting();
                }
                self.insert_string(spaces);
            }
            (InsertionMode::AfterAfterFrameset, Token::Comment(span)) => self.append(0, NodeKind::Comment, span),
            (_, Token::Comment(_) | Token::Start(StartTag { name: HTML | NOFRAMES, .. })) => self.in_body(token),
            (InsertionMode::InFrameset, Token::Start(tag)) if tag.name == FRAMESET => _ = self.insert(tag),
            (InsertionMode::InFrameset, Token::Start(tag)) if tag.name == FRAME => _ = self.insert_void(tag),
            (InsertionMode::InFrameset, Token::End(FRAMESET)) => {
                self.stack.pop();
                if self.current().name != FRAMESET {
                    self.mode = InsertionMode::AfterFrameset;
                }
            }
            (InsertionMode::AfterFrameset, Token::End(HTML)) => self.mode = InsertionMode::AfterAfterFrameset,
            _ => {}
        }
    }
}
