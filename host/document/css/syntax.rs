//! Parses a CSS query. The `selectors` crate reads each selector once its ending is taken off.

use std::fmt;
use std::sync::LazyLock;

use cssparser::{ParseError, ParseErrorKind, Parser, ToCss, Token};
use regex::{Captures, Regex};
use selectors::parser::{Combinator, Component, ParseRelative, Selector, SelectorParseErrorKind};
use selectors::{SelectorImpl, SelectorList};

use super::{Part, Take, cssselect};
use crate::document::Error;
use crate::document::names::Name;
use crate::model::HtmlTree;

/// Matching recurses once for each combinator and bracket, so both are bounded.
const MAX_SELECTOR_BYTES: usize = 2048;
const MAX_NESTING: u8 = 16;
const LANGUAGE: &str = "CSS query";

pub(super) fn parse(query: &str, html_tree: HtmlTree) -> Result<Vec<Part>, Error> {
    Error::check_length(LANGUAGE, query)?;
    let mut input = Parser::new(query);
    let mut parts = Vec::new();
    loop {
        parts.push(part(query, html_tree, &mut input)?);
        if input.is_exhausted() {
            return Ok(parts);
        }
        input.skip_whitespace();
        let at = input.position().byte_index();
        input
            .expect_comma()
            .map_err(|_| Error::at(LANGUAGE, query, at, "only a comma may follow ::text or ::attr()"))?;
    }
}

/// Reads one selector and its ending, and stops ahead of the comma.
fn part(query: &str, html_tree: HtmlTree, input: &mut Parser<'_>) -> Result<Part, Error> {
    input.skip_whitespace();
    let start = input.position().byte_index();
    let (end, take) = loop {
        let state = input.state();
        let at = state.position().byte_index();
        match input.next_including_whitespace() {
            Ok(Token::Comma) | Err(_) => {
                input.reset(&state);
                break (at, Take::Element);
            }
            Ok(Token::Colon) if query[at..].starts_with("::") => {
                let problem = "the endings that exist are ::text and ::attr(name)";
                break (at, ending(input).map_err(|_| Error::at(LANGUAGE, query, at, problem))?);
            }
            Ok(Token::Function(_) | Token::SquareBracketBlock | Token::ParenthesisBlock) => {
                // Stepping over the block now keeps `position` true.
                let _: Result<(), ParseError<()>> = input.parse_nested_block(|_| Ok(()));
            }
            Ok(_) => {}
        }
    };
    if end - start > MAX_SELECTOR_BYTES {
        return Err(Error::at(LANGUAGE, query, start, format!("a selector is longer than {MAX_SELECTOR_BYTES} bytes")));
    }
    let (text, deep) = match take {
        Take::Element => (query[start..end].to_owned(), false),
        Take::Text | Take::Attribute(_) => subject_of_ending(&query[start..end]),
    };
    let text = with_standard_negation(match html_tree {
        HtmlTree::Browser => text,
        HtmlTree::Lxml => cssselect::with_standard_spelling(&text),
    });
    let read = |text: &str| {
        let mut input = Parser::new(text);
        input.set_nested_block_limit(MAX_NESTING);
        let list = SelectorList::parse(&CssDialect, &mut input, ParseRelative::No).map_err(|error| {
            Error::at(LANGUAGE, query, end.min(start + input.position().byte_index()), describe(&error))
        })?;
        Ok::<_, Error>(list.slice()[0].clone())
    };
    let (mut selector, mut reaches_siblings) = (read(&text)?, false);
    if let (HtmlTree::Lxml, Some(combinator)) = (html_tree, first_combinator(&selector)) {
        (selector, reaches_siblings) = (read(&cssselect::starting_in_scope(&text))?, combinator.is_sibling());
    }
    let subject = selector.iter().find_map(|component| match component {
        Component::LocalName(name) if !name.name.has_prefix => {
            Some([&name.lower_name, &name.name].map(|name| name.text.to_string()))
        }
        _ => None,
    });
    Ok(Part { selector, subject, take, deep, reaches_siblings })
}

fn first_combinator(selector: &Selector<CssDialect>) -> Option<Combinator> {
    selector.iter_raw_match_order().rev().find_map(Component::as_combinator)
}

/// Rewrites `[a!=b]` to `:not([a=b])`, as parsel does.
fn with_standard_negation(text: String) -> String {
    static STRING_OR_UNEQUAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""[^"]*"|'[^']*'|\[([^\]="'!]+)!=((?:"[^"]*"|'[^']*'|[^\]"'])*)\]"#).expect("a valid pattern")
    });
    let rewritten = |found: &Captures<'_>| {
        if found.get(1).is_some() { format!(":not([{}={}])", &found[1], &found[2]) } else { found[0].into() }
    };
    if text.contains("!=") { STRING_OR_UNEQUAL.replace_all(&text, rewritten).into_owned() } else { text }
}

fn ending(input: &mut Parser<'_>) -> Result<Take, ParseError<()>> {
    input.expect_colon()?;
    match input.next_including_whitespace()? {
        Token::Ident(name) if name.eq_ignore_ascii_case("text") => Ok(Take::Text),
        Token::Function(name) if name.eq_ignore_ascii_case("attr") => input.parse_nested_block(|inside| {
            // Read as plain text, so that `xlink:href` and `@click` need no escapes.
            let start = inside.position();
            while inside.next().is_ok() {}
            let name = inside.slice_from(start).trim().trim_matches(['"', '\'']).replace('\\', "");
            if name.is_empty() { Err(ParseError::unexpected_token()) } else { Ok(Take::Attribute(name)) }
        }),
        _ => Err(ParseError::unexpected_token()),
    }
}

/// Returns the selector that an ending applies to, and whether it reaches descendants too. In parsel,
/// `div ::text` and `div *::text` both include the div's own text.
fn subject_of_ending(text: &str) -> (String, bool) {
    let bare = text.strip_suffix('*').unwrap_or(text);
    let trimmed = bare.trim_end();
    if trimmed.is_empty() {
        ("*".to_owned(), true)
    } else if trimmed.ends_with(['>', '+', '~']) {
        (format!("{trimmed} *"), false)
    } else if trimmed.len() < bare.len() {
        (trimmed.to_owned(), true)
    } else {
        (text.to_owned(), false)
    }
}

fn describe(error: &ParseError<SelectorParseErrorKind>) -> &'static str {
    use SelectorParseErrorKind::*;
    match &error.kind {
        ParseErrorKind::Custom(EmptySelector | DanglingCombinator) => "a selector is missing",
        ParseErrorKind::Custom(UnsupportedPseudoClassOrElement) => "no such pseudo-class",
        ParseErrorKind::Custom(BadValueInAttr) => "this attribute value needs quotes",
        ParseErrorKind::Custom(ClassNeedsIdent) => "a class name must follow the dot, and may not start with a digit",
        ParseErrorKind::Basic(cssparser::BasicParseErrorKind::TooManyNestedBlocks) => {
            "its brackets are nested too deep"
        }
        _ => "this is not a selector",
    }
}

#[derive(Clone, Debug)]
pub struct CssDialect;

impl SelectorImpl for CssDialect {
    type ExtraMatchingData<'a> = ();
    type AttrValue = Word;
    type Identifier = Word;
    type LocalName = Word;
    type NamespaceUrl = Word;
    type NamespacePrefix = Word;
    type BorrowedNamespaceUrl = Word;
    type BorrowedLocalName = Word;
    type NonTSPseudoClass = PseudoClass;
    type PseudoElement = NoPseudoElement;
}

impl<'i> selectors::Parser<'i> for CssDialect {
    type Impl = Self;
    type Error = SelectorParseErrorKind;

    fn parse_is_and_where(&self) -> bool {
        true
    }

    fn parse_has(&self) -> bool {
        true
    }

    fn parse_nth_child_of(&self) -> bool {
        true
    }

    /// Returns false, so that a mistake inside `:is()` is reported like any other.
    fn allow_forgiving_selectors(&self) -> bool {
        false
    }

    fn parse_non_ts_pseudo_class(&self, name: &str) -> Result<PseudoClass, ParseError<Self::Error>> {
        match name.to_ascii_lowercase().as_str() {
            "checked" => Ok(PseudoClass::Checked),
            "disabled" => Ok(PseudoClass::Disabled),
            "enabled" => Ok(PseudoClass::Enabled),
            "link" | "any-link" => Ok(PseudoClass::Link),
            cssselect::IN_SCOPE => Ok(PseudoClass::InScope),
            "hover" | "active" | "focus" | "target" | "visited" => Ok(PseudoClass::Never),
            _ => Err(ParseError::custom(SelectorParseErrorKind::UnsupportedPseudoClassOrElement)),
        }
    }

    fn parse_non_ts_functional_pseudo_class(
        &self,
        name: &str,
        input: &mut Parser<'i>,
        _: bool,
    ) -> Result<PseudoClass, ParseError<Self::Error>> {
        match name.to_ascii_lowercase().as_str() {
            "contains" => Ok(PseudoClass::Contains(input.expect_ident_or_string()?.to_string())),
            "lang" => Ok(PseudoClass::Lang(input.expect_ident_or_string()?.to_string())),
            _ => Err(ParseError::custom(SelectorParseErrorKind::UnsupportedPseudoClassOrElement)),
        }
    }
}

/// A name or a value in a selector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub text: Box<str>,
    /// The known element name that the text spells, if any, which then compares as a number.
    pub known: Option<Name>,
    /// The text, if it is a name, is cssselect's `prefix|name`.
    pub has_prefix: bool,
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        let known = Name::known(text.as_bytes()).filter(|_| !text.contains(char::is_uppercase));
        Self { text: text.into(), known, has_prefix: text.contains('|') }
    }
}

impl AsRef<str> for Word {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl ToCss for Word {
    fn to_css<W: fmt::Write>(&self, out: &mut W) -> fmt::Result {
        cssparser::serialize_identifier(&self.text, out)
    }
}

/// The hashes feed a Bloom filter of ancestors, which is not used here.
impl precomputed_hash::PrecomputedHash for Word {
    fn precomputed_hash(&self) -> u32 {
        0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PseudoClass {
    Checked,
    Disabled,
    Enabled,
    Link,
    Contains(String),
    Lang(String),
    /// The element is the query's scope, or inside it.
    InScope,
    /// A state that only a browser's user can bring about.
    Never,
}

impl selectors::parser::NonTSPseudoClass for PseudoClass {
    fn is_active_or_hover(&self) -> bool {
        false
    }

    fn is_user_action_state(&self) -> bool {
        false
    }
}

impl ToCss for PseudoClass {
    fn to_css<W: fmt::Write>(&self, out: &mut W) -> fmt::Result {
        write!(out, ":{self:?}")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoPseudoElement {}

impl selectors::parser::PseudoElement for NoPseudoElement {}

impl ToCss for NoPseudoElement {
    fn to_css<W: fmt::Write>(&self, _: &mut W) -> fmt::Result {
        match *self {}
    }
}
