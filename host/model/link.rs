//! Turns links into URLs.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding, UTF_8};
use percent_encoding::{AsciiSet, percent_encode};
use url::Url;

/// Resolves a link as a browser does, with its query in the page's encoding. The fragment stays.
pub fn resolve(base: Option<&Url>, link: &str, encoding: &'static Encoding) -> Result<Url, url::ParseError> {
    let encoding = encoding.output_encoding();
    if encoding == UTF_8 || link.is_ascii() {
        return Url::options().base_url(base).parse(link);
    }
    Url::options()
        .base_url(base)
        .encoding_override(Some(&|query| Cow::Owned(encode_query(query, encoding))))
        .parse(link)
}

/// Encodes a query. A character that the encoding lacks becomes a percent-encoded character reference.
fn encode_query(mut query: &str, encoding: &'static Encoding) -> Vec<u8> {
    let mut encoder = encoding.new_encoder();
    let mut bytes = Vec::new();
    loop {
        bytes.reserve(4 * query.len() + 16);
        let (result, read) = encoder.encode_from_utf8_to_vec_without_replacement(query, &mut bytes, true);
        query = &query[read..];
        match result {
            EncoderResult::InputEmpty => return bytes,
            EncoderResult::OutputFull => {}
            EncoderResult::Unmappable(missing) => bytes.extend(format!("%26%23{}%3B", u32::from(missing)).bytes()),
        }
    }
}

/// Returns the text of a link in a header. Bytes that are not UTF-8 go back to the server as they came.
pub fn from_header(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| percent_encode(bytes, &AsciiSet::EMPTY).into(), Cow::Borrowed)
}

/// Returns a URL's fragment if it names a page of a script's router, as `#/about` and `#!about` do.
pub fn route(url: &Url) -> Option<&str> {
    url.fragment()
        .filter(|fragment| fragment.starts_with(['/', '!']) && !fragment.trim_start_matches(['/', '!']).is_empty())
}

pub fn same_origin(a: &Url, b: &Url) -> bool {
    (a.scheme(), a.host_str(), a.port()) == (b.scheme(), b.host_str(), b.port())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        /// hyper has a stricter parser of its own, which must take whatever a browser would send.
        #[test]
        fn any_link_on_a_site_can_be_sent(link in r"[/?]?[a-z][ -~\x00-\x1f\x7fé東]{0,12}", legacy in any::<bool>()) {
            let base = "http://a.example/x/".parse().unwrap();
            let url = resolve(Some(&base), &link, if legacy { encoding_rs::SHIFT_JIS } else { UTF_8 });
            if let Some(url) = url.ok().filter(|url| same_origin(url, &base)) {
                let sent = &url[..url::Position::AfterQuery];
                prop_assert_eq!(sent.parse::<http::Uri>().map(|uri| uri.to_string()).ok(), Some(sent.to_owned()));
            }
        }
    }

    #[test]
    fn the_path_is_utf8_and_the_query_is_in_the_pages_encoding() {
        let base = "http://a.example/x/".parse().unwrap();
        let url = resolve(Some(&base), " ../é\n?q=é&r=東 ", encoding_rs::WINDOWS_1252).unwrap();
        assert_eq!(url.as_str(), "http://a.example/%C3%A9?q=%E9&r=%26%2326481%3B");
        assert_eq!(resolve(Some(&base), "?q=é", encoding_rs::UTF_16LE).unwrap().query(), Some("q=%C3%A9"));
    }
}
