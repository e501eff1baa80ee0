//! Finding the passwords and tokens in a crawl.
//!
//! What the operator or a request gives as a secret is one. What a page only names like one must
//! look like one too, or ordinary words would be taken out of every page.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::scrubber::{self, Scrubber, Substitution};
use super::{is_secret_header, is_secret_name, is_secret_pair};
use crate::model::{Request, Response, Step};

/// Shorter text is too likely to be an ordinary word elsewhere on a page.
const SHORTEST_GIVEN: usize = 4;
const SHORTEST_FOUND: usize = 8;

/// Returns the placeholder for a secret. Digits replace digits, so that what was a number still reads as one.
fn placeholder(secret: &str) -> &'static str {
    if secret.bytes().all(|byte| byte.is_ascii_digit()) { "1111" } else { "REDACTED" }
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Returns whether a name is a secret's, as `csrfToken` and `session_id` are but `session_title` is not.
fn names_a_secret(name: &str) -> bool {
    static LAST_WORD: LazyLock<Regex> = LazyLock::new(|| regex("([A-Z]+|[A-Z]?[a-z]+)[^A-Za-z]*$"));
    let last = LAST_WORD.captures(name).map(|found| found[1].to_ascii_lowercase()).unwrap_or_default();
    is_secret_name(&last)
        || is_secret_name(name) && ["id", "value", "hash", "code", "confirm", "confirmation"].contains(&last.as_str())
}

fn looks_random(value: &str) -> bool {
    let is_date = value.as_bytes().get(4) == Some(&b'-') && value.as_bytes().get(7) == Some(&b'-');
    value.len() >= 16
        && !is_date
        && value.contains(|c: char| c.is_ascii_digit())
        && !value.starts_with('/')
        && !value.contains([' ', ':'])
}

#[derive(Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// A packed file is searched up to this size.
    pub const MAX_UNPACKED: usize = 1 << 30;

    pub fn add(&mut self, secret: &str) {
        // Every login page holds the word "password", so taking it out would hide nothing and spoil the page.
        if secret.len() >= SHORTEST_GIVEN && !["password", "secret", "token", "pass"].contains(&secret) {
            self.0.extend([secret.into(), BASE64_STANDARD.encode(secret)]);
        }
    }

    fn add_cookie(&mut self, value: &str) {
        if value.len() >= SHORTEST_FOUND {
            self.add(value);
            self.add(&percent_decode_str(value).decode_utf8_lossy());
        }
    }

    fn consider_given(&mut self, name: &str, value: &str) {
        if names_a_secret(name) || is_secret_pair(name, value) && looks_random(value) {
            self.add(value);
        }
    }

    fn consider_found(&mut self, name: &str, value: &str) {
        let is_word = value.len() < 20 && value.chars().skip(1).all(|c| c.is_lowercase() || c == '_');
        // In data, `key` and `code` are far more often a record's name than a secret.
        if value.len() >= SHORTEST_FOUND && !is_word && !value.contains(' ') && !["key", "code"].contains(&name) {
            self.consider_given(name, value);
        }
    }

    /// Returns the arguments with a placeholder for each that is named like a secret, or is among those `declared` so.
    pub fn take_arguments(&mut self, given: &[(String, String)], declared: &[&str]) -> BTreeMap<String, String> {
        let is_secret = |name: &str| is_secret_name(name) || declared.contains(&name);
        let mut hide = |value: &str| {
            self.add(value);
            placeholder(value).to_owned()
        };
        given
            .iter()
            .map(|(name, value)| (name.clone(), if is_secret(name) { hide(value) } else { value.clone() }))
            .collect()
    }

    pub fn learn_from_headers(&mut self, headers: &HeaderMap) {
        for (name, value) in headers {
            let text = String::from_utf8_lossy(value.as_bytes());
            if name.as_str().ends_with("cookie") {
                let pairs = text.split(';').take(if name == "set-cookie" { 1 } else { usize::MAX });
                pairs
                    .filter_map(|pair| pair.split_once('='))
                    .for_each(|(_, value)| self.add_cookie(value.trim().trim_matches('"')));
            } else if is_secret_header(name.as_str()) && name != "www-authenticate" {
                self.add(text.rsplit(' ').next().unwrap_or_default());
            } else {
                self.learn_from_text(&text);
            }
        }
    }

    fn learn_from_pairs(&mut self, encoded: &[u8]) {
        form_urlencoded::parse(encoded).for_each(|(name, value)| self.consider_given(&name, &value));
    }

    fn learn_from_url(&mut self, url: &Url) {
        self.add(&percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy());
        url.path().split(';').skip(1).chain(url.query()).for_each(|pairs| self.learn_from_pairs(pairs.as_bytes()));
        url.fragment().into_iter().for_each(|fragment| self.learn_from_text(fragment));
    }

    fn learn_from_json(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(text) if name != "key" => self.consider_given(name, text),
            Value::Array(values) => values.iter().for_each(|value| self.learn_from_json(name, value)),
            Value::Object(fields) => fields.iter().for_each(|(name, value)| self.learn_from_json(name, value)),
            _ => {}
        }
    }

    /// Finds the values with a secret's name in JSON, scripts, links and elements, however they are escaped.
    fn learn_from_text(&mut self, text: &str) {
        static NAMED: LazyLock<Regex> = LazyLock::new(|| {
            let quote = r#"(?:\\*["']|&quot;|&#0*34;|&#x27;)"#;
            regex(&format!(
                r#"([0-9A-Za-z_-]{{3,60}})(?:{quote}?[ \t]*[:=][ \t]*{quote}|=|>)((?:[^\s"'<>&;?\\]|\\/)+)"#
            ))
        });
        static TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)<(?:input|meta)\s[^>]*"));
        static ATTRIBUTE: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"(?i)\s(name|id|value|content)\s*=\s*("[^"]*"|'[^']*'|\S+)"#));
        // A value may hold a further name, as a link does.
        let mut at = 0;
        while let Some((name, value)) = NAMED.captures_at(text, at).and_then(|found| found.get(1).zip(found.get(2))) {
            self.consider_found(name.as_str(), &value.as_str().replace("\\/", "/"));
            at = value.start() + if value.len() > 4096 { value.len() } else { 0 };
        }
        for tag in TAG.find_iter(text) {
            let attributes = ATTRIBUTE
                .captures_iter(tag.as_str())
                .map(|found| found.extract().1)
                .map(|[key, value]| (key.len() <= 4, value.trim_matches(['"', '\''])));
            let (names, values): (Vec<_>, Vec<_>) = attributes.take(8).partition(|(is_name, _)| *is_name);
            names.iter().for_each(|(_, name)| {
                values.iter().for_each(|(_, value)| self.consider_found(name, &htmlize::unescape(*value)))
            });
        }
    }

    pub fn learn_from_request(&mut self, request: &Request) {
        static PART: LazyLock<Regex> = LazyLock::new(|| regex(r#"name="([^"]*)"\r\n\r\n([^\r]*)"#));
        let options = &request.options;
        request.redirects.iter().chain([&request.url]).for_each(|url| self.learn_from_url(url));
        self.learn_from_headers(&options.headers.0);
        options.cookies.iter().for_each(|(_, value)| self.add_cookie(value));
        let pairs = options.set_cookies.iter().filter_map(|cookie| cookie.split(';').next()?.split_once('='));
        pairs.for_each(|(_, value)| self.add_cookie(value));
        let proxies = options.proxy.iter().flat_map(|choice| &choice.0);
        // Many services take their key as the user's name.
        for part in proxies.flat_map(|proxy| [proxy.0.username(), proxy.0.password().unwrap_or_default()]) {
            self.add(part);
            self.add(&percent_encoding::percent_decode_str(part).decode_utf8_lossy());
        }
        for step in &options.steps {
            if let Step::Fill { selector, value, .. } = step
                && is_secret_name(selector)
            {
                self.add(value);
            }
        }
        self.learn_from_pairs(&options.body);
        let body = String::from_utf8_lossy(&options.body);
        self.learn_from_text(&body);
        PART.captures_iter(&body).for_each(|found| self.consider_given(&found[1], &found[2]));
        let states = [&options.state, &options.errback_state].into_iter().flatten().map(|state| state.get());
        states
            .chain([&*body])
            .filter_map(|json| serde_json::from_str(json).ok())
            .for_each(|value| self.learn_from_json("", &value));
    }

    pub fn learn_from_response(&mut self, response: &Response) {
        self.learn_from_headers(&response.headers);
        self.learn_from_text(&String::from_utf8_lossy(&scrubber::readable(&response.body, Self::MAX_UNPACKED)));
        if let Some(rendering) = response.rendering() {
            for reply in &rendering.replies {
                self.learn_from_url(&reply.url);
                self.learn_from_text(&reply.body);
            }
            rendering.results.iter().for_each(|json| self.learn_from_text(json.get()));
        }
    }

    pub fn scrubber(&self) -> Scrubber {
        Scrubber::new(self.0.iter().map(|secret| Substitution {
            secret: secret.clone(),
            replacement: placeholder(secret).into(),
            is_whole_word: false,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(given: &str, page: &[u8]) -> String {
        let mut secrets = Secrets::default();
        secrets.add(given);
        secrets.learn_from_response(&Response { body: page.to_vec().into(), ..crate::document::Page::of("").response });
        String::from_utf8_lossy(&secrets.scrubber().body(&page.to_vec().into(), 1000)).into()
    }

    #[test]
    fn a_given_secret_goes_in_any_spelling() {
        for spelled in [
            &br"ZZp\u00e4ss\u0026w ord"[..],
            b"ZZp\xE4ss&amp;w+ord",
            b"ZZp%C3%A4ss%26w%20ord",
            b"ZZp&auml;ss&#38;w ord",
            b"ZZp%25C3%25A4ss%2526w%2Bord",
        ] {
            assert_eq!(scrubbed("ZZpäss&w ord", spelled), "REDACTED");
        }
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        std::io::Write::write_all(&mut packed, b"a hunter2").unwrap();
        assert_eq!(scrubbed("hunter2", &packed.finish().unwrap()), "a REDACTED");
        let wide: Vec<u8> = "\u{FEFF}a hunter2".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(scrubbed("hunter2", &wide), "\u{FEFF}a REDACTED");
    }

    #[test]
    fn a_token_is_found_wherever_a_page_puts_it() {
        for page in [
            r#"<input name="csrf_token" type="hidden" value="$">"#,
            "<meta content=$ name=csrf-token>",
            r#"<a href="/logout?a=1&amp;token=$">"#,
            "<a href='/a;jsessionid=$?b'>",
            "{&quot;token&quot;:&quot;$&quot;}",
            r#""{\"accessToken\":\"$\"}""#,
            "<token>$</token>",
            r#"{"secret": "$\"ij"}"#,
        ] {
            assert_eq!(scrubbed("", page.replace('$', "Zk3-a9Qx").as_bytes()), page.replace('$', "REDACTED"));
        }
    }

    #[test]
    fn ordinary_words_stay() {
        let page = r#"<input type=password name=password><p data-session-type="products">t = {"passwordField": "password",
            "password": "Passwort", "session_title": "Keynote-2", "session_date": "2024-01-05T10:00:00Z", "key": "shoes-1234"}"#;
        assert_eq!(scrubbed("password", page.as_bytes()), page);
    }
}
