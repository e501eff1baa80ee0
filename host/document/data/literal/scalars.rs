//! Computes the values of JavaScript's numbers and strings.

use std::str::FromStr;

use serde_json::Number;

use super::LiteralDialect;
use super::tokens::is_word;

/// Returns the length of the number that starts the text, or of the word that is there instead.
pub fn number_length(text: &str) -> usize {
    let is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    let continues = |(at, c): &(usize, char)| {
        is_word(*c) || *c == '.' || "+-".contains(*c) && !is_hexadecimal && text[..*at].ends_with(['e', 'E'])
    };
    text.char_indices().find(|next| !continues(next)).map_or(text.len(), |(at, _)| at)
}

/// Parses a number without a sign, with all the digits that it was written with.
pub fn number(written: &str, dialect: LiteralDialect) -> Option<Number> {
    if let Ok(number) = Number::from_str(written) {
        return Some(number);
    }
    let written = written.strip_suffix('n').unwrap_or(written).replace('_', "").to_ascii_lowercase();
    let is_octal = dialect == LiteralDialect::Script
        && written.len() > 1
        && written.bytes().all(|byte| (b'0'..b'8').contains(&byte));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .chain(is_octal.then_some(("0", 8)))
        .find_map(|(prefix, radix)| Some((written.strip_prefix(prefix)?, radix)));
    match prefixed {
        Some((digits, radix)) => Number::from_u128(u128::from_str_radix(digits, radix).ok()?),
        None if !written.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) => None,
        None => {
            let bare = written.strip_suffix('.').unwrap_or(&written).trim_start_matches('0').replace(".e", "e");
            if bare.starts_with(|c: char| c.is_ascii_digit()) { bare } else { format!("0{bare}") }.parse().ok()
        }
    }
}

/// Formats a number as the name of a property: `1.50` is `1.5`, and `1e21` is `1e+21`.
pub fn key(number: &Number) -> String {
    match number.as_f64() {
        None => "Infinity".into(),
        Some(float) if float == 0.0 || (1e-6..1e21).contains(&float) => float.to_string(),
        Some(float) => format!("{float:e}").replace('e', if float < 1.0 { "e" } else { "e+" }),
    }
}

/// A string that is put together from pieces. An escape may be half of a surrogate pair, whose other
/// half comes in the next escape or the next piece.
#[derive(Default)]
pub struct StringBuilder {
    out: String,
    high_surrogate: Option<u32>,
}

impl StringBuilder {
    /// Adds what stands between a string's quotes.
    pub fn add(&mut self, mut written: &str) {
        while let Some((plain, escaped)) = written.split_once('\\') {
            self.push_str(plain);
            written = self.escape(escaped);
        }
        self.push_str(written);
    }

    /// Returns the string. An unpaired surrogate becomes U+FFFD.
    pub fn finish(mut self) -> String {
        self.flush_surrogate();
        self.out
    }

    fn flush_surrogate(&mut self) {
        self.out.extend(self.high_surrogate.take().map(|_| char::REPLACEMENT_CHARACTER));
    }

    fn push_str(&mut self, text: &str) {
        if !text.is_empty() {
            self.flush_surrogate();
            self.out.push_str(text);
        }
    }

    fn push(&mut self, code: u32) {
        let paired = self.high_surrogate.take_if(|_| (0xDC00..0xE000).contains(&code));
        self.flush_surrogate();
        match paired.map_or(code, |high| 0x10000 + ((high - 0xD800) << 10) + (code - 0xDC00)) {
            high @ 0xD800..0xDC00 => self.high_surrogate = Some(high),
            code => self.out.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)),
        }
    }

    /// Reads what follows a backslash, and returns the rest.
    fn escape<'a>(&mut self, text: &'a str) -> &'a str {
        let digits = |text: &'a str, radix, most| {
            let length = text.chars().take(most).take_while(|c| c.is_digit(radix)).count();
            Some((u32::from_str_radix(&text[..length], radix).ok()?, &text[length..]))
        };
        let exactly =
            |text: &'a str, length| digits(text, 16, length).filter(|(_, rest)| rest.len() + length == text.len());
        let mut chars = text.chars();
        let (Some(kind), after) = (chars.next(), chars.as_str()) else { return text };
        let coded = match kind {
            '\r' => return after.strip_prefix('\n').unwrap_or(after),
            '\n' | '\u{2028}' | '\u{2029}' => return after,
            'x' => exactly(after, 2),
            'u' if after.starts_with('{') => {
                digits(&after[1..], 16, usize::MAX).and_then(|(code, rest)| Some((code, rest.strip_prefix('}')?)))
            }
            'u' => exactly(after, 4),
            '0'..='3' => digits(text, 8, 3),
            '4'..='7' => digits(text, 8, 2),
            _ => "btnvfr".find(kind).map(|index| (8 + index as u32, after)),
        };
        let (code, rest) = coded.unwrap_or((kind.into(), after));
        self.push(code);
        rest
    }
}
