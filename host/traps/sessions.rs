//! Learning which part of a site's URLs is a session ID, from pages that are the same whatever that part holds.

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::shape::{is_token, with_joined_uuids};
use super::{TrapMemory, TrapTable, stable_hash};

/// This many different pages must each have come under two tokens.
const PROOFS: usize = 3;
/// A URL's further tokens are not looked at, which keeps the work linear.
const MOST_TOKENS: usize = 4;

#[derive(Default, Serialize, Deserialize)]
struct TokenRecord {
    proofs: usize,
    /// Two tokens in this place have given different pages, so it is no session ID.
    matters: bool,
}

#[derive(Serialize, Deserialize)]
struct TokenPage {
    content: u64,
    is_proof: bool,
}

/// A place in a URL that holds a token.
struct TokenPlace {
    /// The hash of the host with the parameter's name, or with the segment's position.
    place: u64,
    /// The hash of the URL without the token.
    rest: u64,
}

/// Returns whether a parameter's value may be random. A date and a word are not.
fn is_random(value: &str) -> bool {
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| c.is_ascii_alphabetic());
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= 8 && is_mixed || value.len() >= 9 && is_number || value.len() >= 20
}

fn token_places(url: &Url) -> impl Iterator<Item = TokenPlace> {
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

/// Notes the hash of the content that a URL gave.
pub fn learn(memory: &mut TrapMemory, url: &Url, content: u64) {
    for TokenPlace { place, rest } in token_places(url) {
        let mut record: TokenRecord = memory.get(TrapTable::Tokens, place).unwrap_or_default();
        match memory.get::<TokenPage>(TrapTable::TokenPages, rest) {
            _ if record.matters => continue,
            None => memory.set(TrapTable::TokenPages, rest, TokenPage { content, is_proof: false }),
            Some(earlier) if earlier.content != content => record.matters = true,
            Some(earlier) => {
                record.proofs += usize::from(!earlier.is_proof);
                memory.set(TrapTable::TokenPages, rest, TokenPage { content, is_proof: true });
            }
        }
        memory.set(TrapTable::Tokens, place, record);
    }
}

/// Returns why a URL is not worth fetching, if its page has come under another session ID.
pub fn refusal(memory: &TrapMemory, url: &Url) -> Option<String> {
    let has_come = token_places(url).any(|TokenPlace { place, rest }| {
        memory
            .get(TrapTable::Tokens, place)
            .is_some_and(|record: TokenRecord| record.proofs >= PROOFS && !record.matters)
            && memory.has(TrapTable::TokenPages, rest)
    });
    has_come.then(|| "its page has come under another session ID".into())
}
