//! Reads one literal. Whatever in it is code becomes a string of its text.

use serde_json::{Map, Value};

use super::scalars::{self, StringBuilder};
use super::tokens::{TokenKind, Tokens, blank, is_word, word_length};
use crate::document::{Budget, Error, Spent, steps_for};
use crate::model::json::MAX_DEPTH;

/// The approximate memory that a value takes beyond its text.
const VALUE_BYTES: usize = 2 * size_of::<Value>();
const QUOTES: [char; 3] = ['"', '\'', '`'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteralDialect {
    Script,
    /// Text that was meant to be JSON. A postcode such as `01234` is not octal.
    Json,
}

pub struct LiteralReader<'a> {
    rest: &'a str,
    /// The number of bytes that have been read, those that were read again included.
    pub read: usize,
    dialect: LiteralDialect,
    budget: &'a Budget,
}

impl<'a> LiteralReader<'a> {
    pub fn new(text: &'a str, dialect: LiteralDialect, budget: &'a Budget) -> Self {
        Self { rest: text, read: 0, dialect, budget }
    }

    /// Returns the text that has not been read.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    fn error(&self, problem: &str) -> Error {
        Error::invalid(format_args!("{problem} in a JavaScript literal, at `{:.40}`", self.rest))
    }

    /// Consumes `length` bytes. All reading goes through here. A spent budget stays spent, so the next value
    /// reports it.
    fn take(&mut self, length: usize) -> &'a str {
        _ = self.budget.work(1 + steps_for(length));
        self.read += length;
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    /// Skips white space and comments, and the wrappers that old pages put around a script.
    pub fn peek(&mut self) -> Option<char> {
        while let Some((_, length)) = blank(self.rest) {
            self.take(length);
        }
        self.rest.chars().next()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.rest.starts_with(token).then(|| self.take(token.len())).is_some()
    }

    fn word(&mut self) -> &'a str {
        self.take(word_length(self.rest))
    }

    pub fn value(&mut self, depth: usize) -> Result<Value, Error> {
        self.literal(depth)?.ok_or_else(|| self.error("a value was expected"))
    }

    /// Reads what is assigned or passed. Returns `None` if it is code, as a number is that starts a sum.
    pub fn operand(&mut self) -> Result<Option<Value>, Error> {
        let value = self.literal(0)?;
        self.peek();
        let continues = self.rest.starts_with(['+', '-', '*', '/', '%', '?', '.', '[', '<', '>', '=', '^', '&'])
            && !["++", "--", "</"].iter().any(|next| self.rest.starts_with(next));
        Ok(value.filter(|value| value.is_object() || value.is_array() || !continues))
    }

    /// Reads a literal, or returns `None` if what comes is code.
    fn literal(&mut self, depth: usize) -> Result<Option<Value>, Error> {
        self.budget.work(1)?;
        self.budget.keep(VALUE_BYTES)?;
        if depth > MAX_DEPTH {
            return Err(self.error("more than 127 levels of nesting"));
        }
        Ok(Some(match self.peek() {
            Some('{') => Value::Object(Map::from_iter(self.entries("}", |reader| reader.member(depth))?)),
            Some('[') => Value::Array(self.entries("]", |reader| {
                if reader.peek() == Some(',') { Ok(Value::Null) } else { reader.entry(depth) }
            })?),
            Some('"' | '\'' | '`') => Value::String(self.strings()?),
            Some('0'..='9' | '.') => return Ok(self.number().map(Value::Number)),
            Some('-' | '+' | '!' | '(') => return self.prefixed(depth + 1),
            _ => match self.word() {
                "true" => Value::Bool(true),
                "false" => Value::Bool(false),
                "null" | "undefined" | "NaN" | "Infinity" => Value::Null,
                "void" => return Ok(self.literal(depth + 1)?.map(|_| Value::Null)),
                "JSON" if self.eat(".parse") && self.eat("(") && self.peek().is_some_and(|c| QUOTES.contains(&c)) => {
                    let json = self.strings()?;
                    if !self.eat(")") {
                        return Ok(None);
                    }
                    LiteralReader::new(&json, LiteralDialect::Json, self.budget).value(depth + 1)?
                }
                _ => return Ok(None),
            },
        }))
    }

    /// Reads a literal in brackets, a number with a sign, or a minifier's `!0` or `!![]`.
    fn prefixed(&mut self, depth: usize) -> Result<Option<Value>, Error> {
        let prefix = self.take(1);
        // Of all that is read as null, only this takes a sign.
        self.peek();
        let is_infinite = self.rest.starts_with("Infinity");
        Ok(match (prefix, self.literal(depth)?) {
            ("(", value) => value.filter(|_| self.eat(")") && !self.eat("=>")),
            ("!", Some(Value::Bool(truth))) => Some(Value::Bool(!truth)),
            ("!", Some(Value::Number(number))) => Some(Value::Bool(number.as_f64() == Some(0.0))),
            ("!", Some(Value::Array(_) | Value::Object(_))) => Some(Value::Bool(false)),
            ("+" | "-", Some(Value::Null)) if is_infinite => Some(Value::Null),
            ("+", Some(Value::Number(number))) => Some(Value::Number(number)),
            ("-", Some(Value::Number(number))) => format!("-{number}").parse().ok().map(Value::Number),
            _ => None,
        })
    }

    fn entries<T>(
        &mut self,
        close: &str,
        mut read: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.take(1);
        let mut entries = Vec::new();
        while !self.eat(close) {
            self.budget.work(1)?;
            self.budget.keep(VALUE_BYTES)?;
            entries.push(read(self)?);
            if !self.eat(",") && !self.rest.starts_with(close) {
                return Err(self.error(&format!("`,` or `{close}` was expected")));
            }
        }
        Ok(entries)
    }

    fn member(&mut self, depth: usize) -> Result<(String, Value), Error> {
        let start = self.rest;
        let key = self.key()?;
        self.budget.keep(key.len())?;
        if self.eat(":") {
            return Ok((key, self.entry(depth)?));
        }
        // Without a colon it is a shorthand, a method or a spread, all of which are code.
        self.rest = start;
        let code = self.code()?;
        Ok((if key.is_empty() { code.into() } else { key }, code.into()))
    }

    /// Reads a key. A computed key that is more than a string stays as it is written.
    fn key(&mut self) -> Result<String, Error> {
        let start = self.rest;
        Ok(match self.peek() {
            Some('"' | '\'' | '`') => self.strings()?,
            Some('0'..='9' | '.') if !self.rest.starts_with("...") => {
                let written = self.take(scalars::number_length(self.rest));
                scalars::number(written, self.dialect).map_or_else(|| written.into(), |number| scalars::key(&number))
            }
            Some('[') => {
                self.take(1);
                let inside = self.rest;
                if self.peek().is_some_and(|c| QUOTES.contains(&c))
                    && let key = self.strings()?
                    && self.eat("]")
                {
                    return Ok(key);
                }
                self.rest = inside;
                self.code()?;
                self.eat("]");
                start[..start.len() - self.rest.len()].into()
            }
            _ => {
                let mut name = StringBuilder::default();
                name.add(self.take(self.rest.find(|c| !is_word(c) && c != '\\').unwrap_or(self.rest.len())));
                name.finish()
            }
        })
    }

    /// Reads a value inside an object or an array: a literal if it is no more than that, or else its text.
    fn entry(&mut self, depth: usize) -> Result<Value, Error> {
        self.peek();
        let start = self.rest;
        let (value, next) = (self.literal(depth + 1)?, self.peek());
        let is_operand = |next| is_word(next) || "\"'{".contains(next);
        match (value, next) {
            (Some(value), Some(',' | '}' | ']')) => Ok(value),
            // What follows a string without an operator is a quote that was not escaped.
            (Some(_), next) if next.is_none_or(is_operand) && !self.is_at_operator_word() => {
                Err(self.error("`,` was expected"))
            }
            _ => {
                self.rest = start;
                let code = Some(self.code()?).filter(|code| !code.is_empty());
                Ok(code.ok_or_else(|| self.error("a value was expected"))?.into())
            }
        }
    }

    fn is_at_operator_word(&self) -> bool {
        self.dialect == LiteralDialect::Script && ["in", "instanceof"].contains(&&self.rest[..word_length(self.rest)])
    }

    /// Skips an expression, up to the comma or the bracket that ends it.
    fn code(&mut self) -> Result<&'a str, Error> {
        let (start, mut depth, mut end) = (self.rest, 0_usize, 0);
        for (kind, token) in Tokens::of_expression(start) {
            self.budget.work(1)?;
            match (kind, token) {
                (TokenKind::Sign, "," | "}" | "]" | ")") if depth == 0 => {
                    return Ok(self.budget.keep(end).map(|()| &start[..end])?);
                }
                (TokenKind::Sign, "{" | "[" | "(") => depth += 1,
                (TokenKind::Sign, "}" | "]" | ")") => depth -= 1,
                _ => {}
            }
            self.take(token.len());
            if kind != TokenKind::Blank {
                end = start.len() - self.rest.len();
            }
        }
        self.rest = start;
        Err(self.error("the text ends"))
    }

    fn number(&mut self) -> Option<serde_json::Number> {
        scalars::number(self.take(scalars::number_length(self.rest)), self.dialect)
    }

    /// Reads one string, or several that are joined by `+`.
    fn strings(&mut self) -> Result<String, Error> {
        let mut joined = StringBuilder::default();
        loop {
            let start = self.rest;
            let (kind, token) = Tokens::of_expression(start).next().unwrap_or((TokenKind::Unclosed, ""));
            self.take(token.len());
            if kind != TokenKind::Quoted {
                self.rest = start;
                return Err(self.error("a string is not closed"));
            }
            self.charge_for(token)?;
            match &token[1..token.len() - 1] {
                inside if token.starts_with('`') => joined.add(&inside.replace("\r\n", "\n").replace('\r', "\n")),
                inside => joined.add(inside),
            }
            let end = self.rest;
            if !(self.eat("+") && self.peek().is_some_and(|c| QUOTES.contains(&c))) {
                self.rest = end;
                return Ok(joined.finish());
            }
        }
    }

    fn charge_for(&self, text: &str) -> Result<(), Spent> {
        self.budget.work(steps_for(text.len())).and_then(|()| self.budget.keep(text.len()))
    }
}
