//! Telling a view, such as a wiki's history, diff or edit form, from a page of the site's own.
//!
//! A site marks its views `noindex`. But a whole staging site is marked so, and so are a wiki's newest articles and
//! the later pages of some lists, so the mark alone is not enough.

use url::Url;

use super::shape::{UrlShape, decoded_target, url_words};
use super::{TrapMemory, TrapTable};
use crate::model::link::same_origin;
use crate::model::{Indexing, PageContent, Request};

/// These words may be all that the URL of a list's second page adds to that of its first, beside a number.
const PAGING_WORDS: [&str; 10] = ["page", "p", "pg", "paged", "pagina", "seite", "start", "offset", "from", "skip"];

/// Returns whether a page is a view. `unseen` holds its new lines. A start page sets the standard for its host.
pub fn is_view(memory: &mut TrapMemory, request: &Request, content: &PageContent, unseen: &[u64]) -> bool {
    let host = UrlShape::of(&request.url).host;
    let indexing = if vouches_for_itself(content, &request.url) { Indexing::Index } else { content.indexing };
    let standard = memory.get::<Indexing>(TrapTable::StartPages, host);
    if request.depth == 0 {
        memory.set(TrapTable::StartPages, host, standard.map_or(indexing, |standard| standard.min(indexing)));
        return false;
    }
    standard.is_some_and(|standard| indexing < standard)
        && (unseen.is_empty() || indexing == Indexing::NoindexNofollow && !continues_list(request))
}

/// Returns whether a page names itself as canonical, or the folder that it is the front page of.
fn vouches_for_itself(content: &PageContent, url: &Url) -> bool {
    content.canonical.as_ref().filter(|canonical| same_origin(canonical, url)).is_some_and(|canonical| {
        let target = decoded_target(canonical);
        target == decoded_target(url) || target.ends_with('/') && url.path().rfind('/') == Some(target.len() - 1)
    })
}

/// Returns whether a request is for a further page of the list that linked to it, which had new content.
fn continues_list(request: &Request) -> bool {
    let names = |url| {
        let is_name = |word: &String| word.parse::<u64>().is_err() && !PAGING_WORDS.contains(&word.as_str());
        url_words(url).into_iter().filter(is_name).collect::<Vec<_>>()
    };
    request.trail.is_some_and(|trail| trail.stale_pages == 0)
        && request.referer.as_ref().is_some_and(|referer| names(referer.page()) == names(&request.url))
}
