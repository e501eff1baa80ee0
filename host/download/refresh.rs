//! The `Refresh` header and `<meta http-equiv="refresh">`, where they amount to a redirect.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::bytes::Regex;
use url::Url;

use crate::http::{Media, Response, link};
use crate::select::html::scan;
use crate::select::{Budget, Page};
use crate::settings::Settings;

/// Spares nearly every page the scan for its tags.
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i-u)-equiv\s*=[\s"']*refresh"#).expect("a valid pattern"));

/// When and where the response refreshes to, if that is another web page and soon enough.
pub fn target(response: &Response, settings: &Settings) -> Option<(Duration, Url)> {
    if !settings.metarefresh_enabled || !(200..300).contains(&response.status) || response.media() != Media::Html {
        return None;
    }
    let header = response.headers.get("refresh").and_then(|value| parse(&link::from_header(value.as_bytes())));
    let (delay, mut url) = match header {
        Some((delay, link)) => (delay, response.url().join(&link).ok()?),
        None => in_page(response)?,
    };
    url.set_fragment(None);
    (delay <= settings.metarefresh_maxdelay && url != *response.url() && matches!(url.scheme(), "http" | "https"))
        .then_some((delay, url))
}

fn in_page(response: &Response) -> Option<(Duration, Url)> {
    let is_utf16 = matches!(*response.body, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    if !is_utf16 && !MENTION.is_match(&response.body) {
        return None;
    }
    let page = Page::new(response.clone(), response.body.len());
    let look = |meta: &scan::Meta<'_>| parse(str::from_utf8(&meta.pragma("refresh").filter(|_| !meta.inert)?).ok()?);
    let (delay, href) =
        scan::find_meta(page.text().ok()?.as_bytes(), false, look).filter(|(_, href)| !href.is_empty())?;
    // A page too large to parse in this budget is no mere signpost.
    Some((delay, page.resolve(&href, &Budget::new(Instant::now() + Duration::from_secs(5), 64 << 20)).ok()?))
}

/// The HTML standard's "shared declarative refresh steps". The link is empty if there is none.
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
        Some(quote @ ('"' | '\'')) => rest[1..].split(quote).next().unwrap_or_default(),
        _ => rest,
    };
    Some((Duration::from_secs(seconds), link.to_owned()))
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
