//! The rules in a robots.txt, by RFC 9309, with `Crawl-delay`.

use std::time::Duration;

use url::{Position, Url};

const MAX_CRAWL_DELAY: f64 = 24.0 * 3600.0;

/// The rules for one crawler.
#[derive(Debug, Default)]
pub struct Rules {
    /// Longest first, and of two as long the allowing one first, so the first match decides.
    patterns: Vec<(Vec<u8>, bool)>,
    pub crawl_delay: Duration,
}

/// The name that a `User-Agent` starts with, such as `wasmcrawl` in `wasmcrawl/0.1`.
fn product_token(agent: &[u8]) -> &[u8] {
    let agent = agent.trim_ascii_start();
    &agent[..agent.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)).count()]
}

impl Rules {
    pub fn parse(text: &[u8], agent: &[u8]) -> Self {
        let token = product_token(agent);
        // The groups that name the crawler, and those for `*`.
        let (mut own, mut common) = (None::<Self>, Self::default());
        let (mut in_own, mut in_common, mut past_agents) = (false, false, false);
        let text = text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text);
        for line in text.split(|byte| b"\r\n".contains(byte)) {
            let line = &line[..memchr::memchr(b'#', line).unwrap_or(line.len())];
            let Some(colon) = memchr::memchr(b':', line) else { continue };
            let (key, value) = (line[..colon].trim_ascii().to_ascii_lowercase(), line[colon + 1..].trim_ascii());
            if key == b"user-agent" {
                if std::mem::take(&mut past_agents) {
                    (in_own, in_common) = (false, false);
                }
                in_common |= value.first() == Some(&b'*');
                if !token.is_empty() && product_token(value).eq_ignore_ascii_case(token) {
                    in_own = true;
                    own.get_or_insert_default();
                }
                continue;
            }
            // The RFC lets no other line end a group. But those who give each crawler its own
            // delay mean it to, and a crawler that reads it otherwise takes on another's ban.
            past_agents |= matches!(key.as_slice(), b"allow" | b"disallow" | b"crawl-delay");
            for rules in own.as_mut().filter(|_| in_own).into_iter().chain(in_common.then_some(&mut common)) {
                rules.add(&key, value);
            }
        }
        let mut rules = own.unwrap_or(common);
        rules.patterns.sort_by_key(|(pattern, allow)| std::cmp::Reverse((pattern.len(), *allow)));
        rules
    }

    fn add(&mut self, key: &[u8], value: &[u8]) {
        match key {
            b"allow" | b"disallow" if !value.is_empty() => {
                self.patterns.push((normalized(value, true), key == b"allow"))
            }
            b"crawl-delay" => {
                let seconds = str::from_utf8(value)
                    .ok()
                    .and_then(|text| text.parse::<f64>().ok())
                    .filter(|seconds| *seconds > 0.0);
                self.crawl_delay =
                    self.crawl_delay.max(Duration::from_secs_f64(seconds.unwrap_or(0.0).min(MAX_CRAWL_DELAY)));
            }
            _ => {}
        }
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        self.patterns.iter().map(|(pattern, _)| 48 + pattern.len()).sum()
    }

    pub fn allow(&self, url: &Url) -> bool {
        if self.patterns.is_empty() || url.path() == "/robots.txt" {
            return true;
        }
        let path = normalized(url[Position::BeforePath..Position::AfterQuery].as_bytes(), false);
        self.patterns.iter().find(|(pattern, _)| matches(pattern, &path)).is_none_or(|(_, allow)| *allow)
    }
}

/// One spelling for paths and patterns. Delimiters keep their escapes, and all else that is not a
/// plain character gets one, so a bare `*` or final `$` can only be a pattern's own.
fn normalized(text: &[u8], is_pattern: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut rest = text;
    while let [first, tail @ ..] = rest {
        let escaped = match (first, tail) {
            (b'%', [high, low, ..]) => char::from(*high).to_digit(16).zip(char::from(*low).to_digit(16)),
            _ => None,
        };
        let byte = escaped.map_or(*first, |(high, low)| (high * 16 + low) as u8);
        rest = &tail[if escaped.is_some() { 2 } else { 0 }..];
        let special = b"/?&=;".contains(&byte) || is_pattern && (byte == b'*' || byte == b'$' && rest.is_empty());
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) || special && escaped.is_none() {
            out.push(byte);
        } else {
            out.extend(percent_encoding::percent_encode_byte(byte).bytes());
        }
    }
    out
}

fn matches(pattern: &[u8], path: &[u8]) -> bool {
    let (pattern, anchored) = pattern.strip_suffix(b"$").map_or((pattern, false), |pattern| (pattern, true));
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let Some(mut rest) = path.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    if anchored {
        let Some(last) = pieces.next_back() else { return rest.is_empty() };
        let Some(before) = rest.strip_suffix(last) else { return false };
        rest = before;
    }
    pieces.all(|piece| memchr::memmem::find(rest, piece).map(|at| rest = &rest[at + piece.len()..]).is_some())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn allowed(text: &str, path: &str) -> bool {
        Rules::parse(text.as_bytes(), b"wasmcrawl").allow(&format!("http://a.example{path}").parse().unwrap())
    }

    #[test]
    fn the_crawlers_own_groups_are_merged_and_replace_the_common_one() {
        let text = "User-agent: *\nDisallow: /\n\nUser-agent: other\nuser-agent : WasmCrawl/2 # us\nDisallow: /a\n\
                    User-agent: wasmcrawl-images\nDisallow: /b\nUser-agent: wasmcrawl\rDisallow: /c";
        assert_eq!(["/a", "/b", "/c", "/d"].map(|path| allowed(text, path)), [false, true, false, true]);
        assert!(allowed("User-agent: *\nDisallow: /\nUser-agent: wasmcrawl\nDisallow:", "/a"));
        assert!(allowed("Disallow: /\nUser-agent: other\nDisallow: /", "/a"));
        assert!(!allowed("User-agent: *\nSitemap: /s.xml\nUser-agent: other\nDisallow: /", "/a"));
    }

    #[test]
    fn the_longest_pattern_wins_and_allow_wins_a_tie() {
        let text = "\u{FEFF}User-agent: *\r\nAllow: /a/b\r\nDisallow: /a\r\nDisallow: /t\r\nAllow: /t\r\nDisallow: /*.pdf$\r\nDisallow: /r";
        let paths = ["/a/x", "/a/b/c", "/t", "/x.pdf", "/x.pdf?1", "/robots.txt"];
        assert_eq!(paths.map(|path| allowed(text, path)), [false, true, true, false, true, true]);
    }

    #[test]
    fn spellings_of_a_path_match_each_other() {
        let text =
            "User-agent: *\nDisallow: /%7eann\nDisallow: /größe\nDisallow: /a%2Fb\nDisallow: /x%2Ay\nDisallow: /p$q";
        let paths = ["/~ann", "/gr%c3%b6%c3%9fe", "/a%2fb", "/x*y", "/p$q", "/a/b", "/xzy"];
        assert_eq!(paths.map(|path| allowed(text, path)), [false, false, false, false, false, true, true]);
    }

    #[test]
    fn a_crawl_delay_belongs_to_its_group() {
        let delay = |text: &str| Rules::parse(text.as_bytes(), b"wasmcrawl").crawl_delay.as_millis();
        assert_eq!(delay("User-agent: *\nCrawl-delay: 1.5\nUser-agent: other\nCrawl-delay: 9"), 1500);
        assert_eq!(
            (delay("User-agent: *\nCrawl-delay: nan"), delay("User-agent: *\nCrawl-delay: 1e99")),
            (0, 86_400_000)
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_pattern_matches_what_the_same_regex_does(pattern in "/[ab/*]{0,6}\\$?", path in "/[ab/]{0,8}") {
            let regex = regex::Regex::new(&format!("^{}", pattern.replace('*', ".*"))).unwrap();
            prop_assert_eq!(allowed(&format!("User-agent: *\nDisallow: {pattern}"), &path), !regex.is_match(&path));
        }
    }
}
