//! Learning which part of a site's URLs is a session ID, from pages that are the same whatever that part holds.

use serde::{Deserialize, Serialize};
use url::Url;

use super::tokens::{TokenPlace, token_places};
use super::{TrapMemory, TrapTable};
use crate::model::Trail;

/// This many different pages must each have come under two tokens.
const PROOFS: usize = 3;

#[derive(Default, Serialize, Deserialize)]
struct TokenRecord {
    proofs: usize,
    /// Two tokens in this place have given different pages, so it is no session ID.
    matters: bool,
    /// One token has come with two different pages. The ID of a product's variant never does.
    is_shared: bool,
}

#[derive(Serialize, Deserialize)]
struct TokenPage {
    content: u64,
    is_proof: bool,
}

/// Notes the hash of the content that a URL gave.
pub fn learn(memory: &mut TrapMemory, url: &Url, content: u64) {
    for TokenPlace { place, rest, token } in token_places(url) {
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
        match memory.get::<(u64, u64)>(TrapTable::TokenValues, token) {
            _ if record.is_shared => {}
            None => memory.set(TrapTable::TokenValues, token, (rest, content)),
            Some(earlier) => record.is_shared = earlier.0 != rest && earlier.1 != content,
        }
        memory.set(TrapTable::Tokens, place, record);
    }
}

/// Returns why a URL is not worth fetching, if its page has come under another session ID.
pub fn refusal(memory: &TrapMemory, url: &Url, trail: Trail) -> Option<String> {
    let is_session =
        |record: TokenRecord| record.proofs >= PROOFS && !record.matters && (record.is_shared || trail.stale_pages > 0);
    let has_come = token_places(url).any(|TokenPlace { place, rest, .. }| {
        memory.get(TrapTable::Tokens, place).is_some_and(is_session) && memory.has(TrapTable::TokenPages, rest)
    });
    has_come.then(|| "its page has come under another session ID".into())
}
