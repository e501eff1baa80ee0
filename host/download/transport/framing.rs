//! The syntax of an HTTP/1 reply, read as leniently as browsers read it. Nothing here does I/O.

use std::borrow::Cow;

use bytes::{Buf, Bytes, BytesMut};
use http::header::{CONNECTION, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING};

pub const MAX_HEAD_BYTES: usize = 400 << 10;
const MAX_HEADERS: usize = 10_000;
const MAX_CHUNK_LINE: usize = 16 << 10;
/// This many stray bytes may come before the status line.
const MAX_STRAY_BYTES: usize = 4;

/// The fault in a reply that cannot be read.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(&'static str);

#[derive(Debug, PartialEq)]
pub struct Head {
    pub status: u16,
    pub headers: HeaderMap,
    /// The version is HTTP/1.1 or later.
    is_modern: bool,
}

/// A reader that finds the final head in the bytes of a reply, as they come.
#[derive(Default)]
pub struct HeadReader {
    /// The head does not end within this many bytes.
    searched: usize,
}

impl HeadReader {
    /// Takes the head off the front of `input`, once it is all there. Interim replies are passed over.
    pub fn take(&mut self, input: &mut BytesMut) -> Result<Option<Head>, Malformed> {
        loop {
            if self.searched == 0 {
                input.advance(input.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count());
                let Some(start) = input.get(..MAX_STRAY_BYTES + 4) else { return Ok(None) };
                let stray = start.windows(4).position(|word| word.eq_ignore_ascii_case(b"http"));
                input.advance(stray.ok_or(Malformed("it has no status line"))?);
            }
            let ends_head = |&at: &usize| input[..at].ends_with(b"\n") || input[..at].ends_with(b"\n\r");
            let end = memchr::memchr_iter(b'\n', &input[self.searched..]).map(|at| self.searched + at).find(ends_head);
            if end.unwrap_or(input.len()) > MAX_HEAD_BYTES {
                return Err(Malformed("its headers are too long"));
            }
            let Some(end) = end else {
                self.searched = input.len();
                return Ok(None);
            };
            self.searched = 0;
            // A copy, so that a header which is kept does not keep the whole buffer.
            let head = Head::parse(&Bytes::copy_from_slice(&input[..end]))?;
            input.advance(end + 1);
            if !(100..200).contains(&head.status) {
                return Ok(Some(head));
            }
        }
    }
}

/// Returns the digits that `text` starts with, and what follows them.
fn split_digits(text: &[u8], radix: u32) -> (&str, &[u8]) {
    let (digits, rest) = text.split_at(text.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count());
    (str::from_utf8(digits).unwrap_or_default(), rest)
}

/// Reads a length, or the size of a chunk. Either may have parameters after a semicolon.
fn size(text: &[u8], radix: u32) -> Option<u64> {
    let (digits, rest) = split_digits(text.trim_ascii_start(), radix);
    u64::from_str_radix(digits, radix).ok().filter(|_| matches!(rest.trim_ascii_start(), [] | [b';', ..]))
}

/// Returns the lines that are not empty. A carriage return ends one as a line feed does.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr2_iter(b'\r', b'\n', text).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end])).filter(|line| !line.is_empty())
}

fn without_controls(value: &[u8]) -> Option<HeaderValue> {
    let blanked: Vec<u8> = value.iter().map(|&byte| if byte.is_ascii_control() { b' ' } else { byte }).collect();
    HeaderValue::from_bytes(blanked.trim_ascii()).ok()
}

impl Head {
    fn parse(text: &Bytes) -> Result<Self, Malformed> {
        let mut lines = lines(text).peekable();
        let first = lines.next().unwrap_or_default();
        let (version, rest) = first.split_at(memchr::memchr(b' ', first).unwrap_or(first.len()));
        let is_modern = matches!(*version, [_, _, _, _, b'/', major @ b'1'..=b'9', b'.', minor @ b'0'..=b'9', ..]
            if (major, minor) != (b'1', b'0'));
        let status = match split_digits(rest.trim_ascii_start(), 10).0 {
            "" => 200,
            digits => digits.parse().map_err(|_| Malformed("its status is out of range"))?,
        };

        let mut headers = HeaderMap::with_capacity(12);
        while let Some(line) = lines.next() {
            let Some(colon) = memchr::memchr(b':', line) else { continue };
            let mut value = Cow::Borrowed(line[colon + 1..].trim_ascii());
            while let Some(folded) = lines.next_if(|line| matches!(line, [b' ' | b'\t', ..])) {
                value.to_mut().push(b' ');
                value.to_mut().extend_from_slice(folded.trim_ascii());
            }
            let shared = match &value {
                Cow::Borrowed(plain) => HeaderValue::from_maybe_shared(text.slice_ref(plain)).ok(),
                Cow::Owned(_) => None,
            };
            if let Ok(name) = HeaderName::from_bytes(line[..colon].trim_ascii_end())
                && let Some(value) = shared.or_else(|| without_controls(&value))
                && (headers.len() == MAX_HEADERS || headers.try_append(name, value).is_err())
            {
                return Err(Malformed("it has too many headers"));
            }
        }
        Ok(Self { status, headers, is_modern })
    }

    fn list(&self, name: HeaderName) -> impl Iterator<Item = &[u8]> {
        let values = self.headers.get_all(name).into_iter();
        values.flat_map(|value| value.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
    }

    fn lists(&self, name: HeaderName, word: &[u8]) -> bool {
        self.list(name).any(|listed| listed.eq_ignore_ascii_case(word))
    }

    /// Returns whether the server will take another request on the connection.
    pub fn keeps_alive(&self) -> bool {
        !self.lists(CONNECTION, b"close") && (self.is_modern || self.lists(CONNECTION, b"keep-alive"))
    }

    /// Returns how the body ends, if the request was one that gets a body.
    pub fn framing(&self) -> Result<Framing, Malformed> {
        if matches!(self.status, 204 | 205 | 304) {
            return Ok(Framing::Length(0));
        }
        let is_chunked = self.lists(TRANSFER_ENCODING, b"chunked");
        if is_chunked && self.is_modern {
            return Ok(Framing::ChunkSize);
        }
        let mut lengths = self.list(CONTENT_LENGTH).filter(|length| !length.is_empty()).map(|length| size(length, 10));
        let length = lengths.next().flatten();
        if lengths.any(|other| other != length) {
            return Err(Malformed("it gives two different lengths"));
        }
        Ok(if is_chunked { Framing::PerhapsChunked(length) } else { Framing::of_length(length) })
    }
}

/// The part that is still to come of a body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Length(u64),
    UntilClose,
    /// HTTP/1.0 has no chunks, so when it claims them the first line decides. The length holds if there are none.
    PerhapsChunked(Option<u64>),
    ChunkSize,
    ChunkData(u64),
    ChunkEnd,
    Trailers,
}

impl Framing {
    fn of_length(length: Option<u64>) -> Self {
        length.map_or(Self::UntilClose, Self::Length)
    }

    /// Returns whether all of the body has come. Trailers are not waited for.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Length(0) | Self::Trailers)
    }

    /// Moves all that it can of the body from the front of `input` to the end of `body`.
    pub fn take(&mut self, input: &mut BytesMut, body: &mut Vec<u8>) -> Result<(), Malformed> {
        while !input.is_empty() && *self != Self::Length(0) {
            let mut pass = |most: u64| {
                let count = input.len().min(most.try_into().unwrap_or(usize::MAX));
                body.extend_from_slice(&input[..count]);
                input.advance(count);
                most - count as u64
            };
            *self = match *self {
                Self::Length(left) => Self::Length(pass(left)),
                Self::UntilClose => {
                    pass(u64::MAX);
                    Self::UntilClose
                }
                Self::ChunkData(left) => match pass(left) {
                    0 => Self::ChunkEnd,
                    left => Self::ChunkData(left),
                },
                Self::PerhapsChunked(length) if !input[0].is_ascii_hexdigit() && input[0] != b' ' => {
                    Self::of_length(length)
                }
                Self::PerhapsChunked(length) => match first_line(input) {
                    Ok(None) => break,
                    Ok(Some(line)) if size(line, 16).is_some() => Self::ChunkSize,
                    Ok(Some(_)) | Err(_) => Self::of_length(length),
                },
                Self::ChunkSize => match take_line(input)?.map(|line| size(&line, 16)) {
                    None => break,
                    Some(None) => return Err(Malformed("a chunk has no valid size")),
                    Some(Some(0)) => Self::Trailers,
                    Some(Some(size)) => Self::ChunkData(size),
                },
                Self::ChunkEnd => match take_line(input)? {
                    None => break,
                    Some(line) if matches!(&*line, b"\r\n" | b"\n") => Self::ChunkSize,
                    Some(_) => return Err(Malformed("a chunk is longer than it says")),
                },
                Self::Trailers => match take_line(input) {
                    Ok(None) | Err(_) => break,
                    Ok(Some(line)) if line.trim_ascii().is_empty() => Self::Length(0),
                    Ok(Some(_)) => Self::Trailers,
                },
            };
        }
        Ok(())
    }
}

/// Returns the first line with its line feed, once it is all there.
fn first_line(input: &[u8]) -> Result<Option<&[u8]>, Malformed> {
    match memchr::memchr(b'\n', &input[..input.len().min(MAX_CHUNK_LINE)]) {
        None if input.len() >= MAX_CHUNK_LINE => Err(Malformed("the line before a chunk is too long")),
        end => Ok(end.map(|end| &input[..=end])),
    }
}

fn take_line(input: &mut BytesMut) -> Result<Option<BytesMut>, Malformed> {
    Ok(first_line(input)?.map(<[u8]>::len).map(|length| input.split_to(length)))
}

/// Reads a reply that comes in pieces of this size, and returns its head, its body, and whether that is whole.
#[cfg_attr(not(test), allow(dead_code, reason = "the tests and the fuzz target use it"))]
pub fn read_in_pieces(reply: &[u8], size: usize) -> Result<Option<(Head, Vec<u8>, bool)>, Malformed> {
    let (mut reader, mut input, mut pieces) = (HeadReader::default(), BytesMut::new(), reply.chunks(size));
    let head = loop {
        let Some(piece) = pieces.next() else { return Ok(None) };
        input.extend_from_slice(piece);
        if let Some(head) = reader.take(&mut input)? {
            break head;
        }
    };
    let (mut framing, mut body) = (head.framing()?, Vec::new());
    for piece in [&[][..]].into_iter().chain(pieces) {
        input.extend_from_slice(piece);
        framing.take(&mut input, &mut body)?;
    }
    Ok(Some((head, body, framing.is_whole())))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FRAGMENTS: &str = "HTTP/1.1 200 OK\r\n|HTTP/1.0 200\n|HTTP/1.1 100\r\n\r\n|Content-Length: |Transfer-Encoding: chunked\r\n\
        |\r\n|\r\n\r\n|\n|\r| |;|,|:|0|3|a|abc|3\r\nabc\r\n|0\r\n\r\n|\0|ffffffffffffffffff";

    proptest! {
        #![proptest_config(crate::seeded(3000))]

        #[test]
        fn a_reply_reads_the_same_however_it_is_split(
            start in prop::sample::select(&["", "HTTP/1.1 200\r\n", "HTTP/1.0 200\r\nTransfer-Encoding: chunked\r\n\r\n"][..]),
            rest in prop::collection::vec(prop::sample::select(FRAGMENTS.split('|').collect::<Vec<_>>()), 1..14),
            size in 1..9_usize,
        ) {
            let reply = start.to_owned() + &rest.concat();
            prop_assert_eq!(read_in_pieces(reply.as_bytes(), size), read_in_pieces(reply.as_bytes(), usize::MAX));
        }
    }

    #[test]
    fn a_head_or_a_chunks_line_that_never_ends_is_refused() {
        let chunked = "HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n1;";
        for (start, fragment) in [("HTTP/1.1 200\r\nA: ", "b"), ("HTTP/1.1 200\r\n", "A: b\n"), (chunked, "x")] {
            let reply = start.to_owned() + &fragment.repeat(MAX_HEAD_BYTES);
            assert!(read_in_pieces(reply.as_bytes(), 100).is_err(), "{start}");
        }
    }
}
