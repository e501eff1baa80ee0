//! Reading a feed back, with libraries that share no code with its writer.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use rusqlite::types::Value as Cell;
use serde_json::Value;

use super::Folder;

/// An item's fields as text, less those that are null or empty.
pub type Row = BTreeMap<String, String>;

fn row(cells: impl IntoIterator<Item = (String, String)>) -> Row {
    cells.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

pub fn as_row(item: &Value) -> Row {
    let text = |value: &Value| {
        if value.is_null() { String::new() } else { value.as_str().map_or_else(|| value.to_string(), String::from) }
    };
    row(item.as_object().unwrap().iter().map(|(name, value)| (name.clone(), text(value))))
}

impl Folder {
    pub fn rows(&self, feed: &str) -> Vec<Row> {
        if let Some((url, table)) = feed.split_once("?table=") {
            let rows = postgres::Client::connect(url, postgres::NoTls)
                .unwrap()
                .query(&format!("SELECT row_to_json(t)::text FROM {table} t"), &[]);
            return rows.unwrap().iter().map(|found| as_row(&serde_json::from_str(found.get(0)).unwrap())).collect();
        }
        let (file, mut text) = (File::open(self.path(feed)).unwrap(), String::new());
        let mut content: Box<dyn Read> = match feed.rsplit('.').next().unwrap() {
            "parquet" => return parquet_rows(file),
            "sqlite" => return sqlite_rows(&rusqlite::Connection::open(self.path(feed)).unwrap()),
            "gz" => Box::new(flate2::read::MultiGzDecoder::new(file)),
            "zst" => Box::new(zstd::Decoder::new(file).unwrap()),
            _ => Box::new(file),
        };
        content.read_to_string(&mut text).unwrap();
        let text = text.trim_start_matches('\u{FEFF}');
        match feed.split('.').nth(1).unwrap() {
            "jsonl" => text
                .lines()
                .filter(|line| !line.is_empty())
                .map(|line| as_row(&serde_json::from_str(line).unwrap()))
                .collect(),
            "json" => serde_json::from_str::<Vec<Value>>(text).unwrap().iter().map(as_row).collect(),
            "csv" => csv::Reader::from_reader(text.as_bytes())
                .deserialize::<Row>()
                .map(|cells| row(cells.unwrap()))
                .collect(),
            _ => xml_rows(text),
        }
    }
}

fn xml_rows(text: &str) -> Vec<Row> {
    let document = roxmltree::Document::parse(text).unwrap();
    let cell = |field: roxmltree::Node<'_, '_>| {
        (field.attribute("name").unwrap_or(field.tag_name().name()).into(), field.text().unwrap_or_default().into())
    };
    document
        .root_element()
        .children()
        .filter(|node| node.is_element())
        .map(|item| row(item.children().map(cell)))
        .collect()
}

fn parquet_rows(file: File) -> Vec<Row> {
    let cell = |(name, field)| match field {
        Field::Null => (name, String::new()),
        Field::Str(text) => (name, text),
        Field::Double(number) => (name, number.to_string()),
        other => (name, other.to_string()),
    };
    SerializedFileReader::new(file)
        .unwrap()
        .into_iter()
        .map(|found| row(found.unwrap().into_columns().into_iter().map(cell)))
        .collect()
}

fn sqlite_rows(connection: &rusqlite::Connection) -> Vec<Row> {
    let mut query = connection.prepare("SELECT * FROM items").unwrap();
    let names: Vec<String> = query.column_names().map(String::from).collect();
    let text = |cell| match cell {
        Cell::Integer(number) => number.to_string(),
        Cell::Real(number) => number.to_string(),
        Cell::Text(text) => text,
        _ => String::new(),
    };
    let rows = query
        .query_map([], |found| Ok(row(names.iter().cloned().zip((0..).map(|place| text(found.get_unwrap(place)))))));
    rows.unwrap().map(Result::unwrap).collect()
}

/// One feed of each format and compression, the database's last.
pub fn every_feed(server: &super::Postgres, stem: &str) -> Vec<String> {
    let suffixes = ["jsonl", "json", "csv", "xml", "parquet", "sqlite", "jsonl.gz", "json.zst", "csv.gz", "xml.zst"];
    suffixes.iter().map(|suffix| format!("{stem}.{suffix}")).chain([server.url(stem)]).collect()
}

pub fn flags(flag: &str, feeds: &[String]) -> String {
    feeds.iter().map(|feed| format!(" {flag} {feed}")).collect()
}

/// How many of the titles below `count` are missing, and how many rows are too many.
pub fn lost_and_repeated(rows: &[Row], field: &str, count: usize) -> (usize, usize) {
    let found: std::collections::BTreeSet<usize> = rows.iter().map(|row| row[field].parse().unwrap()).collect();
    ((0..count).filter(|number| !found.contains(number)).count(), rows.len() - found.len())
}
