//! The folders that `--follow` stays under. Each is a URL that ends in a slash.

use std::borrow::Cow;

use foldhash::HashSet;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::model::Request;

/// Returns a URL up to its query, with no scheme, credentials or percent-encoding. A site's links often mix http and
/// https, and `%C3%A9` and `%c3%a9`.
fn address(url: &Url) -> Cow<'_, str> {
    percent_decode_str(&url[Position::BeforeHost..Position::AfterPath]).decode_utf8_lossy()
}

fn folder_of(url: &Url) -> Url {
    url.join("./").unwrap_or_else(|_| url.clone())
}

/// Returns the folder of a start request that has followed its redirects.
///
/// A folder that was asked for stands if the page is still under its path, as when `/` leads to `/en/home`.
pub fn of_start(request: &Request) -> Url {
    let asked = request.redirects.first().map(Url::path);
    let kept = asked.filter(|asked| asked.ends_with('/') && request.url.path().starts_with(asked));
    let mut folder = folder_of(&request.url);
    kept.into_iter().for_each(|path| folder.set_path(path));
    folder
}

/// The folders of those start URLs that plainly name one, or a file in one.
pub struct StartFolders(HashSet<String>);

impl StartFolders {
    pub fn of<'a>(urls: impl Iterator<Item = &'a Url>) -> Self {
        // Only its response shows whether `/docs` is a page in `/`, or redirects to `/docs/`.
        let is_plain =
            |url: &&Url| url.path().rsplit('/').next().is_some_and(|name| name.is_empty() || name.contains(".htm"));
        Self(urls.filter(is_plain).map(|url| address(&folder_of(url)).into_owned()).collect())
    }

    /// Returns whether a URL is under its own start's folder, or under another's. A URL is requested only once, so
    /// it may come with the folder of any start that leads to it.
    pub fn cover(&self, own: &Url, url: &Url) -> bool {
        let (own, address) = (address(own), address(url));
        address.starts_with(&*own)
            || own.strip_suffix('/') == Some(&*address)
            || address.match_indices('/').any(|(at, _)| self.0.contains(&address[..=at]))
    }
}
