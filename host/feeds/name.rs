//! A feed as the operator names it: `FILE`, `FILE:FORMAT`, `-` for standard output, or a PostgreSQL URL.

use std::fmt;
use std::path::{Path, PathBuf};

use super::postgres::Address;
use crate::settings::FeedSetting;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    JsonLines,
    Json,
    Csv,
    Xml,
    Parquet,
    Sqlite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Stdout,
    File(PathBuf),
    Postgres(Address),
}

#[derive(Clone, Debug)]
pub struct Feed {
    pub place: Place,
    pub format: Format,
    pub compression: Option<Compression>,
    /// `-O`: the old content goes.
    pub replace: bool,
    /// It is a Parquet file that its job has written, and writes whole again in each run.
    pub is_rewritten_by_job: bool,
    /// A new CSV file starts with a byte order mark.
    pub has_bom: bool,
    /// Empty is all.
    pub fields: Vec<String>,
    /// Its full name before `%(time)s` was filled in, by which a job knows it again. It holds no password.
    pub pattern: String,
}

fn split_compression(name: &str) -> (&str, Option<Compression>) {
    match name.rsplit_once('.') {
        Some((rest, "gz")) => (rest, Some(Compression::Gzip)),
        Some((rest, "zst" | "zstd")) => (rest, Some(Compression::Zstd)),
        _ => (name, None),
    }
}

fn format(word: &str) -> Option<Format> {
    Some(match word {
        "jsonl" | "jsonlines" | "jl" | "ndjson" => Format::JsonLines,
        "json" => Format::Json,
        "csv" => Format::Csv,
        "xml" => Format::Xml,
        "parquet" => Format::Parquet,
        "sqlite" | "sqlite3" | "db" => Format::Sqlite,
        _ => return None,
    })
}

/// One spelling for a path, whether or not its file is there yet.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.parent().zip(path.file_name()).map_or_else(
        || path.canonicalize().unwrap_or(path.clone()),
        |(folder, name)| folder.canonicalize().unwrap_or_else(|_| resolved(folder)).join(name),
    )
}

impl Feed {
    /// `%(name)s` becomes the spider's name, and `%(time)s` the time given.
    pub fn parse(
        setting: &FeedSetting,
        default_fields: &[String],
        spider: &str,
        time: jiff::Timestamp,
    ) -> Result<Self, String> {
        let pattern = setting.name.replace("%(name)s", spider);
        let fill = |text: &str| text.replace("%(time)s", &time.strftime("%Y-%m-%dT%H-%M-%S").to_string());
        let (replace, fields) = (setting.overwrite, setting.fields.clone().unwrap_or_else(|| default_fields.into()));
        let feed = |place, format, compression, pattern| Self {
            place,
            format,
            compression,
            replace,
            is_rewritten_by_job: false,
            has_bom: false,
            fields,
            pattern,
        };
        if pattern.contains("://") || pattern.starts_with("postgres") && pattern.contains(':') && pattern.contains('@')
        {
            let (address, unfilled) = (Address::parse(&fill(&pattern))?, Address::parse(&pattern)?);
            return Ok(feed(Place::Postgres(address), Format::Sqlite, None, unfilled.to_string()));
        }

        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
        let (path, named) = pattern
            .rsplit_once(':')
            .filter(|(_, word)| {
                is_word(word) && !word.contains('.')
                    || split_compression(word).1.is_some() && format(split_compression(word).0).is_some()
            })
            .map_or((pattern.as_str(), setting.format.as_deref()), |(path, word)| (path, Some(word)));
        let (lower_path, named) = (path.to_ascii_lowercase(), named.map(str::to_ascii_lowercase));
        let (stem, by_suffix) = split_compression(&lower_path);
        let (word, by_name) =
            named.as_deref().map_or((stem.rsplit_once('.').map_or("", |(_, suffix)| suffix), None), split_compression);
        let known = "end it in .jsonl, .json, .csv, .xml, .parquet or .sqlite, or add a format as in FILE:csv";
        let format = if path == "-" && named.is_none() { Some(Format::JsonLines) } else { format(word) };
        let format = format.ok_or_else(|| format!("{pattern:?} names no format that wasmcrawl writes: {known}"))?;
        let compression = by_name.or(by_suffix);
        if compression.is_some() && matches!(format, Format::Parquet | Format::Sqlite) {
            return Err(format!("{pattern:?}: only JSON Lines, JSON, CSV and XML can be compressed"));
        }
        let (unfilled, path) = (path, fill(path));
        if path.contains("%(") {
            return Err(format!("{pattern:?}: a feed's name may hold only %(name)s and %(time)s"));
        }
        let (place, pattern) = if path == "-" {
            (Place::Stdout, pattern.clone())
        } else {
            (Place::File(path.into()), resolved(Path::new(unfilled)).display().to_string())
        };
        Ok(feed(place, format, compression, pattern))
    }

    /// The same feed in another file.
    pub fn at(&self, path: &Path) -> Self {
        Self { place: Place::File(path.into()), ..self.clone() }
    }

    pub fn path(&self) -> Option<&Path> {
        if let Place::File(path) = &self.place { Some(path) } else { None }
    }

    /// Its file, unless that is a database, a device or a pipe.
    pub fn plain_file(&self) -> Option<&Path> {
        self.path().filter(|path| !self.is_database() && !path.metadata().is_ok_and(|found| !found.is_file()))
    }

    pub fn is_database(&self) -> bool {
        self.format == Format::Sqlite
    }
}

impl fmt::Display for Feed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Stdout => out.write_str("standard output"),
            Place::File(path) => path.display().fmt(out),
            Place::Postgres(address) => address.fmt(out),
        }
    }
}
