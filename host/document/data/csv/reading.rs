//! Detects a file's separator and header from its first rows.

use csv::StringRecord;

use super::{CsvLayout, END, extent, line, reader};
use crate::document::{Budget, Error, Spent, steps_for};

const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 20;

/// One way to read the start of a file.
pub struct Reading {
    pub separator: u8,
    /// The text to read instead of the file's, if that has a space after each separator.
    pub unspaced: Option<String>,
    titles: usize,
    pub header: StringRecord,
    rows: Vec<StringRecord>,
    /// The number of rows that are as wide as the header, the header included.
    fitting: usize,
    /// The number of rows that hold something beyond the header's last name.
    wider: usize,
}

impl Reading {
    fn of(text: &str, separator: u8, layout: &CsvLayout, budget: &Budget) -> Result<Option<Self>, Spent> {
        charge_for_reading(text, separator, budget)?;
        let Some(mut reading) = Self::as_written(text, separator, layout) else { return Ok(None) };
        if reading.header.len() > 1 && reading.header.iter().skip(1).all(|cell| cell.starts_with(' ')) {
            let text = unspaced(text, separator);
            charge_for_reading(&text, separator, budget)?;
            let Some(again) = Self::as_written(&text, separator, layout) else { return Ok(None) };
            reading = Self { unspaced: Some(text), ..again };
        }
        // What looked like titles were rows of one column, unless most of what follows fits.
        let titles_hold =
            reading.titles == 0 || reading.wider > 0 || reading.fitting > 1 && 2 * reading.fitting > reading.rows.len();
        Ok(titles_hold.then_some(reading))
    }

    fn as_written(text: &str, separator: u8, layout: &CsvLayout) -> Option<Self> {
        let records = reader(text.as_bytes(), separator).into_records().map_while(Result::ok);
        let records = records.filter(|record| {
            extent(record) > 0 && &record[0] != END && line(record, text) >= layout.header_line.unwrap_or(0)
        });
        let records: Vec<_> = records.take(SAMPLE_ROWS).collect();
        let is_title = |record: &StringRecord| extent(record) == 1 || record[0].starts_with("# ");
        let titles = records.iter().take(MAX_TITLE_ROWS).position(|record| !is_title(record));
        let titles = titles.filter(|_| layout.header_line.is_none() && layout.columns.is_none()).unwrap_or(0);
        let (header, rows) = records[titles..].split_first()?;
        Some(Self {
            separator,
            unspaced: None,
            titles,
            rows: rows.into(),
            fitting: 1 + rows.iter().filter(|row| (extent(header)..=header.len()).contains(&row.len())).count(),
            wider: rows.iter().filter(|row| extent(row) > extent(header)).count(),
            header: header.clone(),
        })
    }

    pub fn best(text: &str, separators: &[u8], layout: &CsvLayout, budget: &Budget) -> Result<Option<Self>, Error> {
        let mut readings: Vec<_> = separators
            .iter()
            .filter_map(|&separator| Self::of(text, separator, layout, budget).transpose())
            .collect::<Result<_, _>>()?;
        let rank = |reading: &Self| (reading.header.len() > 1, reading.fitting, extent(&reading.header));
        readings.sort_by_key(|reading| std::cmp::Reverse(rank(reading)));
        if let [first, second, ..] = readings.as_slice()
            && first.header.len() > 1
            && rank(first) == rank(second)
        {
            let [first, second] = [first, second].map(|reading| char::from(reading.separator));
            return Err(ambiguous(format_args!(
                "both {first:?} and {second:?} could separate its cells; give the separator"
            )));
        }
        Ok(readings.into_iter().next())
    }

    /// Returns the number of columns. Columns after the last name count if most rows fill them. If few do, those
    /// rows' cells have shifted.
    pub fn width(&self) -> usize {
        if 2 * self.wider > self.rows.len() { self.header.len() } else { extent(&self.header) }
    }

    /// Refuses to read as one column what is a table under titles that were not recognised.
    pub fn check_single_column(&self, separators: &[u8]) -> Result<(), Error> {
        let splits_most = |separator: &&u8| {
            let splits = |row: &&StringRecord| row[0].matches(char::from(**separator)).nth(1).is_some();
            **separator != self.separator && 2 * self.rows.iter().filter(splits).count() > self.rows.len() + 1
        };
        match separators.iter().find(splits_most).filter(|_| self.header.len() == 1) {
            None => Ok(()),
            Some(&separator) => Err(ambiguous(format_args!(
                "{:?} splits most of its rows but not its header; give the header's line, or the separator",
                char::from(separator)
            ))),
        }
    }

    /// Refuses a header that may be a title or a row of data.
    pub fn check_header(&self, text: &str) -> Result<(), Error> {
        let number = |cell: &str| cell.trim().replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
        let is_blank = |cell: &str| cell.trim().is_empty();
        let too_wide = self.rows.iter().filter(|row| extent(row) > self.width()).count();
        // Years are common as the names of columns.
        let is_data = self.header.iter().all(|cell| is_blank(cell) || number(cell).is_some())
            || self
                .header
                .iter()
                .filter_map(number)
                .any(|number| number.fract() != 0.0 || !(1800.0..2200.0).contains(&number));
        let is_title = self.header.iter().skip(1).any(is_blank)
            && matches!(self.rows.as_slice(), [first, second, ..] if first.iter().all(|cell| !is_blank(cell) && number(cell).is_none()) && second.iter().any(|cell| number(cell).is_some()));
        let is_narrow = too_wide > 0 && 2 * too_wide >= self.fitting;
        if is_narrow && text.contains("\\\"") {
            Err(ambiguous(format_args!("it escapes quotes with a backslash, where CSV doubles them")))
        } else if is_narrow || is_data || is_title {
            Err(ambiguous(format_args!(
                "line {} does not look like a header for the rows below it; give the header's line, or the columns",
                line(&self.header, text)
            )))
        } else {
            Ok(())
        }
    }
}

/// Charges for reading the file. A cell takes many times its separator's one byte, and the reader cannot be stopped
/// within a row. So where the file could have too many for the budget, they are counted first.
fn charge_for_reading(text: &str, separator: u8, budget: &Budget) -> Result<(), Spent> {
    const CELL_BYTES: usize = 4 * size_of::<usize>();
    budget.work(steps_for(text.len()))?;
    if budget.fits(CELL_BYTES * text.len()).is_ok() {
        return Ok(());
    }
    let mut reader = csv_core::ReaderBuilder::new().delimiter(separator).build();
    let (mut rest, mut cells, mut widest) = (text.as_bytes(), 0, 0);
    let (mut content, mut ends) = ([0; 4096], [0; 256]);
    while !rest.is_empty() {
        let (result, read, _, ended) = reader.read_record(rest, &mut content, &mut ends);
        (rest, cells) = (&rest[read..], cells + ended);
        widest = widest.max(cells);
        if result == csv_core::ReadRecordResult::Record {
            cells = 0;
        }
        budget.work(1 + steps_for(read))?;
    }
    budget.fits(CELL_BYTES * text.len().min(SAMPLE_ROWS * widest))
}

fn ambiguous(problem: std::fmt::Arguments<'_>) -> Error {
    Error::invalid(format_args!("the CSV is ambiguous: {problem}"))
}

/// Drops the space after each separator that is not in quotes, so that a quote after it counts.
fn unspaced(text: &str, separator: u8) -> String {
    let (spaced, plain) = (format!("{} ", char::from(separator)), char::from(separator).to_string());
    let pieces = text
        .split('"')
        .enumerate()
        .map(|(number, piece)| if number % 2 == 0 { piece.replace(&spaced, &plain) } else { piece.into() });
    pieces.collect::<Vec<_>>().join("\"")
}
