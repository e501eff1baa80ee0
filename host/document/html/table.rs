//! Implements the insertion modes of tables.

use super::builder::{Builder, Mode, Tag, Token};
use crate::document::names::{Name, tag::*};

const SECTIONS: &[Name] = &[TBODY, TFOOT, THEAD];

fn is_table_part(name: Name) -> bool {
    matches!(name, CAPTION | COL | COLGROUP | TBODY | TD | TFOOT | TH | THEAD | TR)
}

/// Returns whether an end tag is ignored in a table unless the mode has a rule for it.
fn is_stray_end(name: Name) -> bool {
    is_table_part(name) || matches!(name, BODY | HTML)
}

impl Builder {
    /// Closes what was opened inside the innermost of these elements, and opens `tag` there.
    fn open_in(&mut self, parents: &[Name], tag: Tag, mode: Mode) {
        while self.stack.pop_if(|open| !parents.contains(&open.name) && !matches!(open.name, TEMPLATE | HTML)).is_some()
        {
        }
        self.insert(tag);
        self.mode = mode;
        if matches!(mode, Mode::InCaption | Mode::InCell) {
            self.push_marker();
        }
    }

    /// Closes the innermost of these elements, if one is in scope, and switches to `mode`.
    fn leave(&mut self, names: &[Name], mode: Mode, reprocess: Option<Token>) {
        if self.close(self.in_table_scope(names)) {
            if matches!(self.mode, Mode::InCaption | Mode::InCell) {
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
                CAPTION => self.open_in(&[TABLE], tag, Mode::InCaption),
                COLGROUP => self.open_in(&[TABLE], tag, Mode::InColumnGroup),
                TBODY | TFOOT | THEAD => self.open_in(&[TABLE], tag, Mode::InTableBody),
                COL => {
                    self.open_in(&[TABLE], Tag::implied(COLGROUP), Mode::InColumnGroup);
                    self.process(token);
                }
                TD | TH | TR => {
                    self.open_in(&[TABLE], Tag::implied(TBODY), Mode::InTableBody);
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
            Token::End(CAPTION) => self.leave(&[CAPTION], Mode::InTable, None),
            Token::End(TABLE) => self.leave(&[CAPTION], Mode::InTable, Some(token)),
            Token::Start(tag) if is_table_part(tag.name) => self.leave(&[CAPTION], Mode::InTable, Some(token)),
            Token::End(name) if is_stray_end(name) => {}
            _ => self.in_body(token),
        }
    }

    pub fn in_column_group(&mut self, token: Token) {
        match token {
            Token::Text(text) if self.current().name != COLGROUP => self.insert_only_spaces(text, false),
            Token::Start(tag) if tag.name == COL => _ = self.insert_void(tag),
            Token::End(COL) => {}
            Token::End(COLGROUP) => self.leave(&[COLGROUP], Mode::InTable, None),
            Token::Comment(_) | Token::Doctype(_) | Token::Eof => self.in_body(token),
            Token::Start(Tag { name: HTML | TEMPLATE, .. }) | Token::End(TEMPLATE) => self.in_body(token),
            _ => {
                if let Some(token) = self.past_space(token, true) {
                    self.leave(&[COLGROUP], Mode::InTable, Some(token));
                }
            }
        }
    }

    pub fn in_table_body(&mut self, token: Token) {
        match token {
            Token::Start(tag) if tag.name == TR => self.open_in(SECTIONS, tag, Mode::InRow),
            Token::Start(Tag { name: TD | TH, .. }) => {
                self.open_in(SECTIONS, Tag::implied(TR), Mode::InRow);
                self.process(token);
            }
            Token::End(name @ (TBODY | TFOOT | THEAD)) => self.leave(&[name], Mode::InTable, None),
            Token::End(TABLE) => self.leave(SECTIONS, Mode::InTable, Some(token)),
            Token::Start(tag) if is_table_part(tag.name) => self.leave(SECTIONS, Mode::InTable, Some(token)),
            _ => self.in_table(token),
        }
    }

    pub fn in_row(&mut self, token: Token) {
        match token {
            Token::Start(tag @ Tag { name: TD | TH, .. }) => self.open_in(&[TR], tag, Mode::InCell),
            Token::End(TR) => self.leave(&[TR], Mode::InTableBody, None),
            Token::End(name @ (TBODY | TFOOT | THEAD)) if self.in_table_scope(&[name]).is_none() => {}
            Token::End(TABLE | TBODY | TFOOT | THEAD) => self.leave(&[TR], Mode::InTableBody, Some(token)),
            Token::Start(tag) if is_table_part(tag.name) => self.leave(&[TR], Mode::InTableBody, Some(token)),
            _ => self.in_table(token),
        }
    }

    pub fn in_cell(&mut self, token: Token) {
        match token {
            Token::End(name @ (TD | TH)) => self.leave(&[name], Mode::InRow, None),
            Token::End(name @ (TABLE | TBODY | TFOOT | THEAD | TR)) => {
                if self.in_table_scope(&[name]).is_some() {
                    self.leave(&[TD, TH], Mode::InRow, Some(token));
                }
            }
            Token::Start(tag) if is_table_part(tag.name) => self.leave(&[TD, TH], Mode::InRow, Some(token)),
            Token::End(name) if is_stray_end(name) => {}
            _ => self.in_body(token),
        }
    }
}
