//! Decodes `Content-Encoding`. The header is often wrong, so the body's bytes overrule it.

use std::io::{self, BufRead, Cursor, Read, Seek, Write};

use bytes::Bytes;
use flate2::{Decompress, FlushDecompress, Status};
use http::header::CONTENT_ENCODING;

use super::{Media, Response};

pub const ACCEPTED: &str = "gzip, deflate, br, zstd";
const MAX_LAYERS: usize = 5;
const GZIP: &[u8] = b"\x1F\x8B\x08";
const ZSTD: &[u8] = b"\x28\xB5\x2F\xFD";
const ZLIB_HEADER_BYTES: i64 = 2;
/// The largest zstd window, as a power of two. RFC 9659 allows 8 MiB. Some servers use more.
const ZSTD_WINDOW_LOG: u32 = 26;
/// A flush of a deflate stream ends with this empty block.
const FLUSH: &[u8] = b"\0\0\xFF\xFF";
/// Output for a sink is buffered until there are this many bytes.
const CHUNK_BYTES: usize = 256 << 10;
/// This much of a body's start tells what it is.
pub const SNIFFED_BYTES: usize = 1024;

/// Why a body was not decoded. `TooLarge` and `CutOff` hold what was decoded up to there.
#[derive(Debug)]
pub enum DecodeError<B = Bytes> {
    TooLarge(B),
    CutOff(B),
    /// The data is corrupt. For a body on disk, the error may instead be the operating system's.
    Corrupt(io::Error),
}

impl<B> DecodeError<B> {
    /// Returns what was decoded, unless [`DecodeOutput::undo`] failed.
    pub fn check(result: io::Result<()>, decoded: B) -> Result<B, Self> {
        let Err(error) = result else { return Ok(decoded) };
        Err(match error.kind() {
            io::ErrorKind::FileTooLarge if error.raw_os_error().is_none() => Self::TooLarge(decoded),
            io::ErrorKind::UnexpectedEof => Self::CutOff(decoded),
            _ => Self::Corrupt(error),
        })
    }
}

#[derive(Clone, Copy)]
pub struct DecodeLimits {
    /// The most bytes that a body may be decoded to.
    pub limit: usize,
    /// The body is known to be all that was sent, so a stream that was flushed and never finished lacks nothing.
    pub may_end_at_flush: bool,
}

/// A body, in memory or on disk, with some or none of its codings decoded.
pub trait CodedBody: Clone {
    /// Returns at least [`SNIFFED_BYTES`] of its start, or all of it.
    fn start(&self) -> &[u8];

    fn size(&self) -> usize;

    fn undo(&self, coding: Coding, limits: DecodeLimits) -> Result<Self, DecodeError<Self>>;
}

impl CodedBody for Bytes {
    fn start(&self) -> &[u8] {
        self
    }

    fn size(&self) -> usize {
        self.len()
    }

    fn undo(&self, coding: Coding, limits: DecodeLimits) -> Result<Self, DecodeError> {
        let mut output = DecodeOutput {
            buffer: Vec::with_capacity(limits.limit.min(4 * self.len())),
            written: 0,
            sink: None,
            limits,
        };
        let result = output.undo(coding, Cursor::new(&self[..]));
        DecodeError::check(result, output.buffer.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Coding {
    Gzip,
    Zlib,
    /// The data of a zlib stream, without checking the checksum after it.
    ZlibData,
    RawDeflate,
    Brotli,
    Zstd,
}

fn labelled(label: &[u8]) -> Option<Coding> {
    match label.trim_ascii().to_ascii_lowercase().as_slice() {
        b"gzip" | b"x-gzip" => Some(Coding::Gzip),
        b"deflate" | b"x-deflate" => Some(Coding::RawDeflate),
        b"br" => Some(Coding::Brotli),
        b"zstd" => Some(Coding::Zstd),
        _ => None,
    }
}

/// Returns the coding that the body's magic number names, if it has one.
fn by_magic(body: &[u8]) -> Option<Coding> {
    [(GZIP, Coding::Gzip), (ZSTD, Coding::Zstd)]
        .into_iter()
        .find(|(magic, _)| body.starts_with(magic))
        .map(|(_, coding)| coding)
}

fn is_zlib(body: &[u8]) -> bool {
    matches!(*body, [method, flags, ..] if method & 0x8F == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

/// Returns whether the body starts like text. Compressed data soon has a control character that no text has.
fn looks_like_text(body: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(body).is_some()
        || !body.iter().take(SNIFFED_BYTES).any(|byte| matches!(byte, 0..=8 | 0x0E..=0x1A | 0x1C..=0x1F))
}

pub fn decode<B: CodedBody>(head: &Response, raw: &B, limits: DecodeLimits) -> Result<B, DecodeError<B>> {
    let labels =
        head.headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let mut labels: Vec<Coding> = labels.filter_map(labelled).collect();
    let (mut body, mut is_cut_off) = (raw.clone(), false);
    for _ in 0..=MAX_LAYERS {
        let undone = match (labels.pop(), by_magic(body.start())) {
            (Some(_), Some(certain)) => body.undo(certain, limits),
            (Some(label), None) if body.size() > 0 => undo_ambiguous(label, &body, limits),
            // A page that is still compressed is of no use; an archive is the file that was asked for.
            (None, Some(certain))
                if !head.content_type().is_empty() && matches!(head.media(), Media::Html | Media::Json) =>
            {
                body.undo(certain, limits)
            }
            _ if is_cut_off => return Err(DecodeError::CutOff(body)),
            _ => return Ok(body),
        };
        (body, is_cut_off) = match undone {
            Err(DecodeError::CutOff(part)) => (part, true),
            undone => (undone?, is_cut_off),
        };
    }
    Err(DecodeError::Corrupt(io::Error::other(format!("it is compressed more than {MAX_LAYERS} times over"))))
}

/// Returns what a compressed file holds. Any other body is returned as it is.
pub fn unpack(body: &Bytes, limit: usize) -> Result<Bytes, DecodeError> {
    let limits = DecodeLimits { limit, may_end_at_flush: false };
    (0..MAX_LAYERS).try_fold(body.clone(), |body, _| {
        by_magic(&body).map_or_else(|| Ok(body.clone()), |coding| body.undo(coding, limits))
    })
}

/// Tries the codings that have no magic number, and then whether the body was compressed at all.
fn undo_ambiguous<B: CodedBody>(label: Coding, body: &B, limits: DecodeLimits) -> Result<B, DecodeError<B>> {
    let is_text = |body: &B| looks_like_text(body.start());
    let unmarked = matches!(label, Coding::RawDeflate | Coding::Brotli).then_some(label);
    let mut first_error = None;
    for coding in is_zlib(body.start()).then_some(Coding::Zlib).into_iter().chain(unmarked) {
        let undone = match body.undo(coding, limits) {
            // As with gzip, data that is whole counts even if its checksum was left off.
            Err(DecodeError::CutOff(_)) if coding == Coding::Zlib => body.undo(Coding::ZlibData, limits),
            undone => undone,
        };
        match undone {
            // Text can pass for a short stream with much left over.
            Ok(decoded) if is_text(body) && !(is_text(&decoded) && 2 * decoded.size() + 16 >= body.size()) => {}
            Ok(decoded) => return Ok(decoded),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    if is_text(body) {
        return Ok(body.clone());
    }
    let mislabelled = || DecodeError::Corrupt(io::Error::other("it is not in the coding that its header names"));
    match first_error {
        Some(error @ (DecodeError::TooLarge(_) | DecodeError::CutOff(_))) => Err(error),
        Some(DecodeError::Corrupt(_)) | None => {
            ([Coding::Brotli, Coding::RawDeflate].into_iter().filter(|&coding| coding != label))
                .filter_map(|coding| body.undo(coding, limits).ok())
                .find(|decoded| decoded.size() > body.size() / 2 && is_text(decoded))
                .ok_or_else(|| first_error.unwrap_or_else(mislabelled))
        }
    }
}

/// The output of decoding one coding. It stays in memory, or is written to a sink in chunks.
pub struct DecodeOutput<'a> {
    buffer: Vec<u8>,
    written: usize,
    sink: Option<&'a mut dyn Write>,
    limits: DecodeLimits,
}

/// Reads this many bytes, or as many as there are.
fn next_bytes(input: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(count).read_to_end(&mut bytes).map(|_| bytes)
}

impl<'a> DecodeOutput<'a> {
    pub fn streaming(to: &'a mut dyn Write, limits: DecodeLimits) -> Self {
        Self { buffer: Vec::with_capacity(CHUNK_BYTES), written: 0, sink: Some(to), limits }
    }

    /// Decodes `input`. What follows the last member or frame is ignored, as in browsers.
    pub fn undo(&mut self, coding: Coding, mut input: impl BufRead + Seek) -> io::Result<()> {
        loop {
            match coding {
                Coding::Gzip => self.gzip_member(&mut input)?,
                Coding::Zstd => {
                    let mut frame = zstd::Decoder::with_buffer(&mut input)?.single_frame();
                    frame.window_log_max(ZSTD_WINDOW_LOG)?;
                    self.drain(frame)?;
                }
                Coding::Zlib => return self.inflate(Decompress::new(true), &mut input, |_| {}),
                Coding::ZlibData => {
                    input.seek_relative(ZLIB_HEADER_BYTES)?;
                    return self.inflate(Decompress::new(false), &mut input, |_| {});
                }
                Coding::RawDeflate => return self.inflate(Decompress::new(false), &mut input, |_| {}),
                Coding::Brotli => return self.brotli(input),
            }
            let next = next_bytes(&mut input, 4)?;
            if by_magic(&next) != Some(coding) {
                return Ok(());
            }
            input.seek_relative(-(next.len() as i64))?;
        }
    }

    /// Writes the buffer to the sink, if there is one, and fails once the output is over the limit.
    fn write_out(&mut self) -> io::Result<()> {
        if let Some(sink) = &mut self.sink {
            sink.write_all(&self.buffer)?;
            self.written += self.buffer.len();
            self.buffer.clear();
        }
        if self.written + self.buffer.len() > self.limits.limit {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(())
        }
    }

    fn remaining(&self) -> usize {
        self.limits.limit - self.written - self.buffer.len()
    }

    fn drain(&mut self, mut decoder: impl Read) -> io::Result<()> {
        loop {
            let step = self.remaining().saturating_add(1).min(CHUNK_BYTES);
            let read = decoder.by_ref().take(step as u64).read_to_end(&mut self.buffer);
            if self.write_out().and(read)? < step {
                return Ok(());
            }
        }
    }

    /// Decodes Brotli. The reader reports a stream that ends too soon as corrupt, unless its input says why.
    fn brotli(&mut self, input: impl Read) -> io::Result<()> {
        struct CutOff;
        impl Read for CutOff {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
        }
        self.drain(brotli_decompressor::Decompressor::new(input.chain(CutOff), 8192))
    }

    /// Decodes one gzip member. A member whose data is whole counts even if its checksum was left off.
    fn gzip_member(&mut self, input: &mut (impl BufRead + Seek)) -> io::Result<()> {
        if flate2::bufread::GzDecoder::new(&mut *input).header().is_none() {
            return Err(match input.fill_buf()? {
                [] => io::ErrorKind::UnexpectedEof.into(),
                _ => io::Error::other("bad gzip header"),
            });
        }
        let mut checksum = flate2::Crc::new();
        self.inflate(Decompress::new(false), input, |decoded| checksum.update(decoded))?;
        if next_bytes(input, 8)?.first_chunk::<8>().is_some_and(|trailer| trailer[..4] != checksum.sum().to_le_bytes())
        {
            return Err(io::Error::other("its gzip checksum is wrong"));
        }
        Ok(())
    }

    fn inflate(
        &mut self,
        mut inflater: Decompress,
        input: &mut (impl BufRead + Seek),
        mut inspect: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        loop {
            if self.buffer.len() == self.buffer.capacity() {
                self.buffer.reserve_exact(self.buffer.len().min(self.remaining()) + 4096);
            }
            let (taken, given, available) = (inflater.total_in(), self.buffer.len(), input.fill_buf()?);
            let status = inflater.decompress_vec(available, &mut self.buffer, FlushDecompress::None)?;
            let is_exhausted = available.is_empty() && self.buffer.len() < self.buffer.capacity();
            input.consume((inflater.total_in() - taken) as usize);
            inspect(&self.buffer[given..]);
            self.write_out()?;
            if status == Status::StreamEnd {
                return Ok(());
            } else if is_exhausted {
                let is_flushed = self.limits.may_end_at_flush
                    && input.seek_relative(-(FLUSH.len() as i64)).is_ok()
                    && next_bytes(input, FLUSH.len() as u64)? == FLUSH;
                return if is_flushed { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
            }
        }
    }
}
