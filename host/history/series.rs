//! Telling the pages of one list by their URLs, since items move between those as the list grows.

use url::{Position, Url};

/// The parameters that say which part of a list is meant, in lower case and with only their letters.
const PARAMETERS: [&str; 12] = [
    "page",
    "paged",
    "pg",
    "pageno",
    "pagenum",
    "pagenumber",
    "pagetoken",
    "offset",
    "start",
    "skip",
    "cursor",
    "after",
];

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns a path without its `/page/2`, `/page-2.html` or `/page2`, if it has one.
fn unnumbered(path: &str) -> Option<&str> {
    let (start, rest) = path.rsplit_once("/page")?;
    is_number(rest.trim_start_matches(['/', '-', '_']).split(['/', '.']).next()?).then_some(start)
}

/// Returns a hash that all the pages of a list share, and whether this URL has a page number.
pub fn series_of(url: &Url) -> (i64, bool) {
    let path = unnumbered(url.path());
    let (mut hasher, mut is_numbered) = (blake3::Hasher::new(), path.is_some());
    let folder = path.unwrap_or(url.path()).trim_end_matches("index.html").trim_end_matches('/');
    hasher.update(url[..Position::BeforePath].as_bytes()).update(folder.as_bytes());
    for pair in url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
        let name = pair.split('=').next().unwrap_or_default().replace(['_', '-'], "").to_ascii_lowercase();
        if PARAMETERS.contains(&name.as_str()) {
            is_numbered = true;
        } else {
            hasher.update(b"&").update(pair.as_bytes());
        }
    }
    (i64::from_le_bytes(hasher.finalize().as_bytes().as_chunks().0[0]), is_numbered)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(path: &str) -> (i64, bool) {
        series_of(&format!("http://a.example{path}").parse().unwrap())
    }

    #[test]
    fn the_pages_of_a_list_are_one_series_and_other_pages_are_not() {
        for (first, later) in [
            ("/list", "/list?page=2"),
            ("/list?tag=a", "/list?Page_No=2&tag=a"),
            ("/", "/page/2/"),
            ("/books/index.html", "/books/page-12.html"),
        ] {
            assert_eq!((of(first), of(later).1), ((of(later).0, false), true), "{later}");
        }
        for (one, other) in [("/list?tag=a", "/list?tag=b"), ("/item/1", "/item/2"), ("/pages/1", "/pages/2")] {
            assert!(of(one).0 != of(other).0 && !of(one).1, "{one}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_page_number_never_changes_the_series(path in "(/(page|page-|2|é|index.html)?){1,3}", query in "[a=&]{0,5}", number: u32) {
            prop_assert_eq!(of(&format!("{path}?{query}&page={number}")), (of(&format!("{path}?{query}")).0, true));
        }
    }
}
