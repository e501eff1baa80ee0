//! Reading a feed's file back as records: one for each item that wasmcrawl wrote, and for each line of anything else.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde_json::{Map, Value};

use super::csv::CsvDialect;
use super::text::{self, BOM};
use super::{Format, parquet, xml};
use crate::feeds::Feed;
use crate::feeds::output::decompressed;
use crate::model::Item;

/// The byte that stands between the cells of a CSV record. UTF-8 has no such byte.
const CELL_END: u8 = 0xFF;
/// A file with no items is smaller than this.
const EMPTY_BYTES: u64 = 64 << 10;

/// The bytes of one item, less what joins it to its neighbours.
pub type Record = Vec<u8>;

pub struct Records {
    format: Format,
    /// The names in a CSV file's header.
    header: Vec<String>,
    rest: Box<dyn Iterator<Item = io::Result<Record>>>,
}

impl Records {
    pub fn open(path: &Path, feed: &Feed) -> io::Result<Self> {
        let content = || decompressed(File::open(path)?, feed.compression);
        let mut header = Vec::new();
        let rest: Box<dyn Iterator<Item = io::Result<Record>>> = match feed.format {
            Format::JsonLines | Format::Json => Box::new(lines(content()?).map(|line| Ok(bare_json(&line?).into()))),
            Format::Xml => Box::new(elements(lines(content()?))),
            Format::Csv => {
                // A damaged file's error comes again among its rows.
                let start = text::start(content()?).unwrap_or_default();
                let mut rows = CsvDialect::of(&start).reader(content()?).into_byte_records();
                let names = rows.next().transpose()?.unwrap_or_default();
                header = names.iter().map(|name| String::from_utf8_lossy(name).into()).collect();
                Box::new(rows.map(|row| {
                    let cells = row?.iter().collect::<Vec<_>>().join(&CELL_END);
                    Ok(trimmed(&cells, b"\0", &[CELL_END, 0]).into())
                }))
            }
            Format::Parquet | Format::Markdown | Format::Rows | Format::Exported => {
                return Err(io::Error::other("it is not a text file"));
            }
        };
        let rest = Box::new(rest.filter(|record| !record.as_ref().is_ok_and(Vec::is_empty)));
        Ok(Self { format: feed.format, header, rest })
    }

    /// Returns the item that is written as this record, unless the record is not a whole item.
    pub fn item(&self, record: &[u8]) -> Option<Item> {
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).ok();
        match self.format {
            Format::JsonLines | Format::Json => Item::parse(text(record)?).ok(),
            Format::Xml => xml::verbatim(&text(record)?),
            Format::Csv => {
                let mut fields = Map::new();
                for (index, cell) in record.split(|&byte| byte == CELL_END).enumerate() {
                    if !cell.is_empty()
                        && fields.insert(self.header.get(index)?.clone(), Value::String(text(cell)?)).is_some()
                    {
                        return None;
                    }
                }
                Item::new(&fields).ok()
            }
            Format::Parquet | Format::Markdown | Format::Rows | Format::Exported => None,
        }
    }
}

impl Iterator for Records {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rest.next()
    }
}

fn lines(content: Box<dyn Read>) -> io::Split<impl BufRead> {
    BufReader::new(content).split(b'\n')
}

fn trimmed<'a>(bytes: &'a [u8], from_start: &[u8], from_end: &[u8]) -> &'a [u8] {
    let bytes = &bytes[bytes.iter().take_while(|byte| from_start.contains(byte)).count()..];
    &bytes[..bytes.len() - bytes.iter().rev().take_while(|byte| from_end.contains(byte)).count()]
}

/// Returns a line without the punctuation around its item, and without the zeros that a power cut can leave.
fn bare_json(line: &[u8]) -> &[u8] {
    trimmed(line.strip_prefix(BOM).unwrap_or(line), b" \t[\0", b" \t\r,]\0")
}

/// Groups lines into elements. In an item's text `<` is escaped, so only an item begins a line with its tag.
fn elements(lines: impl Iterator<Item = io::Result<Vec<u8>>>) -> impl Iterator<Item = io::Result<Record>> {
    let mut lines = lines.peekable();
    std::iter::from_fn(move || {
        let mut element = match lines.next()? {
            Ok(line) => line,
            Err(error) => return Some(Err(error)),
        };
        while let Some(Ok(line)) = lines.next_if(|line| line.as_ref().is_ok_and(|line| !line.starts_with(b"<i"))) {
            element.push(b'\n');
            element.extend(line);
        }
        let element = trimmed(&element, b"", b" \t\r\n\0");
        let element = element.strip_suffix(b"</items>").unwrap_or(element).trim_ascii_end();
        let is_frame = xml::XML.opener.lines().any(|line| line.as_bytes() == element);
        Some(Ok(if is_frame { Vec::new() } else { element.into() }))
    })
}

/// Returns whether a file holds more than an empty feed does. One that cannot be read is taken to.
pub fn holds_items(path: &Path, feed: &Feed) -> bool {
    if feed.format == Format::Parquet {
        return parquet::Footer::of(path).is_none_or(|footer| footer.rows > 0);
    }
    !path.metadata().is_ok_and(|found| found.len() < EMPTY_BYTES)
        || !Records::open(path, feed).is_ok_and(|mut records| records.next().is_none())
}
