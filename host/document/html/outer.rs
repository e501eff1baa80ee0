//! Implements the insertion modes around the body: the head, templates, framesets and what follows them.

use super::builder::{Builder, Mode, Open, Tag, Token};
use super::doctype::Doctype;
use crate::document::names::{Name, tag::*};
use crate::document::tree::Kind;

/// Returns whether an element follows the rules for the head wherever it is.
pub fn belongs_in_head(name: Name) -> bool {
    matches!(name, BASE | BASEFONT | BGSOUND | LINK | META | NOFRAMES | SCRIPT | STYLE | TEMPLATE | TITLE)
}

/// Returns whether an end tag before the body counts as content. The others are ignored.
fn implies_body(name: Name) -> bool {
    matches!(name, BODY | HTML | BR)
}

impl Builder {
    /// Takes the white space off the start of a text token, inserting it if `keep` is set.
    /// Returns `None` if nothing is left.
    pub fn past_space(&mut self, token: Token, keep: bool) -> Option<Token> {
        let Token::Text(text) = token else { return Some(token) };
        let (space, rest) = self.split_space(text);
        if keep {
            self.insert_text(space);
        }
        (!rest.span.is_empty()).then_some(Token::Text(rest))
    }

    pub fn initial(&mut self, token: Token) {
        match self.past_space(token, false) {
            None => {}
            Some(Token::Comment(span)) => self.insert_comment(span),
            Some(Token::Doctype(span)) => {
                self.append(0, Kind::Doctype, span);
                self.quirks = Doctype::parse(&self.tree.source[span.range()]).asks_for_quirks();
                self.mode = Mode::BeforeHtml;
            }
            Some(token) => {
                self.quirks = true;
                self.reprocess(Mode::BeforeHtml, token);
            }
        }
    }

    pub fn before_html(&mut self, token: Token) {
        match self.past_space(token, false) {
            None | Some(Token::Doctype(_)) => {}
            Some(Token::Comment(span)) => self.insert_comment(span),
            Some(Token::Start(tag)) if tag.name == HTML => {
                self.insert(tag);
                self.mode = Mode::BeforeHead;
            }
            Some(Token::End(name)) if name != HEAD && !implies_body(name) => {}
            Some(token) => {
                self.insert(Tag::implied(HTML));
                self.reprocess(Mode::BeforeHead, token);
            }
        }
    }

    pub fn before_head(&mut self, token: Token) {
        match self.past_space(token, false) {
            None => {}
            Some(Token::Comment(_) | Token::Doctype(_) | Token::Start(Tag { name: HTML, .. })) => self.in_body(token),
            Some(Token::Start(tag)) if tag.name == HEAD => {
                self.head = Some(self.insert(tag));
                self.mode = Mode::InHead;
            }
            Some(Token::End(name)) if name != HEAD && !implies_body(name) => {}
            Some(token) => {
                self.head = Some(self.insert(Tag::implied(HEAD)));
                self.reprocess(Mode::InHead, token);
            }
        }
    }

    pub fn in_head(&mut self, token: Token) {
        match self.past_space(token, true) {
            None | Some(Token::Start(Tag { name: HEAD, .. })) => {}
            Some(
                Token::Comment(_) | Token::Doctype(_) | Token::Start(Tag { name: HTML, .. }) | Token::End(TEMPLATE),
            ) => self.in_body(token),
            Some(Token::Start(tag)) if belongs_in_head(tag.name) => self.head_element(tag),
            Some(Token::Start(tag)) if tag.name == NOSCRIPT => {
                self.insert(tag);
                self.mode = Mode::InHeadNoscript;
            }
            Some(Token::End(HEAD)) => {
                self.stack.pop();
                self.mode = Mode::AfterHead;
            }
            Some(Token::End(name)) if !implies_body(name) => {}
            Some(token) => {
                self.stack.pop();
                self.reprocess(Mode::AfterHead, token);
            }
        }
    }

    pub fn head_element(&mut self, tag: Tag) {
        match tag.name {
            TITLE | NOFRAMES | STYLE | SCRIPT => self.insert_with_raw_text(tag),
            TEMPLATE => {
                self.insert(tag);
                self.push_marker();
                self.frameset_ok = false;
                self.mode = Mode::InTemplate;
                self.template_modes.push(Mode::InTemplate);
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
        match self.past_space(token, true) {
            None | Some(Token::Start(Tag { name: HEAD | NOSCRIPT, .. })) => {}
            Some(Token::Comment(_) | Token::Doctype(_))
            | Some(Token::Start(Tag { name: HTML | BASEFONT | BGSOUND | LINK | META | NOFRAMES | STYLE, .. })) => {
                self.in_body(token)
            }
            Some(Token::End(NOSCRIPT)) => {
                self.stack.pop();
                self.mode = Mode::InHead;
            }
            Some(Token::End(name)) if name != BR => {}
            Some(token) => {
                self.stack.pop();
                self.reprocess(Mode::InHead, token);
            }
        }
    }

    pub fn after_head(&mut self, token: Token) {
        match self.past_space(token, true) {
            None | Some(Token::Start(Tag { name: HEAD, .. })) => {}
            Some(Token::Comment(_) | Token::Doctype(_) | Token::Start(Tag { name: HTML, .. })) => self.in_body(token),
            Some(Token::Start(tag @ Tag { name: BODY | FRAMESET, .. })) => {
                self.insert(tag);
                self.frameset_ok = false;
                self.mode = if tag.name == BODY { Mode::InBody } else { Mode::InFrameset };
            }
            Some(Token::Start(tag)) if belongs_in_head(tag.name) => {
                let position = self.stack.len();
                self.stack.push(Open::html(self.head.expect("the head comes before this mode"), HEAD));
                self.head_element(tag);
                self.stack.remove(position);
            }
            Some(Token::End(name)) if !implies_body(name) => {}
            Some(token) => {
                self.insert(Tag::implied(BODY));
                self.reprocess(Mode::InBody, token);
            }
        }
    }

    pub fn in_template(&mut self, token: Token) {
        match token {
            Token::Start(tag) if !belongs_in_head(tag.name) => {
                let mode = match tag.name {
                    CAPTION | COLGROUP | TBODY | TFOOT | THEAD => Mode::InTable,
                    COL => Mode::InColumnGroup,
                    TR => Mode::InTableBody,
                    TD | TH => Mode::InRow,
                    _ => Mode::InBody,
                };
                self.template_modes.pop();
                self.template_modes.push(mode);
                self.reprocess(mode, token);
            }
            Token::End(name) if name != TEMPLATE => {}
            _ => self.in_body(token),
        }
    }

    pub fn after_body(&mut self, token: Token) {
        match token {
            Token::Text(text) if self.split_space(text).1.span.is_empty() => self.in_body(token),
            Token::Comment(span) if self.mode == Mode::AfterBody => self.append(self.stack[1].id, Kind::Comment, span),
            Token::Comment(span) => self.append(0, Kind::Comment, span),
            Token::Doctype(_) | Token::Eof | Token::Start(Tag { name: HTML, .. }) => self.in_body(token),
            Token::End(HTML) => self.mode = Mode::AfterAfterBody,
            _ => self.reprocess(Mode::InBody, token),
        }
    }

    /// Implements the modes "in frameset", "after frameset" and "after after frameset".
    pub fn with_frameset(&mut self, token: Token) {
        match (self.mode, token) {
            (mode, Token::Text(text)) => self.insert_only_spaces(text, mode == Mode::AfterAfterFrameset),
            (Mode::AfterAfterFrameset, Token::Comment(span)) => self.append(0, Kind::Comment, span),
            (_, Token::Comment(_) | Token::Start(Tag { name: HTML | NOFRAMES, .. })) => self.in_body(token),
            (Mode::InFrameset, Token::Start(tag)) if tag.name == FRAMESET => _ = self.insert(tag),
            (Mode::InFrameset, Token::Start(tag)) if tag.name == FRAME => _ = self.insert_void(tag),
            (Mode::InFrameset, Token::End(FRAMESET)) => {
                self.stack.pop();
                if self.current().name != FRAMESET {
                    self.mode = Mode::AfterFrameset;
                }
            }
            (Mode::AfterFrameset, Token::End(HTML)) => self.mode = Mode::AfterAfterFrameset,
            _ => {}
        }
    }
}
