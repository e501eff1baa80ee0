//! One cached response on disk.
//!
//! A file is the line `wasmcrawl-cache 1`, a line of JSON, and the decompressed body. It is written
//! under another name and then renamed, so a kill leaves it whole or absent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

const FIRST_LINE: &str = "wasmcrawl-cache 1\n";

pub struct Entry {
    pub stored: SystemTime,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Serialize, Deserialize)]
struct Head {
    /// For people who look into the folder. Secrets are left out of it.
    request: String,
    stored_ms: u64,
    status: u16,
    /// Values are bytes, written as Latin-1.
    headers: Vec<(String, String)>,
    body_blake3: String,
}

impl Entry {
    /// `None` if the file is missing, damaged, of another version or larger than `limit` allows.
    pub fn read(path: &Path, limit: usize) -> Option<Self> {
        let mut file = BufReader::new(std::fs::File::open(path).ok()?);
        let mut lines = [String::new(), String::new()];
        lines.iter_mut().try_for_each(|line| file.read_line(line).map(drop)).ok()?;
        let head: Head = serde_json::from_str(&lines[1]).ok().filter(|_| lines[0] == FIRST_LINE)?;
        let mut body = Vec::new();
        file.take(limit as u64)
            .read_to_end(&mut body)
            .ok()
            .filter(|_| blake3::hash(&body).to_hex()[..] == head.body_blake3)?;
        let header = |(name, value): &(String, String)| {
            Some((name.parse::<HeaderName>().ok()?, HeaderValue::from_bytes(&encode_latin1_lossy(value)).ok()?))
        };
        let headers = head.headers.iter().map(header).collect::<Option<_>>()?;
        Some(Self {
            stored: SystemTime::UNIX_EPOCH + Duration::from_millis(head.stored_ms),
            status: head.status,
            headers,
            body: body.into(),
        })
    }

    /// The file can hold cookies and private pages, so only its owner may read it.
    pub fn write(&self, path: &Path, request: String) -> io::Result<()> {
        let head = Head {
            request,
            stored_ms: self.stored.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
            status: self.status,
            headers: self
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), decode_latin1(value.as_bytes()).into()))
                .collect(),
            body_blake3: blake3::hash(&self.body).to_string(),
        };
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(format!("{FIRST_LINE}{}\n", serde_json::to_string(&head)?).as_bytes())?;
        file.write_all(&self.body)?;
        file.persist(path).map(drop).map_err(|failed| failed.error)
    }
}
