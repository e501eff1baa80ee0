//! Items that wait in a file, as JSON Lines, until the crawl ends.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};

use anyhow::Result;

use crate::model::Item;

pub struct ItemSpool {
    file: File,
    /// The length of the file's whole lines.
    bytes: u64,
}

impl ItemSpool {
    /// Returns an empty spool. What the file holds stays until the first items come.
    pub fn new(file: File) -> Self {
        Self { file, bytes: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Adds items, each given as its JSON or as its stored line.
    pub fn push<'a>(&mut self, items: impl Iterator<Item = &'a str>) -> Result<()> {
        if self.is_empty() {
            self.file.set_len(0)?;
        }
        let lines: String = items.flat_map(|item| [item, "\n"]).collect();
        self.file.seek(SeekFrom::Start(self.bytes))?;
        self.file.write_all(lines.as_bytes()).inspect_err(|_| _ = self.file.set_len(self.bytes))?;
        self.bytes += lines.len() as u64;
        Ok(())
    }

    /// Gives the items back, in batches whose fields take about `memory` bytes once they are parsed.
    pub fn each_batch(&mut self, memory: usize, mut take: impl FnMut(&[Item]) -> Result<()>) -> Result<()> {
        self.file.rewind()?;
        let mut lines = BufReader::new((&self.file).take(self.bytes)).lines().peekable();
        while lines.peek().is_some() {
            let (mut items, mut bytes) = (Vec::new(), 0);
            while let Some(line) = lines.next_if(|_| bytes < memory).transpose()? {
                bytes += 8 * line.len() + 256;
                items.push(Item::from_line(&line).map_err(anyhow::Error::msg)?);
            }
            take(&items)?;
        }
        Ok(())
    }
}
