//! Decides a page's encoding as a browser does: byte order mark, header, declaration, detection.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252, X_USER_DEFINED};

use super::html::scan::{self, Scan};
use crate::model::{ContentType, Media, Response};

/// Detection is slow, and this much text past the first non-ASCII byte settles it.
const DETECTION_SAMPLE: usize = 64 * 1024;

/// Returns a response's encoding. `content` is the body, unpacked if it is a compressed file.
pub fn of(response: &Response, content: &[u8]) -> &'static Encoding {
    decide(content, ContentType::of(&response.headers), response.url().domain())
}

fn decide(body: &[u8], content_type: ContentType<'_>, domain: Option<&str>) -> &'static Encoding {
    let is_json = content_type.media() == Media::Json || starts_as_json(body);
    let media = match content_type.media() {
        _ if is_json => Media::Json,
        Media::Html if content_type.is_xhtml() => Media::Xml,
        media @ (Media::Html | Media::Json | Media::Xml | Media::Other) => media,
    };
    let in_page = || (content_type.media() == Media::Html && !is_json).then(|| in_meta(body)).flatten();
    (Encoding::for_bom(body).map(|(encoding, _)| encoding))
        .or_else(|| unmarked_utf16(body))
        .or_else(|| content_type.encoding().map(|label| unless_default(label, body, media)))
        .or_else(|| (media == Media::Xml).then(|| in_xml_declaration(body)).flatten())
        .or_else(in_page)
        .or_else(|| in_xml_declaration(body))
        .unwrap_or_else(|| detect(body, media, domain))
}

/// Returns whether the body starts like JSON. Many APIs answer with the type of a web page.
pub fn starts_as_json(body: &[u8]) -> bool {
    let [b'{' | b'[', rest @ ..] = body.trim_ascii_start() else { return false };
    matches!(rest.trim_ascii_start(), [b'"' | b'{' | b'[', ..])
}

/// Detects UTF-16 without a byte order mark, by the two ASCII characters that markup and JSON start with.
fn unmarked_utf16(body: &[u8]) -> Option<&'static Encoding> {
    match body {
        [b'<' | b'{' | b'[', 0, 1..=0x7F, 0, ..] => Some(UTF_16LE),
        [0, b'<' | b'{' | b'[', 0, 1..=0x7F, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Returns the header's encoding, unless it is only the default that a server puts on every file. Readers of data
/// go by the bytes where those contradict it; a web page is read as a browser shows it.
fn unless_default(label: &'static Encoding, body: &[u8], media: Media) -> &'static Encoding {
    if media == Media::Html {
        label
    } else if label == UTF_8 {
        in_xml_declaration(body).filter(|&declared| declared != UTF_8 && !is_utf8(body)).unwrap_or(label)
    } else if (media == Media::Json || label == WINDOWS_1252) && !body.is_ascii() && is_utf8(body) {
        UTF_8
    } else {
        label
    }
}

/// Returns whether the bytes are UTF-8, perhaps with a few characters that were cut in two. Text in another
/// encoding has more broken sequences than whole ones.
fn is_utf8(body: &[u8]) -> bool {
    Encoding::utf8_valid_up_to(body) == body.len() || {
        let (whole, broken) = body.utf8_chunks().fold((0, 0), |(whole, broken), chunk| {
            let leads = chunk.valid().bytes().filter(|&byte| byte >= 0xC0).count();
            (whole + leads, broken + usize::from(!chunk.invalid().is_empty()))
        });
        whole > 4 * broken
    }
}

/// Returns the encoding that follows `key=`, quoted or not.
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

/// Corrects a declared encoding. A declaration that could be read as ASCII is not in UTF-16, whatever it says.
fn readable(declared: &'static Encoding) -> &'static Encoding {
    if declared == X_USER_DEFINED { WINDOWS_1252 } else { declared.output_encoding() }
}

fn in_meta(body: &[u8]) -> Option<&'static Encoding> {
    const PRESCAN: usize = 1024;
    let declared = |meta: &scan::ScannedTag<'_>| {
        let direct = meta.attribute("charset").and_then(|label| Encoding::for_label(&label));
        direct.or_else(|| labelled(&meta.pragma("content-type")?, "charset"))
    };
    scan::find_meta(body, Scan::Html, declared)
        .or_else(|| scan::find_meta(&body[..body.len().min(PRESCAN)], Scan::Prescan, declared))
        .map(readable)
}

fn in_xml_declaration(body: &[u8]) -> Option<&'static Encoding> {
    let declaration = body.trim_ascii_start().strip_prefix(b"<?xml")?;
    labelled(&declaration[..memchr::memchr(b'>', declaration)?], "encoding").map(readable)
}

fn detect(body: &[u8], media: Media, domain: Option<&str>) -> &'static Encoding {
    let ascii = Encoding::ascii_valid_up_to(body);
    let sample = if ascii < body.len() {
        if is_utf8(&body[ascii..]) {
            return UTF_8;
        }
        &body[..body.len().min(ascii + DETECTION_SAMPLE)]
    } else {
        // The text reads the same either way, but links and forms are sent in the page's encoding.
        return if media == Media::Html { WINDOWS_1252 } else { UTF_8 };
    };
    let top_level = domain.and_then(|domain| domain.trim_end_matches('.').rsplit('.').next());
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == body.len());
    detector.guess(top_level.map(str::as_bytes), Utf8Detection::Deny)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(body: &[u8], content_type: &str) -> &'static str {
        let headers = [(http::header::CONTENT_TYPE, content_type.parse().unwrap())].into_iter().collect();
        decide(body, ContentType::of(&headers), None).name()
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
        let cut = [&text.as_bytes()[..text.len() - 1], b"...</p>"].concat();
        assert_eq!(name(&cut, ""), "UTF-8");
        assert_eq!(name(&encoding_rs::GBK.encode("<p>今天城里天气晴朗，傍晚可能有雨，出门请带伞").0, ""), "GBK");
    }

    #[test]
    fn data_is_read_by_its_bytes_where_they_belie_the_servers_default() {
        let (utf8, latin) = ("{\"a\": \"Thé glacé\"}".as_bytes(), b"{\"a\": \"Th\xE9 glac\xE9\"}");
        for label in ["application/json; charset=gbk", "text/html; charset=latin1", "text/csv; charset=latin1"] {
            assert_eq!(name(utf8, label), "UTF-8", "{label}");
        }
        assert_eq!(name(latin, "application/json; charset=latin1"), "windows-1252");
        assert_eq!(name(latin, "application/json"), "windows-1252");
        assert_eq!(name(b"<?xml version='1.0' encoding='koi8-r'?><a>\xE9", "text/xml; charset=utf-8"), "KOI8-R");
        assert_eq!(name("<p>Thé".as_bytes(), "text/html; charset=latin1"), "windows-1252");
        assert_eq!(
            [name(b"[\x001\0]\0", "application/json"), name(b"\0<\0a\0>", "text/xml")],
            ["UTF-16LE", "UTF-16BE"]
        );
    }

    #[test]
    fn xhtml_goes_by_its_declaration_and_is_utf8_by_default() {
        let xhtml = |body: &[u8]| name(body, "application/xhtml+xml");
        assert_eq!(xhtml(b"<?xml version='1.0' encoding='koi8-r'?><html><meta charset='gbk'/>"), "KOI8-R");
        assert_eq!(xhtml(b"<html/>"), "UTF-8");
    }
}
