//! Implements the "in body" insertion mode.

use super::builder::{InsertionMode, StartTag, Token, TreeBuilder};
use super::outer::belongs_in_head;
use crate::document::names::category::{BLOCK, FORMATTING, HEADING, SCOPE, SPECIAL};
use crate::document::names::{Name, tag::*};
use crate::document::tree::{NodeId, NodeKind, Span};

impl TreeBuilder {
    #[inline(always)]
    pub fn in_body(&mut self, token: Token) {
        match token {
            Token::Text(text) => self.text_in_body(text),
            Token::Start(tag) => self.start_in_body(tag),
            Token::End(name) => self.end_in_body(name),
            Token::Comment(span) => self.insert_comment(span),
            // A template that is still open in the head is followed by an implied body.
            Token::Eof if self.in_a_template() => {
                self.template_modes.clear();
                self.close(self.stack.iter().position(|open| open.name == TEMPLATE));
                self.reset_mode();
                self.process(token);
            }
            Token::Doctype(_) | Token::Eof => {}
        }
    }

    pub fn in_a_template(&self) -> bool {
        !self.template_modes.is_empty()
    }

    fn open_body(&self) -> Option<NodeId> {
        self.stack.get(2).filter(|open| open.name == BODY).map(|open| open.id)
    }

    #[inline]
    fn insert_phrasing(&mut self, tag: StartTag) {
        self.reconstruct_formatting();
        self.insert(tag);
    }

    #[inline]
    fn insert_block(&mut self, tag: StartTag) -> NodeId {
        self.close_p();
        self.insert(tag)
    }

    fn start_in_body(&mut self, tag: StartTag) {
        if let PRE | LISTING | LI | DD | DT | BUTTON | APPLET | MARQUEE | OBJECT | TABLE | AREA | BR | EMBED | IMG
        | KEYGEN | WBR | HR | TEXTAREA | XMP | IFRAME | SELECT = tag.name
        {
            self.frameset_ok = false;
        }
        match tag.name {
            name if name.is(FORMATTING) => self.start_formatting(tag),
            name if name.is(BLOCK) || name == P => _ = self.insert_block(tag),
            name if belongs_in_head(name) => self.head_element(tag),
            HTML | BODY | FRAMESET => self.start_outer_again(tag),
            H1 | H2 | H3 | H4 | H5 | H6 => {
                self.close_p();
                self.stack.pop_if(|open| open.is(HEADING));
                self.insert(tag);
            }
            PRE | LISTING => {
                self.insert_block(tag);
                self.skip_line_feed = true;
            }
            FORM if self.in_a_template() => _ = self.insert_block(tag),
            FORM if self.form.is_none() => self.form = Some(self.insert_block(tag)),
            LI | DD | DT => {
                let siblings: &[Name] = if tag.name == LI { &[LI] } else { &[DD, DT] };
                self.close(self.find_open(
                    |open| siblings.contains(&open.name),
                    |open| open.is(SPECIAL) && !matches!(open.name, ADDRESS | DIV | P),
                ));
                self.insert_block(tag);
            }
            BUTTON => {
                self.close(self.in_scope(BUTTON));
                self.insert_phrasing(tag);
            }
            APPLET | MARQUEE | OBJECT => {
                self.insert_phrasing(tag);
                self.push_marker();
            }
            TABLE => {
                if !self.quirks {
                    self.close_p();
                }
                self.insert(tag);
                self.mode = InsertionMode::InTable;
            }
            AREA | BR | EMBED | IMG | KEYGEN | WBR | INPUT => {
                if tag.name == INPUT {
                    self.close(self.in_scope(SELECT));
                    self.frameset_ok = self.frameset_ok && self.is_hidden_input(tag);
                }
                self.reconstruct_formatting();
                self.insert_void(tag);
            }
            IMAGE => self.start_in_body(StartTag { name: IMG, ..tag }),
            PARAM | SOURCE | TRACK => _ = self.insert_void(tag),
            HR => {
                self.close_p();
                if self.in_scope(SELECT).is_some() {
                    self.imply_end_tags(Name::NONE);
                }
                self.insert_void(tag);
            }
            PLAINTEXT => {
                self.close_p();
                self.insert_with_raw_text(tag);
            }
            XMP => {
                self.close_p();
                self.reconstruct_formatting();
                self.insert_with_raw_text(tag);
            }
            TEXTAREA | IFRAME | NOEMBED => self.insert_with_raw_text(tag),
            SELECT => {
                if !self.close(self.in_scope(SELECT)) {
                    self.insert_phrasing(tag);
                }
            }
            OPTION | OPTGROUP => {
                if self.in_scope(SELECT).is_some() {
                    self.imply_end_tags(if tag.name == OPTION { OPTGROUP } else { Name::NONE });
                } else {
                    self.stack.pop_if(|open| open.name == OPTION);
                }
                self.insert_phrasing(tag);
            }
            RB | RTC | RP | RT => {
                if self.in_scope(RUBY).is_some() {
                    self.imply_end_tags(if matches!(tag.name, RP | RT) { RTC } else { Name::NONE });
                }
                self.insert(tag);
            }
            MATH | SVG => {
                self.reconstruct_formatting();
                self.insert_foreign(if tag.name == SVG { NodeKind::Svg } else { NodeKind::MathMl }, tag);
            }
            FORM | CAPTION | COL | COLGROUP | FRAME | HEAD | TBODY | TD | TFOOT | TH | THEAD | TR => {}
            _ => self.insert_phrasing(tag),
        }
    }

    pub fn is_hidden_input(&self, tag: StartTag) -> bool {
        let kind = self.tree.find_attribute(tag.attributes, "type");
        kind.is_some_and(|index| self.tree.attribute_value(index).eq_ignore_ascii_case("hidden"))
    }

    /// Handles a late `html`, `body` or `frameset` tag. A second `html` or `body` adds its attributes to the first,
    /// and a `frameset` replaces a body that shows nothing yet.
    #[cold]
    fn start_outer_again(&mut self, tag: StartTag) {
        match (tag.name, self.open_body()) {
            _ if self.in_a_template() => {}
            (HTML, _) => self.add_attributes(self.stack[1].id, tag.attributes),
            (BODY, Some(body)) => {
                self.frameset_ok = false;
                self.add_attributes(body, tag.attributes);
            }
            (_, Some(body)) if self.frameset_ok => {
                self.tree.detach(body);
                self.stack.truncate(2);
                self.insert(tag);
                self.mode = InsertionMode::InFrameset;
            }
            _ => {}
        }
    }

    fn add_attributes(&mut self, id: NodeId, more: Span) {
        let present = self.tree.node(id).data;
        let added: Vec<_> = (self.tree.attributes[more.range()].iter().copied())
            .filter(|attribute| self.tree.find_attribute(present, &self.tree.source[attribute.name.range()]).is_none())
            .take(MAX_MERGED_ATTRIBUTES.saturating_sub(present.range().len()))
            .collect();
        if !added.is_empty() {
            let start = self.tree.attributes.len();
            self.tree.attributes.extend_from_within(present.range());
            self.tree.attributes.extend(added);
            self.tree.node_mut(id).data = Span::new(start, self.tree.attributes.len());
        }
    }

    #[inline]
    fn end_in_body(&mut self, name: Name) {
        match name {
            _ if name.is(FORMATTING) => self.adoption_agency(name),
            _ if name.is(BLOCK) => _ = self.close(self.in_scope(name)),
            BUTTON | LISTING | PRE | SELECT | DD | DT => _ = self.close(self.in_scope(name)),
            TEMPLATE => self.close_template(),
            BODY | HTML => {
                if self.in_scope(BODY).is_some() {
                    self.mode = if name == BODY { InsertionMode::AfterBody } else { InsertionMode::AfterAfterBody };
                }
            }
            FORM if self.in_a_template() => _ = self.close(self.in_scope(FORM)),
            FORM => {
                let form = self.form.take();
                if let Some(position) = self.find_open(|open| Some(open.id) == form, |open| open.is(SCOPE)) {
                    self.imply_end_tags(Name::NONE);
                    self.stack.remove(position);
                }
            }
            P => {
                if !self.close_p() {
                    self.insert_void(StartTag::implied(P));
                }
            }
            LI => {
                _ = self.close(
                    self.find_open(|open| open.name == LI, |open| open.is(SCOPE) || matches!(open.name, OL | UL)),
                )
            }
            H1 | H2 | H3 | H4 | H5 | H6 => {
                _ = self.close(self.find_open(|open| open.is(HEADING), |open| open.is(SCOPE)))
            }
            APPLET | MARQUEE | OBJECT => {
                if self.close(self.in_scope(name)) {
                    self.clear_formatting_to_marker();
                }
            }
            BR => self.start_in_body(StartTag::implied(BR)),
            _ => self.any_other_end_tag(name),
        }
    }

    #[inline]
    pub fn any_other_end_tag(&mut self, name: Name) {
        self.close(self.find_open(|open| open.name == name, |open| open.is(SPECIAL)));
    }
}

/// Each merge copies the element's attributes, so their number is capped.
const MAX_MERGED_ATTRIBUTES: usize = 256;
