//! Deciding a page's encoding as a browser does: byte order mark, header, declaration, detection.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};

use super::html::scan;
use crate::http::{Media, Response};

/// Detection is slow, and this much text past the first non-ASCII byte settles it.
const DETECTION_SAMPLE: usize = 64 * 1024;

/// `content` is the body, unpacked if it is a compressed file.
pub fn of(response: &Response, content: &[u8]) -> &'static Encoding {
    decide(content, response.content_type(), response.media(), response.url().domain())
}

fn decide(body: &[u8], content_type: &[u8], media: Media, domain: Option<&str>) -> &'static Encoding {
    (Encoding::for_bom(body).map(|(encoding, _)| encoding))
        .or_else(|| labelled(content_type, "charset"))
        .or_else(|| (media == Media::Html).then(|| in_meta(body)).flatten())
        .or_else(|| in_xml_declaration(body))
        .unwrap_or_else(|| detect(body, media, domain))
}

/// The encoding that follows `key=`, quoted or not.
fn labelled(mut text: &[u8], key: &str) -> Option<&'static Encoding> {
    let value = loop {
        let at = text.windows(key.len()).position(|window| window.eq_ignore_ascii_case(key.as_bytes()))?;
        text = text[at + key.len()..].trim_ascii_start();
        if let Some(value) = text.strip_prefix(b"=") {
            break value.trim_ascii_start();
        }
    };
    Encoding::for_label(match value {
        [quote @ (b'"' | b'\''), rest @ ..] => &rest[..memchr::memchr(*quote, rest)?],
        _ => value.split(|&byte| byte == b';' || byte.is_ascii_whitespace()).next()?,
    })
}

/// A declaration that could be read as ASCII is not in UTF-16, whatever it says.
fn readable(declared: &'static Encoding) -> &'static Encoding {
    if declared == X_USER_DEFINED { WINDOWS_1252 } else { declared.output_encoding() }
}

fn in_meta(body: &[u8]) -> Option<&'static Encoding> {
    const PRESCAN: usize = 1024;
    let declared = |meta: &scan::Meta<'_>| {
        let direct = meta.attribute("charset").and_then(|label| Encoding::for_label(&label));
        direct.or_else(|| labelled(&meta.pragma("content-type")?, "charset"))
    };
    scan::find_meta(body, false, declared)
        .or_else(|| scan::find_meta(&body[..body.len().min(PRESCAN)], true, declared))
        .map(readable)
}

fn in_xml_declaration(body: &[u8]) -> Option<&'static Encoding> {
    let declaration = body.trim_ascii_start().strip_prefix(b"<?xml")?;
    labelled(&declaration[..memchr::memchr(b'>', declaration)?], "encoding").map(readable)
}

fn detect(body: &[u8], media: Media, domain: Option<&str>) -> &'static Encoding {
    let ascii = Encoding::ascii_valid_up_to(body);
    let sample = if ascii < body.len() {
        if Encoding::utf8_valid_up_to(&body[ascii..]) == body.len() - ascii {
            return UTF_8;
        }
        &body[..body.len().min(ascii + DETECTION_SAMPLE)]
    } else {
        // The text reads the same either way, but links and forms are sent in the page's encoding.
        return if media == Media::Html { WINDOWS_1252 } else { UTF_8 };
    };
    if media == Media::Json {
        return UTF_8;
    }
    let top_level = domain.and_then(|domain| domain.trim_end_matches('.').rsplit('.').next());
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == body.len());
    detector.guess(top_level.map(str::as_bytes), Utf8Detection::Deny)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(body: &[u8], content_type: &str) -> &'static str {
        decide(body, content_type.as_bytes(), Media::Html, None).name()
    }

    #[test]
    fn the_mark_beats_the_header_and_the_header_beats_the_page() {
        assert_eq!(name(b"\xEF\xBB\xBF<meta charset=koi8-r>", "text/html; charset=gbk"), "UTF-8");
        assert_eq!(name(b"<meta charset=koi8-r>", "text/html; Charset=\"gbk\""), "GBK");
        assert_eq!(name(b"<meta charset=koi8-r>", "text/html; charset=nonsense"), "KOI8-R");
    }

    #[test]
    fn a_meta_counts_wherever_it_is_but_not_in_a_comment() {
        let late =
            format!("<style>{}</style><META content='a; charset = sjis' http-equiv=Content-Type>", "x".repeat(9000));
        assert_eq!(name(late.as_bytes(), ""), "Shift_JIS");
        assert_eq!(name(b"<!-- <meta charset=gbk> -->", ""), "windows-1252");
        assert_eq!(name(b"<script>'<meta charset=gbk>'</script>", ""), "GBK");
        assert_eq!(name(b"<script>'<meta charset=gbk>'</script><meta charset=koi8-r>", ""), "KOI8-R");
        assert_eq!(name(b"<meta charset=utf-16le>", ""), "UTF-8");
        assert_eq!(name(b"<?xml version='1.0' encoding='koi8-r'?><p>", ""), "KOI8-R");
    }

    #[test]
    fn undeclared_text_is_detected() {
        let text = "<p>Сегодня в городе солнечно, а к вечеру ожидается дождь";
        assert_eq!(name(text.as_bytes(), ""), "UTF-8");
        assert_eq!(name(&encoding_rs::WINDOWS_1251.encode(text).0, ""), "windows-1251");
    }
}
