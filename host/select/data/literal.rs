//! JavaScript literals, read as JSON. No code is run.
//!
//! Beyond JSON it takes comments, any quotes, bare keys, trailing commas, hex numbers, `undefined`,
//! a minifier's `!0`, joined strings and `JSON.parse("…")`. Other code becomes a string of its text.

use serde_json::{Map, Number, Value};

use crate::http::Media;
use crate::select::names::tag;
use crate::select::{Budget, Error, Hit, Page, Tree};

/// One less than `serde_json` reads.
const MAX_DEPTH: usize = 127;
/// About what a value costs in memory beyond its text.
const VALUE_BYTES: usize = 2 * size_of::<Value>();

/// Looks in a page's scripts, or in the whole body if it is not HTML.
pub fn in_page(page: &Page, marker: &str, budget: &Budget) -> Result<Option<Value>, Error> {
    if page.response.media() == Media::Html {
        find(page.tree(budget)?, Hit::DOCUMENT, marker, budget)
    } else {
        after(&page.text()?, marker, budget)
    }
}

/// The literal that follows `marker` in one of the scripts in or under `scope`.
pub fn find(tree: &Tree, scope: Hit, marker: &str, budget: &Budget) -> Result<Option<Value>, Error> {
    if !tree.node(scope.node).is_element() && scope != Hit::DOCUMENT || scope.attribute.is_some() {
        return after(&tree.value(scope, budget)?, marker, budget);
    }
    let scripts = tree.subtree(scope.node).filter(|&id| tree.node(id).name == tag::SCRIPT);
    best(scripts.map(|id| after(&tree.text_within(id), marker, budget)))
}

/// The first value with something in it. Scripts often say `data = data || {}` before they fill it.
fn best(candidates: impl Iterator<Item = Result<Option<Value>, Error>>) -> Result<Option<Value>, Error> {
    let mut fallback = Ok(None);
    for candidate in candidates {
        match candidate {
            Ok(None) => {}
            Err(Error::Spent(_)) => return candidate,
            Ok(Some(ref value))
                if !(value.is_null()
                    || value.as_object().is_some_and(Map::is_empty)
                    || value.as_array().is_some_and(Vec::is_empty)) =>
            {
                return candidate;
            }
            _ if fallback.is_ok() => fallback = candidate,
            _ => {}
        }
    }
    fallback
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// With an empty marker, the script's first object or array.
pub fn after(script: &str, marker: &str, budget: &Budget) -> Result<Option<Value>, Error> {
    budget.work(script.len() / 64)?;
    if marker.is_empty() {
        return script.find(['{', '[']).map(|at| Reader::new(&script[at..], budget).value(0)).transpose();
    }
    let whole_word = |at: usize| !(marker.starts_with(is_word) && script[..at].ends_with(is_word));
    best(script.match_indices(marker).filter(|(at, _)| whole_word(*at)).map(|(at, _)| {
        let mut reader = Reader::new(&script[at + marker.len()..], budget);
        if !marker.trim_end().ends_with(['=', ':', '(', ',']) {
            reader.rest = reader.rest.trim_start_matches(['"', '\'', ']']);
            if !["=", ":", "("].iter().any(|sign| reader.eat(sign)) {
                return Ok(None);
            }
        }
        reader.literal(0)
    }))
}

pub struct Reader<'a> {
    rest: &'a str,
    budget: &'a Budget,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, budget: &'a Budget) -> Self {
        Self { rest: text, budget }
    }

    fn error(&self, problem: &str) -> Error {
        Error::invalid(format_args!("{problem} in a JavaScript literal, at `{:.40}`", self.rest))
    }

    /// Skips white space and comments, and the wrappers that old pages put around a script.
    pub fn peek(&mut self) -> Option<char> {
        const COMMENTS: [(&str, &str); 6] =
            [("//", "\n"), ("/*", "*/"), ("<!--", ""), ("-->", ""), ("<![CDATA[", ""), ("\u{FEFF}", "")];
        loop {
            self.rest = self.rest.trim_start();
            let comment = COMMENTS.iter().find_map(|(open, close)| Some((self.rest.strip_prefix(open)?, close)));
            let Some((inside, close)) = comment else { return self.rest.chars().next() };
            let after = inside.split_once(close).map_or("", |(_, after)| after);
            _ = self.budget.work((inside.len() - after.len()) / 16);
            self.rest = after;
        }
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(token).map(|after| self.rest = after).is_some()
    }

    fn word(&mut self) -> &'a str {
        let (word, rest) = self.rest.split_at(self.rest.find(|c| !is_word(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        word
    }

    pub fn value(&mut self, depth: usize) -> Result<Value, Error> {
        self.literal(depth)?.ok_or_else(|| self.error("a value was expected"))
    }

    /// `None` if what comes is code.
    fn literal(&mut self, depth: usize) -> Result<Option<Value>, Error> {
        self.budget.work(1)?;
        self.budget.keep(VALUE_BYTES)?;
        if depth > MAX_DEPTH {
            return Err(self.error("more than 127 levels of nesting"));
        }
        Ok(Some(match self.peek() {
            Some('{') => Value::Object(self.entries("}", |reader| reader.member(depth))?.into_iter().collect()),
            Some('[') => Value::Array(self.entries("]", |reader| {
                if reader.peek() == Some(',') { Ok(Value::Null) } else { reader.entry(depth) }
            })?),
            Some('"' | '\'' | '`') => Value::String(self.strings()?),
            Some('0'..='9' | '.' | '-' | '+') => return Ok(self.number()),
            _ if self.eat("!0") => Value::Bool(true),
            _ if self.eat("!1") => Value::Bool(false),
            _ if self.eat("void 0") => Value::Null,
            _ if self.eat("JSON.parse(") && matches!(self.peek(), Some('"' | '\'' | '`')) => {
                let inner = Reader::new(&self.strings()?, self.budget).value(depth + 1)?;
                return Ok(self.eat(")").then_some(inner));
            }
            _ => match self.word() {
                "true" => Value::Bool(true),
                "false" => Value::Bool(false),
                "null" | "undefined" | "NaN" | "Infinity" => Value::Null,
                _ => return Ok(None),
            },
        }))
    }

    fn entries<T>(
        &mut self,
        close: &str,
        mut read: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.rest = &self.rest[1..];
        let mut entries = Vec::new();
        while !self.eat(close) {
            self.budget.keep(VALUE_BYTES)?;
            entries.push(read(self)?);
            if !self.eat(",") && !self.rest.starts_with(close) {
                return Err(self.error(&format!("`,` or `{close}` was expected")));
            }
        }
        Ok(entries)
    }

    fn member(&mut self, depth: usize) -> Result<(String, Value), Error> {
        let key = match self.peek() {
            Some('"' | '\'' | '`') => self.strings()?,
            _ => self.word().to_owned(),
        };
        // Without a colon it is a shorthand, a method or a spread, all of which are code.
        let value = if self.eat(":") { self.entry(depth)? } else { Value::String(format!("{key}{}", self.code()?)) };
        Ok((
            if key.is_empty() {
                value.as_str().filter(|code| code.starts_with("...")).unwrap_or_default().into()
            } else {
                key
            },
            value,
        ))
    }

    /// A value inside an object or an array: a literal if it is no more than that, or else its text.
    fn entry(&mut self, depth: usize) -> Result<Value, Error> {
        self.peek();
        let start = self.rest;
        match (self.literal(depth + 1)?, self.peek()) {
            (Some(value), Some(',' | '}' | ']')) => Ok(value),
            // What follows a string without an operator is a quote that was not escaped.
            (Some(_), next) if next.is_none_or(|next| is_word(next) || "\"'{".contains(next)) => {
                Err(self.error("`,` was expected"))
            }
            _ => {
                self.rest = start;
                let code = Some(self.code()?)
                    .filter(|code| !code.is_empty())
                    .ok_or_else(|| self.error("a value was expected"))?;
                Ok(code.into())
            }
        }
    }

    /// Skips an expression, up to the comma or the bracket that ends it.
    fn code(&mut self) -> Result<&'a str, Error> {
        let (start, mut depth, mut last) = (self.rest, 0_usize, '(');
        loop {
            let end = start.len() - self.rest.len();
            self.budget.work(1)?;
            let next = self.peek().ok_or_else(|| self.error("the text ends"))?;
            match next {
                ',' | '}' | ']' | ')' if depth == 0 => return Ok(self.budget.keep(end).map(|()| &start[..end])?),
                '"' | '\'' | '`' => _ = self.string()?,
                // Where no operand precedes it, a slash opens a regular expression.
                '/' if "(,=:[!&|?{;".contains(last) => _ = self.string()?,
                _ => {
                    depth = depth + usize::from("{[(".contains(next)) - usize::from("}])".contains(next));
                    self.rest = &self.rest[next.len_utf8()..];
                }
            }
            last = next;
        }
    }

    fn number(&mut self) -> Option<Value> {
        let negative = self.rest.starts_with('-');
        let unsigned = self.rest.strip_prefix(['-', '+']).unwrap_or(self.rest);
        let ends = |(at, c): &(usize, char)| {
            !(is_word(*c) || *c == '.' || "+-".contains(*c) && unsigned[..*at].ends_with(['e', 'E']))
        };
        let (written, rest) =
            unsigned.split_at(unsigned.char_indices().find(ends).map_or(unsigned.len(), |(at, _)| at));
        self.rest = rest;
        _ = self.budget.work(written.len() / 16);
        let written = written.trim_end_matches('n').replace('_', "").to_ascii_lowercase();
        let digits = match [("0x", 16), ("0o", 8), ("0b", 2)]
            .iter()
            .find_map(|(prefix, radix)| Some((written.strip_prefix(prefix)?, *radix)))
        {
            Some((digits, radix)) => u128::from_str_radix(digits, radix).ok()?.to_string(),
            None if written == "infinity" => return Some(Value::Null),
            None if !written.contains(|c: char| c.is_ascii_digit()) => return None,
            None => {
                let bare = written.trim_start_matches('0').trim_end_matches('.').replace(".e", "e");
                if bare.starts_with(|c: char| c.is_ascii_digit()) { bare } else { format!("0{bare}") }
            }
        };
        format!("{}{digits}", if negative { "-" } else { "" }).parse::<Number>().ok().map(Value::Number)
    }

    /// One string, or several that are joined by `+`.
    fn strings(&mut self) -> Result<String, Error> {
        let mut joined = self.string()?;
        loop {
            let end = self.rest;
            if !(self.eat("+") && matches!(self.peek(), Some('"' | '\'' | '`'))) {
                self.rest = end;
                return Ok(self.budget.keep(joined.len()).map(|()| joined)?);
            }
            joined += &self.string()?;
        }
    }

    fn string(&mut self) -> Result<String, Error> {
        let (quote, mut rest) = (char::from(self.rest.as_bytes()[0]), &self.rest[1..]);
        let mut out = String::new();
        loop {
            let stop = memchr::memchr2(quote as u8, b'\\', rest.as_bytes());
            self.budget.work(1 + stop.unwrap_or(rest.len()) / 16)?;
            let stop = stop.ok_or_else(|| self.error("a string is not closed"))?;
            out.push_str(&rest[..stop]);
            if rest[stop..].starts_with(quote) {
                self.rest = &rest[stop + 1..];
                return Ok(out);
            }
            rest = escape(&rest[stop + 1..], &mut out);
        }
    }
}

/// Reads what follows a backslash, and returns the rest.
fn escape<'a>(text: &'a str, out: &mut String) -> &'a str {
    let hex = |text: &'a str, length: usize| {
        text.split_at_checked(length).and_then(|(digits, rest)| Some((u32::from_str_radix(digits, 16).ok()?, rest)))
    };
    let mut chars = text.chars();
    let (kind, after) = (chars.next(), chars.as_str());
    let coded = match (kind, after.strip_prefix('{')) {
        (Some('x'), _) => hex(after, 2),
        (Some('u'), Some(braced)) => braced
            .bytes()
            .take(9)
            .position(|byte| byte == b'}')
            .and_then(|end| hex(braced, end))
            .map(|(code, rest)| (code, &rest[1..])),
        (Some('u'), None) => {
            hex(after, 4).map(|(high, rest)| match rest.strip_prefix("\\u").and_then(|low| hex(low, 4)) {
                Some((low @ 0xDC00..0xE000, rest)) if (0xD800..0xDC00).contains(&high) => {
                    (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), rest)
                }
                _ => (high, rest),
            })
        }
        _ => None,
    };
    if let Some((code, rest)) = coded {
        out.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        return rest;
    }
    let control = |kind| {
        "n\nt\tr\rb\x08f\x0Cv\x0B0\0"
            .as_bytes()
            .chunks(2)
            .find(|pair| char::from(pair[0]) == kind)
            .map(|pair| char::from(pair[1]))
    };
    out.extend(kind.filter(|&kind| kind != '\n').map(|kind| control(kind).unwrap_or(kind)));
    after
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn read(script: &str, marker: &str) -> Result<Option<String>, Error> {
        after(script, marker, &Budget::ample()).map(|found| found.map(|value| value.to_string()))
    }

    #[test]
    fn what_people_and_minifiers_write_becomes_json() {
        let script = r#"var data = { /* c */ a: 'it\'s \x41\u{1F600}\ud83d\ude00', "b": [1,,.5,-0x10,1_000n,5.,1e-3,0,007,12345678901234567890123,], // c
            $c: undefined, 7: !0, e: void 0, f: "a" + `b`, g: JSON.parse('{"h":"\\"q\\""}'), };"#;
        let expected = r#"{"a":"it's A😀😀","b":[1,null,0.5,-16,1000,5,1e-3,0,7,12345678901234567890123],"$c":null,"7":true,"e":null,"f":"ab","g":{"h":"\"q\""}}"#;
        assert_eq!(read(script, "data").unwrap().unwrap(), expected);
    }

    #[test]
    fn code_is_kept_as_text() {
        let found = read(
            r#"x = {a: new Date(1, 2), b: function() { return "}" }, c: /[,}]"/g, d: 1 + 2, e, f() { }, g: 3}"#,
            "x",
        )
        .unwrap()
        .unwrap();
        let expected = json!({"a": "new Date(1, 2)", "b": "function() { return \"}\" }", "c": "/[,}]\"/g", "d": "1 + 2", "e": "e", "f": "f() { }", "g": 3});
        assert_eq!(found, expected.to_string());
    }

    #[test]
    fn the_marker_finds_its_own_literal() {
        let script = r#"mydata = [0]; data2 = [0]; if (data == null) data = data || {}; data = []; window["data"] = [1]; init({"id": 5}); push('a', [2])"#;
        let found = ["data", "init", "id", "push('a',", "", "none"]
            .map(|marker| read(script, marker).unwrap().unwrap_or_default());
        assert_eq!(found, ["[1]", r#"{"id":5}"#, "5", "[2]", "[0]", ""]);
    }

    #[test]
    fn a_broken_literal_is_an_error_that_shows_the_place() {
        assert!(read(r#"x = {"a": "12" pizza"}"#, "x").unwrap_err().to_string().contains("at `pizza"));
        assert!(read(&format!("x = {}", "[".repeat(100_000)), "x").unwrap_err().to_string().contains("nesting"));
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-1e9..1e9).prop_map(Value::from),
            any::<String>().prop_map(Value::from)
        ];
        leaf.prop_recursive(3, 16, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((".{0,3}", inner), 0..4).prop_map(|pairs| pairs.into_iter().collect())
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn json_reads_as_itself(value in any_json()) {
            prop_assert_eq!(Reader::new(&format!("{value:#}"), &Budget::ample()).value(0), Ok(value));
        }

        #[test]
        fn any_text_gives_an_error_or_json(text in r#"(\\u|JSON\.parse\(|0x|/\*|é|a|1|e|[\[\]{}()'"`\\/:,.+!-]){0,12}"#) {
            if let Ok(Some(json)) = read(&format!("x = {text}"), "x") {
                prop_assert!(serde_json::from_str::<Value>(&json).is_ok());
            }
        }
    }
}
