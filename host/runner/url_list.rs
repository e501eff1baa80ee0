//! Start URLs from a file, one on each line.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use url::Url;

const MAX_BYTES: u64 = 256 << 20;

/// The kind of file that a list of URLs is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UrlListFormat {
    /// A comma or a semicolon inside a line is part of its URL.
    Text,
    /// A comma or a semicolon outside quotes begins a second column, which is an error.
    Csv,
}

impl UrlListFormat {
    /// Returns the format that a file's name suggests.
    pub fn of(path: &Path) -> Self {
        if path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("csv")) { Self::Csv } else { Self::Text }
    }
}

/// Reads up to 256 MiB of URLs, one on each line. It skips empty lines and those that start with `#`.
pub fn read_url_list(source: impl Read, format: UrlListFormat) -> Result<Vec<Url>> {
    parse(&crate::settings::read_text(source, MAX_BYTES)?, format)
}

fn parse(text: &str, format: UrlListFormat) -> Result<Vec<Url>> {
    let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim));
    // A spreadsheet saves an empty row as its separators.
    let filled = lines.filter(|(_, line)| !line.starts_with('#') && line.contains(|c| !",;\"\u{1A}".contains(c)));
    // A line is not repeated in an error: it may hold a password.
    let urls: Vec<Url> = filled
        .map(|(number, line)| url(line, format).with_context(|| format!("line {number}")))
        .collect::<Result<_>>()?;
    ensure!(!urls.is_empty(), "it holds no URL");
    Ok(urls)
}

/// Parses one line. It refuses a second column, which the URL parser would take for a part of the path.
fn url(line: &str, format: UrlListFormat) -> Result<Url> {
    let quoted = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|inner| !inner.contains('"'));
    let text = quoted.unwrap_or(line).trim();
    let url = match Url::parse(text) {
        Ok(url) if url.has_host() => url,
        Err(error) if text.starts_with("http") && text.contains("://") => bail!("the URL is not valid: {error}"),
        _ => bail!("it must be one URL that starts with http:// or https://; put # before a heading"),
    };
    let has_separator =
        quoted.is_none() && (text.ends_with([',', ';']) || format == UrlListFormat::Csv && text.contains([',', ';']));
    ensure!(
        !has_separator,
        "it seems to have several columns; keep one, and put a URL with a comma or a semicolon in double quotes"
    );
    ensure!(
        !text.contains(char::is_whitespace),
        "it has more than a URL; keep one on each line, and write a space in it as %20"
    );
    Ok(url)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::UrlListFormat::{Csv, Text};
    use super::*;

    #[test]
    fn what_could_be_read_in_two_ways_is_refused_with_its_line() {
        for (text, format, cause) in [
            ("\nurl\nhttp://a/", Text, "line 2: it must be one URL"),
            ("http://a/\r\n\r\nhttp://a/b\tnote", Text, "line 3: it has more than a URL"),
            ("http://a/b,note", Csv, "line 1: it seems to have several columns"),
            ("http://a/b;;", Text, "line 1: it seems to have several columns"),
            ("http://u:secret@[/", Text, "line 1: the URL is not valid: invalid IPv6 address"),
            ("# none\n,,\n", Text, "it holds no URL"),
        ] {
            let error = format!("{:#}", parse(text, format).unwrap_err());
            assert!(error.starts_with(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn line_ends_padding_and_empty_rows_change_nothing(rows in prop::collection::vec(("http://a/[a,;#]{0,4}b", "\"?", " ?(\r|\n|\r\n)(( |,,|# c)?\r?\n){0,2}"), 1..5)) {
            let text: String = rows.iter().map(|(url, quote, end)| format!("{quote}{url}{quote}{end}")).collect();
            prop_assert_eq!(parse(&text, Text).unwrap(), rows.iter().map(|(url, ..)| url.parse().unwrap()).collect::<Vec<Url>>());
        }
    }
}
