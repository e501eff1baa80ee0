//! An item is one JSON object, kept as text so that key order and numbers stay as the spider wrote them.

use serde::Serialize;
use serde_json::{Map, Value};

use super::json::{plain_value, value_of};

/// A scraped item, which is one JSON object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// The JSON, and then perhaps one of the marks below and what it stands for. No JSON holds a mark.
    line: String,
    json_bytes: usize,
}

/// The item's source follows: text from which its Scrapy project can make the Python object again.
const SOURCE: char = '\x1E';
/// The source follows, and the JSON is only near to it, as where JSON has no spelling for a value.
const SOURCE_OF_APPROXIMATE: char = '\x1F';
/// The item's text in one feed follows. Such an item is never stored.
const TEXT: char = '\x1D';

/// The degree to which an item's JSON says what its source does.
#[derive(Clone, Copy)]
pub(crate) enum JsonFidelity {
    Exact,
    Approximate,
}

impl Item {
    pub fn new(fields: &impl Serialize) -> Result<Self, String> {
        Self::parse(serde_json::to_string(fields).map_err(|error| error.to_string())?)
    }

    pub fn fields(&self) -> Map<String, Value> {
        if let Ok(Value::Object(fields)) = value_of(self.json()) { fields } else { Map::new() }
    }

    pub fn parse(json: String) -> Result<Self, String> {
        // Every feed must be able to read an item.
        if plain_value(&json).is_none_or(|value| value.len() < json.len()) {
            value_of(&json).map_err(|error| format!("an item is not valid JSON: {error}"))?;
        }
        if !json.trim_ascii_start().starts_with('{') {
            return Err("an item must be an object with named fields, not a list or a single value".into());
        }
        // In valid JSON a line break can only be white space.
        let one_line = if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
            json.replace(['\n', '\r'], " ")
        } else {
            json
        };
        let line = terminal_safe_json(one_line);
        Ok(Self { json_bytes: line.len(), line })
    }

    /// Returns the item as JSON on one line.
    pub fn json(&self) -> &str {
        &self.line[..self.json_bytes]
    }

    pub(crate) fn with_source(mut self, source: &str, fidelity: JsonFidelity) -> Result<Self, String> {
        if !source.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("an item's source must be printable ASCII".into());
        }
        self.line.truncate(self.json_bytes);
        self.line.push(match fidelity {
            JsonFidelity::Exact => SOURCE,
            JsonFidelity::Approximate => SOURCE_OF_APPROXIMATE,
        });
        self.line.push_str(source);
        Ok(self)
    }

    pub(crate) fn source(&self) -> Option<&str> {
        self.line[self.json_bytes..].strip_prefix([SOURCE, SOURCE_OF_APPROXIMATE])
    }

    pub(crate) fn is_approximate(&self) -> bool {
        self.line[self.json_bytes..].starts_with(SOURCE_OF_APPROXIMATE)
    }

    /// Returns the item as a job stores it, on one line. Without a source, that is its JSON.
    pub(crate) fn line(&self) -> &str {
        &self.line
    }

    /// Reads what `line` gave.
    pub(crate) fn from_line(line: &str) -> Result<Self, String> {
        let Some(at) = memchr::memchr2(SOURCE as u8, SOURCE_OF_APPROXIMATE as u8, line.as_bytes()) else {
            return Self::parse(line.into());
        };
        let fidelity = if line[at..].starts_with(SOURCE) { JsonFidelity::Exact } else { JsonFidelity::Approximate };
        Self::parse(line[..at].into())?.with_source(&line[at + 1..], fidelity)
    }

    /// Returns an item with no fields, which a JSON or XML feed writes as this text.
    pub(crate) fn of_text(text: &str) -> Self {
        Self { line: format!("{{}}{TEXT}{text}"), json_bytes: "{}".len() }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        self.line[self.json_bytes..].strip_prefix(TEXT)
    }
}

/// Escapes the control characters and line separators that JSON allows in strings. The value is
/// unchanged, but it cannot drive a terminal or split a line.
pub fn terminal_safe_json(json: String) -> String {
    let risky = |c: char| matches!(c, '\u{7F}'..='\u{9F}' | '\u{2028}' | '\u{2029}');
    if !memchr::memchr3_iter(0x7F, 0xC2, 0xE2, json.as_bytes()).any(|at| json[at..].starts_with(risky)) {
        return json;
    }
    let mut safe = String::with_capacity(json.len() + 8);
    for c in json.chars() {
        if risky(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_one_harmless_line_with_the_same_value() {
        let item =
            Item::parse("{\"z\":\r\n\"é\u{9B}\u{2028}…\",\n\"a\":123456789012345678901234567890}".into()).unwrap();
        assert_eq!(item.json(), r#"{"z":  "é\u009b\u2028…", "a":123456789012345678901234567890}"#);
    }

    #[test]
    fn keys_that_serde_json_reserves_are_only_keys() {
        for key in ["$serde_json::private::Number", "$serde_json::private::RawValue"] {
            for text in ["k", "12"] {
                let json = format!(r#"{{"{key}":"{text}","é\\":[{{"{key}":"{text}"}},1.50,"\":",{{"":"\\"}}]}}"#);
                for spelling in [
                    json.clone(),
                    json.replace('$', r"\u0024"),
                    json.replace("se", r"s\u0065"),
                    json.replace("\":[", "\" :["),
                ] {
                    assert_eq!(Value::Object(Item::parse(spelling).unwrap().fields()).to_string(), json);
                }
            }
        }
        let deep = format!("{{\"$ser\":{}{}}}", "[".repeat(200), "]".repeat(200));
        assert!(Item::parse(deep).is_err() && Item::parse(r#"{"$ser":"\ud83d"}"#.into()).is_err());
    }

    #[test]
    fn a_source_survives_storage_and_stays_out_of_the_json() {
        let plain = Item::parse(r#"{"a":"\u001e"}"#.into()).unwrap();
        assert_eq!((plain.line(), plain.source()), (plain.json(), None));
        for (fidelity, is_approximate) in [(JsonFidelity::Exact, false), (JsonFidelity::Approximate, true)] {
            let item = Item::from_line(plain.clone().with_source("gAR9+/==", fidelity).unwrap().line()).unwrap();
            assert_eq!((item.json(), item.source()), (plain.json(), Some("gAR9+/==")));
            assert_eq!(item.is_approximate(), is_approximate);
        }
        assert!(plain.with_source("a\n{}", JsonFidelity::Exact).is_err());
        assert!(Item::parse("{}\x1Ea".into()).is_err() && Item::from_line("{}\x1Da").is_err());
    }

    #[test]
    fn anything_but_one_object_is_refused() {
        let deep = format!("{{\"a\":{}{}}}", "[".repeat(200), "]".repeat(200));
        for json in [&deep, r#"{"a":"\ud83d"}"#, "[1]", "1", "{}{}", "{}\n{}", "{", "", "{\"a\":\"\n\"}"] {
            assert!(Item::parse(json.into()).is_err(), "{json}");
        }
    }
}
