//! The formats of feeds, one file each. Only Markdown drops a field, and none lets an item's text be more than text.

pub mod csv;
mod exported;
pub mod markdown;
pub mod parquet;
pub mod records;
pub mod text;
pub mod xml;

use anyhow::{Result, bail};

use self::text::TextFeed;
use super::output::FeedOutput;
use super::{Feed, FeedContext, Sink};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    JsonLines,
    Json,
    Csv,
    Xml,
    Parquet,
    /// The `markdown` field of each item, in one text or in a file for each page.
    Markdown,
    /// Each item is a row of a table, which a database destination lays out.
    Rows,
    /// One of a Scrapy project's exporters makes the bytes.
    Exported,
}

impl Format {
    /// The cure for a feed whose name gives no format.
    pub const ADVICE: &str =
        "end it in .jsonl, .json, .csv, .xml, .parquet, .sqlite or .md, or add a format as in FILE:csv";

    /// Returns the format that a file's suffix or the word after its colon stands for.
    pub fn named(word: &str) -> Option<Self> {
        Some(match word {
            "jsonl" | "jsonlines" | "jl" | "ndjson" => Self::JsonLines,
            "json" => Self::Json,
            "csv" => Self::Csv,
            "xml" => Self::Xml,
            "parquet" => Self::Parquet,
            "markdown" | "md" => Self::Markdown,
            "sqlite" | "sqlite3" | "db" => Self::Rows,
            _ => return None,
        })
    }
}

/// Returns the sink that writes items to an output in the feed's format.
pub fn open(output: FeedOutput, feed: &Feed, context: &FeedContext) -> Result<Box<dyn Sink>> {
    Ok(match feed.format {
        Format::JsonLines => Box::new(TextFeed::open(output, text::JSON_LINES)?),
        Format::Json if feed.project.is_some() => Box::new(TextFeed::open(output, text::SCRAPY_JSON)?),
        Format::Json => Box::new(TextFeed::open(output, text::JSON)?),
        Format::Xml if feed.project.is_some() => Box::new(TextFeed::open(output, xml::SCRAPY_XML)?),
        Format::Xml => Box::new(TextFeed::open(output, xml::XML)?),
        Format::Csv => Box::new(csv::Csv::open(output, feed)?),
        Format::Parquet => Box::new(parquet::Parquet::open(output, feed, context)?),
        Format::Markdown => Box::new(markdown::MarkdownText::open(output)?),
        Format::Exported => Box::new(exported::ExportedFeed::open(output, feed)?),
        Format::Rows => bail!("SQLite needs a file"),
    })
}
