//! Reads `Content-Type` by the Fetch standard's "extract a MIME type", with Chromium's leniency.

use encoding_rs::Encoding;
use http::header::{CONTENT_TYPE, HeaderMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Media {
    Html,
    Json,
    Xml,
    Other,
}

/// The combined value of a response's `Content-Type` headers. A slice is empty where they say nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContentType<'a> {
    /// The type and its parameters, as the server wrote them.
    pub value: &'a [u8],
    /// The type alone, such as `text/html`.
    essence: &'a [u8],
    charset: &'a [u8],
}

/// Splits at a delimiter, except within double quotes.
fn split(text: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    let mut is_quoted = false;
    text.split(move |&byte| {
        is_quoted ^= byte == b'"';
        byte == delimiter && !is_quoted
    })
}

fn first_word(text: &[u8]) -> &[u8] {
    text.trim_ascii_start().split(|byte| b" \t;(".contains(byte)).next().unwrap_or_default()
}

/// Returns the first `charset` that has a value. Servers also put it after a space, and in single quotes.
fn charset(value: &[u8]) -> Option<&[u8]> {
    split(value, b';').find_map(|parameter| {
        let (name, label) = parameter.split_at(memchr::memchr(b'=', parameter)?);
        let name = name.trim_ascii_end().rsplit(u8::is_ascii_whitespace).next()?;
        let label = first_word(&label[1..]).split(|byte| b"\"'".contains(byte)).find(|label| !label.is_empty());
        label.filter(|_| name.eq_ignore_ascii_case(b"charset"))
    })
}

impl<'a> ContentType<'a> {
    pub fn of(headers: &'a HeaderMap) -> Self {
        let mut found = Self::default();
        for value in headers.get_all(CONTENT_TYPE).iter().flat_map(|line| split(line.as_bytes(), b',')) {
            let (essence, charset) = (first_word(value), charset(value));
            if essence.contains(&b'/') && essence != b"*/*" {
                // A type that is only repeated keeps its charset.
                let is_repeated = essence.eq_ignore_ascii_case(found.essence);
                let kept = if is_repeated { found.charset } else { &[] };
                found = Self { value: value.trim_ascii(), essence, charset: charset.unwrap_or(kept) };
            } else if found.charset.is_empty() {
                found.charset = charset.unwrap_or_default();
            }
        }
        found
    }

    pub fn encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label(self.charset)
    }

    fn ends_with(&self, end: &str) -> bool {
        let start = self.essence.len().checked_sub(end.len());
        start.is_some_and(|start| self.essence[start..].eq_ignore_ascii_case(end.as_bytes()))
    }

    pub fn is_xhtml(&self) -> bool {
        self.ends_with("/xhtml+xml")
    }

    /// Returns the kind of body. A body of no known type is taken for a web page.
    pub fn media(&self) -> Media {
        if self.ends_with("/html") || self.is_xhtml() || self.essence.is_empty() || self.ends_with("/unknown") {
            Media::Html
        } else if self.ends_with("json") {
            Media::Json
        } else if self.ends_with("xml") {
            Media::Xml
        } else {
            Media::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Reads each line as one header.
    fn read(lines: &str) -> (Media, &'static str) {
        let headers = lines.split('\n').map(|line| (CONTENT_TYPE, line.parse().unwrap())).collect();
        let found = ContentType::of(&headers);
        (found.media(), found.encoding().map_or("", Encoding::name))
    }

    #[test]
    fn the_last_type_counts_and_a_repeated_one_keeps_its_charset() {
        assert_eq!(read("text/html; charset=gbk\nTEXT/html"), (Media::Html, "GBK"));
        assert_eq!(read("text/html; charset=gbk, text/html; charset=koi8-r"), (Media::Html, "KOI8-R"));
        assert_eq!(read("text/html; charset=gbk\napplication/ld+json"), (Media::Json, ""));
        assert_eq!(read("text/xml; charset=gbk\n*/*\n\nnonsense"), (Media::Xml, "GBK"));
    }

    #[test]
    fn an_untidy_value_is_read_as_it_was_meant() {
        for value in [
            "text/html, charset=gbk",
            "text/html charset=gbk",
            "text/html;Charset = 'gbk'",
            "text/html; charset=\"gbk",
            "text/html; charset=gbk,koi8-r",
            "text/html; charset=; charset=gbk; charset=koi8-r",
            "text/html; xcharset=koi8-r; a=\"b;charset=koi8-r,c/d\"; charset=gbk (Chinese)",
            "charset=gbk",
            "unknown/unknown; charset=gbk",
        ] {
            assert_eq!(read(value), (Media::Html, "GBK"), "{value}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_tidy_header_beats_whatever_comes_ahead_of_it(ahead in r#"(text/xml|\*/\*|charset|gbk|[ ,;="'(\n]){0,9}"#) {
            prop_assert_eq!(read(&format!("{ahead}\ntext/xml; charset=koi8-r")), (Media::Xml, "KOI8-R"));
        }
    }
}
