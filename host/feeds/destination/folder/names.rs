//! The name of a page's file, which depends on its URL alone.
//!
//! A part of the URL that is safe on every file system stays as it is. Any other becomes a readable stem, a `~` and
//! its hash. No plain part has a `~`, a `+` or a capital, and only files end in `.md`, so no two URLs share a name.

use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// A name has at most this many bytes before its hash.
const STEM_BYTES: usize = 80;
const HASH_DIGITS: usize = 12;
/// The folders below these become part of the file's name, which keeps a path within every system's limit.
const MOST_FOLDERS: usize = 7;
const INDEX: &str = "index";

/// Returns the path of a URL's file, without `.md`, with slashes between its parts.
pub fn stem_of(url: &Url) -> String {
    let mut stem = folder_name(url.host_str().unwrap_or_default());
    if url.scheme() != "https" {
        stem.extend(["+", &folder_name(url.scheme())]);
    }
    stem.extend(url.port().map(|port| format!("+{port}")));
    let path = url.path().strip_prefix('/').filter(|_| url.has_host());
    let mut parts: Vec<_> = path.unwrap_or_default().splitn(MOST_FOLDERS + 1, '/').collect();
    let last = parts.pop().unwrap_or_default();
    parts.into_iter().for_each(|folder| stem.extend(["/", &folder_name(folder)]));
    let file = match (last, &url[Position::AfterPath..]) {
        _ if path.is_none() => hashed(url.as_str()),
        ("", "") => INDEX.into(),
        (last, "") if last != INDEX && is_plain(last) => last.into(),
        (last, rest) => hashed(&[last, rest].concat()),
    };
    format!("{stem}/{file}")
}

fn folder_name(part: &str) -> String {
    if is_plain(part) && !part.ends_with(".md") { part.into() } else { hashed(part) }
}

fn is_plain(part: &str) -> bool {
    (1..=STEM_BYTES).contains(&part.len())
        && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_.".contains(&byte))
        && !part.starts_with(['.', '-'])
        && !part.ends_with('.')
        && !is_device(part)
}

/// Returns whether Windows takes a name for a device, whatever follows its first dot.
fn is_device(part: &str) -> bool {
    let name = part.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_port =
        (name.starts_with("com") || name.starts_with("lpt")) && name.chars().skip(3).map(char::is_numeric).eq([true]);
    is_port || ["con", "prn", "aux", "nul"].contains(&name.as_str())
}

fn hashed(part: &str) -> String {
    let text = percent_decode_str(part).decode_utf8_lossy();
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).filter(|word| !word.is_empty()).collect();
    let readable = words.join("-");
    let readable = readable[..readable.floor_char_boundary(STEM_BYTES)].trim_matches(['.', '-']);
    let lead = if readable.is_empty() || is_device(readable) { "_" } else { "" };
    format!("{lead}{readable}~{}", &blake3::hash(part.as_bytes()).to_hex()[..HASH_DIGITS])
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_are_readable_and_never_change() {
        for (url, stem) in [
            ("https://a.example/", "a.example/index"),
            ("https://a.example/docs/intro.html", "a.example/docs/intro.html"),
            ("http://a.example:81/docs/", "a.example+http+81/docs/index"),
            ("https://a.example/wiki/Th%C3%A9?x=1", "a.example/wiki/Thé-x-1~3fab547ee7be"),
        ] {
            assert_eq!(stem_of(&url.parse().unwrap()), stem);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(8))]

        #[test]
        fn no_name_escapes_or_collides(paths in prop::collection::vec(r"(/(a|A|a\.md|index|nul|\.\.%2f|%5c|%61|é|É|~|\.|x{90}|){1,2}){1,10}(\?|\?a|\?A|#a)?", 200)) {
            let (mut files, mut folders) = (BTreeMap::new(), BTreeSet::new());
            for path in paths {
                let url = Url::parse(&format!("https://a.example{path}")).unwrap();
                let name = format!("{}.md", stem_of(&url)).to_lowercase();
                prop_assert!(name.len() < 900 && !name.contains(['\\', ':']), "{name}");
                prop_assert!(name.split('/').all(|part| (1..128).contains(&part.len()) && !part.starts_with('.') && !is_device(part)), "{name}");
                folders.extend(name.match_indices('/').map(|(at, _)| name[..at].to_owned()));
                prop_assert_eq!(&*files.entry(name).or_insert(url.clone()), &url);
            }
            prop_assert!(files.keys().all(|file| !folders.contains(file)));
        }
    }
}
