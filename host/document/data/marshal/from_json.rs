//! Writes JSON in `marshal`'s format.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use jiter::{Jiter, NumberAny, NumberInt, Peek};

use super::{DIGIT_BITS, code};
use crate::document::{Budget, Spent, steps_for};
use crate::model::json::MAX_DEPTH;

/// A string up to this long is made only once or twice, however often it comes.
const SHARED_BYTES: usize = 32;
const SLOTS: usize = 256;
/// No JSON grows more than this: the two bytes of `1,` become five.
const GROWTH: usize = 3;

/// Returns the value that `json.loads` would, unless the text is not plain JSON in UTF-8.
pub fn from_json(json: &[u8], budget: &Budget) -> Result<Option<Vec<u8>>, Spent> {
    if budget.fits(GROWTH * json.len()).is_err() {
        return Ok(None);
    }
    budget.work(4 * steps_for(json.len()))?;
    let mut writer =
        MarshalWriter { out: Vec::with_capacity(json.len()), recent: vec![Recent::default(); 2 * SLOTS], numbered: 0 };
    let mut reader = Jiter::new(json);
    let written = reader.peek().ok().and_then(|next| writer.value(&mut reader, next, 0));
    Ok(written.and_then(|()| reader.finish().ok()).map(|()| writer.out))
}

/// A string that has been written, and its number if it has been given one.
#[derive(Clone, Default)]
struct Recent {
    written: Range<usize>,
    number: Option<u32>,
}

/// Keys and values are remembered apart, so that values which never repeat do not push out the keys.
#[derive(Clone, Copy)]
enum StringRole {
    Key,
    Value,
}

struct MarshalWriter {
    out: Vec<u8>,
    recent: Vec<Recent>,
    numbered: u32,
}

impl MarshalWriter {
    fn value(&mut self, reader: &mut Jiter<'_>, next: Peek, depth: usize) -> Option<()> {
        match next {
            Peek::String => self.string(reader.known_str().ok()?, StringRole::Value)?,
            Peek::Null => reader.known_null().ok().map(|()| self.out.push(code::NONE))?,
            Peek::True | Peek::False => {
                self.out.push(if reader.known_bool(next).ok()? { code::TRUE } else { code::FALSE });
            }
            Peek::Array | Peek::Object if depth >= MAX_DEPTH => return None,
            Peek::Array => {
                self.coded(code::LIST, [0; 4]);
                let (start, mut count, mut next) = (self.out.len(), 0_i32, reader.known_array().ok()?);
                while let Some(entry) = next {
                    self.value(reader, entry, depth + 1)?;
                    (count, next) = (count.checked_add(1)?, reader.array_step().ok()?);
                }
                self.out[start - 4..start].copy_from_slice(&count.to_le_bytes());
            }
            Peek::Object => {
                self.out.push(code::DICT);
                let mut next = reader.known_object().ok()?;
                while let Some(key) = next {
                    self.string(key, StringRole::Key)?;
                    let value = reader.peek().ok()?;
                    self.value(reader, value, depth + 1)?;
                    next = reader.next_key().ok()?;
                }
                self.out.push(code::DICT_END);
            }
            _ => match reader.known_number(next).ok()? {
                NumberAny::Int(NumberInt::Int(number)) => self.integer(number),
                NumberAny::Float(number) => self.coded(code::FLOAT, number.to_le_bytes()),
            },
        }
        Some(())
    }

    fn coded<const N: usize>(&mut self, code: u8, bytes: [u8; N]) {
        self.out.push(code);
        self.out.extend_from_slice(&bytes);
    }

    fn integer(&mut self, number: i64) {
        if let Ok(small) = i32::try_from(number) {
            return self.coded(code::INT, small.to_le_bytes());
        }
        let size = number.unsigned_abs();
        let digits = size.ilog2() / DIGIT_BITS + 1;
        self.coded(code::LONG, (digits as i32 * number.signum() as i32).to_le_bytes());
        let digit = |place| ((size >> (place * DIGIT_BITS)) % (1 << DIGIT_BITS)) as u16;
        self.out.extend((0..digits).map(digit).flat_map(u16::to_le_bytes));
    }

    fn string(&mut self, text: &str, role: StringRole) -> Option<()> {
        let text = text.as_bytes();
        let slot = (text.len() <= SHARED_BYTES)
            .then(|| role as usize * SLOTS + FixedState::default().hash_one(text) as usize % SLOTS);
        let earlier = slot.map(|slot| &self.recent[slot]).filter(|it| self.out[it.written.clone()] == *text);
        let (flag, number) = match earlier.map(|earlier| earlier.number) {
            Some(Some(number)) => {
                self.coded(code::REFERENCE, number.to_le_bytes());
                return Some(());
            }
            // Python shares the empty string by itself, and an unused slot looks like that.
            Some(None) if !text.is_empty() => (code::NUMBERED, Some(self.numbered)),
            Some(None) | None => (0, None),
        };
        match (text.is_ascii(), u8::try_from(text.len())) {
            (true, Ok(length)) => self.coded(code::SHORT_ASCII | flag, [length]),
            (true, Err(_)) => self.coded(code::ASCII, i32::try_from(text.len()).ok()?.to_le_bytes()),
            (false, _) => self.coded(code::UNICODE | flag, i32::try_from(text.len()).ok()?.to_le_bytes()),
        }
        self.out.extend_from_slice(text);
        self.numbered += u32::from(number.is_some());
        if let Some(slot) = slot {
            self.recent[slot] = Recent { written: self.out.len() - text.len()..self.out.len(), number };
        }
        Some(())
    }
}
