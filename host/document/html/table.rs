//! Implements the insertion modes of tables.

use super::builder::{InsertionMode, StartTag, Token, TreeBuilder};
use crate::document::names::{Name, tag::*};

const SECTIONS: &[Name] = &[TBODY, TFOOT, THEAD];

fn is_table_part(name: Name) -> bool {
    matches!(name, CAPTION | COL | COLGROUP | TBODY | TD | TFOOT | TH | THEAD | TR)
}

/// Returns whether an end tag is ignored in a table unless the mode has a rule for it.
fn is_stray_end(name: Name) -> bool {
    is_table_part(name) || matches!(name, BODY | HTML)
}

impl TreeBuilder {
    /// Closes what was opened inside the innermost of these elements, and opens `tag` there.
    fn open_in(&mut self, parents: &[Name], tag: StartTag, mode: InsertionMode) {
        while self.stack.pop_if(|open| !parents.contains(&open.name) && !matches!(open.name, TEMPLATE | HTML)).is_some()
        {
        }
        self.insert(tag);
        self.mode = mode;
        if matches!(mode, InsertionMode::InCaption | InsertionMode::InCell) {
            self.push_marker();
        }
    }

    /// Closes the innermost of these elements, if one is in scope, and switches to `mode`.
    fn leave(&mut self, names: &[Name], mode: InsertionMode, reprocess: Option<Token>) {
        if self.close(self.in_table_scope(names)) {
            if matches!(self.mode, InsertionMode::InCaption | InsertionMode::InCell) {
                self.clear_formatting_to_marker();
            }
            self.mode = mode;
            if let Some(token) = reprocess {
                self.process(token);
            }
        }
    }

    fn close_table(&mut self) -> bool {
        let closed = self.close(self.in_table_scope(&[TABLE]));
        if closed {
            self.reset_mode();
        }
        closed
    }

    pub fn in_table(&mut self, token: Token) {
        match token {
            Token::Text(text)
                if matches!(self.current().name, TABLE | TBODY | TEMPLATE | TFOOT | THEAD | TR)
                    && self.is_blank(text) =>
            {
                self.insert_text_without_nul(text);
            }
            Token::Start(tag) => match tag.name {
                CAPTION => self.open_in(&[TABLE], tag, InsertionMode::InCaption),
                COLGROUP => self.open_in(&[TABLE], tag, InsertionMode::InColumnGroup),
                TBODY | TFOOT | THEAD => self.open_in(&[TABLE], tag, InsertionMode::InTableBody),
                COL => {
                    self.open_in(&[TABLE], StartTag::implied(COLGROUP), InsertionMode::InColumnGroup);
                    self.process(token);
                }
                TD | TH | TR => {
                    self.open_in(&[TABLE], StartTag::implied(TBODY), InsertionMode::InTableBody);
                    self.process(token);
                }
                TABLE => {
                    if self.close_table() {
                        self.process(token);
                    }
                }
                STYLE | SCRIPT | TEMPLATE => self.head_element(tag),
                INPUT if self.is_hidden_input(tag) => _ = self.insert_void(tag),
                FORM if self.in_a_template() || self.form.is_some() => {}
                FORM => self.form = Some(self.insert_void(tag)),
                _ => self.foster(token),
            },
            Token::End(TABLE) => _ = self.close_table(),
            Token::End(name) if is_stray_end(name) => {}
            Token::Comment(_) | Token::Doctype(_) | Token::Eof => self.in_body(token),
            Token::End(_) | Token::Text(_) => self.foster(token),
        }
    }

    /// Foster-parents what does not belong in a table, which puts it before the table.
    fn foster(&mut self, token: Token) {
        self.foster_parenting = true;
        self.in_body(token);
        self.foster_parenting = false;
    }

    pub fn in_caption(&mut self, token: Token) {
        match token {
            Token::End(CAPTION) => self.leave(&[CAPTION], InsertionMode::InTable, None),
            Token::End(TABLE) => self.leave(&[CAPTION], InsertionMode::InTable, Some(token)),
            Token::Start(tag) if is_table_part(tag.name) => self.leave(&[CAPTION], InsertionMode::InTable, Some(token)),
            Token::End(name) if is_stray_end(name) => {}
            Token::Start(_) | Token::End(_) | Token::Text(_) | Token::Comment(_) | Token::Doctype(_) | Token::Eof => {
                self.in_body(token)
            }
        }
    }

    pub fn in_column_group(&mut self, token: Token) {
        match token {
            Token::Text(text) if self.current().name != COLGROUP => self.insert_string(self.only_spaces(text)),
            Token::Start(tag) if tag.name == COL => _ = self.insert_void(tag),
            Token::End(COL) => {}
            Token::End(COLGROUP) => self.leave(&[COLGROUP], InsertionMode::InTable, None),
            Token::Comment(_) | Token::Doctype(_) | Token::Eof => self.in_body(token),
            Token::Start(StartTag { name: HTML | TEMPLATE, .. }) | Token::End(TEMPLATE) => self.in_body(token),
            Token::Start(_) | Token::End(_) | Token::Text(_) => {
                if let Some(token) = self.insert_leading_space(token) {
                    self.leave(&[COLGROUP], InsertionMode::InTable, Some(token));
                }
            }
        }
    }

    pub fn in_table_body(&mut self, token: Token) {
        match token {
            Token::Start(tag) if tag.name == TR => self.open_in(SECTIONS, tag, InsertionMode::InRow),
            Token::Start(StartTag { name: TD | TH, .. }) => {
                self.open_in(SECTIONS, StartTag::implied(TR), InsertionMode::InRow);
                self.process(token);
            }
            Token::End(name @ (TBODY | TFOOT | THEAD)) => self.leave(&[name], InsertionMode::InTable, None),
            Token::End(TABLE) => self.leave(SECTIONS, InsertionMode::InTable, Some(token)),
            Token::Start(tag) if is_table_part(tag.name) => self.leave(SECTIONS, InsertionMode::InTable, Some(token)),
            Token::Start(_) | Token::End(_) | Token::Text(_) | Token::Comment(_) | Token::Doctype(_) | Token::Eof => {
                self.in_table(token)
            }
        }
    }

    pub fn in_row(&mut self, token: Token) {
        match token {
            Token::Start(tag @ StartTag { name: TD | TH, .. }) => self.open_in(&[TR], tag, InsertionMode::InCell),
            Token::End(TR) => self.leave(&[TR], InsertionMode::InTableBody, None),
            Token::End(name @ (TBODY | TFOOT | THEAD)) if self.in_table_scope(&[name]).is_none() => {}
            Token::End(TABLE | TBODY | TFOOT | THEAD) => self.leave(&[TR], InsertionMode::InTableBody, Some(token)),
            Token::Start(tag) if is_table_part(tag.name) => self.leave(&[TR], InsertionMode::InTableBody, Some(token)),
            Token::Start(_) | Token::End(_) | Token::Text(_) | Token::Comment(_) | Token::Doctype(_) | Token::Eof => {
                self.in_table(token)
            }
        }
    }

    pub fn in_cell(&mut self, token: Token) {
        match token {
            Token::End(name @ (TD | TH)) => self.leave(&[name], InsertionMode::InRow, None),
            Token::End(name @ (TABLE | TBODY | TFOOT | THEAD | TR)) => {
                if self.in_table_scope(&[name]).is_some() {
                    self.leave(&[TD, TH], InsertionMode::InRow, Some(token));
                }
            }
            Token::Start(tag) if is_table_part(tag.name) => self.leave(&[TD, TH], InsertionMode::InRow, Some(token)),
            Token::End(name) if is_stray_end(name) => {}
            Token::Start(_) | Token::End(_) | Token::Text(_) | Token::Comment(_) | Token::Doctype(_) | Token::Eof => {
                self.in_body(token)
            }
        }
    }
}
