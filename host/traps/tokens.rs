//! Finding the parts of a URL that may be a session ID.

use url::{Position, Url};

use super::hash::stable_hash;
use super::shape::{is_token, with_joined_uuids};

/// A URL's further tokens are not looked at, which keeps the work linear.
const MOST_TOKENS: usize = 4;

/// A place in a URL that holds a token.
pub struct TokenPlace {
    /// The hash of the host with the parameter's name, or with the segment's position.
    pub place: u64,
    /// The hash of the URL without the token.
    pub rest: u64,
}

/// Returns whether a parameter's value may be random. A date and a word are not.
fn is_random(value: &str) -> bool {
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| c.is_ascii_alphabetic());
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= 8 && is_mixed || value.len() >= 9 && is_number || value.len() >= 20
}

pub fn token_places(url: &Url) -> impl Iterator<Item = TokenPlace> {
    let (host, target) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
    let mut end = 0;
    let parts = target.split(['/', '?', '&', ';']).enumerate().filter_map(move |(position, part)| {
        end += part.len() + usize::from(position > 0);
        let (name, value) = part.split_once('=').unwrap_or(("", part));
        let holds_token = if name.is_empty() {
            with_joined_uuids(value).split(['-', '_', '%']).any(is_token)
        } else {
            is_random(value)
        };
        holds_token.then(|| TokenPlace {
            place: stable_hash(&if name.is_empty() { format!("{host}/{position}") } else { format!("{host}?{name}") }),
            rest: stable_hash(&[host, &target[..end - value.len()], &target[end..]].join(" ")),
        })
    });
    parts.take(MOST_TOKENS)
}
