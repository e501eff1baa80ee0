//! What can be told from a URL alone: its shape, its words, and whether its path loops.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use url::{Position, Url};

use super::hash::stable_hash;
use super::lines::words;

/// A shape names this many of a URL's folders. A maze below them is all one shape.
const FOLDERS: usize = 2;
/// No real path has one name more often than this.
const REPEATS: usize = 5;
const TOKEN_LENGTH: usize = 16;

/// The shape of a URL is what the URLs of one kind of page have in common: their host, their first folders, a
/// namespace such as `Special:`, and the names of their parameters.
pub struct UrlShape {
    /// The shape as a pattern, such as `a.example/archive/*/*?page=`.
    pub pattern: String,
    pub hash: u64,
    /// The hash of the host and the port.
    pub host: u64,
}

impl UrlShape {
    pub fn of(url: &Url) -> Self {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let mut segments: Vec<_> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
        let last = segments.pop().unwrap_or_default();
        let mut pattern = format!("{host}/");
        for folder in segments.iter().take(FOLDERS) {
            pattern.extend([if has_digit(folder) { "*" } else { folder }, "/"]);
        }
        let namespace = last.split_once(':').filter(|(name, _)| !has_digit(name));
        pattern.extend(namespace.into_iter().flat_map(|(name, _)| [name, ":"]));
        pattern.push('*');
        let pairs = url.query().unwrap_or_default().split(['&', ';']).filter(|pair| !pair.is_empty());
        let name =
            |pair| str::split_once(pair, '=').map(|(name, _)| name).filter(|name| !has_digit(name)).unwrap_or("*");
        let mut names: Vec<_> = pairs.map(name).collect();
        names.sort_unstable();
        names.dedup();
        for (number, name) in names.into_iter().enumerate() {
            pattern.extend([if number == 0 { "?" } else { "&" }, name, "="]);
        }
        Self { hash: stable_hash(&pattern), pattern, host: stable_hash(host) }
    }
}

fn has_digit(text: &str) -> bool {
    percent_decode_str(text).any(|byte| byte.is_ascii_digit())
}

/// Returns whether a word is long and has both letters and digits, as a session ID does.
pub fn is_token(word: &str) -> bool {
    word.len() >= TOKEN_LENGTH
        && word.contains(|c: char| c.is_ascii_digit())
        && word.contains(|c: char| c.is_ascii_alphabetic())
}

/// Takes the hyphens out of each UUID, which makes it one token.
pub fn with_joined_uuids(text: &str) -> Cow<'_, str> {
    static UUID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}").expect("the pattern is valid")
    });
    UUID.replace_all(text, |found: &Captures<'_>| found[0].replace('-', ""))
}

/// Returns a URL's path and query with no percent-encoding.
pub fn decoded_target(url: &Url) -> String {
    percent_decode_str(&url[Position::BeforePath..Position::AfterQuery]).decode_utf8_lossy().into()
}

/// Returns the words of a URL's path and query, in lower case.
pub fn url_words(url: &Url) -> Vec<String> {
    words(&with_joined_uuids(&decoded_target(url)).to_lowercase()).into_iter().map(String::from).collect()
}

/// Returns whether a path has the same name many times, as comes of a relative link that leads ever deeper.
pub fn has_looping_path(url: &Url) -> bool {
    let mut counts = HashMap::<_, usize>::default();
    let names = url.path().split('/').filter(|segment| segment.len() > 2 && segment.contains(char::is_alphabetic));
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts.values().any(|&count| count > REPEATS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_keeps_what_names_a_kind_of_page() {
        for (url, pattern) in [
            ("/", "/*"),
            ("/archive/2019/03/04/", "/archive/*/*"),
            ("/w/index.php?title=A&action=edit&title=B", "/w/*?action=&title="),
            ("/wiki/Special:Log/A", "/wiki/Special:Log/*"),
            ("/wiki/Talk:A", "/wiki/Talk:*"),
            ("/day?20310304", "/*?*="),
        ] {
            let url = Url::parse(&format!("http://user:secret@a.example{url}")).unwrap();
            assert_eq!(UrlShape::of(&url).pattern, format!("a.example{pattern}"));
        }
    }
}
