//! Interns element names as numbers, with the categories that the HTML standard sorts them into.

use foldhash::HashMap;

use super::tree::Span;

/// An element's name. Known names are constants; the others are numbered within their document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name(u32);

pub mod category {
    pub const SPECIAL: u16 = 1;
    /// The element ends the search for an element "in scope".
    pub const SCOPE: u16 = 1 << 1;
    pub const IMPLIED_END: u16 = 1 << 2;
    pub const FORMATTING: u16 = 1 << 3;
    pub const VOID: u16 = 1 << 4;
    /// The element is a container that closes an open `p` and has no other rule of its own.
    pub const BLOCK: u16 = 1 << 5;
    pub const HEADING: u16 = 1 << 6;
    /// The element's start tag ends the SVG or MathML around it.
    pub const LEAVES_FOREIGN: u16 = 1 << 7;
    /// The element is SVG or MathML. This and the next two are given as an element is opened.
    pub const FOREIGN: u16 = 1 << 8;
    pub const HOLDS_HTML: u16 = 1 << 9;
    pub const HOLDS_MATH_TEXT: u16 = 1 << 10;
}

macro_rules! known_names {
    ($($constant:ident $text:literal $categories:expr;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum KnownIndex { $($constant),* }
        #[allow(dead_code, reason = "some names are listed only so that no page has to intern them")]
        pub mod tag {
            $(pub const $constant: super::Name = super::Name(super::KnownIndex::$constant as u32);)*
        }
        const KNOWN: &[(&str, u16)] = {
            use category::*;
            &[$(($text, $categories)),*]
        };
    };
}

known_names! {
    A "a" FORMATTING;
    ABBR "abbr" 0;
    ACRONYM "acronym" 0;
    ADDRESS "address" SPECIAL | BLOCK;
    ANNOTATION_XML "annotation-xml" 0;
    APPLET "applet" SPECIAL | SCOPE;
    AREA "area" SPECIAL | VOID;
    ARTICLE "article" SPECIAL | BLOCK;
    ASIDE "aside" SPECIAL | BLOCK;
    B "b" FORMATTING | LEAVES_FOREIGN;
    BASE "base" SPECIAL | VOID;
    BASEFONT "basefont" SPECIAL | VOID;
    BDO "bdo" 0;
    BGSOUND "bgsound" SPECIAL | VOID;
    BIG "big" FORMATTING | LEAVES_FOREIGN;
    BLOCKQUOTE "blockquote" SPECIAL | BLOCK | LEAVES_FOREIGN;
    BODY "body" SPECIAL | LEAVES_FOREIGN;
    BR "br" SPECIAL | VOID | LEAVES_FOREIGN;
    BUTTON "button" SPECIAL;
    CAPTION "caption" SPECIAL | SCOPE;
    CENTER "center" SPECIAL | BLOCK | LEAVES_FOREIGN;
    CITE "cite" 0;
    CODE "code" FORMATTING | LEAVES_FOREIGN;
    COL "col" SPECIAL | VOID;
    COLGROUP "colgroup" SPECIAL;
    DD "dd" SPECIAL | IMPLIED_END | LEAVES_FOREIGN;
    DESC "desc" 0;
    DETAILS "details" SPECIAL | BLOCK;
    DFN "dfn" 0;
    DIALOG "dialog" BLOCK;
    DIR "dir" SPECIAL | BLOCK;
    DIV "div" SPECIAL | BLOCK | LEAVES_FOREIGN;
    DL "dl" SPECIAL | BLOCK | LEAVES_FOREIGN;
    DT "dt" SPECIAL | IMPLIED_END | LEAVES_FOREIGN;
    EM "em" FORMATTING | LEAVES_FOREIGN;
    EMBED "embed" SPECIAL | VOID | LEAVES_FOREIGN;
    FIELDSET "fieldset" SPECIAL | BLOCK;
    FIGCAPTION "figcaption" SPECIAL | BLOCK;
    FIGURE "figure" SPECIAL | BLOCK;
    FONT "font" FORMATTING;
    FOOTER "footer" SPECIAL | BLOCK;
    FOREIGNOBJECT "foreignobject" 0;
    FORM "form" SPECIAL;
    FRAME "frame" SPECIAL | VOID;
    FRAMESET "frameset" SPECIAL;
    G "g" 0;
    H1 "h1" SPECIAL | HEADING | LEAVES_FOREIGN;
    H2 "h2" SPECIAL | HEADING | LEAVES_FOREIGN;
    H3 "h3" SPECIAL | HEADING | LEAVES_FOREIGN;
    H4 "h4" SPECIAL | HEADING | LEAVES_FOREIGN;
    H5 "h5" SPECIAL | HEADING | LEAVES_FOREIGN;
    H6 "h6" SPECIAL | HEADING | LEAVES_FOREIGN;
    HEAD "head" SPECIAL | LEAVES_FOREIGN;
    HEADER "header" SPECIAL | BLOCK;
    HGROUP "hgroup" SPECIAL | BLOCK;
    HR "hr" SPECIAL | VOID | LEAVES_FOREIGN;
    HTML "html" SPECIAL | SCOPE;
    I "i" FORMATTING | LEAVES_FOREIGN;
    IFRAME "iframe" SPECIAL;
    IMAGE "image" 0;
    IMG "img" SPECIAL | VOID | LEAVES_FOREIGN;
    INPUT "input" SPECIAL | VOID;
    ISINDEX "isindex" 0;
    KBD "kbd" 0;
    KEYGEN "keygen" SPECIAL | VOID;
    LABEL "label" 0;
    LEGEND "legend" 0;
    LI "li" SPECIAL | IMPLIED_END | LEAVES_FOREIGN;
    LINK "link" SPECIAL | VOID;
    LISTING "listing" SPECIAL | LEAVES_FOREIGN;
    MAIN "main" SPECIAL | BLOCK;
    MALIGNMARK "malignmark" 0;
    MAP "map" 0;
    MARQUEE "marquee" SPECIAL | SCOPE;
    MATH "math" 0;
    MENU "menu" SPECIAL | BLOCK | LEAVES_FOREIGN;
    META "meta" SPECIAL | VOID | LEAVES_FOREIGN;
    MGLYPH "mglyph" 0;
    MI "mi" 0;
    MN "mn" 0;
    MO "mo" 0;
    MS "ms" 0;
    MTEXT "mtext" 0;
    NAV "nav" SPECIAL | BLOCK;
    NOBR "nobr" FORMATTING | LEAVES_FOREIGN;
    NOEMBED "noembed" SPECIAL;
    NOFRAMES "noframes" SPECIAL;
    NOSCRIPT "noscript" SPECIAL;
    OBJECT "object" SPECIAL | SCOPE;
    OL "ol" SPECIAL | BLOCK | LEAVES_FOREIGN;
    OPTGROUP "optgroup" IMPLIED_END;
    OPTION "option" IMPLIED_END;
    P "p" SPECIAL | IMPLIED_END | LEAVES_FOREIGN;
    PARAM "param" SPECIAL | VOID;
    PATH "path" 0;
    PICTURE "picture" 0;
    PLAINTEXT "plaintext" SPECIAL;
    PRE "pre" SPECIAL | LEAVES_FOREIGN;
    Q "q" 0;
    RB "rb" IMPLIED_END;
    RP "rp" IMPLIED_END;
    RT "rt" IMPLIED_END;
    RTC "rtc" IMPLIED_END;
    RUBY "ruby" LEAVES_FOREIGN;
    S "s" FORMATTING | LEAVES_FOREIGN;
    SAMP "samp" 0;
    SCRIPT "script" SPECIAL;
    SEARCH "search" SPECIAL | BLOCK;
    SECTION "section" SPECIAL | BLOCK;
    SELECT "select" SPECIAL | SCOPE;
    SMALL "small" FORMATTING | LEAVES_FOREIGN;
    SOURCE "source" SPECIAL | VOID;
    SPAN "span" LEAVES_FOREIGN;
    STRIKE "strike" FORMATTING | LEAVES_FOREIGN;
    STRONG "strong" FORMATTING | LEAVES_FOREIGN;
    STYLE "style" SPECIAL;
    SUB "sub" LEAVES_FOREIGN;
    SUMMARY "summary" SPECIAL | BLOCK;
    SUP "sup" LEAVES_FOREIGN;
    SVG "svg" 0;
    TABLE "table" SPECIAL | SCOPE | LEAVES_FOREIGN;
    TBODY "tbody" SPECIAL;
    TD "td" SPECIAL | SCOPE;
    TEMPLATE "template" SPECIAL | SCOPE;
    TEXTAREA "textarea" SPECIAL;
    TFOOT "tfoot" SPECIAL;
    TH "th" SPECIAL | SCOPE;
    THEAD "thead" SPECIAL;
    TIME "time" 0;
    TITLE "title" SPECIAL;
    TR "tr" SPECIAL;
    TRACK "track" SPECIAL | VOID;
    TT "tt" FORMATTING | LEAVES_FOREIGN;
    U "u" FORMATTING | LEAVES_FOREIGN;
    UL "ul" SPECIAL | BLOCK | LEAVES_FOREIGN;
    USE "use" 0;
    VAR "var" LEAVES_FOREIGN;
    WBR "wbr" SPECIAL | VOID;
    XMP "xmp" SPECIAL;
}

const SLOTS: usize = 1024;
const FREE: u8 = u8::MAX;

/// An open-addressed table from the hash of a known name to its position.
static TABLE: [u8; SLOTS] = {
    let mut table = [FREE; SLOTS];
    let mut position = 0;
    while position < KNOWN.len() {
        let mut slot = first_slot(KNOWN[position].0.as_bytes());
        while table[slot] != FREE {
            slot = (slot + 1) % SLOTS;
        }
        table[slot] = position as u8;
        position += 1;
    }
    table
};

const fn first_slot(name: &[u8]) -> usize {
    let [first, .., last] = name else { return (name[0] | 0x20) as usize };
    ((*first | 0x20) as usize * 67 + (*last | 0x20) as usize * 13 + name.len() * 251) % SLOTS
}

/// A name of up to this many bytes fits in one word, with its length.
const SHORT: usize = 7;

/// The short known names in lower case, each as one word, by its hash. No two have the same slot.
static SHORT_NAMES: [(u64, Name); SHORT_SLOTS] = {
    let mut table = [(0, Name::NONE); SHORT_SLOTS];
    let mut position = 0;
    while position < KNOWN.len() {
        let name = KNOWN[position].0.as_bytes();
        if name.len() <= SHORT {
            let mut bytes = [0; 8];
            bytes.split_at_mut(name.len()).0.copy_from_slice(name);
            let word = word_of(bytes, name.len());
            assert!(table[short_slot(word)].0 == 0, "two names collide; choose another factor in short_slot");
            table[short_slot(word)] = (word, Name(position as u32));
        }
        position += 1;
    }
    table
};
const SHORT_SLOTS: usize = 1024;

#[inline(always)]
const fn word_of(bytes: [u8; 8], length: usize) -> u64 {
    u64::from_le_bytes(bytes) & ((1 << (8 * length)) - 1) | (length as u64) << 56
}

#[inline(always)]
const fn short_slot(word: u64) -> usize {
    (word.wrapping_mul(0x4015_6A8D_1CA7_E313) >> (u64::BITS - SHORT_SLOTS.ilog2())) as usize
}

impl Name {
    /// The name of whatever is not an HTML element.
    pub const NONE: Self = Self(u32::MAX);

    /// Does what `known` does for a name in a page, with no loop for a short one in lower case.
    #[inline(always)]
    pub fn known_at(page: &[u8], name: Span) -> Option<Self> {
        if let (Some(bytes), length @ 1..=SHORT) = (page[name.start as usize..].first_chunk(), name.range().len()) {
            let word = word_of(*bytes, length);
            let (found, name) = SHORT_NAMES[short_slot(word)];
            if found == word {
                return Some(name);
            }
        }
        Self::known(&page[name.range()])
    }

    /// Returns a byte that few other names in one document have.
    #[inline]
    pub fn digest(self) -> u8 {
        const UNKNOWN: u32 = u8::MAX as u32 - KNOWN.len() as u32;
        match self.0.checked_sub(KNOWN.len() as u32) {
            None => self.0 as u8,
            Some(_) if self == Self::NONE => u8::MAX,
            Some(number) => (KNOWN.len() as u32 + number % UNKNOWN) as u8,
        }
    }

    /// Looks up a name in any mix of cases.
    pub fn known(name: &[u8]) -> Option<Self> {
        name.first()?;
        let mut slot = first_slot(name);
        loop {
            let (text, _) = KNOWN.get(usize::from(TABLE[slot]))?;
            if text.len() == name.len() && text.bytes().zip(name).all(|(a, b)| a == b.to_ascii_lowercase()) {
                return Some(Self(TABLE[slot].into()));
            }
            slot = (slot + 1) % SLOTS;
        }
    }

    #[inline]
    pub fn categories(self) -> u16 {
        KNOWN.get(self.0 as usize).map_or(0, |known| known.1)
    }

    #[inline]
    pub fn is(self, category: u16) -> bool {
        self.categories() & category != 0
    }
}

/// The names that one document uses beyond the known ones.
#[derive(Debug, Default)]
pub struct Names {
    numbers: HashMap<Box<str>, Name>,
    texts: Vec<Box<str>>,
    bytes: usize,
}

impl Names {
    pub fn intern(&mut self, text: &str) -> Name {
        self.find(text).unwrap_or_else(|| {
            let name = Name((KNOWN.len() + self.texts.len()) as u32);
            self.numbers.insert(text.into(), name);
            self.texts.push(text.into());
            self.bytes += 2 * text.len() + 80;
            name
        })
    }

    pub fn find(&self, text: &str) -> Option<Name> {
        Name::known(text.as_bytes()).filter(|name| self.text(*name) == text).or_else(|| self.numbers.get(text).copied())
    }

    #[inline]
    pub fn text(&self, name: Name) -> &str {
        match KNOWN.get(name.0 as usize) {
            Some(known) => known.0,
            None => self.texts.get(name.0 as usize - KNOWN.len()).map_or("", |text| text),
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
