//! Reads CSV as spreadsheets save it: with any usual separator, a title above the header, and empty rows
//! and columns. Cells stay text. Where a file can be read in two ways, the error says so.

mod reading;

use std::borrow::Cow;
use std::io::Cursor;

use csv::{ReaderBuilder, StringRecord};
use serde::{Deserialize, Serializer};

use self::reading::Reading;
use crate::document::{Budget, Error, steps_for};
use crate::model::json::text_of;

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_COLUMNS: usize = 16_384;
/// A sentinel that is put after the text as a row of its own. If it comes back inside a cell, a quote was left open.
const END: &str = "\u{1}\u{4}";

pub const SKIPPED: &str = "is left out: it has more cells than there are columns";

/// The layout that a spider may give for a file. Its JSON form is part of the plugin interface.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CsvLayout {
    separator: Option<char>,
    /// The header's line, counted from 1.
    header_line: Option<u64>,
    /// The names for a file that has no header.
    columns: Option<Vec<String>>,
}

pub struct CsvRows {
    reader: csv::Reader<Cursor<String>>,
    record: StringRecord,
    separator: u8,
    /// The names of the columns. One that has no name has an empty string.
    names: Vec<String>,
    /// The lines of the rows that had more cells than there are columns.
    pub skipped: Vec<u64>,
}

fn reader<R: std::io::Read>(input: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(input)
}

/// Returns the number of cells up to the last that holds something.
fn extent(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
}

/// Returns the line that a record starts on. The reader's position is from before any blank lines.
fn line(record: &StringRecord, text: &str) -> u64 {
    record.position().map_or(0, |at| {
        at.line()
            + text[at.byte() as usize..]
                .bytes()
                .take_while(|byte| b"\r\n".contains(byte))
                .filter(|&byte| byte == b'\n')
                .count() as u64
    })
}

/// Returns the separator that the first line names, as Excel's `sep=;` does.
fn named_separator(text: &str) -> Option<char> {
    text.lines().next()?.trim_matches('"').strip_prefix("sep=")?.chars().next()
}

impl CsvRows {
    /// Returns the separators that a text may have.
    pub fn separators_in(text: &str) -> Vec<char> {
        let usual = || SEPARATORS.map(char::from).into_iter().filter(|&separator| text.contains(separator)).collect();
        named_separator(text).map_or_else(usual, |named| vec![named])
    }

    /// Returns a reader that takes no row for a header, for use with [`CsvRows::next_cells`].
    pub fn without_header(text: &str, separator: char, budget: &Budget) -> Result<Self, Error> {
        Self::new(text, &CsvLayout { separator: Some(separator), header_line: None, columns: Some(Vec::new()) }, budget)
    }

    pub fn new(text: &str, layout: &CsvLayout, budget: &Budget) -> Result<Self, Error> {
        budget.keep(text.len())?;
        budget.work(steps_for(text.len()))?;
        let start = text.trim_start().get(..5).unwrap_or_default().to_ascii_lowercase();
        if ["<!doc", "<html", "pk\u{3}\u{4}"].iter().any(|other| start.starts_with(other)) {
            return Err(Error::invalid("the body is a web page or a workbook, not CSV"));
        }
        // Lines are counted by their line feeds, which an old Mac's file has none of.
        let text = if text.contains('\n') { text.into() } else { Cow::from(text.replace('\r', "\n")) };
        let mut text = [text.trim_end_matches('\u{1A}'), "\n", END].concat();
        // A line that names the separator is blanked so that the others keep their numbers.
        let named = named_separator(&text);
        if named.is_some() {
            text.drain(..text.find('\n').unwrap_or(0));
        }
        let separators = match layout.separator.or(named).map(u8::try_from) {
            Some(Ok(separator)) if separator.is_ascii() => vec![separator],
            Some(_) => return Err(Error::invalid("a CSV separator must be an ASCII character")),
            None => SEPARATORS.into(),
        };
        let Some(mut reading) = Reading::best(&text, &separators, layout, budget)? else {
            return Ok(Self {
                reader: reader(Cursor::default(), b','),
                record: StringRecord::new(),
                separator: b',',
                names: Vec::new(),
                skipped: Vec::new(),
            });
        };
        let text = reading.unspaced.take().unwrap_or(text);
        let Reading { separator, ref header, .. } = reading;
        if header.len() > MAX_COLUMNS {
            return Err(Error::invalid(format_args!("the CSV has more than {MAX_COLUMNS} columns")));
        }
        if layout.columns.is_none() && layout.header_line.is_none() {
            reading.check_header(&text)?;
            reading.check_single_column(&separators)?;
        }
        let mut reader = reader(Cursor::new(text), separator);
        if layout.columns.is_none() {
            reader.records().find(|record| record.as_ref().is_ok_and(|record| record.position() == header.position()));
        }
        let names = layout.columns.clone().unwrap_or_else(|| names(header.iter().take(reading.width())));
        Ok(Self { reader, record: StringRecord::new(), separator, names, skipped: Vec::new() })
    }

    /// Returns the next row, as a JSON object with a text for each column.
    pub fn next(&mut self, budget: &Budget) -> Result<Option<String>, Error> {
        while let Some(line) = self.advance(budget)? {
            // Its cells have shifted, so any of them may be under the wrong name.
            if extent(&self.record) > self.names.len() {
                self.skipped.push(line);
                continue;
            }
            let cells = self.names.iter().zip(self.record.iter().chain(std::iter::repeat(""))).zip(1..);
            let named = cells.filter(|((name, cell), _)| !name.is_empty() || !cell.trim().is_empty());
            let pairs = named.map(|((name, cell), number)| {
                (if name.is_empty() { format!("column_{number}").into() } else { Cow::from(name) }, cell)
            });
            let mut json = Vec::with_capacity(2 * self.record.as_slice().len());
            serde_json::Serializer::new(&mut json).collect_map(pairs).map_err(Error::invalid)?;
            return Ok(text_of(&json));
        }
        Ok(None)
    }

    /// Returns the line and the cells of the next row that holds something.
    pub fn next_cells(&mut self, budget: &Budget) -> Result<Option<(u64, StringRecord)>, Error> {
        Ok(self.advance(budget)?.map(|line| (line, self.record.clone())))
    }

    /// Reads the next row that holds something into `record`, and returns its line.
    fn advance(&mut self, budget: &Budget) -> Result<Option<u64>, Error> {
        while self.reader.read_record(&mut self.record).map_err(Error::invalid)? {
            let (reader, record) = (&self.reader, &self.record);
            budget.work(self.names.len() + record.len() + steps_for(record.as_slice().len()))?;
            let text = reader.get_ref().get_ref();
            let line = line(record, text);
            let written =
                &text[record.position().map_or(0, |at| at.byte() as usize)..reader.position().byte() as usize];
            match record.as_slice().strip_suffix(END) {
                Some("") => break,
                end if end.is_some() || record.as_slice().contains('\n') && swallows_rows(written, self.separator) => {
                    return Err(Error::invalid(format_args!(
                        "line {line} of the CSV opens a quote that is never closed"
                    )));
                }
                _ if extent(record) == 0 => {}
                _ => return Ok(Some(line)),
            }
        }
        Ok(None)
    }
}

/// Returns whether a quote runs over lines to one that does not end a cell, and so was meant to open another.
fn swallows_rows(record: &str, separator: u8) -> bool {
    let pieces: Vec<_> = record.split('"').collect();
    let ends_cell = |after: &str| {
        after.trim_start_matches(' ').bytes().next().is_none_or(|next| next == separator || b"\r\n".contains(&next))
    };
    pieces[1..].as_chunks().0.iter().any(|[inside, after]| inside.contains('\n') && !ends_cell(after))
}

/// Returns the names of the columns. A name that comes again gets a number, so that no column hides another.
fn names<'a>(header: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut counts = foldhash::HashMap::<String, usize>::default();
    let mut numbered = |name: &str| {
        let mut name = name.to_owned();
        while let Some(count) = counts.get_mut(&name).filter(|_| !name.is_empty()) {
            *count += 1;
            name = format!("{name}_{count}");
        }
        counts.insert(name.clone(), 1);
        name
    };
    header.map(|name| numbered(name.trim())).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use serde_json::Value;

    use super::*;

    fn read(text: &str, layout: Value) -> Result<(Value, Vec<u64>), String> {
        let budget = Budget::ample();
        let mut rows =
            CsvRows::new(text, &serde_json::from_value(layout).unwrap(), &budget).map_err(|error| error.to_string())?;
        let json = std::iter::from_fn(|| rows.next(&budget).transpose());
        let all: Result<Value, _> = json.map(|row| row.map(|row| row.parse::<Value>().unwrap())).collect();
        Ok((all.map_err(|error| error.to_string())?, rows.skipped))
    }

    #[test]
    fn a_file_as_it_is_saved_reads_like_a_clean_one() {
        let expected = json!([{"sku": "007", "price": "1,50"}, {"sku": "008", "price": "2,00"}]);
        for text in [
            "sku,price\n007,\"1,50\"\n008,\"2,00\"",
            "sku;price\r\n007;1,50\r\n;\r\n\r\n008;2,00\r\n\u{1A}",
            "sku\tprice\r007\t1,50\r008\t2,00\r",
            "sep=|\nsku|price\n007|1,50\n008|2,00",
            "Price list;;\nMay;;\n;;\n sku ;price;\n007;1,50;\n008;2,00;",
            "Prices\nMay\n\nsku;price;\n007;1,50\n008;2,00",
            "Prices\n\nsku, price\n007, \"1,50\"\n008, \"2,00\"",
            "# by a tool, today\nsku;price\n007;1,50\n008;2,00",
        ] {
            assert_eq!(read(text, json!({})), Ok((expected.clone(), vec![])), "{text:?}");
        }
    }

    #[test]
    fn no_cell_is_lost_or_put_under_the_wrong_name() {
        let rows = json!([{"column_1": "0", "a": "1", "a_2": "2"}, {"a": "3", "a_2": ""}, {"a": "7", "a_2": "8"}, {"a": "9", "a_2": "9"}]);
        assert_eq!(read(",a,a\n0,1,2\n,3\n\n,4,5,6\n,7,8\n,9,9", json!({})), Ok((rows, vec![5])));
        assert_eq!(
            read("name\nAnn\nBob\nCy, Di\nEd\nFlo", json!({"separator": ";"})).unwrap().0[2],
            json!({"name": "Cy, Di"})
        );
        assert_eq!(read("name\nAnn\nBob", json!({})).unwrap().0, json!([{"name": "Ann"}, {"name": "Bob"}]));
        assert_eq!(
            read("sku,2024,\n1,a,x\n2,b,y", json!({})).unwrap().0[0],
            json!({"sku": "1", "2024": "a", "column_3": "x"})
        );
        let rows = json!([{"a": "1\r\n2", "b": "x"}, {"a": "3", "b": "y\r"}, {"a": "4", "b": "z"}]);
        assert_eq!(read("a,b\r\n\"1\r\n2\",x\r\n\r\n5,6,7\r\n3,\"y\r\"\r\n4,z\r\n", json!({})), Ok((rows, vec![5])));
        assert_eq!(read("", json!({})).unwrap().0, json!([]));
    }

    #[test]
    fn what_is_ambiguous_is_named_and_can_be_settled() {
        for (text, problem, layout, first) in [
            ("a,b;c\n1,2;3", "both ',' and ';'", json!({"separator": ";"}), json!({"a,b": "1,2", "c": "3"})),
            (
                "Made,today,\n\na,b,c\n1,2,3",
                "line 1 does not look like a header",
                json!({"header_line": 3}),
                json!({"a": "1", "b": "2", "c": "3"}),
            ),
            (
                "Price list,,May\nsku,name,price\n1,a,2",
                "line 1 does not look like a header",
                json!({"header_line": 2}),
                json!({"sku": "1", "name": "a", "price": "2"}),
            ),
            (
                "Tea,1.50\nPot,2.00",
                "line 1 does not look like a header",
                json!({"columns": ["x", "y"]}),
                json!({"x": "Tea", "y": "1.50"}),
            ),
            (
                "Rates\nid,year,rate,note\na,1,2\nb,3,4\nc,5,6",
                "most of its rows",
                json!({"header_line": 2}),
                json!({"id": "a", "year": "1", "rate": "2", "note": ""}),
            ),
            (
                "1,2\n3,4",
                "line 1 does not look like a header",
                json!({"columns": ["x", "y"]}),
                json!({"x": "1", "y": "2"}),
            ),
        ] {
            assert!(read(text, json!({})).unwrap_err().contains(problem), "{text}");
            assert_eq!(read(text, layout).unwrap().0[0], first);
        }
        assert!(
            read("a,b\n\"12 pizza,2\n3,4\n5,\"x\"\n7,8", json!({}))
                .unwrap_err()
                .contains("line 2 of the CSV opens a quote")
        );
        assert!(read("a,b\n1,2\n3,\"x\n5,6", json!({})).unwrap_err().contains("line 3 of the CSV opens a quote"));
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn what_a_csv_writer_writes_reads_back(separator in prop::sample::select(&SEPARATORS[..]), rows in prop::collection::vec(["x[,;|\t\"\n é]{0,3}", "[,;|\t\"\n é]{0,3}"], 0..5)) {
            let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
            std::iter::once(&["a".into(), "b".into()]).chain(&rows).for_each(|row| writer.write_record(row).unwrap());
            let expected: Value = rows.iter().map(|[a, b]| json!({"a": a, "b": b})).collect();
            match read(&String::from_utf8(writer.into_inner().unwrap()).unwrap(), json!({})) {
                Ok(found) => prop_assert_eq!(found, (expected, vec![])),
                Err(problem) => prop_assert!(problem.contains("ambiguous")),
            }
        }
    }
}
