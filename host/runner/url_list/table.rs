//! Finds the separator, the heading and the column of URLs in a list that has several columns.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use url::Url;

use super::{MAX_HEADING_ROWS, UrlListFormat, is_meant_as_url, note_heading, url_in};
use crate::clock::Deadline;
use crate::context::Log;
use crate::document::{Budget, CsvRows, Error};
use crate::model::looks_like_url;
use crate::text::counted;

/// The layout is told from this many rows, within this many bytes.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: usize = 1 << 20;

/// A row's line, and its cells.
type NumberedRow = (u64, StringRecord);

/// A list as it reads with one separator.
pub struct UrlTable<'a> {
    text: &'a str,
    separator: char,
    /// This is the row before the first URL that most looks like a heading. Any above it are titles.
    heading: Option<NumberedRow>,
    /// These are the first rows, from the first URL on.
    sample: Vec<NumberedRow>,
}

/// Returns whether a row is a comment. Beside a URL, a cell such as `#1`, `#sale` or `#N/A` is data.
fn is_comment((_, cells): &NumberedRow) -> bool {
    let Some(rest) = cells[0].trim().strip_prefix('#').filter(|rest| !rest.is_empty()) else { return false };
    rest.starts_with(char::is_whitespace) || is_meant_as_url(rest) || !cells.iter().skip(1).any(is_meant_as_url)
}

/// Returns the first of the fullest rows, among those that name a column of URLs if any does.
fn heading_among(above: Vec<NumberedRow>) -> Option<NumberedRow> {
    let names_urls = |cell: &str| ["url", "link", "site"].iter().any(|word| cell.to_lowercase().contains(word));
    above.into_iter().take(MAX_HEADING_ROWS).rev().max_by_key(|(_, cells)| {
        let filled = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        (filled > 1 && cells.iter().any(names_urls), filled)
    })
}

/// Returns the rows that are not comments.
fn rows(text: &str, separator: char) -> Result<impl Iterator<Item = Result<NumberedRow, Error>>> {
    let budget = Budget::new(Deadline::after(Duration::from_secs(86_400)), usize::MAX);
    let mut reader = CsvRows::without_header(text, separator, &budget)?;
    Ok(std::iter::from_fn(move || reader.next_cells(&budget).transpose())
        .filter(move |row| !row.as_ref().is_ok_and(is_comment)))
}

impl<'a> UrlTable<'a> {
    /// Returns the list as a table, or `None` if it has one column.
    pub fn find(text: &'a str, format: UrlListFormat) -> Result<Option<Self>> {
        let start = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
        let mut tables = Vec::new();
        for separator in CsvRows::separators_in(start) {
            let mut above: Vec<_> = rows(start, separator)?.map_while(Result::ok).take(SAMPLE_ROWS).collect();
            let has_url = |(_, cells): &NumberedRow| cells.iter().any(is_meant_as_url);
            let Some(first) = above.iter().position(has_url) else { continue };
            let table = Self { text, separator, sample: above.split_off(first), heading: heading_among(above) };
            tables.extend(table.has_columns(format).then_some(table));
        }
        // A tab is never part of a URL. Any other wrong separator hides the first URL, makes the rows uneven, or
        // leaves the real one in the URLs.
        let separators: Vec<_> = tables.iter().map(|table| table.separator).collect();
        let rank = |table: &Self| {
            (table.separator != '\t', table.sample[0].0, table.uneven_rows(), table.rows_without_clean_url(&separators))
        };
        tables.sort_by_cached_key(rank);
        if let [first, second, ..] = tables.as_slice()
            && rank(first) == rank(second)
        {
            let (first, second) = (first.separator, second.separator);
            bail!(
                "both {first:?} and {second:?} could separate its columns; name one on a first line such as sep={second}"
            );
        }
        Ok(tables.into_iter().next())
    }

    fn has_columns(&self, format: UrlListFormat) -> bool {
        let first = &self.sample[0].1;
        let has_names = self.heading.as_ref().is_some_and(|(_, names)| names.len() > 1);
        let is_ragged = format == UrlListFormat::Csv && self.sample.iter().any(|(_, cells)| cells.len() > 1);
        if has_names && (first.len() > 1 || is_ragged) {
            return true;
        }
        let is_even = self.sample.iter().all(|(_, cells)| cells.len() == first.len() && cells.len() > 1);
        let may_be_in_urls = is_meant_as_url(&first[0]);
        is_even
            && (self.separator == '\t' || self.heading.is_none() && (!may_be_in_urls || format == UrlListFormat::Csv))
    }

    fn uneven_rows(&self) -> usize {
        self.heading.iter().chain(&self.sample).filter(|(_, cells)| cells.len() != self.width()).count()
    }

    fn rows_without_clean_url(&self, separators: &[char]) -> usize {
        let is_clean = |cell: &str| looks_like_url(cell) && !cell.contains(separators);
        self.sample.iter().filter(|(_, cells)| !cells.iter().any(is_clean)).count()
    }

    fn width(&self) -> usize {
        let widest = self.heading.iter().chain(&self.sample[..1]).map(|(_, cells)| cells.len());
        widest.max().unwrap_or_default()
    }

    fn name_of(&self, column: usize) -> Option<&str> {
        self.heading.as_ref()?.1.get(column).map(str::trim).filter(|name| !name.is_empty())
    }

    fn label(&self, column: usize) -> String {
        self.name_of(column).map_or_else(|| (column + 1).to_string(), |name| format!("{name:?}"))
    }

    fn labels(&self, columns: impl IntoIterator<Item = usize>) -> String {
        columns.into_iter().map(|column| self.label(column)).collect::<Vec<_>>().join(", ")
    }

    /// Returns the one column in which at least half of what is filled in is a URL.
    pub fn only_column(&self) -> Result<usize> {
        let holds_urls = |&column: &usize| {
            let cells = self.sample.iter().filter_map(|(_, cells)| cells.get(column));
            let filled = cells.filter(|cell| !cell.trim().is_empty());
            2 * filled.clone().filter(|cell| is_meant_as_url(cell)).count() >= filled.count().max(1)
        };
        match (0..self.width()).filter(holds_urls).collect::<Vec<_>>()[..] {
            [column] => Ok(column),
            [] => {
                bail!("no column holds mostly URLs; choose one of {} with --url-column", self.labels(0..self.width()))
            }
            ref several => {
                bail!("the columns {} hold URLs; choose one with --url-column", self.labels(several.to_vec()))
            }
        }
    }

    pub fn column_named(&self, name: &str) -> Result<usize> {
        let is_it =
            |&column: &usize| self.name_of(column).is_some_and(|own| own.to_lowercase() == name.trim().to_lowercase());
        match (0..self.width()).filter(is_it).collect::<Vec<_>>()[..] {
            [column] => Ok(column),
            [] => {
                (name.parse().ok().filter(|number| (1..=self.width()).contains(number)).map(|number: usize| number - 1))
                    .with_context(|| {
                        format!("it has no column {name:?}; its columns are {}", self.labels(0..self.width()))
                    })
            }
            _ => bail!("several columns are named {name:?}; give the number of one"),
        }
    }

    pub fn urls_in(&self, column: usize) -> Result<Vec<Url>> {
        let (mut urls, mut empty_lines) = (Vec::new(), Vec::new());
        let (first_line, label) = (self.heading.as_ref().map_or(0, |(line, _)| line + 1), self.label(column));
        let width =
            self.heading.as_ref().map(|(_, names)| names.len()).filter(|&width| width > 1).unwrap_or(self.width());
        for row in rows(self.text, self.separator)? {
            let (line, cells) = row?;
            if line < first_line {
                continue;
            }
            ensure!(
                cells.iter().skip(width).all(|cell| cell.trim().is_empty()),
                "line {line} has more cells than there are columns; put a cell with {:?} in double quotes",
                self.separator
            );
            match cells.get(column).filter(|cell| !cell.trim().is_empty()) {
                Some(cell) => urls.push(url_in(cell).with_context(|| format!("line {line}, column {label}"))?),
                None => empty_lines.push(line),
            }
        }
        ensure!(!urls.is_empty(), "its column {label} holds no URL");
        self.heading.as_ref().inspect(|(line, _)| note_heading(*line));
        Log::general().info(format_args!("Read {} from the list's column {label}", counted(urls.len() as u64, "URL")));
        if let Some(first) = empty_lines.first() {
            let rows = counted(empty_lines.len() as u64, "row");
            Log::general()
                .warn(format_args!("the list has {rows} with no URL in that column, the first on line {first}"));
        }
        Ok(urls)
    }
}
