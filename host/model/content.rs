//! Holds what the trap filter knows of a page, and of the way that led to a request.

use serde::{Deserialize, Serialize};
use url::Url;

/// The content of a page, by which it is compared with the other pages of its crawl.
#[derive(Clone, Debug, Default)]
pub struct PageContent {
    pub title: String,
    /// The main content, with a line for each block and for each image.
    pub text: String,
    /// The texts and the numbers of the page's items. They can make a page new, as its main content can.
    pub item_text: String,
    /// Further text that tells the page from another but never makes it new, since it may be made up for each visit.
    pub surroundings: String,
    /// All that a copy of the page has exactly alike: its images, its downloads, and its items but for their long texts.
    pub values: String,
    /// The URL that the page names as its canonical one.
    pub canonical: Option<Url>,
    pub indexing: Indexing,
}

/// What a page's `robots` directives ask of a search engine, from the strictest up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Indexing {
    NoindexNofollow,
    Noindex,
    #[default]
    Index,
}

/// The trail of a request describes the page that linked to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trail {
    /// The hash of the shape of that page's URL.
    pub shape: u64,
    /// The number of pages in a row, up to and with that one, that had nothing new.
    pub stale_pages: u32,
}
