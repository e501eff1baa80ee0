//! A feed as the operator names it: `FILE`, `FILE:FORMAT`, or `-` for standard output.

use std::io::Write;
use std::path::PathBuf;

/// Standard output, as the program that runs the crawl wants it written.
pub type Stdout = Box<dyn Write + Send>;

const JSON_LINES: [&str; 4] = ["jsonl", "jsonlines", "jl", "ndjson"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Feed {
    /// `None` is standard output.
    pub path: Option<PathBuf>,
    /// `-O`: the file's old content goes.
    pub replace: bool,
}

impl Feed {
    /// `%(name)s` becomes the spider's name, and `%(time)s` the time given.
    pub fn parse(text: &str, replace: bool, spider: &str, time: jiff::Timestamp) -> Result<Self, String> {
        let is_word = |format: &str| !format.is_empty() && format.chars().all(|c| c.is_ascii_alphanumeric());
        let (path, format) = match text.rsplit_once(':').filter(|(_, format)| is_word(format)) {
            Some(named) => named,
            None if text == "-" => (text, JSON_LINES[0]),
            None => (text, text.rsplit_once('.').map_or("", |(_, suffix)| suffix)),
        };
        if !JSON_LINES.iter().any(|known| known.eq_ignore_ascii_case(format)) {
            return Err(format!(
                "{text:?} names no format that wasmcrawl writes: end the name in .jsonl, or add :jsonl"
            ));
        }
        let path =
            path.replace("%(name)s", spider).replace("%(time)s", &time.strftime("%Y-%m-%dT%H-%M-%S").to_string());
        if path.contains("%(") {
            return Err(format!("{text:?}: a feed's name may hold only %(name)s and %(time)s"));
        }
        Ok(Self { path: (path != "-").then(|| path.into()), replace })
    }
}
