//! Finding the parts of a URL that may be a session ID.

use url::{Position, Url};

use super::hash::stable_hash;
use super::shape::{is_token, with_joined_uuids};
use crate::secrets::is_secret_name;

/// A URL's further tokens are not looked at, which keeps the work linear.
const MOST_TOKENS: usize = 4;

/// A place in a URL that holds a token.
pub struct TokenPlace {
    /// The hash of the host with the parameter's name, or with the segment's position.
    pub place: u64,
    /// The hash of the URL without the token.
    pub rest: u64,
    /// The hash of the host with the token.
    pub token: u64,
}

/// Returns whether a parameter's value may be random. A date and a word are not.
fn is_random(value: &str) -> bool {
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| c.is_ascii_alphabetic());
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= 8 && is_mixed || value.len() >= 9 && is_number || value.len() >= 20
}

/// Returns the name and the value of a URL's part, if it holds a token. A segment of the path has no name.
fn token_in(part: &str) -> Option<(&str, &str)> {
    let (name, value) = part.split_once('=').unwrap_or(("", part));
    let holds_token =
        if name.is_empty() { with_joined_uuids(value).split(['-', '_', '%']).any(is_token) } else { is_random(value) };
    holds_token.then_some((name, value))
}

/// Returns a text without the session IDs of its links. Those are the parameters that are named as one, and the
/// parameters and the folders with a token that the page's own URL has too.
pub fn without_session_ids(text: &str, page: &Url) -> String {
    let is_edge = |c: char| c.is_whitespace() || "/?&;#\"'<>".contains(c);
    let own = page[Position::BeforePath..Position::AfterQuery].split(is_edge);
    let own: Vec<_> = own.filter(|part| token_in(part).is_some()).take(MOST_TOKENS).collect();
    let is_session = |piece: &&str| {
        let part = piece.trim_end_matches(is_edge);
        token_in(part).is_some_and(|(name, _)| {
            is_secret_name(name) || own.contains(&part) && (!name.is_empty() || piece.ends_with('/'))
        })
    };
    text.split_inclusive(is_edge).filter(|piece| !is_session(piece)).collect()
}

pub fn token_places(url: &Url) -> impl Iterator<Item = TokenPlace> {
    let (host, target) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
    let mut end = 0;
    let parts = target.split(['/', '?', '&', ';']).enumerate().filter_map(move |(position, part)| {
        end += part.len() + usize::from(position > 0);
        token_in(part).map(|(name, value)| TokenPlace {
            token: stable_hash(&format!("{host} {value}")),
            place: stable_hash(&if name.is_empty() { format!("{host}/{position}") } else { format!("{host}?{name}") }),
            rest: stable_hash(&[host, &target[..end - value.len()], &target[end..]].join(" ")),
        })
    });
    parts.take(MOST_TOKENS)
}
