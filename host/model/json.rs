//! Reads JSON text without building its values, where that is all that is needed.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use jiter::Jiter;
use serde_json::Value;

/// serde_json reads JSON that is nested no deeper than this.
pub const MAX_DEPTH: usize = 127;

/// Returns the JSON value that starts a text, if it is one that any parser reads, and reads alike.
pub fn plain_value(text: &str) -> Option<&str> {
    let mut reader = Jiter::new(text.as_bytes());
    reader.next_skip().ok()?;
    let json = &text[..reader.current_index()];
    (is_shallow(json.as_bytes()) && !may_have_reserved_key(json.as_bytes())).then_some(json)
}

/// Returns bytes as a text if they are UTF-8. This is several times as fast as `String::from_utf8` beyond ASCII.
pub fn text_of(bytes: &[u8]) -> Option<String> {
    UTF_8.decode_without_bom_handling_and_without_replacement(bytes).map(Cow::into_owned)
}

fn is_shallow(json: &[u8]) -> bool {
    if memchr::memchr_iter(b'{', json).count() + memchr::memchr_iter(b'[', json).count() <= MAX_DEPTH {
        return true;
    }
    let (mut depth, mut is_quoted, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next().filter(|_| depth <= MAX_DEPTH) {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b'{' | b'[' if !is_quoted => depth += 1,
            b'}' | b']' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth <= MAX_DEPTH
}

/// Returns whether the JSON may have a key that serde_json reserves. serde_json takes an object whose key begins
/// with `$serde_json::private` for a number or raw text of its own. Any of that key's letters may be escaped.
fn may_have_reserved_key(json: &[u8]) -> bool {
    memchr::memchr2_iter(b'$', b'\\', json)
        .any(|at| matches!(json[at..], [b'$', b's', b'e', b'r', ..] | [b'\\', b'u', b'0', b'0', b'2'..=b'7', ..]))
}

/// Puts `_` ahead of every key.
fn with_marked_keys(json: &str) -> String {
    let (mut marked, mut copied, mut opened, mut is_escaped) = (String::new(), 0, None, false);
    for (at, byte) in json.bytes().enumerate() {
        if byte == b'"' && !is_escaped {
            match opened.take() {
                None => opened = Some(at + 1),
                Some(start) if json[at + 1..].trim_ascii_start().starts_with(':') => {
                    marked.extend([&json[copied..start], "_"]);
                    copied = start;
                }
                Some(_) => {}
            }
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    marked + &json[copied..]
}

fn with_unmarked_keys(value: Value) -> Value {
    match value {
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| (key[1..].to_owned(), with_unmarked_keys(value))).collect()
        }
        Value::Array(values) => values.into_iter().map(with_unmarked_keys).collect(),
        plain => plain,
    }
}

/// Parses JSON in which every key is only a key.
pub fn value_of(json: &str) -> serde_json::Result<Value> {
    if may_have_reserved_key(json.as_bytes()) {
        serde_json::from_str(&with_marked_keys(json)).map(with_unmarked_keys)
    } else {
        serde_json::from_str(json)
    }
}

/// Returns the characters of a JSON string, or `None` for any other value.
pub fn string(value: &str) -> Option<Cow<'_, str>> {
    let inside = value.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', inside.as_bytes()).is_none() {
        return Some(inside.into());
    }
    Jiter::new(value.as_bytes()).next_str().ok().map(|text| text.to_owned().into())
}

/// Calls `take` with each key of a valid JSON object, and the JSON of its value.
pub fn for_each_member<'a>(object: &'a str, mut take: impl FnMut(&str, Cow<'a, str>)) {
    let (mut reader, mut key, mut count) = (Jiter::new(object.as_bytes()), String::new(), 0);
    let mut read_all = || {
        let mut next = reader.next_object()?;
        while let Some(name) = next {
            name.clone_into(&mut key);
            let (value, start) = (reader.peek()?, reader.current_index());
            reader.known_skip(value)?;
            take(&key, object[start..reader.current_index()].into());
            (next, count) = (reader.next_key()?, count + 1);
        }
        Ok::<_, jiter::JiterError>(())
    };
    // This reader refuses a number of thousands of digits, which an item may have.
    if read_all().is_err()
        && let Ok(Value::Object(members)) = value_of(object)
    {
        members.iter().skip(count).for_each(|(name, value)| take(name, value.to_string().into()));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn json_is_plain_if_it_can_be_parsed(
            text in r#"(\\ud83d|\\uDE00|\\uD7FF|\\\\|\\"|ud800|[\[\]}a]){0,6}"#,
            depth in 120..135_usize,
        ) {
            let json = format!(r#"["{text}",{}{}]"#, "[".repeat(depth), "]".repeat(depth));
            prop_assert_eq!(plain_value(&json).is_some(), serde_json::from_str::<Value>(&json).is_ok());
        }
    }
}
