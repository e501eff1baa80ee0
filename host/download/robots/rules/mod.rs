//! The rules in a robots.txt, by RFC 9309, with `Crawl-delay`.

mod agent;
#[cfg(test)]
mod protego;

use std::time::Duration;

use url::{Position, Url};

use self::agent::Agent;

const MAX_CRAWL_DELAY: f64 = 24.0 * 3600.0;
/// A URL that would take more searching than this, some tens of milliseconds, counts as forbidden.
const MAX_SEARCHED_BYTES: usize = 64 << 20;

/// The rules for one crawler.
#[derive(Debug, Default)]
pub struct Rules {
    /// The patterns, each with whether it allows. The longest come first, and of two as long the allowing
    /// one, so the first match decides.
    patterns: Vec<(Vec<u8>, bool)>,
    /// The number of patterns that search the whole of a path.
    wildcards: usize,
    pub crawl_delay: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Directive {
    UserAgent,
    Allow,
    Disallow,
    CrawlDelay,
}

/// The keys, with the misspellings that other crawlers read too.
const KEYS: [(&str, Directive); 12] = [
    ("user-agent", Directive::UserAgent),
    ("useragent", Directive::UserAgent),
    ("user agent", Directive::UserAgent),
    ("allow", Directive::Allow),
    ("disallow", Directive::Disallow),
    ("dissallow", Directive::Disallow),
    ("dissalow", Directive::Disallow),
    ("disalow", Directive::Disallow),
    ("diasllow", Directive::Disallow),
    ("disallaw", Directive::Disallow),
    ("crawl-delay", Directive::CrawlDelay),
    ("crawl delay", Directive::CrawlDelay),
];

/// Takes off white space, with the no-break spaces that text from a web page brings along.
fn trimmed(mut text: &[u8]) -> &[u8] {
    const NO_BREAK: &[u8] = "\u{A0}".as_bytes();
    loop {
        text = text.trim_ascii();
        match text.strip_prefix(NO_BREAK).or_else(|| text.strip_suffix(NO_BREAK)) {
            Some(shorter) => text = shorter,
            None => return text,
        }
    }
}

/// Returns a line's key and value. White space will do in place of the colon.
fn directive(line: &[u8]) -> Option<(Directive, &[u8])> {
    let line = trimmed(&line[..memchr::memchr(b'#', line).unwrap_or(line.len())]);
    KEYS.iter().find_map(|(name, key)| {
        let (_, rest) =
            line.split_at_checked(name.len()).filter(|(start, _)| start.eq_ignore_ascii_case(name.as_bytes()))?;
        let value = trimmed(rest);
        let is_set_off = value.is_empty() || value.len() < rest.len();
        value.strip_prefix(b":").or(is_set_off.then_some(value)).map(|value| (*key, trimmed(value)))
    })
}

impl Rules {
    /// Returns the rules of the groups that fit a `User-Agent` best.
    pub fn parse(text: &[u8], agent: &[u8]) -> Self {
        let (agent, mut rules) = (Agent::new(agent), Self::default());
        // How well the groups fit whose rules have been taken, and how well the present one does.
        let (mut best, mut present, mut past_agents) = (None, None, false);
        let text = text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text);
        for (key, value) in text.split(|byte| b"\r\n".contains(byte)).filter_map(directive) {
            if key == Directive::UserAgent {
                present = if past_agents { agent.fit(value) } else { present.max(agent.fit(value)) };
                if present > best {
                    (best, rules) = (present, Self::default());
                }
            } else if present.is_some() && present == best {
                rules.add(key, value);
            }
            // The RFC lets only a rule end a group. But those who give each crawler its own
            // delay mean it to, and a crawler that reads it otherwise takes on another's ban.
            past_agents = key != Directive::UserAgent;
        }
        rules.patterns.sort_by_key(|(pattern, allow)| std::cmp::Reverse((pattern.len(), *allow)));
        rules
    }

    fn add(&mut self, key: Directive, value: &[u8]) {
        match key {
            Directive::Allow | Directive::Disallow if !value.is_empty() => {
                let pattern = normalized(value, PathKind::Pattern);
                // A folder's index page is the folder.
                if key == Directive::Allow
                    && let Some(folder) = pattern.strip_suffix(b"/index.html")
                {
                    self.patterns.push(([folder, b"/$"].concat(), true));
                }
                self.wildcards += usize::from(pattern.contains(&b'*'));
                self.patterns.push((pattern, key == Directive::Allow));
            }
            Directive::CrawlDelay => {
                let seconds = str::from_utf8(value)
                    .ok()
                    .and_then(|text| text.parse::<f64>().ok())
                    .filter(|seconds| *seconds > 0.0);
                self.crawl_delay =
                    self.crawl_delay.max(Duration::from_secs_f64(seconds.unwrap_or(0.0).min(MAX_CRAWL_DELAY)));
            }
            Directive::Allow | Directive::Disallow | Directive::UserAgent => {}
        }
    }

    /// Returns about how much memory the rules take.
    pub fn bytes(&self) -> usize {
        self.patterns.iter().map(|(pattern, _)| 48 + pattern.len()).sum()
    }

    pub fn allow(&self, url: &Url) -> bool {
        if self.patterns.is_empty() || url.path() == "/robots.txt" {
            return true;
        }
        let path = normalized(url[Position::BeforePath..Position::AfterQuery].as_bytes(), PathKind::Url);
        self.wildcards * path.len() <= MAX_SEARCHED_BYTES
            && self.patterns.iter().find(|(pattern, _)| matches(pattern, &path)).is_none_or(|(_, allow)| *allow)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PathKind {
    Url,
    Pattern,
}

/// Returns one spelling for paths and patterns. Delimiters keep their escapes, and all else that is not a
/// plain character gets one, so a bare `*` or final `$` can only be a pattern's own.
fn normalized(text: &[u8], kind: PathKind) -> Vec<u8> {
    let is_pattern = kind == PathKind::Pattern;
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
    fn a_rule_may_be_misspelled_or_lack_its_colon() {
        let text = "Useragent *\nDisallow /a:b\nDissallow: /c\nDisallow:\u{A0}/d\nDisallowed: /e\nDisallow: /f\nAllow: /f/index.html";
        let paths = ["/a:b", "/c", "/d", "/e", "/f/", "/f/g"];
        assert_eq!(paths.map(|path| allowed(text, path)), [false, false, false, true, true, false]);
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
    fn a_long_url_is_not_searched_for_each_of_very_many_wildcards() {
        let text = format!("User-agent: *\n{}", "Disallow: /*ab\n".repeat(10_000));
        assert_eq!([100, 10_000].map(|length| allowed(&text, &format!("/{}", "a".repeat(length)))), [true, false]);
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
