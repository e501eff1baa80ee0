//! Extracts a page's content as Markdown and as text, with the facts that the page gives about itself.

mod facts;

use serde::Serialize;

use super::markdown::{self, MarkdownWriter};
use super::omissions::Omissions;
use super::selector::outermost;
use super::{Budget, Error, Hit, NodeRef, Page, Selector, visible};
use crate::model::{ContentType, Media};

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

/// A page's article is an item: the article's fields, after the page's URL.
#[derive(Serialize)]
pub struct PageArticle<'a> {
    pub url: &'a str,
    #[serde(flatten)]
    pub article: &'a Article,
}

/// Returns the article of a body that is not markup, or `None` for one that is.
pub fn of_text_file(page: &Page, budget: &Budget) -> Result<Option<Article>, Error> {
    if matches!(page.media, Media::Html | Media::Xml) {
        return Ok(None);
    }
    let text = page.charged_text(budget)?;
    if text.contains('\0') || text.starts_with("%PDF-") {
        return Err(Error::invalid("the body is not text"));
    }
    budget.fits(3 * text.len())?;
    let language = if page.media == Media::Json { "json" } else { "" };
    let is_markdown = ContentType::of(&page.response.headers).value.starts_with(b"text/markdown");
    let markdown = if is_markdown { text.to_string() } else { markdown::fenced(&text, language) + "\n" };
    Ok(Some(Article { markdown, text: text.trim_end().into(), ..Article::default() }))
}

/// Returns the article that these parts of the page make, less the omissions.
pub fn of_parts(page: &Page, parts: &[Hit], omissions: &Omissions, budget: &Budget) -> Result<Article, Error> {
    let tree = page.tree(budget)?;
    let mut writer = MarkdownWriter::new(Some(page.base(budget)?), page.link_encoding(), omissions, budget);
    let mut texts = Vec::new();
    for part in outermost(parts.iter().map(|&hit| NodeRef { tree, hit }.into())) {
        writer.add(part)?;
        if let Selector::Node(node) = part {
            texts.push(visible::treated_text(tree, node.hit, |id| omissions.treatment(tree, id), budget)?);
        }
    }
    Ok(Article { markdown: writer.finish(), text: texts.join("\n"), ..facts::of(page, tree, budget)? })
}
