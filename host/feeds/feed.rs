//! A feed as the operator names it: `FILE`, `FILE:FORMAT`, `-` for standard output, an `s3://` URL or a PostgreSQL URL.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::destination::{self, Destination};
use super::format::Format;
use super::output::Compression;
use super::project::ProjectFeed;
use crate::settings::{FeedSetting, ItemKey};

/// The kinds of items that a feed can be given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FeedContent {
    #[default]
    Items,
    /// Only the items that differ from the last good run's come, and having none is a good result.
    Changes,
}

#[derive(Clone, Debug)]
pub struct Feed {
    pub content: FeedContent,
    pub(super) destination: Arc<dyn Destination>,
    pub(super) format: Format,
    pub(super) compression: Option<Compression>,
    /// The feed has `-O`, so its old content goes.
    pub replace: bool,
    /// The feed is a Parquet file that its job has written, and writes whole again in each run.
    pub is_rewritten_by_job: bool,
    /// A new CSV file starts with a byte order mark.
    pub has_bom: bool,
    /// The fields to write. An empty list is all of them.
    pub fields: Vec<String>,
    /// The fields by which a table knows the row that an item is to update.
    pub(super) key: ItemKey,
    /// The feed's full name before `%(time)s` was filled in, by which a job knows it again. It holds no password.
    pub pattern: String,
    /// The Scrapy project that renders the items, if the spider is of one.
    pub(super) project: Option<Arc<ProjectFeed>>,
}

fn split_compression(name: &str) -> (&str, Option<Compression>) {
    match name.rsplit_once('.') {
        Some((rest, "gz")) => (rest, Some(Compression::Gzip)),
        Some((rest, "zst" | "zstd")) => (rest, Some(Compression::Zstd)),
        _ => (name, None),
    }
}

/// Returns one spelling for a path, whether or not its file is there yet.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.parent().zip(path.file_name()).map_or_else(
        || path.canonicalize().unwrap_or(path.clone()),
        |(folder, name)| folder.canonicalize().unwrap_or_else(|_| resolved(folder)).join(name),
    )
}

impl Feed {
    /// Reads a feed's name. `%(name)s` becomes the spider's name, and `%(time)s` the time given.
    pub fn parse(
        setting: &FeedSetting,
        default_fields: &[String],
        spider: &str,
        time: jiff::Timestamp,
    ) -> Result<Self, String> {
        Self::parse_with(setting, default_fields, spider, time, Format::named)
    }

    /// Reads a name whose format may be one that only its Scrapy project knows, to see what it would clash with.
    pub fn parse_for_clashes(setting: &FeedSetting, spider: &str) -> Option<Self> {
        let format_named = |word: &str| Format::named(word).or(Some(Format::Exported));
        Self::parse_with(setting, &[], spider, jiff::Timestamp::UNIX_EPOCH, format_named).ok()
    }

    /// Does what `parse` does, where `format_named` gives the format of a suffix or of the word after a colon.
    pub(super) fn parse_with(
        setting: &FeedSetting,
        default_fields: &[String],
        spider: &str,
        time: jiff::Timestamp,
        format_named: impl Fn(&str) -> Option<Format>,
    ) -> Result<Self, String> {
        // A Scrapy spider may have nearly any name, and in a URL these would choose another server or format.
        if setting.name.contains("%(name)s") && spider.contains([':', '?', '&', '=', '@', '%', '#']) {
            return Err(format!(
                "the spider's name {spider:?} cannot stand for %(name)s in a feed's name; write the name out"
            ));
        }
        let pattern = setting.name.replace("%(name)s", spider);
        let fill = |text: &str| text.replace("%(time)s", &time.strftime("%Y-%m-%dT%H-%M-%S").to_string());
        let (replace, fields) = (setting.overwrite, setting.fields.clone().unwrap_or_else(|| default_fields.into()));
        let feed = |destination, format, compression, pattern| Self {
            content: FeedContent::Items,
            destination,
            format,
            compression,
            replace,
            is_rewritten_by_job: false,
            has_bom: false,
            fields,
            key: ItemKey::default(),
            pattern,
            project: None,
        };
        let at_url = |name: &str| {
            let unfilled = destination::at_url(name).map(|unfilled| unfilled.map(|url| url.to_string()));
            Ok::<_, String>(destination::at_url(&fill(name))?.zip(unfilled?))
        };
        if let Some((destination, unfilled)) = &at_url(&pattern)?
            && let Some(format) = destination.only_format()
        {
            return Ok(feed(destination.clone(), format, None, unfilled.clone()));
        }

        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
        let (path, named) = pattern
            .rsplit_once(':')
            .filter(|(_, word)| {
                is_word(word) && !word.contains('.')
                    || split_compression(word).1.is_some() && Format::named(split_compression(word).0).is_some()
            })
            .map_or((pattern.as_str(), setting.format.as_deref()), |(path, word)| (path, Some(word)));
        let (lower_path, named) = (path.to_ascii_lowercase(), named.map(str::to_ascii_lowercase));
        let (stem, by_suffix) = split_compression(&lower_path);
        let (word, by_name) =
            named.as_deref().map_or((stem.rsplit_once('.').map_or("", |(_, suffix)| suffix), None), split_compression);
        let format = format_named(if path == "-" && named.is_none() { "jsonl" } else { word });
        let advice =
            if path.ends_with('/') { "for a file for each page, write FOLDER/:markdown" } else { Format::ADVICE };
        let format = format.ok_or_else(|| format!("{pattern:?} names no format that wasmcrawl writes: {advice}"))?;
        let compression = by_name.or(by_suffix);
        if compression.is_some() && matches!(format, Format::Parquet | Format::Markdown | Format::Rows) {
            return Err(format!("{pattern:?}: only JSON Lines, JSON, CSV and XML can be compressed"));
        }
        let (unfilled, path) = (path, fill(path));
        if path.contains("%(") {
            return Err(format!("{pattern:?}: a feed's name may hold only %(name)s and %(time)s"));
        }
        let at_url = at_url(unfilled)?;
        if at_url.is_some() && path.ends_with('/') {
            return Err(format!("{pattern:?}: a feed in S3 is one object, so its name cannot end in a slash"));
        }
        let pattern = if path == "-" { pattern.clone() } else { resolved(Path::new(unfilled)).display().to_string() };
        let (destination, pattern) = at_url.unwrap_or_else(|| (destination::at_path(path.into(), format), pattern));
        Ok(feed(destination, format, compression, pattern))
    }

    /// Returns whether two spiders would spoil each other's items if one wrote to this feed and one to the other.
    pub fn clashes_with(&self, other: &Self) -> bool {
        (self.pattern == other.pattern || self.to_string() == other.to_string())
            && !(self.destination.is_shareable(self) && other.destination.is_shareable(other))
    }

    pub fn is_standard_output(&self) -> bool {
        self.destination.is_standard_output()
    }
}

impl fmt::Display for Feed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.destination.fmt(out)
    }
}
