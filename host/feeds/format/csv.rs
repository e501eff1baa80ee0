//! CSV. A field that first comes late gets its column, and no cell can run as a formula.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, Write};

use anyhow::{Context, Result, ensure};
use csv::{ByteRecord, ReaderBuilder, Terminator, WriterBuilder};
use foldhash::HashMap;

use super::text::{BOM, CANNOT_APPEND, Ends, ends};
use crate::feeds::output::FeedOutput;
use crate::feeds::{Delivery, Feed, Quality, Sink, columns};
use crate::model::{Item, json};

/// A larger file gets its new columns' names when the crawl ends, and not each time that one comes.
const REWRITTEN_AT_ONCE: u64 = 16 << 20;

pub struct Csv {
    output: FeedOutput,
    /// Rows for a stream wait here, since its header cannot be rewritten.
    spool: Option<File>,
    dialect: CsvDialect,
    /// The columns' names, as they are written in the header.
    names: Vec<String>,
    indexes: HashMap<String, usize>,
    /// The number of those names that the file's header has.
    headed: usize,
    pending: &'static [u8],
}

/// The dialect of a CSV file. One that is appended to keeps its own.
#[derive(Clone, Copy)]
pub struct CsvDialect {
    separator: u8,
    crlf: bool,
    bom: bool,
}

impl CsvDialect {
    /// Returns the dialect of a file which starts like this.
    pub fn of(start: &[u8]) -> Self {
        let crlf = start.iter().position(|&byte| byte == b'\n').is_none_or(|at| at > 0 && start[at - 1] == b'\r');
        let with = |separator| Self { separator, crlf, bom: false };
        let width = |dialect: &Self| {
            dialect.reader(start).byte_records().next().and_then(Result::ok).map_or(0, |header| header.len())
        };
        b"|\t;,".iter().copied().map(with).max_by_key(width).unwrap_or(with(b','))
    }

    pub fn reader<R: Read>(self, input: R) -> csv::Reader<R> {
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(self.separator).from_reader(input)
    }

    fn writer<W: Write>(self, out: W) -> csv::Writer<W> {
        WriterBuilder::new()
            .delimiter(self.separator)
            .terminator(if self.crlf { Terminator::CRLF } else { Terminator::Any(b'\n') })
            .from_writer(out)
    }
}

/// Returns whether the text after a sign is that of a number, an amount or a phone number. Such text can call nothing.
fn is_figure(text: &str) -> bool {
    let number =
        ["ext.", "ext", "x"].iter().find_map(|mark| text.split_once(mark).filter(|(number, _)| number.len() > 6));
    let plain = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "().,-/%$€£¥".contains(c));
    text.parse::<f64>().is_ok_and(f64::is_finite)
        || number.map_or_else(|| plain(text), |(number, extension)| plain(number) && plain(extension))
}

/// Returns the cell, with `'` ahead of it if a spreadsheet would run it.
pub fn defused(cell: Cow<'_, str>) -> Cow<'_, str> {
    let mut characters = cell.trim_start().chars();
    let runs = match characters.next() {
        Some('=' | '@' | '＝' | '＠') => !characters.as_str().is_empty(),
        Some('+' | '-' | '＋' | '－') => !is_figure(characters.as_str()),
        _ => false,
    };
    if runs { format!("'{cell}").into() } else { cell }
}

impl Csv {
    pub fn open(output: FeedOutput, feed: &Feed) -> Result<Self> {
        let spool = (output.is_stream() && feed.fields.is_empty()).then(|| output.scratch_file()).transpose()?;
        let dialect = CsvDialect { separator: b',', crlf: true, bom: feed.has_bom };
        let mut csv =
            Self { output, spool, dialect, names: Vec::new(), indexes: HashMap::default(), headed: 0, pending: b"" };
        csv.read_header().context(CANNOT_APPEND)?;
        feed.fields.iter().for_each(|name| _ = csv.column_of(name));
        Ok(csv)
    }

    fn read_header(&mut self) -> Result<()> {
        let Ends { start, end, .. } = ends(&self.output)?;
        if start.is_empty() {
            self.output.replace |= !end.is_empty();
            return Ok(());
        }
        let mut first = [0; 3];
        let bom = self.output.content(0)?.read_exact(&mut first).is_ok() && first == BOM;
        self.dialect = CsvDialect { bom, ..CsvDialect::of(&start) };
        // A row that is added must come back as a row of its own, and not inside an open quote.
        let mut records = self.dialect.reader(self.output.content(0)?.chain(&b"\n."[..])).into_records();
        let header = records.next().transpose().context("it is not in UTF-8")?.unwrap_or_default();
        let unnamed = header.iter().filter(|name| name.trim().is_empty()).count();
        // An item may have one field with no name, but a title has one cell with text.
        let is_title = unnamed > 1
            || unnamed == header.len() && !header.as_slice().is_empty()
            || header.len() == 1 && header[0].contains(' ') && start.contains(&b';')
            || start.starts_with(b"sep=");
        ensure!(!is_title, "its first line is not a header that names every column");
        let mut last = header.clone();
        for record in records {
            last = record.context("it is not in UTF-8")?;
            ensure!(
                last.len() <= header.len(),
                "row {} has more cells than its first row",
                last.position().map_or(0, |at| at.record() + 1)
            );
        }
        ensure!(last.len() == 1 && &last[0] == ".", "it ends inside a quote");
        self.names = header.iter().map(String::from).collect();
        self.indexes = (self.names.iter().zip(0..self.names.len()).rev())
            .map(|(name, index)| (name.trim().into(), index))
            .collect();
        self.indexes.extend(self.names.iter().cloned().zip(0..self.names.len()).rev());
        self.headed = self.names.len();
        self.pending = if end.ends_with(b"\n") { b"" } else { &b"\r\n"[usize::from(!self.dialect.crlf)..] };
        Ok(())
    }

    fn column_of(&mut self, field: &str) -> usize {
        let name = defused(field.into());
        self.indexes.get(&*name).copied().unwrap_or_else(|| {
            self.names.push(name.to_string());
            *self.indexes.entry(name.into()).or_insert(self.names.len() - 1)
        })
    }

    /// Writes the header as it is now, and the rows so far with a cell for every column.
    fn rewrite_header(&mut self) -> io::Result<()> {
        let (names, dialect, had_header, mut spool) = (&self.names, self.dialect, self.headed > 0, self.spool.take());
        self.output.rewrite(|old, new| {
            spool.as_mut().map(File::rewind).transpose()?;
            new.write_all(if dialect.bom { BOM } else { b"" })?;
            let mut writer = dialect.writer(new);
            if !names.is_empty() {
                writer.write_record(names)?;
            }
            for record in dialect
                .reader(spool.as_mut().map_or(old, |spool| spool as &mut dyn Read))
                .into_byte_records()
                .skip(had_header.into())
            {
                let record: ByteRecord = record?;
                writer.write_record(record.iter().chain(std::iter::repeat(&b""[..])).take(names.len()))?;
            }
            writer.flush()
        })?;
        (self.headed, self.pending) = (self.names.len(), b"");
        Ok(())
    }
}

impl Sink for Csv {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let (mut fields, mut counts) = (Vec::new(), Vec::with_capacity(items.len()));
        for item in items {
            let start = fields.len();
            json::for_each_member(item.json(), |name, value| fields.push((self.column_of(name), value)));
            counts.push(fields.len() - start);
        }
        if self.names.is_empty() {
            self.column_of(columns::PLACEHOLDER);
        }
        if self.spool.is_none()
            && self.headed < self.names.len()
            && (self.headed == 0 || self.output.len()? < REWRITTEN_AT_ONCE)
        {
            self.rewrite_header()?;
        }
        let mut writer = self.dialect.writer(self.pending.to_vec());
        let (mut fields, mut cells, mut record) = (fields.into_iter(), Vec::new(), ByteRecord::new());
        for count in counts {
            cells.resize(self.names.len(), Cow::Borrowed(""));
            for (index, value) in fields.by_ref().take(count) {
                cells[index] = columns::text_of_json(value).map(defused).unwrap_or_default();
            }
            record.clear();
            cells.drain(..).for_each(|cell| record.push_field(cell.as_bytes()));
            writer.write_byte_record(&record)?;
        }
        let text = writer.into_inner()?;
        match &mut self.spool {
            Some(spool) => spool.write_all(&text)?,
            None => self.output.append(&text, b"")?,
        }
        self.pending = b"";
        Ok(())
    }

    fn holds_back(&self) -> bool {
        self.spool.is_some()
    }

    fn close(mut self: Box<Self>, quality: Quality) -> Result<Delivery> {
        let is_begun = self.headed > 0 && !self.output.replace || self.spool.is_some();
        if is_begun && self.headed < self.names.len() || quality == Quality::Good && self.headed == 0 {
            self.rewrite_header()?;
        }
        self.output.sync()?;
        Ok(Delivery::Delivered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_run_is_defused() {
        for cell in ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", "\t=1", " \r\n-A1", "＝1", "-inf"] {
            assert_eq!(defused(cell.into()), format!("'{cell}"));
        }
        for cell in [
            "-5",
            "+1.5e-3",
            "+44 (0)20 7946-0958",
            "+1 555 010 9999 ext. 12",
            "-$1,200.50",
            "-5%",
            "-",
            "=",
            "a=b",
            "'=1",
            "\tx",
            "",
        ] {
            assert_eq!(defused(cell.into()), cell);
        }
    }
}
