//! The trap filter's readers of URLs and of text, which need no store.

#[path = "../host/traps/hash.rs"]
mod hash;
#[path = "../host/traps/lines.rs"]
mod lines;
#[path = "../host/traps/shape.rs"]
mod shape;
#[path = "../host/traps/tokens.rs"]
mod tokens;

use url::Url;

use crate::model::PageContent;

/// The first line is a link, and the rest is the text of its page.
pub fn a_url_is_split_whatever_its_credentials(input: &str) {
    let (link, text) = input.split_once('\n').unwrap_or((input, ""));
    let Ok(url) = Url::parse("http://a.example/dir/").and_then(|base| base.join(link)) else { return };
    let content = PageContent { text: text.into(), ..PageContent::default() };
    let parts = |url: &Url| {
        let places: Vec<_> = tokens::token_places(url).map(|token| (token.place, token.rest, token.token)).collect();
        let lines = lines::PageLines::of(&content, url).lines;
        let lines = (lines, tokens::without_session_ids(text, url));
        (shape::UrlShape::of(url).pattern, shape::url_words(url), shape::has_looping_path(url), places, lines)
    };
    let mut other = url.clone();
    other.set_fragment(Some("a1b2c3d4e5f6a7b8c9d0"));
    _ = other.set_username("ann");
    assert_eq!(parts(&url), parts(&other));
}
