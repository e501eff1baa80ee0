//! Reading a feed back, with libraries that share no code with its writer.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use rusqlite::types::Value as Cell;
use serde_json::Value;

use super::{Folder, PATIENCE, Site, json, reply};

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
    pub fn sqlite(&self, name: &str) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(name)).unwrap()
    }

    pub fn titles(&self, feed: &str) -> Vec<String> {
        self.rows(feed).iter().map(|row| row["title"].clone()).collect()
    }

    /// What an `-O` feed has gathered beside its old content.
    pub fn gathered(&self, feed: &str) -> Vec<Row> {
        if feed.ends_with(".sqlite") {
            sqlite_rows(&self.sqlite(feed), "wasmcrawl_partial_items")
        } else if feed.contains("?table=") {
            self.rows(&feed.replace("?table=", "?table=wasmcrawl_partial_"))
        } else {
            self.rows(&format!("{feed}.partial"))
        }
    }

    /// The names in it, less those of the project itself.
    pub fn outputs(&self) -> Vec<String> {
        let names = self.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let own = ["plugins", "wasmcrawl.toml", ".wasmcrawl", "stats.json", "job"];
        let mut names: Vec<_> = names.filter(|name| !own.contains(&name.as_str())).collect();
        names.sort();
        names
    }

    pub fn rows(&self, feed: &str) -> Vec<Row> {
        if let Some((url, table)) = feed.split_once("?table=") {
            let rows = postgres::Client::connect(url, postgres::NoTls)
                .unwrap()
                .query(&format!("SELECT row_to_json(t)::text FROM {table} t"), &[]);
            return rows.unwrap().iter().map(|found| as_row(&serde_json::from_str(found.get(0)).unwrap())).collect();
        }
        let (file, mut text) = (File::open(self.path(feed)).unwrap(), String::new());
        let feed = feed.trim_end_matches(".partial");
        let mut content: Box<dyn Read> = match feed.rsplit('.').next().unwrap() {
            "parquet" => return parquet_rows(file),
            "sqlite" => return sqlite_rows(&self.sqlite(feed), "items"),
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

fn sqlite_rows(connection: &rusqlite::Connection, table: &str) -> Vec<Row> {
    let mut query = connection.prepare(&format!("SELECT * FROM {table}")).unwrap();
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

/// A chain of pages from `/0` that makes the probe give these items in order. The last comes late
/// enough to be written apart from the others.
pub fn serve(items: &[Value]) -> Site {
    let site = Site::new();
    for (number, item) in items.iter().enumerate() {
        let is_last = number + 1 == items.len();
        let requests = if is_last { json!([]) } else { json!([{"url": format!("/{}", number + 1)}]) };
        let body = json!({"item": item, "requests": requests}).to_string();
        site.answer(&format!("/{number}"), move |_| {
            std::thread::sleep(Duration::from_millis(if is_last { 200 } else { 0 }));
            reply(200, &["Content-Type: application/json"], &body)
        });
    }
    site
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(5));
    }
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
