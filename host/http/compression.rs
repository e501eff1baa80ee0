//! Undoing `Content-Encoding`. Labels are often wrong, so the bytes have the last word.

use std::io::{self, Read};

use ::http::header::CONTENT_ENCODING;
use bytes::Bytes;
use flate2::{Decompress, FlushDecompress, Status};

use super::{Media, Response};

pub const ACCEPTED: &str = "gzip, deflate, br, zstd";
const MAX_LAYERS: usize = 5;
const GZIP: &[u8] = b"\x1F\x8B\x08";
const ZSTD: &[u8] = b"\x28\xB5\x2F\xFD";
/// RFC 9659 allows 8 MiB. Some servers use more.
const ZSTD_WINDOW_LOG: u32 = 26;

/// `TooLarge` and `CutOff` hold what was decoded up to there.
#[derive(Debug)]
pub enum Fault {
    TooLarge(Vec<u8>),
    CutOff(Vec<u8>),
    Corrupt(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    Gzip,
    Zlib,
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

/// The codings whose first bytes leave no doubt.
fn by_magic(body: &[u8]) -> Option<Coding> {
    [(GZIP, Coding::Gzip), (ZSTD, Coding::Zstd)]
        .into_iter()
        .find(|(magic, _)| body.starts_with(magic))
        .map(|(_, coding)| coding)
}

fn is_zlib(body: &[u8]) -> bool {
    matches!(*body, [method, flags, ..] if method & 0x8F == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

/// Compressed data soon has a control character that no text has.
fn looks_like_text(body: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(body).is_some()
        || !body.iter().take(1024).any(|byte| matches!(byte, 0..=8 | 0x0E..=0x1A | 0x1C..=0x1F))
}

pub fn decode(head: &Response, raw: &Bytes, limit: usize) -> Result<Bytes, Fault> {
    let labels =
        head.headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let mut labels: Vec<Coding> = labels.filter_map(labelled).collect();
    let mut body = raw.clone();
    for _ in 0..=MAX_LAYERS {
        body = match (labels.pop(), by_magic(&body)) {
            (Some(_), Some(certain)) => undo(certain, &body, limit)?.into(),
            (Some(_), None) if body.is_empty() => return Ok(body),
            (Some(label), None) => undo_doubtful(label, &body, limit)?,
            // A page that is still compressed is of no use; an archive is the file that was asked for.
            (None, Some(certain))
                if !head.content_type().is_empty() && matches!(head.media(), Media::Html | Media::Json) =>
            {
                undo(certain, &body, limit)?.into()
            }
            (None, _) => return Ok(body),
        };
    }
    Err(Fault::Corrupt(format!("it is compressed more than {MAX_LAYERS} times over")))
}

/// What a compressed file holds. Any other body is returned as it is.
pub fn unpack(body: &Bytes, limit: usize) -> Result<Bytes, Fault> {
    (0..MAX_LAYERS).try_fold(body.clone(), |body, _| {
        by_magic(&body).map_or_else(|| Ok(body.clone()), |coding| undo(coding, &body, limit).map(Bytes::from))
    })
}

/// Tries the codings that have no sure mark, and then whether the body was compressed at all.
fn undo_doubtful(label: Coding, body: &Bytes, limit: usize) -> Result<Bytes, Fault> {
    let unmarked = matches!(label, Coding::RawDeflate | Coding::Brotli).then_some(label);
    let mut first_fault = None;
    for coding in is_zlib(body).then_some(Coding::Zlib).into_iter().chain(unmarked) {
        match undo(coding, body, limit) {
            // Text can pass for a short stream with much left over.
            Ok(decoded)
                if looks_like_text(body) && !(looks_like_text(&decoded) && 2 * decoded.len() + 16 >= body.len()) => {}
            Ok(decoded) => return Ok(decoded.into()),
            Err(fault) => _ = first_fault.get_or_insert(fault),
        }
    }
    if looks_like_text(body) {
        return Ok(body.clone());
    }
    match first_fault {
        Some(fault @ (Fault::TooLarge(_) | Fault::CutOff(_))) => Err(fault),
        _ => {
            (([Coding::Brotli, Coding::RawDeflate].into_iter().filter(|&coding| coding != label)).find_map(|coding| {
                undo(coding, body, limit)
                    .ok()
                    .filter(|decoded| decoded.len() > body.len() / 2 && looks_like_text(decoded))
            }))
            .map(Bytes::from)
            .ok_or_else(|| {
                first_fault.unwrap_or_else(|| Fault::Corrupt("it is not in the coding that its header names".into()))
            })
        }
    }
}

fn undo(coding: Coding, mut body: &[u8], limit: usize) -> Result<Vec<u8>, Fault> {
    let mut out = Vec::with_capacity(limit.min(4 * body.len()));
    // What follows the last member or frame is ignored, as in browsers.
    let result = (|| {
        loop {
            match coding {
                Coding::Gzip => gzip_member(&mut body, &mut out, limit)?,
                Coding::Zstd => {
                    let mut frame = zstd::Decoder::with_buffer(&mut body)?.single_frame();
                    frame.window_log_max(ZSTD_WINDOW_LOG)?;
                    drain(frame, &mut out, limit)?;
                }
                Coding::Zlib | Coding::RawDeflate => {
                    return inflate(coding == Coding::Zlib, &mut body, &mut out, limit);
                }
                Coding::Brotli => return brotli(body, &mut out, limit),
            }
            if by_magic(body) != Some(coding) {
                return Ok(());
            }
        }
    })();
    match result.map_err(|error| (error.kind(), error)) {
        Ok(()) => Ok(out),
        Err((io::ErrorKind::FileTooLarge, _)) => Err(Fault::TooLarge(out)),
        Err((io::ErrorKind::UnexpectedEof, _)) => Err(Fault::CutOff(out)),
        Err((_, error)) => Err(Fault::Corrupt(error.to_string())),
    }
}

fn within(out: &[u8], limit: usize) -> io::Result<()> {
    if out.len() > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

fn drain(decoder: impl Read, out: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    decoder.take((limit - out.len()) as u64 + 1).read_to_end(out)?;
    within(out, limit)
}

/// The reader reports a stream that ends too soon as corrupt, unless its input says why.
fn brotli(body: &[u8], out: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    struct CutOff;
    impl Read for CutOff {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
    drain(brotli_decompressor::Decompressor::new(body.chain(CutOff), 8192), out, limit)
}

/// A member whose data is whole counts even if its checksum was left off.
fn gzip_member(body: &mut &[u8], out: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    if flate2::bufread::GzDecoder::new(&mut *body).header().is_none() {
        return Err(if body.is_empty() {
            io::ErrorKind::UnexpectedEof.into()
        } else {
            io::Error::other("bad gzip header")
        });
    }
    let start = out.len();
    inflate(false, body, out, limit)?;
    let mut checksum = flate2::Crc::new();
    checksum.update(&out[start..]);
    if body.first_chunk::<8>().is_some_and(|trailer| trailer[..4] != checksum.sum().to_le_bytes()) {
        return Err(io::Error::other("its gzip checksum is wrong"));
    }
    *body = body.get(8..).unwrap_or_default();
    Ok(())
}

fn inflate(zlib: bool, body: &mut &[u8], out: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    let mut inflater = Decompress::new(zlib);
    loop {
        if out.len() == out.capacity() {
            out.reserve_exact(out.len().min(limit - out.len()) + 4096);
        }
        let before = inflater.total_in();
        let status = inflater.decompress_vec(body, out, FlushDecompress::None)?;
        *body = &body[(inflater.total_in() - before) as usize..];
        within(out, limit)?;
        match status {
            Status::StreamEnd => return Ok(()),
            _ if body.is_empty() && out.len() < out.capacity() => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ => {}
        }
    }
}
