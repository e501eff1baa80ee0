//! Replacing every spelling of some secrets in a text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use bytes::Bytes;
use regex::bytes::{Regex, RegexBuilder};

use crate::model::compression;

/// Returns a body in a form that secrets show in, and that a spider reads as it read the original.
pub fn readable(body: &Bytes, limit: usize) -> Bytes {
    let body = compression::unpack(body, limit).unwrap_or_else(|_| body.clone());
    match encoding_rs::Encoding::for_bom(&body) {
        Some((encoding, 2)) => format!("\u{FEFF}{}", encoding.decode(&body).0).into(),
        _ => body,
    }
}

/// Returns whether no kind of escaping changes the character.
fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric()
}

/// A secret with this many plain characters is so unlikely by chance that the others may match loosely.
const ENOUGH_PLAIN: usize = 4;

/// Returns a pattern for any named character reference, or any byte of a one-byte encoding, that could be a character.
fn loose_spellings(c: char) -> &'static str {
    if c.is_ascii() { "|&[a-z]+;" } else { r"|&[a-z]+;|[\x80-\xff]|%[89a-f][0-9a-f]" }
}

/// Returns a pattern for a character as URLs, JSON, scripts and HTML write it, or else as `loose` says.
fn spellings(c: char, loose: &str) -> String {
    if is_plain(c) {
        return c.into();
    }
    let each_byte = |form: fn(u8) -> String| c.to_string().bytes().map(form).collect::<String>();
    let (raw, percent) = (each_byte(|byte| format!(r"\x{byte:02x}")), each_byte(|byte| format!("%(?:25)?{byte:02x}")));
    let units: String = c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let others = match c {
        ' ' => r"|\+|%2b",
        '\n' => r"|\\+n",
        '\r' => r"|\\+r",
        '\t' => r"|\\+t",
        '&' => "|&amp;",
        '<' => "|&lt;",
        '>' => "|&gt;",
        '"' => "|&quot;",
        '\'' => "|&apos;",
        _ => "",
    };
    format!(
        r"(?i:{percent}|{units}|\\+x{code:02x}|&#0*{code};|&#x0*{code:x};|\\*{raw}{others}{loose})",
        code = u32::from(c)
    )
}

/// A secret, and what takes its place.
#[derive(Clone)]
pub(super) struct Substitution {
    pub secret: String,
    pub replacement: String,
    /// The secret is not looked for within a longer word.
    pub is_whole_word: bool,
}

impl Substitution {
    fn pattern(&self) -> Regex {
        let edge = |c: Option<char>, pattern| if self.is_whole_word && c.is_some_and(is_plain) { pattern } else { "" };
        // An escape may end in a letter or a digit, and is no part of a word.
        let start = edge(self.secret.chars().next(), r"\b|%[0-9A-Fa-f]{2}|\\[nrt]|\\u[0-9A-Fa-f]{4}");
        let end = edge(self.secret.chars().last(), r"\b");
        let is_loose = self.secret.chars().filter(|&c| is_plain(c)).count() >= ENOUGH_PLAIN;
        let spelled = self.secret.chars().map(|c| spellings(c, if is_loose { loose_spellings(c) } else { "" }));
        let pattern = format!("({start}){}{end}", spelled.collect::<String>());
        RegexBuilder::new(&pattern).unicode(false).size_limit(usize::MAX).build().expect("a valid pattern")
    }
}

pub struct Scrubber {
    /// The secrets are sorted longest first, each with its pattern once that is needed.
    secrets: Vec<(Substitution, OnceLock<Regex>)>,
    /// This automaton finds the longest plain part of each secret, which spares most texts most patterns.
    anchors: AhoCorasick,
}

impl Default for Scrubber {
    fn default() -> Self {
        Self::new([])
    }
}

impl Scrubber {
    pub(super) fn new(substitutions: impl IntoIterator<Item = Substitution>) -> Self {
        let mut secrets: Vec<_> = substitutions.into_iter().map(|each| (each, OnceLock::new())).collect();
        secrets.sort_by_key(|(each, _)| std::cmp::Reverse(each.secret.len()));
        let anchors = secrets
            .iter()
            .map(|(each, _)| each.secret.split(|c| !is_plain(c)).max_by_key(|part| part.len()).unwrap_or_default());
        Self { anchors: AhoCorasick::new(anchors).expect("secrets are far below its limits"), secrets }
    }

    pub(super) fn bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let present: BTreeSet<usize> =
            self.anchors.find_overlapping_iter(text).map(|found| found.pattern().as_usize()).collect();
        present.into_iter().map(|number| &self.secrets[number]).fold(text.into(), |text, (substitution, pattern)| {
            let pattern = pattern.get_or_init(|| substitution.pattern());
            if pattern.is_match(&text) {
                pattern.replace_all(&text, format!("${{1}}{}", substitution.replacement).as_bytes()).into_owned().into()
            } else {
                text
            }
        })
    }

    /// Scrubs a body. One that holds no secret stays exactly as it came. A packed one may unpack to `limit` bytes.
    pub fn body(&self, body: &Bytes, limit: usize) -> Bytes {
        match self.bytes(&readable(body, limit)) {
            Cow::Borrowed(_) => body.clone(),
            Cow::Owned(scrubbed) => scrubbed.into(),
        }
    }

    pub fn finds_any(&self, text: &str) -> bool {
        matches!(self.bytes(text.as_bytes()), Cow::Owned(_))
    }

    pub fn text(&self, text: &mut String) {
        *text = String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned();
    }

    /// Scrubs every string that is a value, and leaves the shape alone.
    pub fn json(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => self.text(text),
            serde_json::Value::Array(values) => values.iter_mut().for_each(|value| self.json(value)),
            serde_json::Value::Object(fields) => fields.values_mut().for_each(|value| self.json(value)),
            _ => {}
        }
    }
}
