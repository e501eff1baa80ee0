//! Lists what lxml knows of HTML's elements and attributes, which is HTML 4. To it, `source` and `wbr` have content.

use crate::document::names::Name;
use crate::document::names::tag::*;
use crate::document::tree::NodeKind;

const BOOLEAN_ATTRIBUTES: [&str; 13] = [
    "checked", "compact", "declare", "defer", "disabled", "ismap", "multiple", "nohref", "noresize", "noshade",
    "nowrap", "readonly", "selected",
];

/// Returns a boolean attribute's name in lower case, which is also its value where the page gives it none.
pub fn boolean_attribute(name: &str) -> Option<&'static str> {
    BOOLEAN_ATTRIBUTES.into_iter().find(|known| known.eq_ignore_ascii_case(name))
}

#[inline]
pub fn is_void(name: Name) -> bool {
    matches!(name, AREA | BASE | BASEFONT | BR | COL | FRAME | HR | IMG | INPUT | ISINDEX | LINK | META | PARAM)
}

/// Returns the kind of text that an element holds, if its content is not markup.
#[inline]
pub fn text_content(name: Name) -> Option<NodeKind> {
    match name {
        TITLE | TEXTAREA => Some(NodeKind::Text),
        SCRIPT | STYLE | XMP | IFRAME | NOEMBED | NOFRAMES | PLAINTEXT => Some(NodeKind::RawText),
        _ => None,
    }
}

/// Returns an element's rank. An end tag is ignored while an element of a higher rank is open inside its own.
#[inline]
pub fn rank(name: Name) -> u8 {
    match name {
        DIV => 1,
        TD | TH => 2,
        TR => 3,
        THEAD | TBODY | TFOOT => 4,
        TABLE => 5,
        HEAD | BODY => 6,
        HTML => 7,
        _ => 0,
    }
}

/// Returns whether a start tag closes the innermost open element.
#[inline]
#[rustfmt::skip]
pub fn is_closed_by(open: Name, start: Name) -> bool {
    match open {
        A => matches!(start, A | FIELDSET | TABLE | TD | TH),
        ADDRESS => matches!(start, DD | DL | DT | FORM | LI | UL),
        B | I => matches!(start, CENTER | P | TD | TH),
        BIG | S | SMALL | STRIKE | TT => start == P,
        CAPTION => matches!(start, COL | COLGROUP | TBODY | TFOOT | THEAD | TR),
        COLGROUP => matches!(start, COLGROUP | TBODY | TFOOT | THEAD | TR),
        DD => start == DT,
        DIR | MENU => matches!(start, DD | DL | DT | FORM | UL),
        DL => matches!(start, FORM | LI),
        DT => matches!(start, DD | DL),
        FONT => matches!(start, CENTER | TD | TH),
        FORM | OL => start == FORM,
        H1 | H2 | H3 | H4 | H5 | H6 => matches!(start, FIELDSET | FORM | LI | P | TABLE),
        HEAD => matches!(
            start,
            A | ABBR | ACRONYM | ADDRESS | B | BDO | BIG | BLOCKQUOTE | BODY | BR | CENTER | CITE | CODE | DD | DFN
                | DIR | DIV | DL | DT | EM | FIELDSET | FONT | FORM | FRAMESET | H1 | H2 | H3 | H4 | H5 | H6 | HR | I
                | IFRAME | IMG | KBD | LI | LISTING | MAP | MENU | OL | P | PRE | Q | S | SAMP | SMALL | SPAN | STRIKE
                | STRONG | SUB | SUP | TABLE | TT | U | UL | VAR | XMP
        ),
        LEGEND => start == FIELDSET,
        LI => start == LI,
        LISTING | PRE => matches!(start, DD | DL | DT | FIELDSET | FORM | LI | TABLE | UL),
        OPTION => matches!(start, OPTGROUP | OPTION),
        P => matches!(
            start,
            ADDRESS | BLOCKQUOTE | BODY | CAPTION | CENTER | COL | COLGROUP | DD | DIR | DIV | DL | DT | FIELDSET
                | FORM | FRAMESET | H1 | H2 | H3 | H4 | H5 | H6 | HEAD | HR | LI | LISTING | MENU | OL | P | PRE
                | TABLE | TBODY | TD | TFOOT | TH | TITLE | TR | UL | XMP
        ),
        SPAN => matches!(start, TD | TH),
        TBODY | THEAD => matches!(start, TBODY | TFOOT),
        TD | TH => matches!(start, TBODY | TD | TFOOT | TH | TR),
        TFOOT => start == TBODY,
        TR => matches!(start, TBODY | TFOOT | TR),
        U => matches!(start, P | TD | TH),
        UL => matches!(start, ADDRESS | FORM | MENU | PRE),
        _ => false,
    }
}
