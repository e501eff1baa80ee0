//! The formats that are a list of items between an opening and a closing text.

use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};

use crate::feeds::output::Target;
use crate::feeds::{Delivery, Quality, Sink};
use crate::model::Item;

/// How much of an old file's end is looked at.
const TAIL_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Syntax {
    pub opener: &'static str,
    /// Ahead of the first item, and of each later one.
    pub leaders: [&'static str; 2],
    pub closer: &'static str,
    pub write: fn(&Item, &mut String),
    /// Checks an old file from its start and its end. Returns how much of the end to keep, and
    /// whether there are items in it.
    pub reopen: Reopen,
}

type Reopen = fn(&Target, &[u8], &[u8]) -> Result<(usize, bool)>;

fn write_json(item: &Item, out: &mut String) {
    out.push_str(item.json());
}

pub const JSON_LINES: Syntax = Syntax {
    opener: "",
    leaders: ["", ""],
    closer: "",
    write: |item, out| out.extend([item.json(), "\n"]),
    reopen: |_, start, end| {
        ensure!(start.starts_with(b"{"), "it is not JSON Lines");
        let last = end.trim_ascii_end().last().context("it ends in too much white space")?;
        ensure!(*last == b'}', "its last line is cut off");
        Ok((end.len(), true))
    },
};

pub const JSON: Syntax = Syntax {
    opener: "[",
    leaders: ["\n", ",\n"],
    closer: "\n]\n",
    write: write_json,
    reopen: |target, _, end| {
        let mut bom = Vec::new();
        let mut content = target.content(0)?;
        content.by_ref().take(3).read_to_end(&mut bom)?;
        let content = bom.strip_prefix(BOM).unwrap_or(&bom).chain(content);
        let items: Vec<serde::de::IgnoredAny> =
            serde_json::from_reader(content).context("it is not a whole JSON array")?;
        Ok((
            end.trim_ascii_end().strip_suffix(b"]").context("it ends in too much white space")?.trim_ascii_end().len(),
            !items.is_empty(),
        ))
    },
};

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

/// The first bytes of a file's content, past any mark and however much white space. It is empty only if there is no more.
pub fn start(mut content: impl Read) -> io::Result<Vec<u8>> {
    let mut mark = Vec::new();
    content.by_ref().take(BOM.len() as u64).read_to_end(&mut mark)?;
    let bytes = BufReader::new(mark.strip_prefix(BOM).unwrap_or(&mark).chain(content)).bytes();
    bytes.skip_while(|byte| byte.as_ref().is_ok_and(u8::is_ascii_whitespace)).take(TAIL_BYTES).collect()
}

/// The start of an old file, its end, and where that end begins.
pub fn ends(target: &Target) -> Result<(Vec<u8>, Vec<u8>, u64)> {
    let start = start(target.content(0)?)?;
    ensure!(!start.starts_with(b"\xFF\xFE") && !start.starts_with(b"\xFE\xFF"), "it is in UTF-16; save it as UTF-8");
    let mut offset = if target.is_compressed() { 0 } else { target.len()?.saturating_sub(TAIL_BYTES as u64) };
    let (mut content, mut end) = (target.content(offset)?, Vec::new());
    while content.by_ref().take(1 << 20).read_to_end(&mut end)? > 0 {
        offset += end.drain(..end.len().saturating_sub(TAIL_BYTES)).len() as u64;
    }
    Ok((start, end, offset))
}

pub const CANNOT_APPEND: &str = "it cannot be appended to, so repair it, or replace it with -O";

pub struct TextFeed {
    target: Target,
    syntax: Syntax,
    /// How much of the old content stays, until the first write has cut the rest.
    kept: Option<u64>,
    /// What the first write begins with.
    pending: &'static str,
    has_items: bool,
    is_valid: bool,
}

impl TextFeed {
    pub fn open(target: Target, syntax: Syntax) -> Result<Self> {
        let (start, end, offset) = ends(&target).context(CANNOT_APPEND)?;
        if start.is_empty() {
            return Ok(Self {
                kept: (!end.is_empty()).then_some(0),
                target,
                syntax,
                pending: syntax.opener,
                has_items: false,
                is_valid: false,
            });
        }
        let (kept, has_items) = (syntax.reopen)(&target, &start, &end).context(CANNOT_APPEND)?;
        let pending = if syntax.closer.is_empty() && !end.ends_with(b"\n") { "\n" } else { "" };
        Ok(Self {
            target,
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
            text.push_str(self.syntax.leaders[usize::from(self.has_items || number > 0)]);
            (self.syntax.write)(item, &mut text);
        }
        self.kept.take().map(|length| self.target.keep_only(length)).transpose()?;
        self.target.append(text.as_bytes(), self.syntax.closer.as_bytes())?;
        (self.pending, self.has_items, self.is_valid) = ("", self.has_items || !items.is_empty(), true);
        Ok(())
    }

    fn close(mut self: Box<Self>, quality: Quality) -> Result<Delivery> {
        if quality == Quality::Good && !self.is_valid {
            self.write(&[])?;
        }
        if self.target.is_stream() && self.is_valid && !self.syntax.closer.is_empty() {
            self.target.append(self.syntax.closer.as_bytes(), b"")?;
        }
        self.target.sync()?;
        Ok(Delivery::Delivered)
    }
}
