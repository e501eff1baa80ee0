//! The formats that are a list of items between an opening and a closing text.

use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};

use crate::feeds::output::FeedOutput;
use crate::feeds::{Delivery, Quality, Sink};
use crate::model::Item;

/// This much of an old file's end is looked at.
const TAIL_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Syntax {
    pub opener: &'static str,
    /// The text ahead of the first item.
    pub before_first: &'static str,
    /// The text ahead of each later item.
    pub before_next: &'static str,
    pub closer: &'static str,
    pub write: fn(&Item, &mut String),
    /// The function that checks an old file, given its start and its end.
    pub reopen: Reopen,
}

type Reopen = fn(&FeedOutput, &[u8], &[u8]) -> Result<Reopened>;

/// The facts about an old file that is to be appended to.
pub struct Reopened {
    /// The number of bytes of its end that are kept.
    pub kept: usize,
    pub has_items: bool,
}

fn write_json(item: &Item, out: &mut String) {
    out.push_str(item.text().unwrap_or(item.json()));
}

pub const JSON_LINES: Syntax = Syntax {
    opener: "",
    before_first: "",
    before_next: "",
    closer: "",
    write: |item, out| {
        write_json(item, out);
        out.push('\n');
    },
    reopen: |_, start, end| {
        ensure!(start.starts_with(b"{"), "it is not JSON Lines");
        let last = end.trim_ascii_end().last().context("it ends in too much white space")?;
        ensure!(*last == b'}', "its last line is cut off");
        Ok(Reopened { kept: end.len(), has_items: true })
    },
};

pub const JSON: Syntax = Syntax {
    opener: "[",
    before_first: "\n",
    before_next: ",\n",
    closer: "\n]\n",
    write: write_json,
    reopen: |output, _, end| {
        let mut bom = Vec::new();
        let mut content = output.content(0)?;
        content.by_ref().take(3).read_to_end(&mut bom)?;
        let json = bom.strip_prefix(BOM).unwrap_or(&bom).chain(content);
        let content = BufReader::new(FiniteJson { json, place: JsonPlace::Outside });
        let items: Vec<serde::de::IgnoredAny> =
            serde_json::from_reader(content).context("it is not a whole JSON array")?;
        let open = end.trim_ascii_end().strip_suffix(b"]").context("it ends in too much white space")?;
        Ok(Reopened { kept: open.trim_ascii_end().len(), has_items: !items.is_empty() })
    },
};

/// The JSON that Scrapy writes differs only in its line breaks.
pub const SCRAPY_JSON: Syntax = Syntax { opener: "[\n", before_first: "", closer: "\n]", ..JSON };

/// A reader that gives JSON with digits in place of `NaN` and `Infinity`, which Python writes and JSON lacks.
struct FiniteJson<R> {
    json: R,
    place: JsonPlace,
}

#[derive(Clone, Copy)]
enum JsonPlace {
    Outside,
    InString,
    AfterBackslash,
    InConstant,
}

impl<R: Read> Read for FiniteJson<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use JsonPlace::{AfterBackslash, InConstant, InString, Outside};
        let count = self.json.read(buffer)?;
        for byte in &mut buffer[..count] {
            (self.place, *byte) = match (self.place, *byte) {
                (Outside, b'N' | b'I') | (InConstant, b'a' | b'N' | b'n' | b'f' | b'i' | b't' | b'y') => {
                    (InConstant, b'1')
                }
                (InString, b'"') => (Outside, *byte),
                (InString, b'\\') => (AfterBackslash, *byte),
                (InString | AfterBackslash, _) | (Outside | InConstant, b'"') => (InString, *byte),
                (Outside | InConstant, _) => (Outside, *byte),
            };
        }
        Ok(count)
    }
}

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Returns the first bytes of a file's content, past any mark and however much white space. It is empty only
/// if there is no more.
pub fn start(mut content: impl Read) -> io::Result<Vec<u8>> {
    let mut mark = Vec::new();
    content.by_ref().take(BOM.len() as u64).read_to_end(&mut mark)?;
    let bytes = BufReader::new(mark.strip_prefix(BOM).unwrap_or(&mark).chain(content)).bytes();
    bytes.skip_while(|byte| byte.as_ref().is_ok_and(u8::is_ascii_whitespace)).take(TAIL_BYTES).collect()
}

pub struct Ends {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
    /// The offset in the content at which `end` begins.
    pub offset: u64,
}

/// Reads the start and the end of an old file.
pub fn ends(output: &FeedOutput) -> Result<Ends> {
    let start = start(output.content(0)?)?;
    ensure!(!start.starts_with(b"\xFF\xFE") && !start.starts_with(b"\xFE\xFF"), "it is in UTF-16; save it as UTF-8");
    let mut offset = if output.is_compressed() { 0 } else { output.len()?.saturating_sub(TAIL_BYTES as u64) };
    let (mut content, mut end) = (output.content(offset)?, Vec::new());
    while content.by_ref().take(1 << 20).read_to_end(&mut end)? > 0 {
        offset += end.drain(..end.len().saturating_sub(TAIL_BYTES)).len() as u64;
    }
    Ok(Ends { start, end, offset })
}

pub const CANNOT_APPEND: &str = "it cannot be appended to, so repair it, or replace it with -O";

pub struct TextFeed {
    output: FeedOutput,
    syntax: Syntax,
    /// The length of the old content that stays, until the first write has cut the rest.
    kept: Option<u64>,
    /// The text that the first write begins with.
    pending: &'static str,
    has_items: bool,
    is_valid: bool,
}

impl TextFeed {
    pub fn open(output: FeedOutput, syntax: Syntax) -> Result<Self> {
        let Ends { start, end, offset } = ends(&output).context(CANNOT_APPEND)?;
        if start.is_empty() {
            return Ok(Self {
                kept: (!end.is_empty()).then_some(0),
                output,
                syntax,
                pending: syntax.opener,
                has_items: false,
                is_valid: false,
            });
        }
        let Reopened { kept, has_items } = (syntax.reopen)(&output, &start, &end).context(CANNOT_APPEND)?;
        let pending = if syntax.closer.is_empty() && !end.ends_with(b"\n") { "\n" } else { "" };
        Ok(Self {
            output,
            syntax,
            kept: (kept < end.len()).then_some(offset + kept as u64),
            pending,
            has_items,
            is_valid: true,
        })
    }
}

impl Sink for TextFeed {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let mut text = String::from(self.pending);
        for (number, item) in items.iter().enumerate() {
            text.push_str(if self.has_items || number > 0 {
                self.syntax.before_next
            } else {
                self.syntax.before_first
            });
            (self.syntax.write)(item, &mut text);
        }
        self.kept.take().map(|length| self.output.keep_only(length)).transpose()?;
        self.output.append(text.as_bytes(), self.syntax.closer.as_bytes())?;
        (self.pending, self.has_items, self.is_valid) = ("", self.has_items || !items.is_empty(), true);
        Ok(())
    }

    fn close(mut self: Box<Self>, quality: Quality) -> Result<Delivery> {
        if quality == Quality::Good && !self.is_valid {
            self.write(&[])?;
        }
        if self.output.is_stream() && self.is_valid && !self.syntax.closer.is_empty() {
            self.output.append(self.syntax.closer.as_bytes(), b"")?;
        }
        self.output.sync()?;
        Ok(Delivery::Delivered)
    }
}
