//! Extracts a page's content as Markdown and as text, with the facts that the page gives about itself.

use serde::Serialize;

/// A content scope says which part of a page an [`Article`] holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ContentScope {
    /// The main content, without menus, banners and footers.
    #[default]
    Main,
    /// All that a reader would see.
    Whole,
    /// The matches of a CSS selector.
    Css(String),
}

/// An article is a page's content, with the facts that the page gives about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Article {
    pub title: Option<String>,
    pub description: Option<String>,
    pub author: Option<String>,
    /// The date of publication is in ISO 8601, with a time if the page gives one.
    pub published: Option<String>,
    /// The language is a tag such as `en` or `pt-BR`.
    pub language: Option<String>,
    pub markdown: String,
    pub text: String,
}
