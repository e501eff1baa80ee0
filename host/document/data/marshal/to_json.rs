//! Writes a value in `marshal`'s format as JSON.

use std::fmt::Write;
use std::ops::Range;

use super::{DIGIT_BITS, code};
use crate::document::{Budget, Spent, steps_for};
use crate::model::json::{MAX_DEPTH, text_of};

/// References can make JSON of any size. It may be this many times as long as its source, and `MORE_BYTES`.
const GROWTH: usize = 8;
const MORE_BYTES: usize = 64 << 10;
/// The JSON is held as bytes, as text, and escaped, which may triple it.
const COPIES: usize = 5;

/// The ways in which `json.dumps` is asked to write.
#[derive(Clone, Copy, Debug)]
pub enum JsonStyle {
    Compact,
    /// A space follows each comma and colon.
    Spaced,
    /// So it does here, and all that is not ASCII is escaped.
    SpacedAscii,
}

/// Returns what `json.dumps` would, unless the value has anything but plain JSON's types.
pub fn to_json(source: &[u8], style: JsonStyle, budget: &Budget) -> Result<Option<String>, Spent> {
    let limit = GROWTH * source.len() + MORE_BYTES;
    if budget.fits(COPIES * limit).is_err() {
        return Ok(None);
    }
    let mut reader =
        MarshalReader { rest: source, out: Vec::with_capacity(source.len() + 64), limit, style, numbered: Vec::new() };
    let is_whole = reader.value(0).is_some() && reader.rest.is_empty();
    budget.work(4 * steps_for(source.len() + reader.out.len()))?;
    let json = is_whole.then(|| text_of(&reader.out)).flatten();
    Ok(match style {
        JsonStyle::Compact | JsonStyle::Spaced => json,
        JsonStyle::SpacedAscii => json.map(escaped),
    })
}

fn escaped(json: String) -> String {
    if json.is_ascii() {
        return json;
    }
    json.chars().fold(String::with_capacity(2 * json.len()), |mut out, c| {
        if c.is_ascii() {
            out.push(c);
        } else {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(out, "\\u{unit:04x}"));
        }
        out
    })
}

struct MarshalReader<'a> {
    rest: &'a [u8],
    out: Vec<u8>,
    limit: usize,
    style: JsonStyle,
    /// The JSON of each value that has a number. That of one which has not ended yet is empty.
    numbered: Vec<Range<usize>>,
}

impl MarshalReader<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }

    fn size(&mut self) -> Option<usize> {
        i32::from_le_bytes(self.take()?).try_into().ok()
    }

    fn write(&mut self, value: impl serde::Serialize) -> Option<()> {
        serde_json::to_writer(&mut self.out, &value).ok()
    }

    fn separate(&mut self, sign: u8) {
        self.out.push(sign);
        match self.style {
            JsonStyle::Compact => {}
            JsonStyle::Spaced | JsonStyle::SpacedAscii => self.out.push(b' '),
        }
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        let ([first], start, number) = (self.take()?, self.out.len(), self.numbered.len());
        let is_numbered = first & code::NUMBERED != 0;
        if is_numbered {
            self.numbered.push(0..0);
        }
        match first & !code::NUMBERED {
            _ if depth > MAX_DEPTH || start + size_of_val(self.numbered.as_slice()) > self.limit => None,
            code::SHORT_ASCII | code::SHORT_ASCII_INTERNED => self.take().and_then(|[size]| self.string(size.into())),
            code::ASCII | code::ASCII_INTERNED | code::UNICODE | code::UNICODE_INTERNED => {
                self.size().and_then(|size| self.string(size))
            }
            code::NONE => self.write(()),
            code::FALSE => self.write(false),
            code::TRUE => self.write(true),
            code::INT => self.take().and_then(|bytes| self.write(i32::from_le_bytes(bytes))),
            code::LONG => self.long(),
            // Python spells other floats with an exponent, and in its own way.
            code::FLOAT => (self.take().map(f64::from_le_bytes))
                .filter(|number| *number == 0.0 || (1e-4..1e16).contains(&number.abs()))
                .and_then(|number| self.write(number)),
            code::LIST | code::TUPLE => self.size().and_then(|size| self.list(size, depth)),
            code::SMALL_TUPLE => self.take().and_then(|[size]| self.list(size.into(), depth)),
            code::DICT => self.dict(depth),
            code::REFERENCE => (self.size().and_then(|number| self.numbered.get(number).cloned()))
                .filter(|earlier| !earlier.is_empty() && start + earlier.len() <= self.limit)
                .map(|earlier| self.out.extend_from_within(earlier)),
            _ => None,
        }?;
        if is_numbered {
            self.numbered[number] = start..self.out.len();
        }
        Some(())
    }

    fn string(&mut self, size: usize) -> Option<()> {
        let bytes = self.rest.split_off(..size)?;
        if bytes.iter().fold(false, |found, &byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
            return self.write(str::from_utf8(bytes).ok()?);
        }
        // The whole text is checked for UTF-8 at the end.
        self.out.push(b'"');
        self.out.extend_from_slice(bytes);
        self.out.push(b'"');
        Some(())
    }

    fn long(&mut self) -> Option<()> {
        let count = i32::from_le_bytes(self.take()?);
        let mut size = 0;
        for place in 0..Some(count.unsigned_abs()).filter(|count| count.saturating_mul(DIGIT_BITS) < i128::BITS - 1)? {
            size |= i128::from(u16::from_le_bytes(self.take()?)) << (place * DIGIT_BITS);
        }
        self.write(size * i128::from(count.signum()))
    }

    fn list(&mut self, size: usize, depth: usize) -> Option<()> {
        self.out.push(b'[');
        for place in 0..size {
            if place > 0 {
                self.separate(b',');
            }
            self.value(depth + 1)?;
        }
        self.out.push(b']');
        Some(())
    }

    fn dict(&mut self, depth: usize) -> Option<()> {
        self.out.push(b'{');
        let start = self.out.len();
        while *self.rest.first()? != code::DICT_END {
            if self.out.len() > start {
                self.separate(b',');
            }
            let key = self.out.len();
            self.value(depth + 1).filter(|()| self.out[key] == b'"')?;
            self.separate(b':');
            self.value(depth + 1)?;
        }
        self.out.push(b'}');
        self.take::<1>().map(drop)
    }
}
