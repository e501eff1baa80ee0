//! Cuts a script into tokens, so that a comment, a string or a pattern is not taken for code.

use memchr::memchr3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// White space, a comment, or a wrapper that old pages put around a script.
    Blank,
    /// A string, a template or a regular expression.
    Quoted,
    /// A string, a template, a regular expression or a comment that is never closed. The text may not be a script
    /// at all.
    Unclosed,
    Word,
    Sign,
}

/// After these words comes an operand, so a slash opens a regular expression.
const OPERATOR_WORDS: [&str; 13] =
    ["return", "typeof", "case", "in", "of", "instanceof", "new", "void", "delete", "throw", "else", "do", "yield"];
const WRAPPERS: [&str; 3] = ["<!--", "-->", "<![CDATA["];
const LINE_ENDS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];
/// Templates in templates are read by recursion.
const MAX_TEMPLATE_DEPTH: usize = 16;

#[inline]
pub fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii() && !is_space(c) && !"‘’“”".contains(c)
}

#[inline]
fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{FEFF}'
}

pub fn word_length(text: &str) -> usize {
    text.find(|c| !is_word(c)).unwrap_or(text.len())
}

/// Returns the kind and the length of the white space, the comment or the wrapper that starts the text.
#[inline]
pub fn blank(text: &str) -> Option<(TokenKind, usize)> {
    let length = match text.as_bytes() {
        [b'/', b'/', ..] => text.find(LINE_ENDS).unwrap_or(text.len()),
        [b'/', b'*', ..] => match text[2..].find("*/") {
            Some(end) => end + 4,
            None => return Some((TokenKind::Unclosed, text.len())),
        },
        [b'<' | b'-', ..] => WRAPPERS.iter().find(|wrapper| text.starts_with(**wrapper))?.len(),
        [b'!'..=b'~', ..] => return None,
        _ => text.len() - text.trim_start_matches(is_space).len(),
    };
    (length > 0).then_some((TokenKind::Blank, length))
}

/// The tokens of a script, which cover all of it.
pub struct Tokens<'a> {
    text: &'a str,
    /// The offset at which the next token starts.
    pub at: usize,
    /// The last token that was not blank, and the one ahead of it.
    last: [&'a str; 2],
    depth: usize,
    /// A string may run over lines, as it does in sloppy JSON.
    has_long_strings: bool,
}

impl<'a> Tokens<'a> {
    /// Tokenizes text that may not be a script. A stray quote costs only the rest of its line.
    pub fn of_any(text: &'a str) -> Self {
        Self { text, at: 0, last: ["", ""], depth: 0, has_long_strings: false }
    }

    pub fn of_expression(text: &'a str) -> Self {
        Self { has_long_strings: true, ..Self::of_any(text) }
    }

    /// Returns whether the last token ends a value, so that a slash divides it and a bracket indexes it.
    pub fn follows_operand(&self) -> bool {
        match self.last {
            [_, ")" | "]" | "}"] | ["+", "+"] | ["-", "-"] => true,
            [before, word] if word.starts_with(is_word) => before == "." || !OPERATOR_WORDS.contains(&word),
            [before, "."] => before.starts_with(|c: char| c.is_ascii_digit()),
            [_, other] => other.len() > 1,
        }
    }

    fn string(&self, rest: &[u8]) -> (TokenKind, usize) {
        let (quote, mut at) = (rest[0], 1);
        let line_end = if self.has_long_strings { quote } else { b'\n' };
        while let Some(offset) = rest.get(at..).and_then(|rest| memchr3(quote, b'\\', line_end, rest)) {
            at += offset;
            match rest[at..] {
                [b'\\', b'\r', b'\n', ..] => at += 3,
                [b'\\', ..] => at += 2,
                _ if rest[at] == quote => return (TokenKind::Quoted, at + 1),
                _ => return (TokenKind::Unclosed, at),
            }
        }
        (TokenKind::Unclosed, rest.len())
    }

    fn template(&self, rest: &'a str) -> (TokenKind, usize) {
        let (bytes, mut at) = (rest.as_bytes(), 1);
        while let Some(offset) = bytes.get(at..).and_then(|rest| memchr3(b'`', b'\\', b'$', rest)) {
            at += offset;
            match bytes[at..] {
                [b'`', ..] => return (TokenKind::Quoted, at + 1),
                [b'\\', ..] => at += 2,
                [b'$', b'{', ..] if self.depth < MAX_TEMPLATE_DEPTH => {
                    let (mut inner, mut open) = (Self { depth: self.depth + 1, ..Self::of_any(&rest[at + 1..]) }, 0);
                    inner.find(|(_, token)| {
                        open += i32::from(*token == "{") - i32::from(*token == "}");
                        open == 0
                    });
                    at += 1 + inner.at;
                }
                _ => at += 1,
            }
        }
        (TokenKind::Unclosed, rest.len())
    }
}

/// Measures a regular expression, less its flags. A slash inside a class does not end it.
fn pattern(rest: &[u8]) -> (TokenKind, usize) {
    let (mut at, mut in_class) = (1, false);
    while let Some(&byte) = rest.get(at) {
        match byte {
            b'\n' => return (TokenKind::Unclosed, at),
            b'\\' => at += 1,
            b'[' | b']' => in_class = byte == b'[',
            b'/' if !in_class => return (TokenKind::Quoted, at + 1),
            _ => {}
        }
        at += 1;
    }
    (TokenKind::Unclosed, rest.len())
}

impl<'a> Iterator for Tokens<'a> {
    type Item = (TokenKind, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        let (before, rest) = self.text.split_at(self.at);
        let first = rest.chars().next()?;
        let is_in_url = rest.starts_with("//") && (before.ends_with("http:") || before.ends_with("https:"));
        let (kind, length) = match first {
            _ if is_in_url => (TokenKind::Sign, 2),
            _ if let Some(blank) = blank(rest) => blank,
            '"' | '\'' => self.string(rest.as_bytes()),
            '`' => self.template(rest),
            '/' if !self.follows_operand() && !before.ends_with('<') => pattern(rest.as_bytes()),
            _ if is_word(first) => (TokenKind::Word, word_length(rest)),
            _ => (TokenKind::Sign, first.len_utf8()),
        };
        self.at += length;
        if kind != TokenKind::Blank {
            self.last = [self.last[1], &rest[..length]];
        }
        Some((kind, &rest[..length]))
    }
}
