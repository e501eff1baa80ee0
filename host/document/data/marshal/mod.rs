//! Translates between JSON and version 4 of Python's `marshal` format, which an interpreter in the sandbox reads and
//! writes several times as fast.
//!
//! Each way gives exactly what Python's `json` would, or else nothing, and Python then does the work or names the fault.

mod from_json;
#[cfg(test)]
mod tests;
mod to_json;

pub use self::from_json::from_json;
pub use self::to_json::{JsonStyle, to_json};

/// The first byte of each kind of value.
mod code {
    pub const NONE: u8 = b'N';
    pub const FALSE: u8 = b'F';
    pub const TRUE: u8 = b'T';
    pub const INT: u8 = b'i';
    /// A signed count of digits follows, and then the digits, the least first.
    pub const LONG: u8 = b'l';
    pub const FLOAT: u8 = b'g';
    pub const SHORT_ASCII: u8 = b'z';
    pub const SHORT_ASCII_INTERNED: u8 = b'Z';
    pub const ASCII: u8 = b'a';
    pub const ASCII_INTERNED: u8 = b'A';
    pub const UNICODE: u8 = b'u';
    pub const UNICODE_INTERNED: u8 = b't';
    pub const LIST: u8 = b'[';
    pub const TUPLE: u8 = b'(';
    pub const SMALL_TUPLE: u8 = b')';
    pub const DICT: u8 = b'{';
    pub const DICT_END: u8 = b'0';
    /// The number of an earlier value follows.
    pub const REFERENCE: u8 = b'r';
    /// This bit gives a value the next number.
    pub const NUMBERED: u8 = 0x80;
}

const DIGIT_BITS: u32 = 15;
