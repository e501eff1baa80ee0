//! This module writes and reads the custom sections that hold a plugin's files. docs/plugin-interface.md has the format.

use std::io;

use bytes::Bytes;

const NAME: &[u8] = b"wasmcrawl-files";
const VERSION: u8 = 1;
const CUSTOM_SECTION: u8 = 0;
pub const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";
const MAX_SECTIONS: usize = 16;
pub const MAX_PATH_BYTES: usize = 1024;
pub const MAX_UNPACKED_BYTES: usize = 512 << 20;

/// One file of a section. Its content has not been unpacked, and may not have the size that it claims.
#[derive(Clone)]
pub struct PackedFile {
    pub size: usize,
    packed: Bytes,
}

impl PackedFile {
    pub fn unpack(&self) -> Option<Bytes> {
        let content = zstd::bulk::decompress(&self.packed, self.size).ok()?;
        (content.len() == self.size).then(|| content.into())
    }
}

/// A section writer makes one section, which may be appended to a component or to another such section.
pub struct SectionWriter {
    body: Vec<u8>,
    compressor: zstd::bulk::Compressor<'static>,
}

impl SectionWriter {
    pub fn new() -> io::Result<Self> {
        let mut body = Vec::new();
        write_run(&mut body, NAME);
        body.push(VERSION);
        Ok(Self { body, compressor: zstd::bulk::Compressor::new(1)? })
    }

    /// Adds a file. The names in its path are joined by `/`.
    pub fn add(&mut self, path: &str, content: &[u8]) -> io::Result<()> {
        write_run(&mut self.body, path.as_bytes());
        write_number(&mut self.body, content.len());
        write_run(&mut self.body, &self.compressor.compress(content)?);
        Ok(())
    }

    pub fn finish(self) -> Vec<u8> {
        let mut section = vec![CUSTOM_SECTION];
        write_run(&mut section, &self.body);
        section
    }
}

/// Writes a number as WebAssembly does, in LEB128.
fn write_number(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn write_run(out: &mut Vec<u8>, bytes: &[u8]) {
    write_number(out, bytes.len());
    out.extend_from_slice(bytes);
}

fn read_number(input: &mut &[u8]) -> Option<usize> {
    let length = input.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    let number = input.split_off(..length)?.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7F));
    number.try_into().ok()
}

fn read_run<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_number(input)?;
    input.split_off(..length)
}

/// Returns a plugin's component, and the body of each section of files after it.
///
/// A file with no such section is returned whole, whatever it holds.
pub fn split_sections(plugin: &[u8]) -> Result<(&[u8], Vec<&[u8]>), String> {
    let (mut component, mut bodies) = (plugin, Vec::new());
    let mut rest = plugin.strip_prefix(COMPONENT_HEADER).unwrap_or_default();
    while let Some(&id) = rest.split_off_first() {
        let start = plugin.len() - rest.len() - 1;
        let Some(mut body) = read_run(&mut rest) else {
            return if bodies.is_empty() { Ok((plugin, bodies)) } else { Err("a section is cut short".into()) };
        };
        if id == CUSTOM_SECTION && read_run(&mut body) == Some(NAME) {
            component = &component[..start.min(component.len())];
            bodies.push(body);
        } else if id != CUSTOM_SECTION && !bodies.is_empty() {
            return Err("code follows them".into());
        }
        if bodies.len() > MAX_SECTIONS {
            return Err(format!("they are in more than {MAX_SECTIONS} sections"));
        }
    }
    Ok((component, bodies))
}

/// Calls `take` with the path and the content of each file in a section's body.
pub fn read_files(body: &[u8], mut take: impl FnMut(&str, PackedFile) -> Result<(), String>) -> Result<(), String> {
    const CUT_SHORT: &str = "an entry is cut short";
    // A copy, so that the component's bytes need not be kept.
    let body = Bytes::copy_from_slice(body);
    let mut rest = &body[..];
    let version = *rest.split_off_first().ok_or(CUT_SHORT)?;
    if version != VERSION {
        return Err(format!("they are in format {version}, which needs a later version of wasmcrawl"));
    }
    while !rest.is_empty() {
        let path = read_run(&mut rest).ok_or(CUT_SHORT)?;
        if path.len() > MAX_PATH_BYTES {
            return Err(format!("a path is longer than {MAX_PATH_BYTES} bytes"));
        }
        let path = str::from_utf8(path).map_err(|_| "a path is not UTF-8")?;
        let size = read_number(&mut rest).ok_or(CUT_SHORT)?;
        take(path, PackedFile { size, packed: body.slice_ref(read_run(&mut rest).ok_or(CUT_SHORT)?) })?;
    }
    Ok(())
}
