//! Names the trees that a page can be parsed to.

/// The tree that markup is parsed to. It also decides by whose rules queries are answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HtmlTree {
    /// The tree is the HTML standard's, which a browser's developer tools show.
    #[default]
    Browser,
    /// The tree is the one that lxml builds for Scrapy, and queries answer as parsel's do.
    Lxml,
}
