//! Reads the `Refresh` header and `<meta http-equiv="refresh">`.

use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;
use url::Url;

use super::html::scan::{self, Scan};
use super::{Page, xml};
use crate::model::{Media, Response, link};

/// A quick test that spares nearly every page the scan for its tags.
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i-u)-equiv\s*=[\s"']*refresh"#).expect("a valid pattern"));

/// Returns the delay and the URL of the refresh that counts. Of several refreshes a browser takes the soonest, and
/// of two as soon the later. A file that is not a web page is what was asked for, wherever it leads.
pub fn soonest(response: &Response) -> Option<(Duration, Url)> {
    let is_page = response.media() == Media::Html;
    let header = response.headers.get("refresh").filter(|_| is_page || response.body.trim_ascii().is_empty());
    let by_header = header.and_then(|value| {
        let (delay, link) = parse(&link::from_header(value.as_bytes())).filter(|(_, link)| navigates(link))?;
        Some((delay, response.url().join(&link).ok()?))
    });
    (is_page || response.media() == Media::Xml)
        .then(|| in_page(response))
        .flatten()
        .into_iter()
        .chain(by_header)
        .min_by_key(|(delay, _)| *delay)
}

/// Returns whether a refresh goes to another page. A page that only reloads itself, or runs a script, may have
/// another refresh that counts.
fn navigates(link: &str) -> bool {
    !link.is_empty() && !link.get(..11).is_some_and(|scheme| scheme.eq_ignore_ascii_case("javascript:"))
}

fn in_page(response: &Response) -> Option<(Duration, Url)> {
    let is_utf16 = matches!(*response.body, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, ..] | [_, 0, ..]);
    if !is_utf16 && !MENTION.is_match(&response.body) {
        return None;
    }
    let page = Page::new(response.clone(), response.body.len());
    let (text, scan) = (page.text().ok()?, if page.is_served_as_xml() { Scan::Xhtml } else { Scan::Html });
    if xml::is_xml(&text, page.media) {
        return None;
    }
    let mut best: Option<(Duration, String, usize)> = None;
    scan::find_meta::<()>(text.as_bytes(), scan, |meta| {
        let (delay, link) = parse(str::from_utf8(&meta.pragma("refresh").filter(|_| !meta.inert)?).ok()?)?;
        if navigates(&link) && best.as_ref().is_none_or(|(soonest, ..)| delay <= *soonest) {
            best = Some((delay, link, meta.ahead.len()));
        }
        None
    });
    let (delay, href, at) = best?;
    // A browser acts on the tag at once, so a `<base>` after it has no say.
    let declared = scan::base(&text.as_bytes()[..at], scan);
    let base = declared.and_then(|base| page.as_base(&String::from_utf8_lossy(&base)));
    Some((delay, link::resolve(base.as_ref().or(Some(response.url())), &href, page.link_encoding()).ok()?))
}

/// Follows the HTML standard's "shared declarative refresh steps", except that the last quote ends the link,
/// as in Chromium. The link is empty if there is none.
fn parse(content: &str) -> Option<(Duration, String)> {
    let content = content.trim_ascii_start();
    let rest = content.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = Some(&content[..content.len() - rest.len()]).filter(|number| !number.is_empty())?;
    let seconds =
        number.split('.').next().filter(|whole| !whole.is_empty()).map_or(0, |whole| whole.parse().unwrap_or(u64::MAX));
    if !rest.is_empty() && !rest.starts_with(|c: char| c == ';' || c == ',' || c.is_ascii_whitespace()) {
        return None;
    }
    let rest = rest.trim_ascii_start();
    let rest = rest.strip_prefix([';', ',']).unwrap_or(rest).trim_ascii_start();
    let labelled = rest.split_at_checked(3).filter(|(word, _)| word.eq_ignore_ascii_case("url"));
    let rest =
        labelled.and_then(|(_, rest)| rest.trim_ascii_start().strip_prefix('=')).map_or(rest, str::trim_ascii_start);
    let link = match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => rest[1..].rsplit_once(quote).map_or(&rest[1..], |(link, _)| link),
        _ => rest,
    };
    Some((Duration::from_secs(seconds), link.trim_ascii().to_owned()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_is_not_a_refresh_is_none() {
        for content in ["", "url=/a", "-1; url=/a", "5x; url=/a"] {
            assert_eq!(parse(content), None, "{content}");
        }
        assert_eq!(parse("30"), Some((Duration::from_secs(30), String::new())));
        assert_eq!(parse("0; urls/é"), Some((Duration::ZERO, "urls/é".into())));
    }

    fn path(header: Option<&str>, body: &str) -> Option<String> {
        let mut response = Page::of(body).response;
        response.headers.extend(header.map(|value| (http::header::REFRESH, value.parse().unwrap())));
        soonest(&response).map(|(_, url)| url.path().into())
    }

    #[test]
    fn the_refresh_that_counts_is_the_one_that_chromium_follows() {
        let meta = |content: &str| format!("<meta http-equiv=refresh content=\"{content}\">");
        for (header, body) in [
            (None, meta("300") + &meta("0; url=/a")),
            (None, meta("2; url=/no") + &meta("1; url=/no") + &meta("1; url=/a") + &meta("3; url=/no")),
            (None, meta("0; url=javascript:void(0)") + &meta("1; url=/a")),
            (None, format!("<base href=/>{}<base href=/no/>", meta("0; url=a"))),
            (None, format!("{}<base href=/no/no/>", meta("0; url=../a"))),
            (None, format!("<svg><title/></svg>{}", meta("0; url=/a"))),
            (Some("300"), meta("0; url=/a")),
            (Some("1; url=/no"), meta("1; url=/a")),
            (Some("0; url=/a"), meta("1; url=/no")),
        ] {
            assert_eq!(path(header, &body).as_deref(), Some("/a"), "{header:?} {body}");
        }
        assert_eq!(path(None, &meta("0; url='/o'brien'")).as_deref(), Some("/o'brien"));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn every_spelling_gives_the_delay_and_the_link(
            seconds in 0_u64..999, between in r"(\.5)?( ?[;,] ?| )((url|URL) ?= ?)?", quote in "['\"]?", link in "/[a-zé;=?]{0,9}",
        ) {
            prop_assert_eq!(parse(&format!(" {seconds}{between}{quote}{link}{quote}")), Some((Duration::from_secs(seconds), link)));
        }
    }
}
