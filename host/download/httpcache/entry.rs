//! One cached response on disk.
//!
//! A file is the line `wasmcrawl-cache 1`, a line of JSON, and the decompressed body. It is written
//! under another name and then renamed, so a kill leaves it whole or absent.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::variant::Variant;

const FIRST_LINE: &str = "wasmcrawl-cache 1\n";

pub struct CacheEntry {
    pub stored: SystemTime,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The requests that the entry may answer. An entry need not say.
    pub variant: Option<Variant>,
}

#[derive(Serialize, Deserialize)]
struct EntryHead {
    /// The request's method and URL, for people who look into the folder. Secrets are left out.
    request: String,
    stored_ms: u64,
    status: u16,
    /// The response's headers. Their values are bytes, written as Latin-1.
    headers: Vec<(String, String)>,
    body_blake3: String,
    variant: Option<Variant>,
}

/// An entry whose body is still in its file.
pub struct Unread {
    pub entry: CacheEntry,
    body_blake3: String,
    file: BufReader<File>,
}

impl Unread {
    /// Reads an entry's head. Returns `None` if the file is damaged or of another version.
    pub fn of(file: File) -> Option<Self> {
        let mut file = BufReader::new(file);
        let mut lines = [String::new(), String::new()];
        lines.iter_mut().try_for_each(|line| file.read_line(line).map(drop)).ok()?;
        let head: EntryHead = serde_json::from_str(&lines[1]).ok().filter(|_| lines[0] == FIRST_LINE)?;
        let header = |(name, value): &(String, String)| {
            Some((name.parse::<HeaderName>().ok()?, HeaderValue::from_bytes(&encode_latin1_lossy(value)).ok()?))
        };
        let entry = CacheEntry {
            stored: SystemTime::UNIX_EPOCH + Duration::from_millis(head.stored_ms),
            status: head.status,
            headers: head.headers.iter().map(header).collect::<Option<_>>()?,
            body: Bytes::new(),
            variant: head.variant,
        };
        Some(Self { entry, body_blake3: head.body_blake3, file })
    }

    /// Reads the entry's body. Returns `None` if that is damaged or larger than `limit`.
    pub fn with_body(self, limit: usize) -> Option<CacheEntry> {
        let mut body = Vec::new();
        self.file.take(limit as u64).read_to_end(&mut body).ok()?;
        (blake3::hash(&body).to_hex()[..] == self.body_blake3).then(|| CacheEntry { body: body.into(), ..self.entry })
    }
}

impl CacheEntry {
    /// Writes a temporary file in the folder of `path`. It can hold cookies and private pages, so only
    /// its owner may read it.
    pub fn write_beside(&self, path: &Path, request: String) -> io::Result<NamedTempFile> {
        let head = EntryHead {
            request,
            stored_ms: self.stored.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
            status: self.status,
            headers: self
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), decode_latin1(value.as_bytes()).into()))
                .collect(),
            body_blake3: blake3::hash(&self.body).to_string(),
            variant: self.variant.clone(),
        };
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(format!("{FIRST_LINE}{}\n", serde_json::to_string(&head)?).as_bytes())?;
        file.write_all(&self.body)?;
        Ok(file)
    }
}
