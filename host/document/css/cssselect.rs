//! Rewrites a selector so that the `selectors` crate reads it as parsel's cssselect does.

use std::sync::LazyLock;

use cssparser::{ParseError, Parser, Token};
use regex::{Captures, Regex};

/// This pseudo-class matches the node that the query was asked of, and its descendants.
pub const IN_SCOPE: &str = "-in-scope";

/// Rewrites the spellings that only cssselect has. A name keeps its `prefix|`, escaped, to be resolved as it is matched.
pub fn with_standard_spelling(text: &str) -> String {
    static SPELLINGS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x) "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \\.
            | \[(?<present>[^\]="'!]+)!=\s*(?:""|'')\s*\]
            | \#(?<id>-?[0-9][\w-]*)
            | (?<matches>:matches\()
            | (?<prefix>[\w-]*|\*)\|(?<local>[\w-]+|\*)"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    let rewritten = |found: &Captures<'_>| {
        let group = |name| found.name(name).map(|group| group.as_str());
        if let Some(name) = group("present") {
            format!("[{name}]:not([{name}=''])")
        } else if let Some(id) = group("id") {
            format!("[id='{id}']")
        } else if group("matches").is_some() {
            ":is(".into()
        } else if group("prefix") == Some("") {
            found["local"].into()
        } else if group("prefix").is_some() {
            found[0].replace('*', "\\*").replace('|', "\\|")
        } else {
            found[0].into()
        }
    };
    SPELLINGS.replace_all(text, rewritten).into_owned()
}

/// Requires the first compound of a selector to be in scope. In cssselect the others may be anywhere that it leads.
pub fn starting_in_scope(text: &str) -> String {
    let mut input = Parser::new(text);
    loop {
        let at = input.position().byte_index();
        match input.next_including_whitespace() {
            Ok(Token::WhiteSpace(_) | Token::Delim('>' | '+' | '~')) | Err(_) => {
                return format!("{}:{IN_SCOPE}{}", &text[..at], &text[at..]);
            }
            Ok(Token::Function(_) | Token::SquareBracketBlock) => {
                // Stepping over the block now keeps `position` true.
                let _: Result<(), ParseError<()>> = input.parse_nested_block(|_| Ok(()));
            }
            Ok(_) => {}
        }
    }
}
