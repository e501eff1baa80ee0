//! Start URLs from a file: one on each line, or a column of a table as a spreadsheet saves it.
//!
//! No error repeats a line, since it may hold a password.

mod table;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use url::Url;

use self::table::UrlTable;
use crate::context::Log;
use crate::model::{looks_like_url, parse_typed_url};

const MAX_BYTES: u64 = 256 << 20;
/// No more rows than this are taken for titles and a heading.
const MAX_HEADING_ROWS: usize = 20;

/// The kind of file that a list of URLs is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UrlListFormat {
    /// A comma or a semicolon that follows a URL is part of it, unless a heading has several columns.
    Text,
    /// A comma or a semicolon outside quotes begins another column, unless a heading has only one.
    Csv,
}

impl UrlListFormat {
    /// Returns the format that a file's name suggests.
    pub fn of(path: &Path) -> Self {
        if path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("csv")) { Self::Csv } else { Self::Text }
    }
}

/// Reads up to 256 MiB of URLs, from the lines of a file or from the one column that holds some. It skips a heading,
/// empty lines and comments.
pub fn read_url_list(source: impl Read, format: UrlListFormat) -> Result<Vec<Url>> {
    let text = text_of(source)?;
    match UrlTable::find(&text, format)? {
        Some(table) => table.urls_in(table.only_column()?),
        None => urls_on_lines(&text, format),
    }
}

/// Reads the URLs in one column of a CSV file, which is given by its heading or by its number from 1.
pub fn read_url_column(source: impl Read, column: &str) -> Result<Vec<Url>> {
    let text = text_of(source)?;
    match UrlTable::find(&text, UrlListFormat::Csv)? {
        Some(table) => table.urls_in(table.column_named(column)?),
        None => {
            let mut heading = lines(&text).map(|(_, line)| unquoted(line).unwrap_or(line)).take(MAX_HEADING_ROWS);
            let is_it = column == "1" || heading.any(|name| name.eq_ignore_ascii_case(column));
            ensure!(is_it, "it has one column, which is not {column:?}; leave out --url-column");
            urls_on_lines(&text, UrlListFormat::Csv)
        }
    }
}

/// Decodes the file. What is not UTF-8 is an error only in a URL, so the other columns may be in any encoding.
fn text_of(source: impl Read) -> Result<String> {
    let bytes = crate::settings::read_bytes(source, MAX_BYTES)?;
    ensure!(!bytes.starts_with(b"PK\x03\x04"), "it is a workbook; save its sheet as CSV");
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    ensure!(!text.contains('\0'), "it is not UTF-8 text; save it as CSV in UTF-8");
    Ok(text.into_owned())
}

/// Returns each line that holds something, with its number. A spreadsheet saves an empty row as its separators.
fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim));
    lines.filter(|(_, line)| !line.starts_with('#') && line.contains(|c| !",;\t\"\u{1A}".contains(c)))
}

fn unquoted(line: &str) -> Option<&str> {
    line.strip_prefix('"')?.strip_suffix('"').filter(|inner| !inner.contains('"'))
}

/// Returns whether a cell is meant as a URL, even if it is mistyped, and so is no heading.
fn is_meant_as_url(cell: &str) -> bool {
    let word = cell.split_whitespace().next().unwrap_or_default();
    let is_mistyped = word.contains(":/") || ["http//", "https//", "www."].iter().any(|start| word.starts_with(start));
    is_mistyped || looks_like_url(cell)
}

fn note_heading(last_line: u64) {
    Log::general().info(format_args!("Taking the list's line {last_line} for its heading"));
}

fn urls_on_lines(text: &str, format: UrlListFormat) -> Result<Vec<Url>> {
    let is_address =
        |line: &str| line.starts_with(char::is_lowercase) && line.contains(['/', ':']) && !line.contains([' ', ',']);
    let is_heading =
        |(_, line): &(u64, &str)| !is_address(line) && !line.split(['"', ',', ';', '\t']).any(is_meant_as_url);
    let heading: Vec<_> = lines(text).take(MAX_HEADING_ROWS).take_while(is_heading).collect();
    let rows = || lines(text).skip(heading.len());
    let has_separator = |line: &str| unquoted(line).is_none() && line.contains([',', ';']);
    // What seems the heading of one column may be the title of a table whose every row has a separator.
    let is_one_column =
        format == UrlListFormat::Text || !heading.is_empty() && !rows().all(|(_, line)| has_separator(line));
    let url_on = |line: &str| {
        ensure!(
            !has_separator(line) || is_one_column && !line.ends_with([',', ';']),
            "it seems to have several columns; name each in a heading, or put a URL with a comma or a semicolon in double quotes"
        );
        url_in(unquoted(line).unwrap_or(line))
    };
    let urls = rows().map(|(number, line)| url_on(line).with_context(|| format!("line {number}")));
    let urls: Vec<_> = urls.collect::<Result<_>>()?;
    ensure!(!urls.is_empty(), "it holds no URL");
    match heading[..] {
        [] => {}
        [(line, _)] => note_heading(line),
        [(first, _), .., (last, _)] => {
            Log::general()
                .warn(format_args!("the list's lines {first} to {last} hold no URL, and are taken for titles"));
        }
    }
    Ok(urls)
}

fn url_in(cell: &str) -> Result<Url> {
    let cell = cell.trim();
    ensure!(!cell.contains(char::REPLACEMENT_CHARACTER), "it is not UTF-8 text; save it as CSV in UTF-8");
    ensure!(looks_like_url(cell), "it is not a URL or a domain; put # and a space before a line to leave it out");
    ensure!(!cell.contains(char::is_whitespace), "it has more than a URL; keep one, and write a space in it as %20");
    parse_typed_url(cell).map_err(anyhow::Error::msg)
}
