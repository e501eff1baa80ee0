//! Finding the passwords and tokens in a crawl, and taking every spelling of them out of its text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use http::HeaderMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::bytes::Regex;
use url::{Url, form_urlencoded};

use crate::http::link::{is_secret_header, is_secret_name};
use crate::http::{Request, Response};
use crate::plugin::Argument;

/// Shorter text is too likely to be an ordinary word elsewhere on a page.
const SHORTEST_GIVEN: usize = 4;
const SHORTEST_FOUND: usize = 8;

/// Digits stand in for digits, so that what was a number still reads as one.
fn stand_in(secret: &[u8]) -> &'static str {
    if secret.iter().all(u8::is_ascii_digit) { "1111" } else { "REDACTED" }
}

#[derive(Default)]
pub struct Secrets(BTreeSet<Vec<u8>>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        if secret.len() >= SHORTEST_GIVEN {
            let json = serde_json::Value::from(secret).to_string();
            self.0.extend(
                [
                    secret.to_owned(),
                    json[1..json.len() - 1].to_owned(),
                    secret.replace('/', "\\/"),
                    htmlize::escape_attribute(secret).into(),
                    htmlize::escape_text(secret).into(),
                    form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
                    utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
                    base64::engine::general_purpose::STANDARD.encode(secret),
                ]
                .map(String::into_bytes),
            );
        }
    }

    fn add_found(&mut self, secret: &[u8]) {
        if secret.len() >= SHORTEST_FOUND {
            self.add(&String::from_utf8_lossy(secret));
        }
    }

    /// Returns the arguments with a stand-in for each secret one.
    pub fn take_arguments(&mut self, given: &[(String, String)], declared: &[Argument]) -> BTreeMap<String, String> {
        let is_secret = |name: &str| {
            is_secret_name(name) || declared.iter().any(|argument| argument.secret && argument.name == name)
        };
        let mut hide = |value: &str| {
            self.add(value);
            stand_in(value.as_bytes()).to_owned()
        };
        given
            .iter()
            .map(|(name, value)| (name.clone(), if is_secret(name) { hide(value) } else { value.clone() }))
            .collect()
    }

    pub fn learn_from_headers(&mut self, headers: &HeaderMap) {
        for (name, value) in headers.iter().filter(|(name, _)| is_secret_header(name.as_str())) {
            let text = String::from_utf8_lossy(value.as_bytes());
            let pairs = text.split(';').take(if name == "set-cookie" { 1 } else { usize::MAX });
            if name.as_str().ends_with("cookie") {
                pairs
                    .filter_map(|pair| pair.split_once('='))
                    .for_each(|(_, value)| self.add_found(value.trim().trim_matches('"').as_bytes()));
            } else if name != "www-authenticate" {
                self.add(text.rsplit(' ').next().unwrap_or_default());
            }
        }
    }

    fn learn_from_pairs(&mut self, encoded: &[u8]) {
        for pair in encoded.split(|&byte| byte == b'&') {
            if let Some((_, value)) = form_urlencoded::parse(pair).find(|(name, _)| is_secret_name(name)) {
                self.add(&value);
                self.add_found(pair.splitn(2, |&byte| byte == b'=').nth(1).unwrap_or_default());
            }
        }
    }

    fn learn_from_url(&mut self, url: &Url) {
        self.add(url.password().unwrap_or_default());
        self.learn_from_pairs(url.query().unwrap_or_default().as_bytes());
    }

    /// Quoted values with a secret's name: in JSON, in scripts, in tags and in multipart bodies.
    fn learn_from_text(&mut self, text: &[u8], shortest: usize) {
        static NAMED: LazyLock<Regex> = LazyLock::new(|| {
            let between = r#"["']?\s*[:=]\s*["']|["']\s+(?:value|content)=["']|"\r\n\r\n"#;
            Regex::new(&format!(r#"(?-u)([\w-]{{3,40}})(?:{between})([^"'\r\n]{{4,4096}})"#)).expect("a valid pattern")
        });
        let mut at = 0;
        while let Some(found) = NAMED.captures_at(text, at) {
            let (name, value) = (String::from_utf8_lossy(&found[1]), &found[2]);
            // In data, `key` is far more often a field's name than a secret.
            if name != "key" && is_secret_name(&name) && value.len() >= shortest {
                self.add(&String::from_utf8_lossy(value));
            }
            at = found.get(2).map_or(text.len(), |value| value.start());
        }
    }

    pub fn learn_from_request(&mut self, request: &Request) {
        let options = &request.options;
        request.redirects.iter().chain([&request.url]).for_each(|url| self.learn_from_url(url));
        self.learn_from_headers(&options.headers.0);
        options.cookies.iter().for_each(|(_, value)| self.add_found(value.as_bytes()));
        self.learn_from_pairs(&options.body);
        let states = [&options.state, &options.errback_state].into_iter().flatten().map(|state| state.get().as_bytes());
        states.chain([&options.body[..]]).for_each(|text| self.learn_from_text(text, SHORTEST_GIVEN));
    }

    pub fn learn_from_response(&mut self, response: &Response) {
        self.learn_from_headers(&response.headers);
        self.learn_from_text(&response.body, SHORTEST_FOUND);
    }

    pub fn scrubber(&self) -> Scrubber {
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&self.0)
            .expect("secrets are far below its limits");
        Scrubber { finder, stand_ins: self.0.iter().map(|secret| stand_in(secret)).collect() }
    }
}

pub struct Scrubber {
    finder: AhoCorasick,
    stand_ins: Vec<&'static str>,
}

impl Scrubber {
    pub fn bytes(&self, text: &[u8]) -> Vec<u8> {
        self.finder.replace_all_bytes(text, &self.stand_ins)
    }

    /// Scrubs every string that is a value, and leaves the shape alone.
    pub fn json(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => *text = self.finder.replace_all(text, &self.stand_ins),
            serde_json::Value::Array(values) => values.iter_mut().for_each(|value| self.json(value)),
            serde_json::Value::Object(fields) => fields.values_mut().for_each(|value| self.json(value)),
            _ => {}
        }
    }
}
